"""What a sweep is made of, and what is refused before any trial. The trials here run without Tune."""

import json

import pytest

from fewview import __version__
from fewview.config.loading import load_recipe
from fewview.report.presenter import Presenter
from fewview.runs.run import Run
from fewview.sweeps.files import SHIPPED, load_sweep
from fewview.sweeps.folder import read_sweep
from fewview.sweeps.planner import plan_sweep
from fewview.sweeps.running import run_sweep
from fewview.training.pipeline import train_here
from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store import Store

pytestmark = pytest.mark.usefixtures("trials_run_here")


# The other shipped sweeps need a task of their own, and are run with it.
@pytest.mark.parametrize(
    ("name", "trials"), {"views": 3, "epsilon": 9, "rewards": 3, "policies": 1, "ablation": 5}.items()
)
def test_a_shipped_sweep_runs_on_the_task_network_of_a_run(name, trials, shape_store, trained, tmp_path):
    sweep = run_sweep(name, shape_store, tmp_path, trained, {"seeds": 1, "epochs": 1})

    assert sweep.results.trials["status"].tolist() == ["done"] * trials
    assert any("seeds vary the later stages only" in note for note in sweep.notes)
    assert set(sweep.results.policies["network"]) == ({"fixed", "joint"} if name == "policies" else {"fixed"})
    theirs = Run.open(trained)
    for trial in sweep.manifest.trials:
        run = Run.open(tmp_path / "trials" / trial.id)
        for part in ("task", "head"):
            assert run.weights(part).read_bytes() == theirs.weights(part).read_bytes()
        assert run.recipe.cameras == theirs.recipe.cameras


def test_sweeps_over_exploration_learn_as_the_paper_does(shape_store, trained, tiny, tmp_path):
    def planned(name, source, keys):
        planner = plan_sweep(load_sweep(name, keys), Store.open(shape_store), Location.of(tmp_path), source)
        recipe = planner.recipe(planner.spec.cells()[0], 0)
        return recipe.aggregator, recipe.learning

    assert planned("rewards", None, tiny) == ("max", "q_learning")
    assert planned("epsilon", trained, {}) == ("attention", "q_learning")
    assert planned("views", trained, {}) == ("attention", "all_actions")
    assert planned("views", trained, {"grid.epsilon.end": [0.05, 0.1]}) == ("attention", "q_learning")


def test_every_shipped_sweep_is_a_valid_file():
    assert all(load_sweep(name, {}).spec.trial_count for name in SHIPPED)


def test_a_shipped_grid_leaves_out_what_the_cameras_cannot_give(shape_store, trained, tmp_path):
    sweep = run_sweep("views", shape_store, tmp_path / "a", trained, {"cameras": [0, 3, 6], "epochs": 1})
    assert sweep.results.trials["views"].tolist() == [2, 3]
    assert any("views=4" in note for note in sweep.notes)
    with pytest.raises(InputError, match="views=5"):
        run_sweep("views", shape_store, tmp_path / "b", trained, {"views": [2, 5]})


