"""The look that all figures share, and their ways out: bytes and TensorBoard."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from tsgen_lightning.evaluation.results import printable

REAL, GENERATED = "#2563a8", "#e8710a"
COLOURS = {"real": REAL, "generated": GENERATED}
_STYLE: Any = {
    "text.parse_math": False,  # a column may be called "$ per $"
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "tsgen",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 8,
    "text.color": "#1f2933",
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.edgecolor": "#c3cad3",
    "axes.labelcolor": "#5b6673",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.useoffset": False,
    "xtick.color": "#5b6673",
    "ytick.color": "#5b6673",
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "lines.linewidth": 1.4,
}


@contextmanager
def style() -> Iterator[None]:
    """Figures must be both built and saved inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def grid(
    titles: Sequence[str], across: int = 4, size: tuple[float, float] = (2.75, 1.9)
) -> tuple[Figure, list[Axes]]:
    """One panel of `size` inches for each title. Margins are fixed: fitting them is slow."""
    across = min(across, len(titles))
    down = -(-len(titles) // across)
    wide, high = size
    figure = Figure((across * wide, down * high))
    panels = []
    for at, title in enumerate(titles):
        row, column = divmod(at, across)
        left, bottom = column * wide + 0.55, (down - 1 - row) * high + 0.4
        box = np.array([left, bottom, wide - 0.7, high - 0.72]) / np.tile(
            figure.get_size_inches(), 2
        )
        panel = figure.add_axes(tuple(box))
        panel.set_title(printable(title, int(wide * 11)))
        panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(_tick)
        # Otherwise every tick is laid out once more, to place an axis label that is empty.
        panel.xaxis.set_label_coords(0.5, -0.2)
        panel.yaxis.set_label_coords(-0.2, 0.5)
        panels.append(panel)
    return figure, panels


def _tick(value: float, position: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.4g}{suffix}"
    return f"{value:.5g}"


def curve(panel: Axes, across: range, values: Tensor, colour: str) -> None:
    """The real line is wider, so that it shows where the generated one covers it."""
    width, alpha = (3, 0.6) if colour == REAL else (1.3, 1)
    marker = "o" if len(across) <= 12 or values.isnan().any() else ""
    panel.plot(
        across, values.numpy(), color=colour, lw=width, alpha=alpha, marker=marker, ms=width + 1
    )


def trace(
    panel: Axes, across: np.ndarray, values: np.ndarray, colour: str, width: float, alpha: float = 1
) -> None:
    """A line, with a dot for each reading between two blanks, which a line would not show."""
    seen = np.pad(~np.isnan(values), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    dots: Any = (
        {"marker": "o", "markevery": alone, "ms": width + 2.2, "mew": 0} if alone.any() else {}
    )
    panel.plot(across, values, color=colour, linewidth=width, alpha=alpha, **dots)


def label_ticks(panel: Axes, labels: Sequence[str], letters: int = 30) -> None:
    """As many of the labels as fit under a panel that has room for `letters`."""
    short = [printable(label, 10) for label in labels]
    every = -(-len(short) * (max(map(len, short)) + 2) // letters)
    panel.set_xticks(range(0, len(short), every), short[::every])


def legend(panel: Axes) -> None:
    handles = [Line2D([], [], color=colour, marker="o", ls="") for colour in COLOURS.values()]
    panel.legend(
        handles,
        COLOURS,
        loc="lower right",
        bbox_to_anchor=(1, 0.98),
        ncols=2,
        frameon=False,
        handletextpad=0,
        columnspacing=1,
        borderaxespad=0,
    )


def encoded(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=160, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def show(board: Any, tag: str, figure: Figure, step: int) -> None:
    """Add a figure to TensorBoard."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    board.add_image(tag, np.asarray(canvas.buffer_rgba())[..., :3], step, dataformats="HWC")
