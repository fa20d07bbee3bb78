"""Charts, drawn with matplotlib."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from fewview.report.blocks import Picture, data_address
from fewview_data.files.names import printable

_STYLE: Any = {
    "text.parse_math": False,  # A name with two dollar signs is not a formula.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "fewview",
}
MOST_NUMBERED = 12
MOST_TICKS = 20
LONGEST_TICK = 16


@contextmanager
def chart(
    pictures: list[Picture], caption: str, x: str, y: str, size: tuple[float, float] = (4.8, 3.3)
) -> Iterator[Axes]:
    """Labelled axes to draw on. The chart is added to `pictures` when the block ends."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        yield axes
        if len(labels := axes.get_legend_handles_labels()[1]) > 1:
            figure.legend(loc="outside upper center", ncols=min(len(labels), 3), fontsize=8)
        content = io.BytesIO()
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    pictures.append(Picture(data_address(content.getvalue(), "image/svg+xml"), caption))


def name_cameras(axis: Axis, names: Sequence[str]) -> None:
    ticks = range(0, len(names), -(-len(names) // MOST_TICKS))
    labels = [printable(names[tick])[:LONGEST_TICK] for tick in ticks]
    crowded = isinstance(axis, XAxis) and sum(map(len, labels)) > 2 * MOST_TICKS
    axis.set_ticks(ticks, labels, rotation=90 * crowded)


def draw_matrix(
    axes: Axes, matrix: Sequence[Sequence[float | None]], names: Sequence[str], unit: str, colours: str
) -> None:
    """A value for each pair of cameras."""
    values = np.array(matrix, float)
    image = axes.imshow(values, cmap=colours)
    axes.figure.colorbar(image, ax=axes, label=unit)
    name_cameras(axes.xaxis, names)
    name_cameras(axes.yaxis, names)
    if len(values) <= MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values):
            if value and np.isfinite(value):
                ink = "black" if np.mean(image.cmap(image.norm(value))[:3]) > 0.5 else "white"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink, fontsize=7)
