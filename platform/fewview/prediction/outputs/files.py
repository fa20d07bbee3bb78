"""Checking the names of the outputs before the work, and writing them after it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fewview.prediction.episodes import PredictionRow
from fewview.prediction.samples import SampleSource
from fewview_base.errors import InputError
from fewview_base.progress import Progress
from fewview_data.files.location import OWN_PREFIX, Location, unwritable
from fewview_data.rigs.rig import Rig
from fewview_data.store.manifest import Manifest

TABLES, VIDEOS = (".csv", ".parquet"), (".mp4", ".mkv", ".mov")


@dataclass(frozen=True)
class AnsweredInput:
    name: str
    source: SampleSource
    rows: dict[int, PredictionRow]
    """By the sample's number in the source. A sample that failed has none."""


@dataclass(frozen=True)
class OutputFiles:
    out: str | None = None
    counts: str | None = None
    video: str | None = None

    def given(self) -> dict[str, Location]:
        return {option: Location.of(path) for option, path in vars(self).items() if path is not None}

    def check(self, manifest: Manifest) -> None:
        """An earlier output may be replaced, but no other file: it could be the labels, or a recording."""
        files = self.given()
        if len(set(files.values())) < len(files):
            raise InputError("--out, --counts and --video each need a file of their own")
        for option, file in files.items():
            suffixes = VIDEOS if option == "video" else TABLES
            if option != "out" and manifest.kind != "frames":
                raise InputError(f"--{option} is for runs that detect people; --out writes the classes")
            if not file.name.lower().endswith(suffixes):
                raise InputError(f"--{option} {file}: the name must end in {' or '.join(suffixes)}")
            if file.exists() and not _is_replaceable(file):
                raise InputError(
                    f"{file} exists and is not from `fewview predict`; choose another --{option}"
                )
            _require_writable(file)

    def write(self, manifest: Manifest, inputs: Sequence[AnsweredInput], progress: Progress) -> list[str]:
        """Gives lines that sum up what was written."""
        if not (files := self.given()) or not any(each.rows for each in inputs):
            return []
        from fewview.prediction.outputs import tables
        from fewview.prediction.outputs.tracks import tracked

        names, said = manifest.camera_names, []
        if manifest.kind == "frames":
            recordings = [tracked(each.name, each.source, each.rows) for each in inputs if each.rows]
            said = [recording.summary(named=len(inputs) > 1) for recording in recordings]
            for option, table in {"out": tables.people_table, "counts": tables.count_table}.items():
                if option in files:
                    tables.write_table(files[option], table(recordings, names), named=len(inputs) > 1)
            if "video" in files:
                from fewview.prediction.outputs.video import write_video

                write_video(files["video"], Rig.of(manifest), recordings, progress)
        else:
            rows = [(each.name, row) for each in inputs for row in each.rows.values()]
            tables.write_table(files["out"], tables.class_table(rows, names), named=len(inputs) > 1)
        return [*said, f"Wrote {', '.join(map(str, files.values()))}"]


def _is_replaceable(file: Location) -> bool:
    from fewview.prediction.outputs.tables import is_own_table
    from fewview.prediction.outputs.video import is_own_video

    if file.is_dir():
        return False
    return not file.info().size or (is_own_video if file.name.lower().endswith(VIDEOS) else is_own_table)(
        file
    )


def _require_writable(file: Location) -> None:
    trial = file.parent / f"{OWN_PREFIX}trial"
    try:
        trial.write_bytes(b"", durable=False)
    except OSError as error:
        raise unwritable(file, error) from None
    trial.delete()
