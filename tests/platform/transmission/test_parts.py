"""The parts that need no trained run."""

import math
import pickle

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from scipy.stats import percentileofscore
from torchvision.models import GoogLeNet

from fewview.config.loading import load_recipe
from fewview.config.recipe import Recipe
from fewview.config.transmit import TransmitKeys
from fewview.runtime.device import Device
from fewview.tasks.base import make_task
from fewview.transmission.camera.importance import importance_of, scale_of
from fewview.transmission.camera.saliency import conspicuity_maps, saliency_map, saliency_score
from fewview.transmission.evaluation.tradeoffs import cheapest, frontier, likely_loss
from fewview.transmission.link.costs import Usage, costs_of
from fewview.transmission.link.images import psnr, whole_view
from fewview.transmission.link.messages import HEADER, Message
from fewview.transmission.modeling.inference import InferenceNetwork, map_array
from fewview.transmission.modeling.superres import Generator
from fewview_base.errors import InputError
from fewview_data.store.manifest import Manifest

KEYS = TransmitKeys()
PHOTOS = Manifest(kind="objects", size=(256, 256), cameras=["a", "b"], classes=["cup", "dog"])
NOISE = np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)


def test_raw_messages_have_the_papers_sizes_and_lose_nothing():
    for side, size in ((256, 196_608), (64, 12_288)):
        content = Message(7, 81.25, NOISE[:side, :side]).pack(KEYS)
        message = Message.unpack(content, KEYS)
        assert (len(content), message.camera, message.importance) == (size + 11, 7, 81.25)
        assert np.array_equal(message.image, NOISE[:side, :side])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(codec=st.sampled_from(["raw", "jpeg"]), place=st.integers(0, 700), value=st.integers(0, 255))
def test_a_cut_message_is_refused_and_a_changed_one_does_not_crash(codec, place, value):
    content = Message(1, 50, NOISE[:64, :64]).pack(KEYS.at(codec=codec))
    with pytest.raises(InputError):
        Message.unpack(content[:place], KEYS)
    for index in (place, place % HEADER.size):
        try:
            image = Message.unpack(content[:index] + bytes([value]) + content[index + 1 :], KEYS).image
        except InputError:
            continue
        assert image.shape == (64, 64, 3)


def test_a_jpeg_larger_than_its_header_says_is_refused():
    keys = KEYS.at(codec="jpeg")
    small, large = (Message(0, image=NOISE[:side, :side]).pack(keys) for side in (64, 256))
    with pytest.raises(InputError, match="that its header announces"):
        Message.unpack(small[: HEADER.size] + large[HEADER.size :], keys)


def test_a_wide_frame_is_padded_not_stretched():
    frame = np.zeros((256, 512), np.uint8)
    frame[64:192, 192:320] = 255
    rows, columns = whole_view(frame, 256)[..., 0].nonzero()
    assert (rows.min(), rows.max()) == (columns.min(), columns.max()) == (96, 159)
    with pytest.raises(InputError, match="smaller than a whole view"):
        whole_view(frame[:200], 256)


def test_saliency_finds_the_odd_one_out():
    plain = np.full((256, 256, 3), 100, np.uint8)
    assert saliency_score(plain, 0.2) == 0
    for name, colour in (("colour", (200, 50, 50)), ("intensity", (250, 250, 250))):
        view = cv2.circle(plain.copy(), (192, 64), 14, colour, -1)
        maps = conspicuity_maps(view)
        assert maps[name][16, 48] > 0.8
        assert maps["intensity" if name == "colour" else "colour"].max() < 0.01
        assert math.dist(np.unravel_index(saliency_map(view).argmax(), (64, 64)), (16, 48)) < 5
    assert saliency_score(cv2.circle(plain.copy(), (128, 128), 50, colour, -1), 0.2) > saliency_score(
        view, 0.2
    )


def test_importance_is_a_percentile_among_the_training_views():
    training = np.random.default_rng(0).poisson(3, 4000).astype(float)  # with many ties
    scores = np.arange(-1.0, 20)
    rising = importance_of(scores, scale_of(training), KEYS.at(importance="saliency"))
    assert rising == pytest.approx(percentileofscore(training, scores, kind="mean"), abs=1)
    assert 0 < rising.min() < rising.max() < 100
    falling = importance_of(scores, scale_of(training), KEYS.at(importance="entropy", high_entropy=False))
    assert falling == pytest.approx(100 - rising, abs=0.011)


