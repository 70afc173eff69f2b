"""A result's main tables, as text that a report and a terminal can both show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sublod.report.finished import AnyResult, confidence_of
from sublod.report.words import number
from sublod.schemas.learning import PredictResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import PooledResult
from sublod.schemas.verdict import Verdict
from sublod.tables.export.estimates import group_label, operand_label


@dataclass(frozen=True)
class Listing:
    title: str
    header: Sequence[str]
    rows: list[list[str]]
    labels: int = 1  # the first columns, which are text


def listing_of(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], labels: int = 1
) -> Listing:
    """Without the columns that no row fills."""
    cells = [[number(cell) for cell in row] for row in rows]
    kept = [place for place in range(len(header)) if any(row[place] for row in cells)]
    shown = [[row[place] for place in kept] for row in cells]
    return Listing(title, [header[place] for place in kept], shown, sum(p < labels for p in kept))


def _interval(row: Any) -> str:
    low, high = number(row.ci_low), number(row.ci_high)
    return f"{low or '…'} to {high or '…'}" if low or high else ""


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def _terms(title: str, rows: Sequence[Any], level: float) -> Listing:
    header = (
        "term",
        "estimate",
        "std. error",
        f"{100 * level:g}% interval",
        "p",
        "missing information",
    )
    cells = (
        (
            r.term,
            r.estimate,
            r.std_error,
            _interval(r),
            _p(r.p_value),
            _share(getattr(r, "fmi", None)),
        )
        for r in rows
    )
    return listing_of(title, header, cells)


def listings(result: AnyResult) -> list[Listing]:
    return [each for each in _listings(result) if each.rows]


def _listings(result: AnyResult) -> Iterator[Listing]:
    level = confidence_of(result)
    interval = f"{100 * level:g}% interval"
    match result:
        case PooledResult():
            yield from _pooled(result)
        case FitResult():
            yield _terms(result.formula, result.coefficients, level)
        case CorrelateResult():
            rows = (
                (p.x, p.y, p.n, p.estimate, _interval(p), _p(p.p_value), p.kendall_tau)
                for p in result.strongest_first
            )
            yield listing_of(
                "Pairs, the strongest first",
                ("x", "y", "n", "correlation", interval, "p", "Kendall's tau"),
                rows,
                2,
            )
        case DescribeResult():
            own = (
                "analyte",
                "group",
                "unit",
                "n",
                "nondetects",
                "over range",
                "mean",
                interval,
                "median",
            )
            title, summaries = "Summaries, by maximum likelihood unless named", result.summaries
            yield listing_of(
                title, (*own, "Kaplan-Meier mean", "ROS mean"), map(_summary, summaries), 3
            )
        case TrainResult():
            candidates = (
                (c.method, c.held_out_mse, c.held_out_rows, _share(c.weight))
                for c in result.candidates
            )
            yield listing_of(
                "Candidates", ("method", "held-out error", "rows", "weight"), candidates
            )
        case PredictResult():
            n = len(result.predictions)
            columns = [
                own or [None] * n
                for own in (result.labels, result.predictions, result.lower, result.upper)
            ]
            header = (
                "row",
                "class",
                "probability" if result.labels else result.response,
                "lower",
                "upper",
            )
            yield listing_of("Predictions", header, zip(range(1, n + 1), *columns, strict=True), 2)


def _summary(each: Any) -> Sequence[Any]:
    mle = (
        (each.mle.mean.estimate, _interval(each.mle.mean), each.mle.median.estimate)
        if each.mle
        else [None] * 3
    )
    others = [own and own.mean.estimate for own in (each.kaplan_meier, each.ros)]
    if each.n_right and others[0] is not None:  # it puts those results on their limit
        others[0] = f"at least {number(others[0])}"
    return (
        each.analyte,
        group_label(each.group),
        each.unit,
        each.n,
        each.n_left,
        each.n_right or None,
        *mle,
        *others,
    )


def _pooled(result: PooledResult) -> Iterator[Listing]:
    for analysis in result.analyses:
        yield _terms(analysis.formula, analysis.pooled, analysis.confidence)
    for panel in result.panels:
        tested = [
            (m.name, row) for m in panel.analytes for row in m.pooled if row.q_value is not None
        ]
        tested.sort(key=lambda each: each[1].p_value)
        rows = (
            (name, r.term, r.estimate, _interval(r), _p(r.p_value), _p(r.q_value))
            for name, r in tested
        )
        yield listing_of(
            panel.formula,
            ("analyte", "term", "estimate", f"{100 * panel.confidence:g}% interval", "p", "q"),
            rows,
            2,
        )
    derived = (
        (
            each.name or operand_label(each.of),
            each.statistic,
            group_label(row.group),
            row.n,
            row.estimate,
            _interval(row),
        )
        for each in result.derived
        for row in each.pooled
    )
    yield listing_of(
        "Derived quantities", ("of", "statistic", "group", "n", "estimate", "interval"), derived, 3
    )


def grades(verdict: Verdict) -> Listing:
    order = ("poor", "fair", "untested", "good")
    analytes = sorted(verdict.analytes, key=lambda each: order.index(each.grade))
    rows = ((each.name, each.grade, _share(each.censored_share), each.reason) for each in analytes)
    return listing_of("Grades, the worst first", ("analyte", "grade", "censored", "why"), rows, 4)
