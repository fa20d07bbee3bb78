"""`fewview render` and `fewview prepare`: the two commands that fill a store."""

import contextlib
import dataclasses
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from fewview.cli.app import Address, Json, app, print_json
from fewview_base.errors import InputError
from fewview_data.files.names import printable

if TYPE_CHECKING:
    from fewview_data.fill.job import FillResult, Job
    from fewview_data.store.manifest import Manifest

LISTED_NOTES = 20
MAX_SIDE = 8192

Src = Annotated[str, typer.Argument(metavar="SRC", help="A file, a folder or a zip, on disk or on s3://.")]
Target = Annotated[str, typer.Argument(metavar="STORE", help="The folder or s3:// address to fill.")]
Prune = Annotated[bool, typer.Option("--prune", help="Remove samples whose files are gone.")]
SplitFile = Annotated[
    str | None,
    typer.Option(metavar="FILE|none", help="A table or list of classes and splits, if not the source's own."),
]
Timeout = Annotated[float, typer.Option(min=0.1, max=1e6, help="Seconds after which one sample is given up.")]
ValidationShare = Annotated[
    float | None,
    typer.Option(
        min=0.01, max=0.9, help="The part of a rig's frames, or of the training objects, to validate on."
    ),
]


@app.command()
def render(
    src: Src,
    store: Target,
    layout: Annotated[str, typer.Option(help="ring12, dodeca20 or a layout file.")] = "ring12",
    size: Annotated[int, typer.Option(help="The side of the images, in pixels.")] = 224,
    backend: Annotated[str, typer.Option(help="raster, or pyrender to draw with OpenGL.")] = "raster",
    pose: Annotated[str, typer.Option(help="aligned (as in the file), random or random-yaw.")] = "aligned",
    up: Annotated[str, typer.Option(help="The files' up axis: auto, x, y, z, -x, -y or -z.")] = "auto",
    depth: Annotated[bool, typer.Option("--depth", help="Store a depth map beside each image.")] = False,
    background_points: Annotated[
        bool, typer.Option("--background-points", help="Also draw what a scan marks as background.")
    ] = False,
    colour: Annotated[bool, typer.Option(help="Draw colours and textures, or else plain grey.")] = True,
    only: Annotated[str, typer.Option(metavar="PATTERN", help="Take only the paths that fit.")] = "*",
    split_file: SplitFile = None,
    validation_share: ValidationShare = None,
    prune: Prune = False,
    timeout: Timeout = 300,
    address: Address = None,
    json: Json = False,
) -> None:
    """Render meshes or point clouds into a store."""
    from fewview_data.files.location import Location
    from fewview_data.files.source import Source
    from fewview_data.sources.rendering import render_job
    from fewview_data.store.manifest import Manifest
    from fewview_render.layouts import load_layout
    from fewview_render.settings import RenderSettings

    if prune and only != "*":
        raise InputError("--prune with --only would remove samples whose files are still there")
    settings = RenderSettings(
        load_layout(layout),
        size,
        backend,
        pose,
        up,
        depth,
        background_points=background_points,
        colour=colour,
    )
    source, target = Source.open(src), Location.of(store)
    earlier = None if target.is_vacant() else Manifest.read(target)
    job = render_job(source, settings, only, split_file, earlier)
    _fill(_finished(job, timeout, validation_share, earlier), store, prune, address, json)


