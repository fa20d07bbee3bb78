"""`labels.yaml`: which frames `people.csv` covers, and the model that labelled them, if one did."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from fewview_base.errors import InputError
from fewview_base.typed_files import format_yaml, parse_yaml, suggestion

LABELS_FILE = "labels.yaml"
KEYS = ("frames", "model")
EVERY_FRAME = range(10**15)
MAX_RUNS = 100_000
RUN = re.compile(r"([0-9]{1,15})(?:\s*(?:[-–]|to|\.\.)\s*([0-9]{1,15})(?:\s+every\s+([1-9][0-9]{0,14}))?)?")
HEADING = "# In these frames, and no others, a frame without a row in people.csv has nobody in it.\n"


@dataclass(frozen=True)
class LabelledFrames:
    runs: list[range] | None = None
    """None where they are not stated."""
    model: str | None = None


def parse_labelled_frames(content: bytes, name: str) -> LabelledFrames:
    document = parse_yaml(content, name)
    if not isinstance(document, dict):
        raise InputError(f"{name}: expected a line such as `frames: 0-299, 400-900 every 5`")
    for key in document.keys() - set(KEYS):
        raise InputError(f"{name}: unknown key {key!r}. {suggestion(str(key), KEYS)}")
    frames, model = map(document.get, KEYS)
    model = str(model) if model else None
    if frames is None:
        return LabelledFrames(None, model)
    text = ",".join(map(str, frames)) if isinstance(frames, list) else str(frames)
    parts = [part.strip() for part in re.split("[,;]", text.lower()) if part.strip()]
    if len(parts) > MAX_RUNS:
        raise InputError(f"{name}: frames passes the limit of {MAX_RUNS:,} parts")
    return LabelledFrames([_run(part, name) for part in parts], model)


def _run(text: str, name: str) -> range:
    if text == "all":
        return EVERY_FRAME
    if (found := RUN.fullmatch(text)) and (
        run := range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))
    ):
        return run
    raise InputError(
        f"{name}: frames holds {text[:40]!r}; write all, or parts like 7, 10-99, 100-900 every 5"
    )


def format_labelled_frames(frames: Iterable[int], model: str | None = None) -> str:
    """The content of a `labels.yaml` that lists exactly these frames."""
    numbers, parts, start = sorted(set(frames)), [], 0
    while start < len(numbers):
        end = start + 1
        step = numbers[end] - numbers[start] if end < len(numbers) else 1
        while end < len(numbers) and numbers[end] - numbers[end - 1] == step:
            end += 1
        if end - start < 3:
            parts.append(str(numbers[start]))
            start += 1
        else:
            parts.append(f"{numbers[start]}-{numbers[end - 1]}" + f" every {step}" * (step > 1))
            start = end
    document = {"frames": ", ".join(parts)} | ({"model": model} if model else {})
    return HEADING + format_yaml(document)
