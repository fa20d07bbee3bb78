"""The rollout and the TD loss against cases worked by hand."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from fewview.config.common import Epsilon
from fewview.config.loading import load_recipe
from fewview.modeling.network import TaskNetwork
from fewview.modeling.selectors import SELECTORS
from fewview.selection.policies import EpsilonGreedy, Greedy, epsilon_at
from fewview.selection.q_learning import QLearning
from fewview.selection.rewards import at_the_end, loss_delta
from fewview.selection.rollout import rollout
from fewview.tasks.classify.task import margin


class Identity(TaskNetwork):
    def encode(self, views, cameras):
        raise NotImplementedError

    def head(self, pooled):
        return pooled


class Source:
    """Camera n's feature is n + 1."""

    def __init__(self):
        self.asked = []
        self.scale = torch.ones(1, requires_grad=True)

    def features(self, rows, cameras):
        self.asked += zip(rows.tolist(), cameras.tolist(), strict=True)
        return (cameras[:, None] + 1.0) * self.scale


class Values(nn.Module):
    """Q is the same in every state."""

    def __init__(self, values):
        super().__init__()
        self.values = nn.Parameter(torch.tensor(values))

    def forward(self, observations, cameras, mask):
        return self.values.expand(len(cameras), -1) + 0 * observations.sum()


class Squared:
    def loss(self, output, targets):
        return (output[:, 0] - 10) ** 2


def keys(views, gamma):
    return load_recipe("mvcnn", {"views": views, "gamma": gamma})


def play(values, available, views, first=0):
    greedy, source = Greedy(Values(values), Identity()), Source()
    state = rollout(
        greedy, source, torch.tensor([7]), torch.tensor([first]), torch.tensor([available]), views
    )
    return greedy, source, state


def test_only_the_chosen_views_are_computed():
    _, source, state = play([9.0, 1, 3, 8, 2], [True, True, True, False, True], views=3)
    assert source.asked == [(7, 0), (7, 2), (7, 4)]
    assert state.cameras.tolist() == [[0, 2, 4]]


def test_td_target_ignores_seen_and_shut_off_cameras():
    greedy, source, state = play([9.0, 1, 3, 8, 2], [True, True, True, False, True], views=3)
    learning = QLearning(None, greedy, at_the_end(lambda output, targets: output[:, 0]), keys(3, 0.5))
    loss, earned = learning.loss(state, {})
    # Step 1 takes Q = 3 against 0.5 × max(1, 2). Step 2 takes Q = 2 against the reward max(1, 3, 5).
    assert loss.item() == (3 - 1) ** 2 + (2 - 5) ** 2
    assert earned.item() == 5
    loss.backward()
    assert greedy.selector.values.grad.tolist() == [0, 0, 4, 0, -6]
    assert source.scale.grad is None


def test_an_episode_that_runs_out_of_cameras_is_paid_there():
    greedy, _, state = play([0.0, 1, 3], [True, True, False], views=3)
    learning = QLearning(None, greedy, at_the_end(lambda output, targets: output[:, 0]), keys(3, 0.5))
    assert [part.item() for part in learning.loss(state, {})] == [(1 - 2) ** 2, 2]


def test_loss_delta_adds_up_to_the_fall_in_loss():
    greedy, _, state = play([0.0, 3, 1, 2], [True] * 4, views=3)
    assert QLearning(Squared(), greedy, loss_delta, keys(3, 1)).loss(state, {})[1].item() == 9**2 - 6**2


def test_the_probe_finds_where_the_choice_matters_and_what_it_lost():
    for first, matters in ((0, 1), (2, 0)):  # nothing can add to the largest feature
        greedy, source, state = play([0.0, 2, 1], [True] * 3, views=2, first=first)
        learning = QLearning(None, greedy, at_the_end(lambda output, targets: output[:, 0]), keys(2, 1))
        assert learning.probe(state, {}, source) == {"informative": matters, "regret": matters * (3 - 2)}


def test_margin_is_the_capped_lead():
    logits = torch.tensor([[3.0, 1, 2], [0, 9, 1], [0, 1, 0]])
    assert margin(logits, {"labels": torch.tensor([0, 1, 2])}).tolist() == [0.25, 1, -0.25]


@pytest.mark.parametrize(
    ("shape", "quarter"), [("linear", 0.625), ("cosine", 0.6975), ("exponential", 0.4757)]
)
def test_epsilon_shapes(shape, quarter):
    epsilon = Epsilon(start=0.8, end=0.1, shape=shape)
    assert [epsilon_at(epsilon, at) for at in (0, 0.25, 1)] == pytest.approx([0.8, quarter, 0.1], abs=1e-4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), views=st.integers(2, 6), epsilon=st.sampled_from([0, 0.5, 1]))
def test_no_camera_is_taken_twice_or_when_unavailable(seed, views, epsilon):
    torch.manual_seed(seed)
    available = torch.rand(8, 6) < 0.6
    available[:, 0] = True
    policy = EpsilonGreedy(
        Greedy(Values(torch.rand(6).tolist()), Identity()), epsilon, torch.rand(8, views - 1, 7)
    )
    state = rollout(policy, Source(), torch.arange(8), torch.zeros(8, dtype=torch.long), available, views)
    for cameras, mask, there in zip(state.cameras, state.mask, available, strict=True):
        assert len(set(cameras[mask].tolist())) == mask.sum() == min(views, there.sum())
        assert there[cameras[mask]].all()


@pytest.mark.parametrize("shape", [(8,), (4, 9, 6)])
@pytest.mark.parametrize("name", sorted(SELECTORS))
def test_selectors_read_what_they_should(name, shape):
    torch.manual_seed(0)
    selector = SELECTORS[name](5, shape)
    seen, cameras, mask = (
        torch.randn(2, 3, *shape),
        torch.tensor([[0, 1, 2]] * 2),
        torch.ones(2, 3, dtype=bool),
    )
    values = selector(seen, cameras, mask)
    assert values.shape == (2, 5)
    assert torch.allclose(values[0], values[1], atol=1e-7) == (name == "no_feature")
    assert torch.allclose(values, selector(seen, cameras + 2, mask)) == (name == "no_camera")
    mask[:, 2] = False
    assert torch.allclose(
        selector(seen, cameras, mask), selector(seen[:, :2], cameras[:, :2], mask[:, :2]), atol=1e-5
    )
