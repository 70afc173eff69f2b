"""Plots of the table: what is censored, where the fills lie, and how columns go together."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sublod.report import drawing as d
from sublod.report.story import Story
from sublod.schemas.likelihood import CorrelateResult
from sublod.stats.arrays import Floats
from sublod.tables.table import NumberColumn, status_codes

MOST_PANELS, MOST_MAPPED, _MOST_POINTS = 12, 500, 1500
_STATUSES = {  # in the order of their codes
    "detected": "#cfe3f1",
    "between limits": d.GREEN,
    "nondetect": d.ORANGE,
    "over range": d.PURPLE,
    "missing": "#f2f2f2",
}


def _evenly(n: int, most: int) -> np.ndarray:
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def _limits(column: NumberColumn, most: int = 4) -> Floats:
    """The commonest ones."""
    ends = np.concatenate([column.lower[column.censored], column.upper[column.censored]])
    limits, counts = np.unique(ends[np.isfinite(ends)], return_counts=True)
    return limits[np.argsort(-counts)[:most]]


def _label(column: NumberColumn) -> str:
    return d.short(column.name, 34) + (f" [{d.short(column.unit, 20)}]" if column.unit else "")


def pattern(story: Story) -> Figure:
    columns = sorted(story.analytes, key=lambda c: -c.censored.sum() / max(1, (~c.missing).sum()))
    n, colours = len(columns[0].lower), list(_STATUSES.values())
    shown = [columns[place] for place in _evenly(len(columns), 1000)]
    cells = np.array([status_codes(each.lower, each.upper)[_evenly(n, 1000)] for each in shown])
    counts = np.array(
        [np.bincount(status_codes(each.lower, each.upper), minlength=5) for each in shown]
    )
    figure = d.figure(1.1 + min(6.5, 0.2 * len(shown)))
    grid, bars = figure.subplots(1, 2, sharey=True, width_ratios=[4, 1])
    extent = (0.5, n + 0.5, len(shown) - 0.5, -0.5)
    grid.imshow(
        cells,
        ListedColormap(colours),
        aspect="auto",
        interpolation="none",
        vmin=-0.5,
        vmax=4.5,
        extent=extent,
    )
    grid.set_xlabel("sample, in the table's order")
    d.name_rows(grid, [each.name for each in shown])
    shares = 100 * counts[:, 1:4].sum(axis=1) / counts[:, :4].sum(axis=1).clip(min=1)
    bars.stairs(
        shares, np.arange(len(shown) + 1) - 0.5, orientation="horizontal", fill=True, color=d.GREY
    )
    bars.set(xlim=(0, 100), xlabel="% of results censored", xticks=[0, 50, 100])
    if len(shown) <= 50:
        for axes in (grid, bars):
            axes.hlines(
                np.arange(1, len(shown)) - 0.5, *axes.get_xlim(), color="white", linewidth=1
            )
    present = zip(_STATUSES.items(), counts.sum(axis=0), strict=True)
    handles = [Patch(color=colour, label=name) for (name, colour), is_there in present if is_there]
    figure.legend(handles=handles, loc="outside upper center", ncols=5)
    return figure


def _edges(low: float, high: float, bins: int, limit: Floats, logged: bool) -> Floats:
    """One of them is the limit, or fills would seem to lie beyond it."""
    anchor = float(limit[0]) if len(limit) and (limit[0] > 0 or not logged) else low
    start, end, origin = np.log([low, high, anchor]) if logged else (low, high, anchor)
    width = (end - start) / bins
    steps = np.arange(np.ceil((start - origin) / width) - 1, (end - origin) / width + 1) * width
    return np.asarray(anchor * np.exp(steps) if logged else anchor + steps)


def values(story: Story) -> Figure:
    columns = story.featured[:MOST_PANELS]
    figure, panels = d.panels(len(columns))
    for column, axes in zip(columns, panels, strict=True):
        logged, filled = story.is_logged(column), story.filled(column, 20)
        groups = [column.detected, filled[:, column.censored].ravel()]
        every = np.concatenate(groups)
        low, high = np.quantile(every, [0.001, 0.999]) if len(every) else (1.0, 1.0)
        margin = 0 if high > low else abs(low) / 10 or 1
        bins = min(30, 8 + len(column.lower) // 10)
        edges = _edges(low - margin, high + margin, bins, _limits(column, 1), logged)
        groups[1] = np.nextafter(groups[1], -np.inf)  # a value on its limit lies under it
        detected, unknown = (
            np.histogram(each.clip(edges[0], edges[-1]), edges)[0] for each in groups
        )
        axes.stairs(detected + unknown / len(filled), edges, fill=True, color=d.ORANGE)
        axes.stairs(detected, edges, fill=True, color=d.BLUE)
        axes.set(xscale="log" if logged else "linear", title=_label(column))
        for limit in _limits(column):
            axes.axvline(limit, color="black", linestyle="--", linewidth=0.9)
        d.plain_ticks(axes, "x", logged)
    unknown_label = (
        "imputed" if any(map(story.is_filled, columns)) else "censored, shown at its limit"
    )
    handles = [Patch(color=d.BLUE, label="detected"), Patch(color=d.ORANGE, label=unknown_label)]
    limit_line = Line2D([], [], color="black", linestyle="--", linewidth=0.9, label="limit")
    figure.legend(handles=[*handles, limit_line], loc="outside upper center", ncols=3)
    figure.supylabel("samples", fontsize=9)
    return figure


def pair(story: Story) -> Figure:
    y, x = story.featured[:2]
    figure = d.figure(5, 6.4)
    axes, present = figure.add_subplot(), np.flatnonzero(~x.missing & ~y.missing)
    rows = present[_evenly(len(present), _MOST_POINTS)]
    cases, points = (
        x.censored[rows] + 2 * y.censored[rows],
        [story.filled(c, 1)[0, rows] for c in (x, y)],
    )
    labels = (
        "both detected",
        *(f"{d.short(c.name, 24)} censored" for c in (x, y)),
        "both censored",
    )
    for case, (colour, marker) in enumerate(
        zip((d.BLUE, d.ORANGE, d.GREEN, d.RED), "o<vs", strict=True)
    ):
        own = [each[cases == case] for each in points]
        count = int((x.censored[present] + 2 * y.censored[present] == case).sum())
        axes.plot(
            *own,
            marker,
            color=colour,
            markersize=7 if len(rows) < 150 else 4.5,
            alpha=0.8,
            markeredgewidth=0,
            label=f"{labels[case]} ({count})",
        )
    for which, column, line in (("x", x, axes.axvline), ("y", y, axes.axhline)):
        axes.set(
            **{
                f"{which}scale": "log" if story.is_logged(column) else "linear",
                f"{which}label": _label(column),
            }
        )
        for limit in _limits(column):
            line(limit, color="black", linestyle="--", linewidth=0.9)
    for which, column in (("x", x), ("y", y)):
        d.plain_ticks(axes, which, story.is_logged(column))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def mappable(story: Story) -> list[NumberColumn]:
    """Those without an unknown cell, once they are imputed."""
    whole = (c for c in story.analytes if story.is_filled(c) or not c.unknown.any())
    return [each for each in whole if len(np.unique(each.detected[:1000])) > 1][:MOST_MAPPED]


def correlations(story: Story) -> Figure:
    if isinstance(story.result, CorrelateResult):
        names, matrix = story.result.columns, np.array(story.result.matrix)
    else:
        columns = mappable(story)
        rows, copies = _evenly(len(columns[0].lower), 5000), []
        for column in columns:
            own = story.filled(column, 5)[:, rows]
            copies.append(
                np.resize(np.log(own) if story.is_logged(column) else own, (5, len(rows))).ravel()
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            names, matrix = (
                [each.name for each in columns],
                np.nan_to_num(np.atleast_2d(np.corrcoef(copies))),
            )
    # Ordered by the angle in the first two components, alike columns stand together.
    vectors = np.linalg.eigh(matrix).eigenvectors
    order = np.argsort(
        np.arctan2(vectors[:, -2], vectors[:, -1] * np.sign(vectors[:, -1].sum() or 1))
    )
    names, matrix = [names[place] for place in order], matrix[np.ix_(order, order)]
    for each in story.result.pairs if isinstance(story.result, CorrelateResult) else ():
        if each.estimate is None:  # the result's matrix holds a zero for it
            x, y = names.index(each.x), names.index(each.y)
            matrix[x, y] = matrix[y, x] = np.nan
    size = min(7.6, 3 + 0.3 * len(names))
    figure = d.figure(size - 0.6, size + 0.4)
    axes = figure.add_subplot()
    image = axes.imshow(matrix, "RdBu_r", vmin=-1, vmax=1, interpolation="none")
    figure.colorbar(image, shrink=0.7, ticks=[-1, -0.5, 0, 0.5, 1])
    for which in "xy":
        d.name_rows(axes, names, which, 40)
    for (row, place), r in np.ndenumerate(matrix if len(names) <= 12 else np.zeros((0, 0))):
        axes.text(
            place,
            row,
            "none" if np.isnan(r) else f"{r:.2f}",
            ha="center",
            va="center",
            color="white" if abs(r) > 0.6 else "black",
            fontsize=8,
        )
    return figure
