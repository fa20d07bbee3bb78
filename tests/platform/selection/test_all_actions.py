"""All-action regression against cases worked by hand, and on the kiosks."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from fewview.config.loading import load_recipe
from fewview.modeling.network import TaskNetwork
from fewview.selection.all_actions import AllActions, state_length
from fewview.selection.policies import Greedy
from fewview.selection.rewards import at_the_end
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run
from fewview_base.errors import InputError


class Largest(TaskNetwork):
    """It is its own view source: camera n's feature is n + 1. Its answer is the largest one seen."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def features(self, rows, cameras):
        self.asked += cameras.tolist()
        return cameras[:, None] + 1.0

    def encode(self, views, cameras):
        raise NotImplementedError

    def head(self, pooled):
        return pooled


class Table(nn.Module):
    def __init__(self, values):
        super().__init__()
        self.values = nn.Parameter(torch.tensor(values))

    def forward(self, observations, cameras, mask):
        return self.values.expand(len(cameras), -1)


def one_episode(values, available, step=0, preference=()):
    """It begins with camera 1."""
    greedy = Greedy(Table(values), Largest())
    rule = AllActions(None, greedy, at_the_end(lambda output, targets: output[:, 0]), load_recipe("classify"))
    order = sorted(range(len(values)), key=lambda camera: (camera != 1, not available[camera]))
    tensors = {"rows": 7, "available": available, "order": order}
    batch = SimpleNamespace(
        **{name: torch.tensor([value]) for name, value in tensors.items()},
        targets={},
        source=greedy.network,
        step=step,
        uniform=lambda shape: torch.tensor([preference]),
    )
    return rule, batch


def step_with(length):
    return next(step for step in range(99) if state_length(step, 1, 4) == length)


def test_every_remaining_camera_is_regressed_on_its_centred_reward():
    rule, batch = one_episode([3.0, 9, 0, 9, 0], [True, True, True, False, True], step_with(1))
    loss, metrics = rule.selector_step(batch)
    # Cameras 0, 2 and 4 earn 2, 3 and 5. The errors are 1, -3 and -5, around a mean of -7/3.
    errors = np.array([10, -2, -8]) / 3
    assert loss.item() == pytest.approx(np.mean(errors**2))
    assert metrics == {"informative": 1, "regret": 5 - 2}
    loss.backward()
    assert rule.greedy.selector.values.grad.numpy() == pytest.approx(np.insert(errors, [1, 2], 0) * 2 / 3)


def test_a_longer_state_is_paid_as_if_it_ended_with_the_next_camera():
    rule, batch = one_episode([0.0] * 5, [True] * 5, step_with(3))
    assert rule.selector_step(batch)[0].item() == pytest.approx(np.var([4, 5]))


@pytest.mark.parametrize("length", [1, 3])
def test_a_sample_with_no_camera_left_teaches_nothing(length):
    rule, batch = one_episode([3.0, 9, 0, 9, 0], [False, True, False, False, False], step_with(length))
    loss, metrics = rule.selector_step(batch)
    loss.backward()
    assert (loss, metrics["regret"], rule.greedy.selector.values.grad.abs().sum()) == (0, 0, 0)


def test_states_of_every_length_come_and_the_usual_ones_most():
    counts = np.bincount([state_length(step, 2, 8) for step in range(600)], minlength=9)
    assert counts[0] == 0 and len(counts) == 9 and counts[1:].all()
    assert counts[1:3].min() > 1.5 * counts[3:].max()


def test_a_joint_step_follows_the_policy_and_weighs_its_choice_against_one_rival():
    rule, batch = one_episode([0.0, 9, 4, 0, 1], [True] * 5, preference=[0.1, 0.9, 0.8, 0.2, 0.7])
    episodes, loss, _ = rule.joint_step(batch)
    assert episodes.cameras[0].tolist() == batch.source.asked == [1, 2, 4]
    assert loss.item() == pytest.approx(np.var([4 - 3, 1 - 5]))


def test_keys_of_q_learning_select_it_or_are_refused():
    assert load_recipe("classify").learning == "all_actions"
    assert load_recipe("classify", {"epsilon.end": 0.05}).learning == "q_learning"
    assert load_recipe("classify", {"gamma": 0.5}).learning == "q_learning"
    assert load_recipe("classify", load_recipe("classify").values()).learning == "all_actions"
    with pytest.raises(InputError, match=r"epsilon\.end=0\.2: only learning=q_learning reads it"):
        load_recipe("mvcnn", {"epsilon.end": 0.2, "learning": "all_actions"})


SMALL_BACKBONE = """
from torch import nn

def Small():
    return nn.Sequential(nn.Conv2d(3, 8, 4, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(), nn.Flatten())
"""


def test_the_shipped_selector_beats_the_best_fixed_choice_on_the_kiosks(shape_store, tmp_path):
    (tmp_path / "small.py").write_text(SMALL_BACKBONE)
    keys = {"backbone": f"{tmp_path}/small.py:Small", "lr": 2e-3, "head_lr_factor": 1, "augment": False}
    keys |= {"batch": 14, "epochs": 40, "selector_epochs": 20, "joint_epochs": 1, "validations": 1}
    recipe = load_recipe("classify", keys | {"studies": [], "examples": 0})
    run = train_here(plan_run(recipe, shape_store, tmp_path / "run"))
    scores = {(row["network"], row["policy"]): row["score"] for row in run.results()}
    for network in ("fixed", "joint"):  # The oracle is the best fixed choice, by the test labels themselves.
        assert scores[network, "selector"] > scores[network, "dataset_oracle"] + 10
    regrets = [row["regret"] for row in run.history("selector")]
    assert np.mean(regrets[-3:]) < regrets[0] / 3