def test_costs_follow_the_link_and_device_model():
    changes = {
        "transmit.links.3g": {"uplink": 2, "round_trip_ms": 100},
        "transmit.device.picojoules_per_flop": 50,
    }
    keys = load_recipe("transmit", changes).transmit
    costs = costs_of(Usage(1e6, 2e9, 1e10, 250_000, 5e8, 3), keys)  # A device rates a multiply-add as two.
    assert costs["joules"] == costs["joules_3g"] == pytest.approx(4 * (2 * 0.86898 + 0.81788) + 0.2)
    assert costs["joules_lte"] == pytest.approx(8 * 0.43839 + 8 / 5.85 * 1.28804 + 0.2)
    assert costs["latency_ms"] == pytest.approx(50 + 1000 + 150 + 100)
    assert pickle.loads(pickle.dumps(keys)) == keys


def test_the_cheapest_setting_is_chosen_on_validation():
    assert likely_loss(np.array([1.0, 1, 1, 0]), np.ones(4)) == pytest.approx(25 + 25 * 3**0.5 / 2)
    rows = [
        {"validation_joules": joules, "validation": 90 - loss, "validation_loss": loss, "score": joules}
        for joules, loss in ((9, 0), (1, 4), (2, 1), (3, 2))
    ]
    assert [cheapest(rows, tolerance)["score"] for tolerance in (0, 1, 5)] == [9, 2, 1]
    assert [row["score"] for row in frontier(rows, "joules")] == [1, 2, 9]


def test_an_untrained_generator_is_bicubic_interpolation():
    made = Generator(1, 4).enlarge(torch.from_numpy(NOISE[None, :16, :16].copy()))[0].numpy()
    assert psnr(made, cv2.resize(NOISE[:16, :16], (64, 64), interpolation=cv2.INTER_CUBIC)) > 55
    assert psnr(NOISE // 2, NOISE // 2 + 5) == pytest.approx(cv2.PSNR(NOISE // 2, NOISE // 2 + 5))


def test_googlenet_takes_torchvisions_weights_and_sends_the_papers_404_kb(tmp_path):
    theirs = GoogLeNet(aux_logits=False, init_weights=False).eval()
    save_file(theirs.state_dict(), tmp_path / "weights.safetensors")
    keys = {"backbone": "googlenet", "weights": str(tmp_path / "weights.safetensors"), "transmit.input": 224}
    recipe = load_recipe("transmit", keys)
    network = make_task(recipe, PHOTOS).build_network(pretrained=True)
    deployed = InferenceNetwork(network, recipe.transmit, Device(torch.device("cpu"), torch.float32))
    maps = deployed.feature_maps([NOISE[:224, :224]])
    assert map_array(maps).nbytes // 1024 == 404
    theirs.fc = torch.nn.Identity()
    expected = theirs(torch.from_numpy(NOISE[None, :224, :224] / np.float32(127.5) - 1).permute(0, 3, 1, 2))
    torch.testing.assert_close(deployed.features(maps), expected, atol=1e-6, rtol=1e-3)


def test_what_cannot_be_transmitted_is_refused():
    with pytest.raises(InputError, match="`fewview prepare SRC NEW_STORE --size 256`"):
        make_task(load_recipe("transmit"), PHOTOS.model_copy(update={"size": (224, 300)}))
    with pytest.raises(InputError, match="cannot be cut in two"):
        make_task(load_recipe("transmit", {"backbone": "test_vit"}), PHOTOS).build_network(pretrained=False)
    for changes, said in (
        ({"stages": "task,joint"}, "no joint stage"),
        ({"transmit.whole": 130}, "multiple of 4"),
    ):
        with pytest.raises(InputError, match=said):
            load_recipe("transmit", changes)


def test_other_recipes_neither_save_nor_depend_on_these_keys():
    assert "transmit" not in Recipe().to_yaml()
    assert Recipe().updated({"transmit.whole": 64}).stage_key("task") == Recipe().stage_key("task")
