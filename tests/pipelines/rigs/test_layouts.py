import dataclasses
import shutil

import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs import published
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.rigs.calibration.opencv_files import read_opencv_file
from fewview_data.rigs.checks import foot_errors
from fewview_data.rigs.labels import boxes_in
from fewview_data.rigs.prepare import rig_job
from fewview_data.rigs.projection import at_height, project
from fewview_data.rigs.site import open_site


def checked(folder):
    """The site and its first frame's people, once everybody proves to stand upright in their boxes."""
    site = open_site(Source.open(folder))
    people = read_annotations(site).people[0]
    assert max(foot_errors(site.rig, people).values()) < 1
    for number, camera in enumerate(site.rig.cameras):
        standing, boxes = boxes_in(people, number)
        np.testing.assert_allclose(project(camera, at_height(standing, 1.75))[:, 1], boxes[:, 1], atol=4)
    return site, people


def test_calibrations_in_base64_are_read(shared_input):
    folder = shared_input("multiviewx-base64-xml")
    job = rig_job(Source.open(folder), None, None)
    assert ([item.name for item in job.items], job.notes) == (["0", "1", "2"], [])
    _, people = checked(folder)
    assert (people[0].x, people[0].y) == (1, -4.5)


def test_a_scene_of_ones_own_needs_its_ground_and_keeps_its_cameras(shared_input, tmp_path):
    folder = shutil.copytree(shared_input("multiviewx-own-ground"), tmp_path / "room")
    with pytest.raises(InputError, match=r"another scene.*Add a rig\.yaml with the one line `ground:"):
        open_site(Source.open(folder))
    (folder / "rig.yaml").write_text("ground: {x: [0, 8], y: [0, 6]}")
    site, people = checked(folder)
    assert (site.rig.ground.shape, people[0].x, people[0].y) == ((240, 320), 1, -4.5)

    shutil.copytree(folder / "Image_subsets" / "C6", folder / "Image_subsets" / "C7")
    with pytest.raises(InputError, match="goes up to C7, but calibrations has files for 6 cameras"):
        open_site(Source.open(folder))
    for file in [*folder.glob("calibrations/*/*6.xml")]:
        shutil.copy(file, str(file).replace("6.xml", "7.xml"))
    assert len(checked(folder)[0].rig.cameras) == 7


@pytest.mark.parametrize("removed", [["annotations_positions"], ["**/*Camera6.xml", "Image_subsets/C6"]])
def test_a_data_sets_ground_is_never_assumed(shared_input, tmp_path, removed):
    folder = shutil.copytree(shared_input("multiviewx-base64-xml"), tmp_path / "room")
    for path in [path for pattern in removed for path in folder.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(InputError, match="another scene"):
        open_site(Source.open(folder))


def test_a_data_sets_own_camera_does_not_bring_its_ground(shared_input, monkeypatch):
    source = Source.open(shared_input("multiviewx-own-ground"))
    tvec = read_opencv_file(source, "calibrations/extrinsic/extr_Camera1.xml")["tvec"]
    monkeypatch.setattr(published, "MULTIVIEWX", dataclasses.replace(published.MULTIVIEWX, first_tvec=tvec))
    with pytest.raises(InputError, match="another scene"):
        open_site(source)


def test_negative_depths_are_named_and_then_read_in_the_users_coordinates(shared_input, tmp_path):
    folder = shutil.copytree(shared_input("rig-negative-depth"), tmp_path / "room")
    with pytest.raises(InputError, match=r"camera cam0: .* negative depths"):
        open_site(Source.open(folder))
    (folder / "rig.yaml").write_text((folder / "rig.yaml").read_text() + "negative_depths: true\n")
    _, people = checked(folder)
    assert (people[0].x, people[0].y) == (1, 4.5)
    assert rig_job(Source.open(folder), None, None).notes == []
