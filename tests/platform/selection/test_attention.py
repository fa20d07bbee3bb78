"""The attention aggregator, and the loss on groups of views."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fewview.config.loading import load_recipe
from fewview.modeling.aggregators import Attention
from fewview.modeling.network import TaskNetwork
from fewview.runs.cache import network_key
from fewview.tasks.base import make_task
from fewview.training.groups import grouped_loss


def manifest_of(ordered, cameras):
    return SimpleNamespace(
        kind="objects", classes=["a", "b"], camera_count=cameras, ordered=ordered, size=(32, 32)
    )


def network_for(ordered, cameras=5):
    manifest = manifest_of(ordered, cameras)
    recipe = load_recipe("classify", {"backbone": "test_resnet", "pretrained": False})
    return make_task(recipe, manifest).build_network(pretrained=False).eval(), recipe


def test_attention_is_a_mean_weighted_by_the_softmax_of_its_gates():
    attention = Attention(3, 4)
    attention.after = torch.nn.Identity()  # The residual branch then doubles the mean.
    values, gates = torch.tensor([1.0, 5, 99]), torch.tensor([1.0, 3, 99]).log()
    embedded = torch.stack([values, gates], dim=1)[None]
    assert attention.pool(embedded, torch.tensor([[True, True, False]])).item() == pytest.approx(2 * 4)


@pytest.mark.parametrize("ordered", [True, False])
def test_the_answer_depends_on_the_cameras_only_where_they_are_fixed(ordered):
    torch.manual_seed(0)
    network, _ = network_for(ordered)
    features, cameras = torch.randn(2, 3, *network.feature_shape), torch.tensor([[0, 1, 2], [4, 2, 0]])
    mask = torch.tensor([[True, True, False]] * 2)
    answer = network.answer(features, cameras, mask)
    reverse = [part[:, :2].flip(1) for part in (features, cameras, mask)]
    torch.testing.assert_close(network.answer(*reverse), answer)
    assert torch.equal(network.answer(features, cameras.flip(0), mask), answer) != ordered


def test_a_network_for_unordered_photographs_fits_any_number_of_them():
    network, _ = network_for(ordered=False, cameras=9)
    network.load_state_dict(network_for(ordered=False, cameras=3)[0].state_dict())


def test_cached_features_outlive_a_change_of_the_head_but_not_of_the_backbone():
    network, recipe = network_for(ordered=True)
    keys = [network_key(network, recipe)]
    for part in (network.aggregator, network.classifier, network.backbone):
        next(part.parameters()).data += 1
        keys.append(network_key(network, recipe))
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_groups_are_taught_half_by_the_label_and_half_by_all_views():
    task = make_task(load_recipe("classify", {"classify.smoothing": 0}), manifest_of(ordered=True, cameras=2))
    logits = torch.tensor([[[3.0, 1], [1, 1]]]).log().requires_grad_()
    views = logits, torch.zeros(1, 2, dtype=torch.int64), torch.ones(1, 2, dtype=torch.bool)
    loss = grouped_loss(task, Largest(), views, {"labels": torch.tensor([0])}, [1], distil=True)
    # All views say 3/4 for the true class, so each single view's target is 7/8. They say 3/4 and 1/2.
    singles = -(7 / 8 * np.log(3 / 4) + 1 / 8 * np.log(1 / 4) + np.log(1 / 2)) / 2
    assert loss.item() == pytest.approx((-np.log(3 / 4) + singles) / 2)


class Largest(TaskNetwork):
    def encode(self, views, cameras):
        raise NotImplementedError

    def head(self, pooled):
        return pooled


def test_each_size_of_group_counts_once_and_missing_views_do_not():
    task = SimpleNamespace(loss=lambda output, targets: output[:, 0] * targets["weight"])
    features = torch.tensor([[1.0, 2, 3, 6], [4, 2, 0, 0]])[..., None]
    views = features, torch.zeros(2, 4, dtype=torch.int64), features[..., 0] > 0
    loss = grouped_loss(task, Largest(), views, {"weight": torch.tensor([1, 10])}, [1, 2, 4])
    # All views, then the mean over single views, then that over pairs.
    assert loss.tolist() == pytest.approx([(6 + 3 + 4) / 3, 10 * (4 + 3 + 4) / 3])