def test_a_search_goes_on_and_an_evaluation_sweep_trains_nothing(shape_store, trained, tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text("set: {stages: [selector], epochs: 1}\nsearch:\n  epsilon: {end: {uniform: [1e-2, 0.2]}}")
    first = run_sweep(str(file), shape_store, tmp_path / "a", trained, {"samples": 2}).results.trials
    more = run_sweep(str(file), shape_store, tmp_path / "a", trained, {"samples": 3}).results.trials
    assert len(more) == 3 and more[:2].equals(first)
    assert more["epsilon.end"].between(0.01, 0.2).all()

    file.write_text("set: {stages: []}\ngrid: {subsets: [1200, 1300]}")
    scores = run_sweep(str(file), shape_store, tmp_path / "b", trained).results.trials["joint.random"]
    (expected,) = [
        row for row in Run.open(trained).results() if (row["network"], row["policy"]) == ("joint", "random")
    ]
    assert scores.tolist() == pytest.approx([expected["score"]] * 2)


def test_a_folder_of_another_sweep_is_left_alone(shape_store, trained, tiny, tmp_path):
    usual = {"views": [2], "epochs": 1}
    run_sweep("views", shape_store, tmp_path, trained, usual)
    before = read_sweep(tmp_path).results.trials
    for name, source, overrides, cause in [
        ("views", trained, usual | {"gamma": 0.5}, "gamma=0.99, not 0.5"),
        ("rewards", trained, {"epochs": 1}, "over views"),
        ("views", None, tiny | usual, "from the run"),
    ]:
        with pytest.raises(InputError, match=cause):
            run_sweep(name, shape_store, tmp_path, source, overrides)
    with pytest.raises(InputError, match="is not a sweep"):
        run_sweep("views", shape_store, trained, trained)
    assert read_sweep(tmp_path).results.trials.equals(before)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gird: {views: [2]}", "Did you mean 'grid'"),
        ("grid: {veiws: [2]}", "Did you mean 'views'"),
        ("grid: {views: 2}", r"list of values, such as \[2\]"),
        ("grid: {views: [2, 99]}", "views=99"),
        ("grid: {reward: [task, los_delta]}", "Did you mean 'loss_delta'"),
        ("grid: {selector: [two_branch, absent.py:Mine]}", "absent.py"),
        ("grid: {backbone: [test_resnet, nothing]}", "backbone=nothing"),
        ("search: {epsilon.end: {uniform: [0.5, 1.5]}}", "epsilon.end=1.5"),
        ("search: {epsilon.end: [0.1, 0.2]}", "give a space"),
        ("search: {gamma: {unifrom: [0.5, 1]}}", "Did you mean 'uniform'"),
        ("search: {gama: {uniform: [0.5, 1]}}", "Did you mean 'gamma'"),
        ("search: {episodes: {uniform: [1, 8]}}", "episodes="),
        ("variants: {a: {}, b: {gamma: 7}}", "gamma=7"),
        ("objective: {policy: instance_oracle}", "no policy 'instance_oracle'"),
        ("set: {stages: [selector]}\nobjective: {network: joint}", "no 'joint' network"),
        ("set: {stages: []}", "--from RUN"),
        ("resources: {workers: 3}", "shared evenly"),
        ("seeds: many", "seeds is a count"),
        ("grid: {detect.threshold: [0.2, 0.4]}", "which the task classify does not read"),
        ("- a list", "holds lines"),
        ("grid: [views]", "key: value"),
    ],
)
def test_a_wrong_sweep_is_refused_before_anything_is_written(text, cause, shape_store, tmp_path):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        run_sweep(
            str(tmp_path / "sweep.yaml"),
            shape_store,
            tmp_path / "out",
            None,
            {"set.backbone": "test_resnet"} if "backbone" not in text else {},
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("resources", [{"cpus": 4096}, {"workers": 4096}])
def test_more_than_the_cluster_has_is_refused(resources, shape_store, trained, tmp_path):
    with pytest.raises(InputError, match="has room for"):
        run_sweep("views", shape_store, tmp_path, trained, {"resources": resources, "batch": 4096})


def test_overrides_change_the_sweep_or_every_trial():
    overrides = {"epsilon.end": [0.1, 0.3], "epsilon.shape": "cosine", "seeds": 2, "grid.views": [3]}
    spec = load_sweep(
        "epsilon", overrides | {"resources.gpus": 0.5, "cameras": [0, 1], "recipe": "mvcnn"}
    ).spec
    assert spec.grid == {"epsilon.end": [0.1, 0.3], "views": [3]}
    assert spec.set == load_sweep("epsilon", {}).spec.set | {"epsilon.shape": "cosine", "cameras": [0, 1]}
    assert (spec.seeds, spec.resources.gpus, spec.recipe) == (2, 0.5, "mvcnn")


def test_a_winner_has_the_keys_that_its_supplied_stages_were_trained_with(
    trials_run_here, shape_store, trained, tmp_path
):
    run_sweep("views", shape_store, tmp_path, trained, {"recipe": "classify", "views": 2, "epochs": 1})
    winner = load_recipe(str(tmp_path / "winners" / "views-2.yaml"))
    assert winner.values("task") == Run.open(trained).recipe.values("task")
    assert winner.selector_epochs == 1


def test_a_sweep_that_is_ranked_on_all_views_says_so(shape_store, trained, tmp_path):
    sweep = run_sweep("views", shape_store, tmp_path, trained, {"views": 2, "objective.policy": "all"})
    assert "% with 4 views" in Presenter().sweep_answer(sweep)


def test_a_trial_says_how_far_it_has_come(shape_store, tiny, tmp_path):
    planner = plan_sweep(
        load_sweep("views", tiny | {"views": 2}), Store.open(shape_store), Location.of(tmp_path), None
    )
    job = planner.jobs[planner.trial({}, 0).id]
    said = [job.progress_text()]
    for plan in (job.shared, job.plan):
        train_here(plan, lambda *_: said.append(job.progress_text()))
    stages = [f"task stage, {done} of 3 epochs" for done in range(4)]
    stages += ["head stage, 1 of 1 epochs"]
    stages += [f"selector stage, {done} of 3 epochs" for done in (1, 2, 3)]
    assert [*said, job.progress_text()] == [*stages, "scoring"]


def test_the_tables_say_when_two_versions_ran_the_trials(shape_store, trained, tmp_path):
    assert "come from" not in run_sweep("views", shape_store, tmp_path, trained, {"views": [2]}).notes[0]
    (file,) = (tmp_path / "outcomes").iterdir()
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "version"}))
    sweep = run_sweep("views", shape_store, tmp_path, trained, {"views": [2, 3]})
    assert f"come from fewview 0.1.0 and {__version__}" in sweep.notes[0]


def test_a_switch_is_one_setting_however_it_is_spelt(tmp_path):
    (tmp_path / "sweep.yaml").write_text("grid: {augment: [On, no]}\nvariants: {no: {}, 01: {views: 03}}")
    spec = load_sweep(str(tmp_path / "sweep.yaml"), {}).spec
    assert (spec.grid, spec.variants) == ({"augment": [True, False]}, {"no": {}, "01": {"views": 3}})
