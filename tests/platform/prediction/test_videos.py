import shutil

import av
import cv2
import numpy as np
import pytest
import yaml

from fewview.prediction.predictor import Predictor
from fewview_base.errors import InputError
from fewview_data.rigs.frames.decoder import VideoDecoder


@pytest.fixture(scope="module")
def site(hall, tmp_path_factory):
    """The hall's frames as lossless videos of 5 frames a second, beside labels that cannot be read."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(hall / "rig" / "rig.yaml", site)
    (site / "people.csv").write_text("half corrected")
    for folder in (path for path in (hall / "rig").iterdir() if path.is_dir()):
        with av.open(str(site / f"{folder.name}.mkv"), "w") as container:
            stream = container.add_stream("libx264rgb", 5, options={"crf": "0", "preset": "ultrafast"})
            for number in range(10):
                image = cv2.imread(str(folder / f"{number}.jpg"))
                if not number:
                    stream.height, stream.width, stream.pix_fmt = *image.shape[:2], "bgr24"
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
            container.mux(stream.encode())
    return site


def test_videos_give_their_images_answers_from_the_chosen_views_alone(hall, site, monkeypatch):
    asked, picture = [], VideoDecoder.picture
    monkeypatch.setattr(VideoDecoder, "picture", lambda self, view: asked.append(view) or picture(self, view))
    predictor = Predictor(hall / "run", backend="torch", every=4)
    rows = predictor.predict(site)
    assert [(row["frame"], row.pop("time")) for row in rows] == [(0, 0), (4, 0.8), (8, 1.6)]
    assert rows == predictor.predict(hall / "rig")
    names = predictor.task.manifest.camera_names
    chosen = [(f"{names[camera]}.mkv", 200 * row["frame"]) for row in rows for camera in row["cameras"]]
    assert sorted((view.video.path, view.stamp) for view in asked) == sorted(chosen)


def test_a_rig_that_was_cut_down_needs_only_its_videos(hall, site, tmp_path):
    predictor = Predictor(hall / "run", backend="torch", views="all", every=9)
    kept = [predictor.task.manifest.camera_names[camera] for camera in (1, 3)]
    for name in kept:
        shutil.copy(site / f"{name}.mkv", tmp_path)
    bare = predictor.predict(tmp_path)
    assert [row["cameras"] for row in bare] == [[1, 3]] * 2

    rig = yaml.safe_load((site / "rig.yaml").read_text())
    for cameras in (rig["cameras"], {name: rig["cameras"][name] for name in kept[::-1]}):
        (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig | {"cameras": cameras}, sort_keys=False))
        assert predictor.predict(tmp_path) == bare
    cameras[kept[0]]["tvec"] = np.add(cameras[kept[0]]["tvec"], 0.3).tolist()
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
    with pytest.raises(InputError, match=f"another calibration for camera {kept[0]}"):
        predictor.predict(tmp_path)
