"""The look of every figure. Figures are made without pyplot, so they need no display and hold no global state."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness. Markers and dashes differ too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvP*X<>"
DASHES = ("-", "--", ":")
GREY = "#999999"
VERDICT_COLOURS = {"helps": COLOURS[0], "hurts": COLOURS[1], "unclear": "#666666"}

RC = {
    "text.parse_math": False,  # a user's name may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Picture:
    """A figure with its caption and its place in the report."""

    section: str
    name: str  # of its files
    caption: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    """Apply the report's style to the figures that are made and saved inside the block."""
    with matplotlib.rc_context(RC), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def series_style(number: int, line: bool = True) -> dict[str, Any]:
    """Return a colour, marker and dash that tell this series from those of other numbers."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)] if line else "none",
    }


def panels(n: int, columns: int = 3, size: tuple[float, float] = (3.5, 3.0)) -> tuple[Figure, list[Axes]]:
    """Return a figure with `n` panels, each of `size` inches, in rows of `columns`."""
    columns = min(n, columns)
    rows = -(-n // columns)
    figure = Figure(figsize=(max(size[0] * columns, 5), size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(n)]


def legend_below(figure: Figure) -> None:
    """Add one legend for all panels, and make room for it."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    labels = [wrapped(label, 50) for label in entries]
    longest = max(len(line) for label in labels for line in label.splitlines())
    columns = max(1, int(figure.get_figwidth() / (0.6 + 0.075 * longest)))
    figure.set_figheight(figure.get_figheight() + 0.2 * sum(label.count("\n") + 1 for label in labels) / columns + 0.2)
    figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)


def wrapped(text: str, width: int = 38) -> str:
    """Break a long name into lines."""
    return textwrap.fill(text, width)
