"""The selector of `detect`: its geometry against a brute force, and its learning on a generated crowd."""

import dataclasses
import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from fewview.config.loading import load_recipe
from fewview.modeling.network import TaskNetwork
from fewview.modeling.sight_lines import SightLines
from fewview.selection.all_actions import AllActions
from fewview.selection.learning import LearningBatch
from fewview.selection.policies import Greedy, StopWhenLittleGain
from fewview.selection.rollout import STOP, State, rollout
from fewview.tasks.detect.crowd import gathering, hall_rig
from fewview.tasks.detect.task import Detection
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, in_frame, project
from fewview_data.rigs.rig import Person
from fewview_data.store.manifest import Manifest

RIG = hall_rig()
MANIFEST = Manifest(
    kind="frames", size=(112, 160), cameras=RIG.cameras, settings={"ground": vars(RIG.ground)}
)
GROUND = Ground((0, 12), (-3, 3), 0.3)


def along_the_ray(density, camera, target, start, end):
    """The integral of a function from `start` to `end` metres away from the camera, in small steps."""
    way = (target - camera) / np.linalg.norm(target - camera)
    edges = np.linspace(start, max(start, end), 801)
    points = camera + way * (edges[1:, None] + edges[:-1, None]) / 2
    return (density(points) * GROUND.contains(points)).sum() * (edges[1] - edges[0])


@pytest.mark.parametrize("position", [(-2, 1, 1.6), (15, 0, 3.5), (6, -5, 2.2), (4, 1, 3.0)])
def test_sight_lines_integrate_what_hides_a_cell_and_what_it_hides(position):
    def density(points):
        return sum(np.exp(-((points - spot) ** 2).sum(axis=-1)) for spot in ((6, 0), (9, 1)))

    centres, camera, height = GROUND.centres(), np.array(position[:2]), position[2]
    lines = SightLines(np.array([position, (0, 9, 2)]), centres, GROUND.cell)
    found = lines(torch.tensor(np.stack([0 * centres[..., 0], density(centres)])).float())
    assert not found[0].any()
    # From above 1.75 m, the ray to a waist at 0.9 m passes over the heads of those who are near the camera.
    share, expected = max(height - 1.75, 0) / (height - 0.9), np.zeros((2, *GROUND.shape))
    for cell in np.ndindex(GROUND.shape):
        far = np.linalg.norm(centres[cell] - camera)
        stretches = (share * far, far - 0.4), (far + 0.4, far / share if share else 30)
        expected[:, *cell] = [along_the_ray(density, camera, centres[cell], *each) for each in stretches]
    assert expected.max(axis=(1, 2)).min() > 0.5
    np.testing.assert_allclose(found[1, 0], expected, atol=0.1)


def detection(name="detect", **keys):
    return Detection(load_recipe(name, {"detect": {"cell": 0.5, "threshold": 0.5}} | keys), MANIFEST)


class IdealDetector(TaskNetwork):
    """Finds everybody who is in some view, and not behind another person there."""

    def __init__(self, task, frames):
        super().__init__()
        annotations = [[Person("", x, y) for x, y in frame] for frame in frames]
        self.targets = {name: torch.tensor(each) for name, each in task.inputs.targets(annotations).items()}
        seen = [
            list(itertools.compress(people, self.visible(camera, frame)))
            for people, frame in zip(annotations, frames, strict=True)
            for camera in RIG.cameras
        ]
        self.heat = torch.tensor(task.inputs.targets(seen)["maps"][:, :1]).unflatten(0, (len(frames), -1))

    @staticmethod
    def visible(camera, frame):
        rays = (frame - camera.position[:2]) @ (1, 1j)
        others = rays / rays[:, None] * np.abs(rays)[:, None]  # along and across each person's own ray
        ahead = np.abs(rays)[:, None] - others.real
        hidden = ((np.abs(others.imag) < 0.35) & (ahead > 0.1) & (ahead < 2.5)).any(axis=1)
        return in_frame(camera, project(camera, at_height(frame, 0.9))) & ~hidden

    def features(self, rows, cameras):
        return self.heat[rows, cameras]

    encode = features

    def head(self, pooled):
        return functional.pad(10 * pooled - 7, (0, 0, 0, 0, 0, 2))

    def batch(self, rows, probed=False):
        order, targets = torch.rand(len(rows), 5).argsort(), {"maps": self.targets["maps"][rows]}
        return LearningBatch(
            rows=rows,
            available=order >= 0,
            order=order,
            targets=targets,
            source=self,
            draws=torch.rand(len(rows), 1, 6),
            uniform=lambda shape: torch.rand(len(rows), *shape),
            step=0,
            progress=0,
            probed=probed,
        )


@pytest.fixture(scope="module")
def learnt():
    """The task, the detector of 200 frames, and a policy that has learnt from the first 120."""
    torch.manual_seed(0)
    task, rng = detection(views=2), np.random.default_rng(0)
    network = IdealDetector(task, [gathering(RIG.ground, rng) for _ in range(200)])
    greedy = Greedy(task.selectors()["cells"](5, (1,)), network)
    rule = task.learning_rules()["all_actions"](task, greedy, None, task.recipe)
    optimiser = torch.optim.Adam(greedy.selector.parameters(), fused=True)
    for step in range(160):
        optimiser.param_groups[0]["lr"] = 1e-2 * min(1, (160 - step) / 80)
        loss, _ = rule.selector_step(network.batch(torch.randint(120, (4,))))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return task, network, greedy


