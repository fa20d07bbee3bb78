import dataclasses

import numpy as np
import pytest
import torch

from fewview.config.loading import load_recipe
from fewview.selection.rollout import STOP, State
from fewview.tasks.base import Example
from fewview.tasks.detect.crowd import hall_rig
from fewview.tasks.detect.deformable import DeformableAttention
from fewview.tasks.detect.drawing import FALSE_ALARM, HIT, MISS
from fewview.tasks.detect.ground_network import GroundSampler
from fewview.tasks.detect.heat_maps import find_peaks, peak_targets
from fewview.tasks.detect.losses import peak_loss
from fewview.tasks.detect.max_fov import MaxFov
from fewview.tasks.detect.task import Detection
from fewview.tasks.inputs import stack_views
from fewview_base.errors import InputError
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.rig import Person
from fewview_data.store.manifest import Manifest
from fewview_render.camera import Camera

RIG = hall_rig()
MANIFEST = Manifest(
    kind="frames",
    size=(RIG.cameras[0].height, RIG.cameras[0].width),
    cameras=RIG.cameras,
    settings={"ground": dataclasses.asdict(RIG.ground)},
)


def detection(name="detect", **keys):
    return Detection(load_recipe(name, {"detect": keys}), MANIFEST)


def tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def people(*positions):
    return [Person(str(number), x, y) for number, (x, y) in enumerate(positions)]


def output_with(task, scores):
    """What a network gives when it sees people at these positions, with these scores."""
    output = torch.zeros(1, 3, *task.grid.shape)
    output[:, 0] = -9
    for position, score in scores.items():
        cell = task.grid.to_cells(np.array(position))
        column, row = cell.round().astype(int)
        output[0, :, row, column] = torch.tensor([np.log(score / (1 - score)), *(cell - cell.round())])
    return output


def test_peaks_of_the_targets_are_the_people_again():
    rng = np.random.default_rng(0)
    for _ in range(20):
        centres = np.array([(1, 1), (1, 7), (6, 3), (13, 8)]) + rng.uniform(-1.4, 1.4, (4, 2))
        maps = peak_targets(np.append(centres, [[40, 2]], axis=0), np.empty((5, 0)), (10, 15), 1.5)
        found, _ = find_peaks(np.stack([8 * maps[0] - 4, maps[2], maps[3]]), 0.5, 1)
        np.testing.assert_allclose(sorted(found.tolist()), sorted(centres.tolist()), atol=1e-5)


def test_the_loss_of_a_hand_worked_map():
    maps = torch.from_numpy(peak_targets(np.array([[0.25, 0]]), np.empty((1, 0)), (1, 2), 1))
    focal = 0.25 * np.log(2) * (1 + (1 - np.exp(-0.5)) ** 4)
    offsets = (0.25 + 0.75) / 2 / 9
    assert peak_loss(torch.zeros(1, 3, 1, 2), maps[None]).item() == pytest.approx(focal + offsets)


def test_counts_follow_the_threshold_and_the_suppression_radius():
    seen = {(2.03, 2.1): 0.93, (2.45, 2.1): 0.62, (8.1, 4.1): 0.42, (10.1, 1.1): 0.22}
    frame = people((2.03, 2.1), (8.1, 4.35), (5, 5))

    def counts(**keys):
        task = detection(**keys)
        return task.counts(output_with(task, seen), tensors(task.inputs.targets([frame])))[0, 0].tolist()

    assert counts(threshold=0.5, suppression=0.5) == pytest.approx([1, 0, 2, 1], abs=1e-4)
    assert counts(threshold=0.5, suppression=0.3) == pytest.approx([1, 1, 2, 1], abs=1e-4)
    assert counts(threshold=0.2, suppression=0.5) == pytest.approx([2, 1, 1, 1.5], abs=1e-4)


def test_the_reward_is_each_frames_moda_even_without_people():
    task = detection()
    outputs = torch.cat([output_with(task, seen) for seen in ({}, {(2, 2): 0.9}, {(2, 2): 0.9})])
    targets = tensors(task.inputs.targets([[], [], people((2, 2), (5, 5))]))
    assert task.rewards()["task"](outputs, targets).tolist() == [1, 0, 0.5]


