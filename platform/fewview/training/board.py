"""A stage's metrics as a TensorBoard event file."""

import tempfile
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from fewview.runs.run import Run


def write_board(run: Run, name: str) -> None:
    """The whole file is written anew from the history, so that epochs redone after a fault stand once."""
    with tempfile.TemporaryDirectory() as folder:
        writer = EventsWriter(f"{folder}/events")
        for row in run.history(name):
            for key in row.keys() - {"epoch", "kept"}:
                writer.write_event(Event(step=row["epoch"], summary=scalar(f"{name}/{key}", row[key])))
        writer.close()
        content = next(Path(folder).iterdir()).read_bytes()
    (run.location / "tensorboard" / name / "events.out.tfevents.0").write_bytes(content, durable=False)
