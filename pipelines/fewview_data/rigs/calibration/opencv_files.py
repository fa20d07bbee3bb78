"""The YAML, XML and JSON files in which OpenCV's programs save a calibration."""

import re

import cv2

from fewview_base.errors import InputError
from fewview_data.files.source import Source

MAX_BYTES = 4 << 20
MAX_NESTING = 2000  # OpenCV's parser recurses without a limit of its own
# What OpenCV's samples, ROS and the public data sets call each part, without case or underscores.
NAMES = {
    "K": "cameramatrix k mtx intrinsic intrinsics intrinsicmatrix",
    "distortion": "distortioncoefficients distcoeffs distcoeff distortioncoeffs distortion dist d",
    "rvec": "rvec r rotation rotationvector rotationmatrix",
    "tvec": "tvec t translation translationvector",
    "width": "imagewidth",
    "height": "imageheight",
}


def read_opencv_file(source: Source, path: str) -> dict[str, list[float]]:
    """Those of the parts in `NAMES` that the file holds, each as a flat list."""
    if not (found := source.find(path.replace("\\", "/").removeprefix("./"))):
        raise InputError(f"{source.describe(path)}: this calibration file is missing")
    name = source.describe(found)
    text = "\n".join(source.read(found, MAX_BYTES).decode("utf-8-sig", errors="replace").strip().splitlines())
    if len(re.findall(r"[\[{]|<\w|[-:]\s", text)) > MAX_NESTING:
        raise InputError(f"{name}: passes the limit of {MAX_NESTING:,} entries; save only the camera in it")
    if not text.startswith(("<", "%", "{")):
        text = f"%YAML:1.0\n{text}"  # ROS leaves this line out
    try:
        storage = cv2.FileStorage(f"{text}\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {key.lower().replace("_", ""): storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
        parts = {
            part: _numbers(nodes[key])
            for part, keys in NAMES.items()
            for key in keys.split()[::-1]
            if key in nodes
        }
        fisheye = ("fisheyemodel" in nodes and nodes["fisheyemodel"].real() == 1) or (
            "distortionmodel" in nodes and nodes["distortionmodel"].string() in ("equidistant", "fisheye")
        )
    except (cv2.error, SystemError, ValueError) as error:
        cause = str(error.__cause__ or error).strip().rpartition("error: ")[2]
        raise InputError(f"{name}: not an OpenCV calibration file: {cause[:200]}") from None
    if fisheye:
        raise InputError(f"{name}: OpenCV's fisheye model is not read. Give this camera floor points instead")
    if not parts.keys() - {"width", "height"}:
        raise InputError(f"{name}: holds no camera_matrix, distortion_coefficients, rvec or tvec")
    return parts


def _numbers(node: cv2.FileNode) -> list[float]:
    """Of a matrix, a list or a number."""
    if node.isMap():
        return _numbers(node.getNode("data"))
    if node.isSeq():
        return [number for place in range(node.size()) for number in _numbers(node.at(place))]
    if not (node.isInt() or node.isReal()):
        raise ValueError(f"{node.name() or 'a matrix'} holds something other than numbers")
    return [node.real()]
