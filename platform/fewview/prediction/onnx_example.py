"""Predict with the ONNX files beside this one. Needs only onnxruntime, numpy and opencv-python-headless.

python example.py IMAGE...      # an image for each camera, in order; only the chosen ones are read
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it sends usage reports to its makers
import onnxruntime

HERE = Path(__file__).parent
MODEL = json.loads((HERE / "model.json").read_text(encoding="utf-8"))
GRAPHS = {file.stem: onnxruntime.InferenceSession(str(file)) for file in HERE.glob("*.onnx")}


def predict(capture: Callable[[int], np.ndarray | None]) -> dict[str, Any]:
    """`capture` gives a camera's uint8 RGB image, or None if the camera fails."""
    remaining = list(MODEL["order"])
    cameras: list[int] = []
    features: list[np.ndarray] = []
    while remaining and len(cameras) < MODEL["views"]:
        camera = remaining[0]
        if cameras and "selector" in GRAPHS:
            camera = max(sorted(remaining), key=on_views("selector", features, cameras).__getitem__)
        remaining.remove(camera)
        if (image := capture(camera)) is not None:
            cameras.append(camera)
            features.append(encode(image, camera))
            enough = MODEL["confidence"]
            if enough is not None and decode(on_views("head", features, cameras))["confidence"] > enough:
                break
    if not cameras:
        raise RuntimeError("no camera gave an image")
    return {"cameras": cameras} | decode(on_views("head", features, cameras))


def encode(image: np.ndarray, camera: int) -> np.ndarray:
    height, width = MODEL["image_size"]
    if (
        "classes" in MODEL
    ):  # an object is padded with white; a rig's frame is stretched, as its calibration is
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
    if "classes" in MODEL:  # a logit for each class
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


if __name__ == "__main__":
    if len(paths := sys.argv[1:]) != len(MODEL["cameras"]):
        sys.exit(f"Give an image for each camera, in this order: {', '.join(MODEL['cameras'])}")
    print(json.dumps(predict(lambda camera: cv2.imread(paths[camera], cv2.IMREAD_COLOR_RGB))))
