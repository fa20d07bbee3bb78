"""How far people are misplaced by cameras that were solved from six floor points with 1 px of noise.

    python benchmarks/floor_points.py TERRACE [--seeds 50]

Each true position is projected through the true camera, and that pixel is put back on the floor through the
solved one. The baselines are a homography, and OpenCV's calibration of the focal length and k1.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from terrace_site import floor_points

from fewview_data.files.source import Source
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.rigs.calibration.fitting import Optics, fit_camera
from fewview_data.rigs.labels import positions
from fewview_data.rigs.projection import at_height, in_frame, on_floor, project
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera

FOCAL_AND_K1 = (
    cv2.CALIB_USE_INTRINSIC_GUESS
    | cv2.CALIB_FIX_PRINCIPAL_POINT
    | cv2.CALIB_FIX_ASPECT_RATIO
    | cv2.CALIB_ZERO_TANGENT_DIST
    | cv2.CALIB_FIX_K2
    | cv2.CALIB_FIX_K3
)


def ours(size: tuple[int, int], points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return on_floor(fit_camera("", Optics(*size), points).camera, pixels)


def homography(size: tuple[int, int], points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    to_image = cv2.findHomography(points[:, 2:], points[:, :2])[0]
    return cv2.perspectiveTransform(pixels[None], np.linalg.inv(to_image))[0]


def opencv(size: tuple[int, int], points: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    height, width = size
    guess = np.array([[width, 0, (width - 1) / 2], [0, width, (height - 1) / 2], [0, 0, 1]])
    places, seen = np.float32([at_height(points[:, 2:], 0)]), np.float32([points[:, :2]])
    _, K, lens, (rvec,), (tvec,) = cv2.calibrateCamera(
        places, seen, size[::-1], guess, None, flags=FOCAL_AND_K1
    )
    return on_floor(Camera("", width, height, K, cv2.Rodrigues(rvec)[0], tvec, lens), pixels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terrace", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    options = parser.parse_args()

    cv2.setNumThreads(1)
    site = open_site(Source.open(options.terrace))
    standing = positions([person for people in read_annotations(site).people.values() for person in people])
    for layout, choices in (("spread out", 8), ("at random", 1)):
        for solve in (ours, homography, opencv):
            medians = []
            for seed in range(options.seeds):
                rng, errors = np.random.default_rng(seed), []
                for camera in site.rig.cameras:
                    points = floor_points(camera, site.rig.ground, rng, choices)
                    pixels = project(camera, at_height(standing, 0))
                    seen = in_frame(camera, pixels)
                    placed = solve((camera.height, camera.width), points, pixels[seen])
                    errors += np.nan_to_num(np.hypot(*(placed - standing[seen]).T), nan=np.inf).tolist()
                medians.append(100 * np.median(errors))
            print(
                f"Points {layout}, {solve.__name__}: median {np.median(medians):.1f} cm over {options.seeds} "
                f"seeds, {medians[0]:.1f} with seed 0, {max(medians):.1f} at worst (target 15)"
            )


if __name__ == "__main__":
    main()