def played(learnt, policy, views):
    """From each initial camera on the unseen frames: the people missed [5], and the mean views."""
    network = learnt[1]
    rows, first = torch.cartesian_prod(torch.arange(120, 200), torch.arange(5)).T
    with torch.no_grad():
        state = rollout(policy, network, rows, first, torch.ones(len(rows), 5, dtype=torch.bool), views)
    found = network.answer(state.features, state.cameras, state.mask)[:, 0] > 2.9
    missed = (network.targets["maps"][rows, 0] == 1) & ~found
    return missed.sum(dim=(1, 2)).view(-1, 5).sum(dim=0), float(state.mask.sum() / len(rows))


def test_the_selector_beats_the_best_fixed_choice_on_a_crowd(learnt):
    fixed = [played(learnt, lambda state, n=n: (state.cameras[:, 0] + n) % 5, 2)[0] for n in range(1, 5)]
    best_with_the_labels = torch.stack(fixed).amin(dim=0).sum()
    assert played(learnt, learnt[2], 2)[0].sum() < best_with_the_labels


def test_stopping_on_the_gain_beats_a_fixed_number_of_views(learnt):
    greedy = learnt[2]
    missed, views = played(learnt, StopWhenLittleGain(greedy, 0.6), 4)
    line = np.interp(views, [2, 3], [played(learnt, greedy, count)[0].sum() for count in (2, 3)])
    assert 2 < views < 3 and missed.sum() < line


def test_the_logged_regret_is_the_loss_that_the_best_camera_would_have_saved(learnt):
    task, network, greedy = learnt
    rule = task.learning_rules()["all_actions"](task, greedy, None, task.recipe)
    rows = torch.arange(120, 150)
    batch = dataclasses.replace(network.batch(rows, probed=True), uniform=lambda shape: torch.zeros(30))

    def reward(policy):
        state = rollout(policy, network, rows, batch.order[:, 0], batch.available, 2)
        output = network.answer(state.features, state.cameras, state.mask)
        return task.rewards()["cell_loss"](output, batch.targets)

    best = torch.stack([reward(lambda state, n=n: batch.order[:, n]) for n in range(1, 5)]).amax(dim=0)
    regret = float((best - reward(greedy)).mean())
    assert regret > 0 and float(rule.selector_step(batch)[1]["regret"]) == pytest.approx(regret, abs=1e-4)


def test_a_joint_step_trains_every_weight_of_the_selector(learnt):
    task, network, greedy = learnt
    rule = task.learning_rules()["all_actions"](task, greedy, None, task.recipe)
    batch = network.batch(torch.arange(3))
    batch.available[0] = torch.arange(5) == batch.order[0, 0]
    greedy.selector.zero_grad()
    episodes, loss, _ = rule.joint_step(batch)
    loss.backward()
    assert episodes.mask.sum(dim=1).tolist() == [1, 2, 2]
    assert all(0 < weight.grad.abs().sum() < torch.inf for weight in greedy.selector.parameters())


def test_values_ignore_masked_views_and_the_order_of_the_others(learnt):
    _, network, greedy = learnt

    def values(cameras, mask):
        cameras, rows = torch.tensor([cameras]), torch.tensor([7])
        return greedy.values(State(rows, None, cameras, torch.tensor([mask]), network.heat[rows, cameras]))[0]

    pair = values([4, 1], [True, True])
    torch.testing.assert_close(values([1, 3, 4], [True, False, True]), pair, atol=1e-4, rtol=1e-4)
    assert pair[[1, 4]].tolist() == [0, 0] and pair[[0, 2, 3]].all()


def test_an_episode_stops_when_the_best_remaining_camera_gains_little():
    class Gains:
        def values(self, state):
            return torch.tensor([[0, 9, 0.2, 0.1], [0, 9, 0.1, 0.3], [0, 9, -1, -2]])

    first, available = torch.zeros(3, 1).long(), torch.tensor([[True, False, True, True]] * 3)
    state = State(torch.arange(3), available, first, first == 0, torch.zeros(3, 1))
    assert StopWhenLittleGain(Gains(), 0.8)(state).tolist() == [STOP, 3, STOP]  # exp(-0.2) is 0.82
    assert StopWhenLittleGain(Gains(), 1)(state).tolist() == [2, 3, 2]


@pytest.mark.parametrize("keys", [{"reward": "task"}, {"reward": "loss_delta"}, {"selector": "two_branch"}])
def test_another_selector_or_reward_is_learnt_as_it_was_given(keys):
    task = detection(**keys)
    assert task.learning_rules()["all_actions"] is AllActions and not task.can_stop
    assert task.recipe.selector == "two_branch"


@pytest.mark.parametrize("name", ["mvdet", "mvdetr"])
def test_the_papers_recipes_keep_its_selector(name):
    recipe = load_recipe(name)
    assert (recipe.selector, recipe.learning, recipe.reward) == ("two_branch", "q_learning", "task")
