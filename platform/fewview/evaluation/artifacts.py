"""The evaluators that write files: each sample's choices, the task's prediction files, and examples."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.examples import images_of, save_example
from fewview.evaluation.scoring import Scorer
from fewview.runs.features import blocks, rows_at_once
from fewview.runs.run import CHOICES, Findings
from fewview.runs.shipped import shipped_row
from fewview.selection.rollout import STOP, spread
from fewview.tasks.base import Example
from fewview_base.spacing import evenly_spaced
from fewview_data.files.location import Location


def write_choices(evaluation: Evaluation) -> Findings:
    """Write a row for each network, policy, sample and initial camera."""
    if not evaluation.folder:
        return {}
    tables = []
    for network in evaluation.networks:
        names = np.array(network.test.scorer.samples.store.names, object)[network.test.scorer.rows]
        for policy, scores in network.test.scores.items():
            row, first = scores.played.nonzero()
            cameras = pa.nulls(len(row), pa.list_(pa.int64()))
            if scores.cameras is not None:
                taken = scores.cameras[row, first]
                ends = np.append(0, (taken != STOP).sum(axis=1).cumsum())
                cameras = pa.ListArray.from_arrays(ends, taken[taken != STOP])
            counts = scores.counts[row, first, network.thresholds[policy]].astype(np.float64)
            columns = {
                "network": pa.repeat(network.name, len(row)),
                "policy": pa.repeat(policy, len(row)),
                "sample": pa.array(names[row], pa.string()),
                "first": pa.array(first, mask=np.full(len(row), policy == "all")),
                "cameras": cameras,
            }
            tables.append(pa.table(columns | dict(zip(evaluation.task.count_names, counts.T, strict=True))))
    content = io.BytesIO()
    pq.write_table(pa.concat_tables(tables), content)
    (evaluation.folder / CHOICES).write_bytes(content.getvalue())
    return {}


def write_predictions(evaluation: Evaluation) -> Findings:
    """Write the task's files for all views and for few, and draw examples of the policy that ships."""
    if not (folder := evaluation.folder):
        return {}
    examples = {
        network.name: _predict(
            folder, network, shipped_row(evaluation.findings["results"], network.name)["policy"]
        )
        for network in evaluation.networks
    }
    return {"networks": {name: {"examples": drawn} for name, drawn in examples.items()}}


def _predict(folder: Location, network: ScoredNetwork, shipped: str) -> list[Findings]:
    scorer = network.test.scorer
    task, rows, store = scorer.task, scorer.rows, scorer.samples.store
    names, annotations = [store.names[row] for row in rows], [scorer.samples.annotations[row] for row in rows]
    shown, examples = evenly_spaced(task.recipe.examples, len(rows)), list[Findings]()
    for policy in network.test.scores.keys() & {"all", "selector", shipped}:
        cameras, predictions = _cameras(network, policy), []
        for part in blocks(len(rows), rows_at_once(scorer.network, task.manifest.camera_count)):
            outputs = _outputs(scorer, rows[part], cameras[part])
            predictions += task.decode(outputs, task.thresholds[network.thresholds[policy]])
            for place, output in enumerate(outputs, part.start):
                if policy == shipped and place in shown:
                    images, taken = (
                        images_of(store, rows[place]),
                        cameras[place][cameras[place] != STOP].tolist(),
                    )
                    drawing = task.draw(
                        Example(images, taken, output.cpu(), predictions[place], annotations[place])
                    )
                    stem = f"{network.name}-{len(examples)}"
                    examples.append(save_example(folder, stem, names[place], taken, drawing))
        for name, content in task.files(names, predictions, annotations).items():
            (folder / "predictions" / f"{network.name}-{policy}" / name).write_bytes(content)
    return examples


def _cameras(network: ScoredNetwork, policy: str) -> np.ndarray:
    """[R, V]. A policy starts from the best first camera that a sample has."""
    available, chosen = network.test.scorer.available, network.test.scores[policy].cameras
    if chosen is None:
        return np.where(available, np.arange(available.shape[1]), STOP)
    order = np.array(list(dict.fromkeys([*network.first_cameras(policy), *range(available.shape[1])])))
    return chosen[np.arange(len(chosen)), order[available[:, order].argmax(axis=1)]]


@torch.no_grad()
def _outputs(scorer: Scorer, rows: np.ndarray, cameras: np.ndarray) -> torch.Tensor:
    taken = scorer.device.tensor(cameras)
    mask = taken != STOP
    seen = scorer.source.features(scorer.device.tensor(rows)[mask.nonzero()[:, 0]], taken[mask])
    with scorer.device.autocast():
        return scorer.network.answer(spread(seen, mask), taken.clamp(min=0), mask)
