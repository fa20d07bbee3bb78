"""Images of more than 8 bits reach the network on the scale that it was trained with."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from fewview.prediction.files import open_samples
from fewview.prediction.samples import fitted
from fewview.runs.matching import check_manifest
from fewview.tasks.detect.crowd import write_crowd
from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.prepare import rig_job
from fewview_data.store.manifest import Manifest
from fewview_render.codec import decode_image

DARK = np.full((8, 8), 800, np.uint16)
RUN = Manifest(kind="objects", size=(8, 8), cameras=["view_0", "view_90", "view_180"], levels=(0, 4095))


def test_a_dark_image_stays_dark_from_a_file_or_a_camera(tmp_path):
    for angle in (90, 180):
        cv2.imwrite(tmp_path / f"view_{angle}.png", DARK)
    sample = open_samples(tmp_path, RUN).sample(0)
    assert sample.cameras == [1, 2]
    assert (sample.capture(1) == 50).all() and (fitted(DARK, 0, RUN) == 50).all()
    with pytest.raises(InputError, match=r"--levels 0\.0 4095\.0"):
        check_manifest(RUN, RUN.model_copy(update={"levels": (0, 1023)}), Path("store"))


def test_a_rig_of_twelve_bits_gives_the_frames_of_eight(tmp_path):
    write_crowd(tmp_path, frames=1)
    plain = rig_job(Source.open(tmp_path), None, None)
    (paths,) = [item.files for item in plain.items]
    expected = decode_image((tmp_path / paths[0]).read_bytes())
    for path in paths:
        pixels = cv2.imread(tmp_path / path).astype(np.uint16)
        (tmp_path / path).unlink()
        cv2.imwrite((tmp_path / path).with_suffix(".png"), pixels * 16)
    job = rig_job(Source.open(tmp_path), None, None)
    assert job.manifest.levels == (0, 4095)
    assert np.abs(decode_image(job.make(job.items[0]).views[0]).astype(int) - expected).mean() < 2
    run = job.manifest.model_copy(update={"levels": (0, 16383)})
    assert np.array_equal(open_samples(tmp_path, run).sample(0).capture(0), expected // 4)
