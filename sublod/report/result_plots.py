"""Plots of the result: estimates, chains, the back-test, candidates and predictions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sublod.report import drawing as d
from sublod.report.comparisons import METHODS, Forest, Span
from sublod.schemas.learning import PredictResult, SelectiveDiagnostics, TrainResult
from sublod.schemas.results import Diagnostics
from sublod.schemas.verdict import Verdict
from sublod.stats.arrays import Floats

_MARKS = ((d.BLUE, "o"), (d.ORANGE, "s"), (d.GREY, "^"))
_GRADES = {"good": d.GREEN, "fair": d.ORANGE, "poor": d.RED, "untested": d.GREY}


def _interval(axes: Axes, place: float, span: Span, method: int) -> None:
    (estimate, low, high), (colour, marker) = span, _MARKS[method]
    ends = [estimate if end is None else end for end in (low, high)]
    axes.plot(ends, [place] * 2, color=colour, linewidth=1.2 if method else 2.2)
    axes.plot(estimate, place, marker, color=colour, markersize=4 if method else 6)


def forest(forest: Forest) -> Figure:
    """Terms differ in their units, so as a rule each has an axis of its own."""
    labels = list(forest.rows)
    sets = [labels] if forest.shares_axis else [[label] for label in labels]
    figure = d.figure(0.8 + len(labels) * (0.36 if forest.shares_axis else 0.8))
    figure.set_layout_engine("constrained", h_pad=0.08)
    for index, own in enumerate(sets, 1):
        axes = figure.add_subplot(len(sets), 1, index)
        for place, label in enumerate(own):
            for method, span in enumerate(forest.rows[label]):
                if span:
                    _interval(axes, place + 0.26 * (method - 1), span, method)
        if forest.null is not None:
            axes.axvline(forest.null, color="black", linewidth=0.7)
        axes.set_yticks(range(len(own)), [d.short(label) for label in own])
        logged = own[0] in forest.logged
        axes.set(ylim=(len(own) - 0.5, -0.5), xscale="log" if logged else "linear")
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        d.plain_ticks(axes, "x", logged)
    handles = [
        Line2D([], [], color=colour, marker=marker, label=name)
        for index, (name, (colour, marker)) in enumerate(zip(METHODS, _MARKS, strict=True))
        if any(spans[index] for spans in forest.rows.values())
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=3)
    return figure


def traces(chains: dict[str, Floats], diagnostics: Diagnostics) -> Figure:
    figure, panels = d.panels(len(chains), 1.6)
    r_hats = {each.name: each.r_hat for each in diagnostics.columns}
    for (name, own), axes in zip(chains.items(), panels, strict=True):
        axes.set_prop_cycle(color=[d.BLUE, d.ORANGE, d.GREEN, d.PURPLE])
        axes.plot(own.T, linewidth=0.7)
        r_hat = f", R-hat {r_hats[name]:.2f}" if r_hats.get(name) else ""
        axes.set(
            title=d.short(name, 24) + r_hat,
            xticks=[],
            yticks=[],
            xlabel="sweeps",
            ylabel="mean fill",
        )
    return figure


def acceptance(diagnostics: SelectiveDiagnostics) -> Figure:
    figure = d.figure(2.2, 5.5)
    axes, steps = figure.add_subplot(), range(1, len(diagnostics.iterations) + 1)
    axes.plot(
        steps,
        [100 * (each.acceptance_rate or 0) for each in diagnostics.iterations],
        "o-",
        color=d.BLUE,
    )
    axes.set(
        xlabel="iteration",
        ylabel="% of proposals accepted",
        ylim=(0, None),
        xticks=steps[:: 1 + len(steps) // 12],
    )
    return figure


def back_test(verdict: Verdict) -> Figure:
    tested = [(each, each.back_test) for each in verdict.analytes if each.back_test]
    figure = d.figure(3.3)
    errors, coverage = figure.subplots(1, 2)
    for grade, colour in _GRADES.items():
        own = [(each, test) for each, test in tested if each.grade == grade]
        beside = [(test.error_half_lod, test.error) for _, test in own if test.error_half_lod]
        look = {"color": colour, "markersize": 6 if len(tested) < 30 else 3.5, "alpha": 0.8}
        errors.plot(*np.reshape(beside, (-1, 2)).T, "o", **look)
        shares = [(100 * each.censored_share, 100 * test.coverage) for each, test in own]
        coverage.plot(*np.reshape(shares, (-1, 2)).T, "o", label=grade if own else None, **look)
    for each, test in tested if len(tested) <= 8 else ():
        near = {"xytext": (5, 3), "textcoords": "offset points", "fontsize": 7}
        coverage.annotate(
            d.short(each.name, 20), (100 * each.censored_share, 100 * test.coverage), **near
        )
    top = 1.1 * max(max(test.error, test.error_half_lod or 0) for _, test in tested) or 1
    errors.axline((0, 0), slope=1, color="black", linewidth=0.7)
    errors.set(
        xlim=(0, top),
        ylim=(0, top),
        xlabel="error of LOD/2, in SDs",
        ylabel="error of sublod, in SDs",
    )
    coverage.axhline(90, color="black", linewidth=0.7)
    coverage.set(
        xlim=(0, 100), ylim=(None, 102), xlabel="% censored", ylabel="% inside their 90% interval"
    )
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def candidates(result: TrainResult) -> Figure:
    judged = sorted(
        (c for c in result.candidates if c.held_out_mse is not None),
        key=lambda c: c.held_out_mse or 0,
    )
    rows = [(f"the model ({result.method})", result.held_out_mse, d.BLUE)]
    rows += [
        (each.method, each.held_out_mse or 0, "#9cc5e0" if each.weight else d.GREY)
        for each in judged
        if len(judged) > 1
    ]
    labels, errors, colours = zip(*rows, ("a constant", result.baseline_mse, d.ORANGE), strict=True)
    figure = d.figure(0.7 + 0.28 * len(labels), 6.5)
    axes = figure.add_subplot()
    axes.barh(labels, errors, color=colours)
    axes.set(xlabel="held-out mean squared error", ylim=(len(labels) - 0.5, -0.5))
    return figure


def predictions(result: PredictResult) -> Figure:
    order = np.argsort(result.predictions)[:: 1 + len(result.predictions) // 400]
    figure = d.figure(3.2)
    axes, places = figure.add_subplot(), np.arange(len(order))
    if result.lower and result.upper:
        axes.vlines(places, np.take(result.lower, order), np.take(result.upper, order), "#9cc5e0")
    axes.plot(places, np.take(result.predictions, order), "o", color=d.BLUE, markersize=3)
    what = "probability" if result.labels else d.short(result.response)
    axes.set(xticks=[], xlabel="samples, in the order of their predictions", ylabel=what)
    return figure
