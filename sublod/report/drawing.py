"""The look that all plots share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from sublod.report.words import printable

# Okabe and Ito's colours, which people with colour blindness tell apart too.
BLUE, ORANGE, GREEN, PURPLE, RED, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#8a8f98",
)
WIDTH = 8.2  # inches
STYLE: dict[str, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555",
    "legend.frameon": False,
    "text.parse_math": False,  # a column's name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "sublod",  # the same plot gives the same bytes
}


def figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def panels(n: int, height: float = 1.9) -> tuple[Figure, Iterator[Axes]]:
    across = min(n, 3)
    down = -(-n // across)
    made = figure(0.4 + height * down, WIDTH if n > 1 else 5.5)
    return made, (made.add_subplot(down, across, place + 1) for place in range(n))


def short(name: str, most: int = 40) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most - 13]}…{name[-12:]}"


def plain_ticks(axes: Axes, which: str, logged: bool) -> None:
    """Call it last. Ticks read 0.1, 1 and 10 on a log scale too."""
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    if logged and high > 4 * low:
        decades = np.log10(high / low)
        steps = (1,) if decades > 2.5 else (1, 3) if decades > 1.5 else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps, numticks=6))
    else:
        axis.set_major_locator(MaxNLocator(5))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))


def name_rows(axes: Axes, names: list[str], which: str = "y", most: int = 50) -> None:
    """Of many, every so many is named."""
    step = -(-len(names) // most)
    labels = [short(name, 32) for name in names[::step]]
    options = {"rotation": 90} if which == "x" else {}
    getattr(axes, f"set_{which}ticks")(
        range(0, len(names), step), labels, fontsize=8 if len(labels) < 25 else 7, **options
    )
