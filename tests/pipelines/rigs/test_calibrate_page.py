import json
import shutil

import cv2
import numpy as np
import pytest
import typer
import yaml
from playwright.sync_api import sync_playwright

from fewview.cli.calibrate import calibrate
from fewview_data.files.source import Source
from fewview_data.rigs.projection import at_height
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera

AWKWARD = "01: <b>#é'"
CAMERAS = [
    Camera.looking_at(AWKWARD, 320, 240, 260, (-1, -1, 4), (3, 2, 0)),
    Camera.looking_at("door", 320, 240, 300, (8, 6, 3), (3, 2, 0)),
]
PLACES = np.array([(1, 1), (4.5, 0.5), (4, 3.5), (1, 3.5), (3, 2)])


@pytest.fixture
def site(tmp_path, write_video):
    for camera in CAMERAS:
        write_video(
            tmp_path / f"{camera.name}.mp4", range(2), draw=lambda n: np.full((240, 320, 3), 90, "u1")
        )
    return tmp_path


@pytest.fixture
def checked(site, capsys):
    """The command's exit status, JSON and messages. It needs no Ray."""

    def run():
        with pytest.raises(typer.Exit) as ended:
            calibrate(str(site), json=True)
        printed = capsys.readouterr()
        return ended.value.exit_code, json.loads(printed.out)["cameras"], printed.err

    return run


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page, faults = browser.new_page(viewport={"width": 1400, "height": 1100}, offline=True), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("requestfailed", lambda request: faults.append(request.url))
        yield page
        assert faults == []


def click(page, board, share):
    """At a share of the picture's width and height, wherever the page shows it."""
    box = page.locator(f"#{board} image").bounding_box()
    page.mouse.click(box["x"] + share[0] * box["width"], box["y"] + share[1] * box["height"])


def test_clicks_on_the_views_and_the_plan_become_the_cameras(site, checked, page):
    cv2.imwrite(str(site / "Plan.png"), np.full((200, 300), 255, np.uint8))  # 6 × 4 m
    (site / "rig.yaml").write_text(yaml.safe_dump({"cameras": {AWKWARD: None, "door": {"offset": 0.04}}}))
    assert checked()[0] == 0
    page.goto((site / "calibrate.html").as_uri())
    page.once("dialog", lambda dialog: dialog.accept("4,8"))
    page.click("#measure")
    for across in (0.1, 0.9):
        click(page, "plan", (across, 0.5))

    for camera in CAMERAS:
        page.get_by_role("button", name=f"{camera.name} (0)").click()
        for pixel, (x, y) in zip(camera.project(at_height(PLACES, 0)), PLACES, strict=True):
            click(page, "view", (pixel + 0.5) / (320, 240))
            if camera.name == "door":
                page.keyboard.insert_text(f"{x}".replace(".", ","))
                page.keyboard.press("Tab")
                page.keyboard.insert_text(f"{y}")
            else:
                click(page, "plan", (x / 6, 1 - y / 4))
        assert "grid should lie flat" in page.inner_text("#status")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(site / download.value.suggested_filename)

    written = yaml.safe_load((site / "rig.yaml").read_text())
    assert (written["ground"]["y"], written["cameras"]["door"]["offset"]) == ([0, 4], 0.04)
    for true, found in zip(CAMERAS, open_site(Source.open(site)).rig.cameras, strict=True):
        points = np.array(written["cameras"][true.name]["points"])
        np.testing.assert_allclose(points[:, :2], true.project(at_height(PLACES, 0)), atol=0.3)
        np.testing.assert_allclose(found.position, true.position, atol=0.1)

    assert checked()[0] == 0
    page.reload()
    assert yaml.safe_load(page.input_value("#yaml")) == written
    for number, (_, y) in enumerate(PLACES, 1):
        page.get_by_label(f"y of point {number}").fill(str(-y))
    assert "mirrored" in page.inner_text("#status")


def test_each_points_error_is_reported_and_a_slip_still_gets_its_page(site, checked):
    places = np.vstack([PLACES, (2, 0.5)])
    points = [np.hstack([camera.project(at_height(places, 0)), places]) for camera in CAMERAS]
    points[0][4, 0] += 3
    points[1][1, 2] = 2.5
    cameras = {camera.name: {"points": rows.tolist()} for camera, rows in zip(CAMERAS, points, strict=True)}
    (site / "rig.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    status, found, messages = checked()
    errors = [error["px"] for error in found[AWKWARD]["errors"]]
    assert (status, np.argmax(errors), 1.5 < max(errors) < 3) == (2, 4, True)
    assert "camera door: point 2 [" in messages
    assert "seems mistyped" in (site / "calibrate.html").read_text()
