"""A result's estimates, each beside what LOD/2 and complete cases would have said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from sublod.analyses.shortcuts import compare, substitutes
from sublod.report.finished import confidence_of
from sublod.report.story import Story
from sublod.schemas.likelihood import Comparison, CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import AnalysisResult, ImputeResult, PanelResult, PooledResult
from sublod.stats.arrays import Floats
from sublod.stats.pooling.rubin import pool, t_inference
from sublod.tables.filled import complete
from sublod.tables.table import NumberColumn

Span = tuple[float, float | None, float | None]  # an estimate, and the ends of its interval
METHODS = ("sublod", "LOD/2", "complete cases")
_MOST_ROWS, _MOST_FORESTS = 20, 6


@dataclass(frozen=True)
class Forest:
    title: str
    rows: dict[str, Sequence[Span | None]]  # by label, in the order of METHODS
    of: int  # rows that there are in all
    null: float | None = 0.0
    shares_axis: bool = False
    logged: set[str] = field(default_factory=set)


def forests(story: Story) -> list[Forest]:
    result = story.result
    if isinstance(result, FitResult):
        found = [_regression(result.formula, result.coefficients, result.comparison)]
    elif isinstance(result, CorrelateResult):
        found = [_correlations(story, result)]
    elif isinstance(result, PooledResult) and (result.analyses or result.panels):
        found = [_analysis(story, each) for each in result.analyses[:_MOST_FORESTS] if each.pooled]
        found += [_panel(story, each) for each in result.panels[:2]]
    else:
        # A plain mean's interval would not hold for rows in batches, or for a single imputation.
        is_plain = (
            isinstance(result, ImputeResult)
            and result.m > 1
            and not result.provenance.settings.get("batch")
        )
        has_levels = is_plain or isinstance(result, DescribeResult)
        found = [_typical_levels(story)] if has_levels else []
    return [each for each in found if each.rows]


def _span(row: Any) -> Span | None:
    return None if row is None or row.estimate is None else (row.estimate, row.ci_low, row.ci_high)


def _beside(term: str, comparison: Comparison | None) -> Iterator[Span | None]:
    for own in (comparison.half_lod, comparison.complete_cases) if comparison else (None, None):
        yield _span(
            next((row for row in own.coefficients if row.term == term), None) if own else None
        )


def _regression(title: str, rows: Sequence[Any], comparison: Comparison | None) -> Forest:
    terms = [row for row in rows if row.term != "(Intercept)"] or list(rows)
    spans = {row.term: [_span(row), *_beside(row.term, comparison)] for row in terms[:_MOST_ROWS]}
    return Forest(title, dict(spans), len(terms))


def _analysis(story: Story, analysis: AnalysisResult) -> Forest:
    """With batch effects removed, the shortcuts would answer another question."""
    comparison, is_as_read = None, not story.result.provenance.settings.get("remove_batch")
    if story.table and is_as_read:
        formula = story.formula(analysis.formula)
        comparison = compare(formula, story.table, analysis.confidence, analysis.family)
    return _regression(analysis.formula, analysis.pooled, comparison)


def _panel(story: Story, panel: PanelResult) -> Forest:
    """The analytes with the clearest effect of the formula's first term."""
    firsts = [
        (member.name, rows[0])
        for member in panel.analytes
        if (rows := [row for row in member.pooled if row.q_value is not None])
    ]
    spans: dict[str, Sequence[Span | None]] = {}
    for name, row in sorted(firsts, key=lambda each: each[1].p_value)[:_MOST_ROWS]:
        comparison = None
        if story.table and not story.result.provenance.settings.get("remove_batch"):
            formula = story.formula(panel.formula, name)
            comparison = compare(formula, story.table, panel.confidence, panel.family)
        spans[f"{name}: {row.term}"] = [_span(row), *_beside(row.term, comparison)]
    return Forest(panel.formula, spans, len(firsts), shares_axis=True)


