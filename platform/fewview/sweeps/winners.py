"""The winning settings, as recipes that `fewview train` takes."""

from fewview.config.recipe import CODE_KEYS, STAGES
from fewview.config.user_code import UserCode, is_file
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
            trained = planner.source.recipe.values(supplied[-1])
            lengths = {f"{stage}_epochs": recipe.epochs_of(stage) for stage in recipe.stages}
            recipe = recipe.updated(
                {key: value for key, value in trained.items() if key not in own_keys}
                | lengths
                | {"stages": [*supplied, *recipe.stages]}
            )
        for key in CODE_KEYS:
            if is_file(value := getattr(recipe, key)):
                own = UserCode.read(value)
                copy = f"views-{winner.views}-{key}/{own.file_name}"
                (folder / copy).write_bytes(own.source)
                # Not `updated`, which would make the path absolute and tie the folder to where it is now.
                recipe = recipe.model_copy(update={key: f"{copy}:{own.name}"})
        (folder / f"views-{winner.views}.yaml").write_bytes(recipe.to_yaml().encode())
