"""The winning settings, as recipes that `fewview train` takes."""

from typing import Any

from fewview.config.common import STAGES
from fewview.sweeps.folder import WINNERS
from fewview.sweeps.planner import Planner
from fewview_tune.summary import Winner


def save_winners(planner: Planner, winners: list[Winner]) -> None:
    """A recipe for each view count that trains every stage, beside copies of the code that it names."""
    folder = planner.out / WINNERS
    for file in folder.children():
        if file.name.startswith("views-"):
            file.delete()
    for winner in winners:
        recipe = planner.recipe(winner.setting, planner.seeds[0])
        if planner.source:
            first = STAGES.index(recipe.stages[0]) if recipe.stages else len(STAGES)
            supplied = [stage for stage in planner.source.finished_stages() if stage in STAGES[:first]]
            # The supplied stages get the keys that they were trained with, and the others keep their length.
            own_keys = {*planner.spec.set, *planner.spec.recipe_keys} - planner.base.values("task").keys()
            own_keys |= {"cameras", *(key for key, _ in recipe.code())}
            trained = planner.source.recipe.values(supplied[-1])
            lengths = {f"{stage}_epochs": recipe.epochs_of(stage) for stage in recipe.stages}
            recipe = recipe.updated(
                {key: value for key, value in trained.items() if key not in own_keys}
                | lengths
                | {"stages": [*supplied, *recipe.stages]}
            )
        # Not `updated`, which would make the paths absolute and tie the folder to where it is now.
        copies: dict[str, Any] = {"policies": ()}
        for key, own in recipe.code():
            copy = f"views-{winner.views}-{key}/{own.file_name}"
            (folder / copy).write_bytes(own.source)
            named = f"{copy}:{own.name}"
            copies[key] = (*copies[key], named) if key == "policies" else named
        recipe = recipe.model_copy(update=copies)
        (folder / f"views-{winner.views}.yaml").write_bytes(recipe.to_yaml().encode())
