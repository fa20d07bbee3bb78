"""What an evaluation keeps beside its scores: each sample's choices, prediction files, and drawn examples."""

import io
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from fewview.evaluation.pictures import evenly_spaced, save_picture
from fewview.evaluation.study import Study
from fewview.runs.features import blocks, rows_at_once
from fewview.selection.rollout import STOP, spread
from fewview.tasks.base import Example, Prediction
from fewview_data.files.location import Location


def write_choices(file: Location, studies: list[Study]) -> None:
    """A row for each network, policy, sample and initial camera."""
    tables = []
    for study in studies:
        names = np.array(study.shop.store.names, object)[study.scorer.rows]
        for policy, outcomes in study.outcomes.items():
            row, first = outcomes.played.nonzero()
            cameras = pa.nulls(len(row), pa.list_(pa.int64()))
            if outcomes.cameras is not None:
                taken = outcomes.cameras[row, first]
                ends = np.append(0, (taken != STOP).sum(axis=1).cumsum())
                cameras = pa.ListArray.from_arrays(ends, taken[taken != STOP])
            counts = outcomes.counts[row, first, study.thresholds[policy]].astype(np.float64)
            columns = {
                "network": pa.repeat(study.name, len(row)),
                "policy": pa.repeat(policy, len(row)),
                "sample": pa.array(names[row], pa.string()),
                "first": pa.array(first, mask=np.full(len(row), policy == "all")),
                "cameras": cameras,
            }
            tables.append(pa.table(columns | dict(zip(study.task.count_names, counts.T, strict=True))))
    content = io.BytesIO()
    pq.write_table(pa.concat_tables(tables), content)
    file.write_bytes(content.getvalue())


def write_predictions(folder: Location, study: Study) -> list[dict[str, Any]]:
    """Write the task's files for all views and for the selector, and draw examples of the latter."""
    shop, task, rows = study.shop, study.task, study.scorer.rows
    names = [shop.store.names[row] for row in rows]
    annotations = [shop.samples.annotations[row] for row in rows]
    shown = evenly_spaced(shop.recipe.examples, len(rows))
    examples: list[dict[str, Any]] = []
    policies = [policy for policy in ("all", "selector") if policy in study.outcomes]
    for policy in policies:
        cameras, predictions = _cameras(study, policy), []
        for part in blocks(len(rows), rows_at_once(study.scorer.network, shop.manifest.camera_count)):
            outputs = _outputs(study, rows[part], cameras[part])
            decoded: list[Prediction] = task.decode(outputs, task.thresholds[study.thresholds[policy]])
            for place, (output, prediction) in enumerate(zip(outputs, decoded, strict=True), part.start):
                if policy == policies[-1] and place in shown:
                    example = _example(study, rows[place], cameras[place], output, prediction)
                    examples.append(
                        _drawn(folder, f"{study.name}-{len(examples)}", names[place], study, example)
                    )
            predictions += decoded
        for name, content in task.files(names, predictions, annotations).items():
            (folder / "predictions" / f"{study.name}-{policy}" / name).write_bytes(content)
    return examples


def _cameras(study: Study, policy: str) -> np.ndarray:
    """[R, V]. The selector starts from the best first camera that a sample has."""
    available, chosen = study.scorer.available, study.outcomes[policy].cameras
    if chosen is None:
        return np.where(available, np.arange(available.shape[1]), STOP)
    order = np.array(list(dict.fromkeys([*study.first_cameras(), *range(available.shape[1])])))
    return chosen[np.arange(len(chosen)), order[available[:, order].argmax(axis=1)]]


@torch.no_grad()
def _outputs(study: Study, rows: np.ndarray, cameras: np.ndarray) -> torch.Tensor:
    device, taken = study.shop.device, study.shop.device.tensor(cameras)
    mask = taken != STOP
    seen = study.scorer.source.features(device.tensor(rows)[mask.nonzero()[:, 0]], taken[mask])
    with device.autocast():
        return study.scorer.network.answer(spread(seen, mask), taken.clamp(min=0), mask)


def _example(
    study: Study, row: int, cameras: np.ndarray, output: torch.Tensor, prediction: Prediction
) -> Example:
    samples = study.shop.samples
    count = samples.available.shape[1]
    images = samples.store.images([row] * count, range(count))
    there = [
        image if exists else None for image, exists in zip(images, samples.store.available[row], strict=True)
    ]
    return Example(
        there, cameras[cameras != STOP].tolist(), output.cpu(), prediction, samples.annotations[row]
    )


def _drawn(folder: Location, stem: str, sample: str, study: Study, example: Example) -> dict[str, Any]:
    drawing = study.task.draw(example)

    def saved(number: int, picture: np.ndarray | None) -> str | None:
        return None if picture is None else save_picture(folder, f"{stem}-{number}", picture)

    return {
        "sample": sample,
        "caption": drawing.caption,
        "cameras": example.cameras,
        "views": [saved(number, picture) for number, picture in enumerate(drawing.views)],
        "panels": {
            title: saved(number, picture)
            for number, (title, picture) in enumerate(drawing.panels.items(), len(drawing.views))
        },
    }