def _shortcuts(column: NumberColumn, logged: bool) -> list[Floats]:
    """The column with LOD/2, and with detects alone. NaN is a row that is left out."""
    halved = np.where(column.missing, np.nan, complete(column, substitutes(column)[None])[0])
    both = [halved, np.where(column.unknown, np.nan, column.lower)]
    return [np.log(np.where(each > 0, each, np.nan)) for each in both] if logged else both


def _correlations(story: Story, result: CorrelateResult) -> Forest:
    assert story.table
    pairs = [pair for pair in result.strongest_first if pair.estimate is not None]
    spans: dict[str, Sequence[Span | None]] = {}
    for pair in pairs[:_MOST_ROWS]:
        x, y = (
            _shortcuts(column, result.scales[name] == "log")
            for name in (pair.x, pair.y)
            if isinstance(column := story.table.by_name[name], NumberColumn)
        )
        is_adjusted = result.provenance.settings.get("adjust")
        beside = (
            [None, None]
            if is_adjusted
            else [_pearson(a, b, confidence_of(result)) for a, b in zip(x, y, strict=True)]
        )
        spans[f"{pair.x}, {pair.y}"] = [_span(pair), *beside]
    return Forest("Correlations", spans, len(pairs), shares_axis=True)


def _pearson(x: Floats, y: Floats, level: float) -> Span | None:
    rows = np.isfinite(x + y)
    if rows.sum() < 4 or not (np.ptp(x[rows]) and np.ptp(y[rows])):
        return None
    r = float(np.corrcoef(x[rows], y[rows])[0, 1].clip(-0.999999, 0.999999))
    low, high = np.tanh(
        np.arctanh(r) + ndtri([(1 - level) / 2, (1 + level) / 2]) / np.sqrt(rows.sum() - 3)
    )
    return r, low, high


def _typical_levels(story: Story) -> Forest:
    """Without an analysis: each analyte's geometric mean, or on its own scale its mean."""
    result, level, spans, logged = story.result, confidence_of(story.result), {}, set()
    summaries = (
        {s.analyte: s for s in result.summaries if not s.group}
        if isinstance(result, DescribeResult)
        else {}
    )
    shown = [c for c in story.featured if c.name in summaries or story.is_filled(c)]
    for column in shown[: _MOST_ROWS // 2]:
        if summary := summaries.get(column.name):
            is_log = summary.scale == "log"
            ours = _span(
                summary.mle and (summary.mle.geometric_mean if is_log else summary.mle.mean)
            )
        else:
            is_log = story.is_logged(column)
            values = story.filled(column, 200, fewest=2)
            ours = _mean(np.log(values) if is_log else values, is_log, level)
        if ours and not any(isinstance(each, str) for each in ours):
            label = f"{column.name}{f' [{column.unit}]' if column.unit else ''}"
            label += "" if is_log else ", mean"
            spans[label] = [
                ours,
                *(_mean(each[None], is_log, level) for each in _shortcuts(column, is_log)),
            ]
            logged |= {label} if is_log else set()
    return Forest("Geometric means", dict(spans), len(shown), null=None, logged=logged)


def _mean(values: Floats, is_log: bool, level: float) -> Span | None:
    """Of imputations (m, n), by Rubin's rules."""
    values = values[:, np.isfinite(values[0])]
    n, values = values.shape[1], values.repeat(2, axis=0) if len(values) == 1 else values
    if n < 2 or not np.ptp(values, axis=1).all():
        return None
    pooled = pool(values.mean(axis=1)[:, None], values.var(axis=1, ddof=1)[:, None] / n, n - 1)
    low, high, _ = t_inference(pooled.estimate, pooled.std_error, pooled.df, level)
    ends = np.concatenate([pooled.estimate, low, high])
    estimate, lower, upper = (np.exp(ends.clip(-600, 600)) if is_log else ends).tolist()
    return estimate, lower, upper
