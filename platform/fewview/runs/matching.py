"""Whether a store suits a recipe or a trained run."""

from fewview.config.recipe import Recipe
from fewview.runs.run import RunRecord
from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest


def check_cameras(recipe: Recipe, store: Store) -> None:
    count = store.manifest.camera_count
    if recipe.cameras and max(recipe.cameras) >= count:
        raise InputError(f"cameras={list(recipe.cameras)}: {store.location} has cameras 0 to {count - 1}")
    if recipe.views > (in_use := len(recipe.cameras or range(count))) and not recipe.spec.views_is_a_limit:
        raise InputError(f"views={recipe.views}: only {in_use} cameras are in use")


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


def check_same_splits(record: RunRecord, store: Store) -> None:
    """Samples change splits when a store grows or is cut elsewhere."""
    changed = str(store.location) == record.data and store.fingerprint != record.fingerprint
    if changed or store.manifest.test_share != record.manifest.test_share:
        raise InputError(
            f"{store.location} is not split as it was for the run of --from, so its validation and test "
            "samples may have been learnt. Train without --from"
        )
