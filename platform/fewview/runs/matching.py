"""Whether a store suits a recipe or a trained run."""

from collections.abc import Mapping
from typing import Any

from fewview.config.common import CHANGEABLE_KEYS
from fewview.config.keys import flattened
from fewview.config.recipe import Recipe
from fewview.config.user_code import PART_KEYS, is_file, is_kept
from fewview.runs.cameras import with_camera_numbers
from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest


def check_cameras(recipe: Recipe, store: Store) -> None:
    count = store.manifest.camera_count
    if recipe.views > (in_use := len(recipe.cameras or range(count))) and not recipe.spec.views_is_a_limit:
        raise InputError(f"views={recipe.views}: only {in_use} cameras are in use. Give views={in_use}")


def check_manifest(ours: Manifest, theirs: Manifest, where: Location) -> None:
    """A network means nothing on other cameras, another image size, or classes that it never saw."""
    bare = {"settings": {}, "depth": False} if ours.kind == "objects" else {}
    problems = theirs.model_copy(update=bare).differences(ours.model_copy(update=bare))
    if not problems and ours.camera_count != theirs.camera_count and ours.ordered:
        problems.append(f"{theirs.camera_count} cameras, not {ours.camera_count}")
    if ours.levels and theirs.levels not in (None, ours.levels):
        black, white = ours.levels
        problems.append(f"another scale of brightness (prepare it with --levels {black!r} {white!r})")
    if unknown := sorted(set(theirs.classes) - set(ours.classes)):
        problems.append(f"classes that the run does not know ({', '.join(unknown[:5])})")
    if problems:
        raise InputError(f"{where} does not match the run: it has {'; '.join(problems)}")


def recipe_with_changes(trained: Recipe, changes: Mapping[str, Any], manifest: Manifest) -> Recipe:
    """A finished run's recipe with these changes, none of which may be to what shaped its weights."""
    recipe = with_camera_numbers(trained.updated(changes), manifest)
    # A smaller rig cannot give as many views as the run was trained for.
    if recipe.cameras and "views" not in dict(flattened(changes)) and not recipe.spec.views_is_a_limit:
        recipe = recipe.updated({"views": min(recipe.views, len(recipe.cameras))})
    before, after = trained.values("joint"), recipe.values("joint")
    for key in before.keys() - CHANGEABLE_KEYS:
        names_its_code = key in PART_KEYS and is_kept(before[key]) and is_file(after[key])
        if after.get(key) != before[key] and not names_its_code:
            raise InputError(f"{key} is a key of training: it cannot change a finished run")
    return recipe