def test_the_projection_and_the_boxes_follow_an_augmented_view():
    task, camera = detection("mvdet", zoom=0.3, shift=0.1), RIG.cameras[0]
    row, column = 36, 31
    u, v = camera.project([*task.grid.centres()[row, column], 0])
    rows, columns = np.indices(MANIFEST.size)
    image = (255 * np.exp(-((columns - u) ** 2 + (rows - v) ** 2) / 18)).astype(np.uint8)
    boxed = [Person("a", 0, 0, {0: (u - 5, v - 30, u + 5, v)})]
    sampler = GroundSampler(RIG.cameras, task.grid, [0])
    mirrored = set()
    for seed in range(12):
        view = task.inputs.view(image, 0, np.random.default_rng(seed), boxed)
        mirrored.add(view["scale"][0] < 0)
        pixels = torch.from_numpy(view["images"][None, None, ..., 0])
        ground, _ = sampler(pixels.float(), tensors(stack_views([view])), torch.tensor([0]))
        assert divmod(ground.argmax().item(), task.grid.shape[1]) == (row, column)
        (foot,), _ = find_peaks(np.stack([8 * view["maps"][0] - 4, *view["maps"][2:4]]), 0.5, 1)
        brightest = divmod(pixels.argmax().item(), pixels.shape[-1])[::-1]
        np.testing.assert_allclose(8 * foot + 3.5, brightest, atol=1)
    assert mirrored == {True, False}


@pytest.mark.parametrize("name", ["detect", "mvdet", "mvdetr"])
def test_the_answer_ignores_masked_views_and_the_order_of_the_others(name):
    torch.manual_seed(0)
    network = detection(name, cell=0.5).build_network(pretrained=False).eval()
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    features = torch.rand(1, 3, *network.feature_shape)

    def answer(views, mask):
        return network.answer(features[:, views], torch.tensor([[4, 0, 2]])[:, views], torch.tensor([mask]))

    with torch.no_grad():
        pair = answer([0, 2], [True, True])
        torch.testing.assert_close(answer([2, 1, 0], [True, False, True]), pair, atol=1e-4, rtol=1e-4)
        assert not torch.allclose(answer([0, 1, 2], [True] * 3), pair, atol=1e-3)


def test_deformable_attention_reads_where_its_offsets_point():
    attention = DeformableAttention(camera_count=3, width=2, heads=1, points=1)
    for layer in (attention.value, attention.output):
        layer.weight.data, layer.bias.data = torch.eye(2), torch.zeros(2)
    # Camera 2 is read one cell to the right, and camera 0 one cell down with three times the weight.
    attention.bias.data = torch.tensor([[0, 1, np.log(3)], [9, 9, 9], [1, 0, 0]], dtype=torch.float32)
    maps = torch.rand(1, 2, 4, 5, 2, generator=torch.Generator().manual_seed(0))
    read = attention(maps, maps, torch.tensor([[2, 0]]), torch.tensor([[True, True]]))
    for view in range(2):
        torch.testing.assert_close(
            read[0, view, :-1, :-1], (maps[0, 0, :-1, 1:] + 3 * maps[0, 1, 1:, :-1]) / 4
        )


def test_max_fov_takes_the_camera_that_adds_most_not_the_one_that_sees_most():
    spans = [(0, 6), (1, 7), (8, 10)]
    cameras = [
        Camera.looking_at(
            "", 10 * (high - low), 10, 10, ((low + high) / 2, 0.5, 1), ((low + high) / 2, 0.5, 0)
        )
        for low, high in spans
    ]
    available = torch.tensor([[True, True, True], [True, True, False], [True, False, False]])
    first = torch.zeros(3, 1, dtype=torch.long)
    state = State(torch.arange(3), available, first, first == 0, torch.zeros(3, 1))
    assert MaxFov(cameras, Ground((0, 10), (0, 1), 1))(state).tolist() == [2, 1, STOP]


def test_hits_misses_and_false_alarms_are_drawn():
    task = detection()
    output = output_with(task, {(4, 3): 0.9, (5, 1.5): 0.9, (9, 1): 0.9})
    images = [np.zeros(MANIFEST.size, np.uint8), None, None, None, None]
    drawing = task.draw(
        Example(images, [0], output[0], task.decode(output, 0.5)[0], people((4, 3), (5, 4.5)))
    )
    assert drawing.caption == "hits (white): 1, misses (orange): 1, false alarms (pink): 2"
    assert drawing.views[1:] == [None] * 4
    for picture in (drawing.views[0], *drawing.panels.values()):
        assert all((picture == colour).all(axis=-1).any() for colour in (HIT, MISS, FALSE_ALARM))


def test_other_stores_and_unfit_backbones_are_refused():
    with pytest.raises(InputError, match="calibrated rig"):
        Detection(load_recipe("detect"), Manifest(kind="objects", size=(8, 8), cameras=["0"]))
    with pytest.raises(InputError, match="backbone=test_vit"):
        Detection(load_recipe("detect", {"backbone": "test_vit"}), MANIFEST).build_network(pretrained=False)
