"""Predict with the ONNX files beside this one. Needs only onnxruntime, numpy and opencv-python-headless.

python example.py IMAGE...

Give images that are named as in training: `C1/0005.jpg`, `front.jpg`, `chair_v001.png` or `C1=any.jpg`. With
other names, give an image for each camera of the rig, in order. Only the chosen ones are read.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise it sends usage reports to its makers.
import onnxruntime

HERE = Path(__file__).parent
MODEL = json.loads((HERE / "model.json").read_text(encoding="utf-8"))
GRAPHS = {file.stem: onnxruntime.InferenceSession(str(file)) for file in HERE.glob("*.onnx")}


def predict(capture: Callable[[int], np.ndarray | None]) -> dict[str, Any]:
    """`capture` gives a camera's uint8 RGB image, or None if the camera fails."""
    remaining = list(MODEL["order"])
    cameras: list[int] = []
    features: list[np.ndarray] = []
    enough, on_gain = MODEL["confidence"], MODEL["stops_on_gain"]
    while remaining and len(cameras) < MODEL["views"]:
        fixed: list[int] = next((each for each in MODEL["fixed_choice"] if each[:1] == cameras[:1]), [])
        camera = next(each for each in [*fixed, *remaining] if each in remaining)
        if cameras and "selector" in GRAPHS:
            values = on_views("selector", features, cameras)
            camera = max(sorted(remaining), key=values.__getitem__)
            if enough is not None and on_gain and np.exp(-max(values[camera], 0)) > enough:
                break
        remaining.remove(camera)
        if (image := capture(camera)) is not None:
            cameras.append(camera)
            features.append(encode(image, camera))
            on_answer = enough is not None and not on_gain
            if on_answer and decode(on_views("head", features, cameras))["confidence"] > enough:
                break
    if not cameras:
        raise RuntimeError("no camera gave an image")
    return {"cameras": cameras} | decode(on_views("head", features, cameras))


def encode(image: np.ndarray, camera: int) -> np.ndarray:
    height, width = MODEL["image_size"]
    # An object is padded with white. A rig's frame is stretched, as its calibration is.
    if "classes" in MODEL:
        scale = max(image.shape[0] / height, image.shape[1] / width)
        spare = round(height * scale) - image.shape[0], round(width * scale) - image.shape[1], 0
        image = np.pad(image, [(gap // 2, gap - gap // 2) for gap in spare], constant_values=255)
    shrinks_much = image.shape[0] >= 2 * height or image.shape[1] >= 2 * width
    image = cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR
    )
    return GRAPHS["encoder"].run(None, {"images": image[None], "cameras": np.array([camera], np.int64)})[0][0]


def on_views(graph: str, features: list[np.ndarray], cameras: list[int]) -> np.ndarray:
    """A graph that takes a fixed number of views gets repeats for the rest, masked out."""
    slots = GRAPHS[graph].get_inputs()[0].shape[1]
    places = np.arange(slots if isinstance(slots, int) else len(cameras))[None]
    taken = places % len(cameras)
    feed = {"features": np.stack(features)[taken], "cameras": np.array(cameras, np.int64)[taken]}
    return GRAPHS[graph].run(None, feed | {"mask": places < len(cameras)})[0][0]


def decode(output: np.ndarray) -> dict[str, Any]:
    if "classes" in MODEL:  # The output has a logit for each class.
        confidence = 1 / np.exp(output - output.max()).sum()
        return {"label": MODEL["classes"][output.argmax()], "confidence": float(confidence)}
    # For each ground cell: a logit, and the offset in cells to the person.
    logits = output[0]
    people: list[dict[str, float]] = []
    scores = 1 / (1 + np.exp(-logits))
    around = cv2.dilate(logits, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    peaks = np.argwhere((logits >= around) & (scores >= MODEL["threshold"]))
    for row, column in sorted(peaks.tolist(), key=lambda cell: -logits[*cell]):
        x, y = (MODEL["origin"] + (output[1:, row, column] + (column, row) + 0.5) * MODEL["cell"]).tolist()
        if all(np.hypot(x - other["x"], y - other["y"]) >= MODEL["suppression"] for other in people):
            people.append({"x": x, "y": y, "score": float(scores[row, column])})
    return {"people": people}


def by_camera(arguments: list[str]) -> dict[int, str]:
    """The file of each camera that has one. Names decide, and where they do not tell, the order does."""
    names = MODEL["cameras"]
    if not MODEL["ordered"]:
        return dict(enumerate(arguments))
    files: dict[int, str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=") if argument.partition("=")[0] in names else ("", "", argument)
        camera = names.index(name) if name else camera_of(Path(path))
        if camera is None or camera in files:
            if len(arguments) == len(names) and not any(
                each.partition("=")[0] in names for each in arguments
            ):
                return dict(enumerate(arguments))
            sys.exit(f"{path}: write NAME={path}, with the name of its own camera: {', '.join(names)}")
        files[camera] = path
    return files


def camera_of(file: Path) -> int | None:
    names = [spelling(name) for name in MODEL["cameras"]]
    known = {f"v{number + 1}": number for number in range(len(names))}
    known |= {name[1:]: number for number, name in enumerate(names) if re.fullmatch(r"v\d+", name)}
    known |= {name: number for number, name in enumerate(names)}
    words = spelling(file.stem).split("-")
    endings = ["-".join(words[start:]) for start in range(len(words))]
    # A frame's file has a number and lies in its camera's folder. An object's file names its camera.
    guesses = endings if "classes" in MODEL else [spelling(file.parent.name), endings[0]]
    return next((known[each] for each in guesses if each in known), None)


def spelling(name: str) -> str:
    """Letter case, separators and a number's leading zeros do not count."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\s_.-]+", "-", name.casefold()))


if __name__ == "__main__":
    paths = by_camera(sys.argv[1:])
    if not paths.keys() & set(MODEL["order"]):
        sys.exit(
            f"Give images of these cameras: {', '.join(MODEL['cameras'][n] for n in sorted(MODEL['order']))}"
        )
    print(json.dumps(predict(lambda n: cv2.imread(paths[n], cv2.IMREAD_COLOR_RGB) if n in paths else None)))