@app.command()
def prepare(
    src: Src,
    store: Target,
    size: Annotated[
        str | None, typer.Option(metavar="SIDE|HEIGHTxWIDTH", help="The size of the stored images.")
    ] = None,
    unordered: Annotated[
        bool, typer.Option("--unordered", help="The photographs come from no fixed cameras.")
    ] = False,
    test_share: Annotated[
        float | None, typer.Option(min=0, max=1, help="For a rig: the last part of the frames to test on.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="For a rig: keep every Nth frame.")] = 1,
    split_file: SplitFile = None,
    validation_share: ValidationShare = None,
    levels: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="BLACK WHITE", help="The range of values in images of more than 8 bits."),
    ] = None,
    prune: Prune = False,
    timeout: Timeout = 300,
    address: Address = None,
    json: Json = False,
) -> None:
    """Put a camera rig, or folders of images, into a store."""
    from fewview_data.files.location import Location
    from fewview_data.files.source import Source
    from fewview_data.rigs.prepare import rig_job
    from fewview_data.rigs.site import is_rig
    from fewview_data.sources.prepare import photo_job
    from fewview_data.store import Store
    from fewview_data.store.manifest import Manifest

    if levels and not -1e30 < levels[0] < levels[1] < 1e30:
        raise InputError("--levels takes the value of black and then a greater one of white, such as 0 4095")
    source, target = Source.open(src), Location.of(store)
    earlier = None if target.is_vacant() else Manifest.read(target)
    shape = _parse_size(size) if size else earlier.size if earlier else None
    if is_rig(source):
        if option := "--unordered" if unordered else split_file and "--split-file":
            raise InputError(f"{src} is a camera rig, so {option} does not apply")
        share = earlier.test_share if test_share is None and earlier else test_share
        stored = Store.open(target, unfinished=True).names if earlier and not prune else []
        job = rig_job(source, shape, share, every, stored, levels, earlier)
    else:
        if test_share is not None:
            raise InputError("--test-share is for rigs; objects are split by their folders")
        if every > 1:
            raise InputError("--every is for rigs, whose frames follow each other")
        job = photo_job(source, shape, not unordered, split_file, levels, earlier)
    _fill(_finished(job, timeout, validation_share, earlier), store, prune, address, json)


def _finished(job: "Job", timeout: float, share: float | None, earlier: "Manifest | None") -> "Job":
    """A store keeps its validation share until another is given."""
    share = share or (earlier or job.manifest).validation_share
    manifest = job.manifest.model_copy(update={"validation_share": share})
    return dataclasses.replace(job, timeout=timeout, manifest=manifest)


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,5})(?:\s*[xX×,]\s*(\d{1,5}))?", text.strip())
    if match and all(8 <= int(side) <= MAX_SIDE for side in match.groups() if side):
        return int(match[1]), int(match[2] or match[1])
    raise InputError(f"--size {text}: give a side such as 224, or HEIGHTxWIDTH, from 8 to {MAX_SIDE} pixels")


def filled(job: "Job", store: str, prune: bool, address: str | None, *needed: str) -> "FillResult":
    """`needed` are further files that the workers must see."""
    from fewview.cluster.session import has_cluster, ray_session
    from fewview_data.fill import fill

    @contextlib.contextmanager
    def connect() -> Iterator[None]:
        with ray_session(address):
            from fewview.cluster.checks import require_resources, require_visible

            require_resources(job.activity)
            require_visible(job.source.root, store, *needed)
            yield

    return fill(job, store, connect, prune, small_here=not has_cluster(address))


def _fill(job: "Job", store: str, prune: bool, address: str | None, json: bool) -> None:
    outcome = filled(job, store, prune, address)
    for note in outcome.notes[:LISTED_NOTES]:
        print(f"note: {printable(note)}", file=sys.stderr)
    if (more := len(outcome.notes) - LISTED_NOTES) > 0:
        print(f"note: `fewview inspect` lists {more:,} more", file=sys.stderr)
    for failure in outcome.failed:
        print(printable(f"failed: {failure.path}: {failure.reason}"), file=sys.stderr)
    if json:
        print_json(dataclasses.asdict(outcome))
    else:
        print(
            f"{printable(store)}: {outcome.samples:,} samples ({outcome.written:,} written, "
            f"{outcome.reused:,} reused, {len(outcome.failed):,} failed)"
        )
    raise typer.Exit(1 if outcome.failed else 0)
