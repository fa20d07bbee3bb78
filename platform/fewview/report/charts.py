"""Charts, drawn with matplotlib."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewview.report.blocks import Picture, data_address

_STYLE: Any = {
    "text.parse_math": False,  # a name with two dollar signs is text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "fewview",
}
MOST_NUMBERED = 12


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


def draw_matrix(axes: Axes, matrix: Sequence[Sequence[float | None]], unit: str, colours: str) -> None:
    """A value for each pair of cameras."""
    values = np.array(matrix, float)
    image = axes.imshow(values, cmap=colours)
    axes.figure.colorbar(image, ax=axes, label=unit)
    ticks = range(0, len(values), -(-len(values) // 20))
    axes.set(xticks=ticks, yticks=ticks)
    if len(values) <= MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values):
            if value and np.isfinite(value):
                ink = "black" if np.mean(image.cmap(image.norm(value))[:3]) > 0.5 else "white"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink, fontsize=7)
