"""The `describe` job: each analyte in each group, by three methods."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from sublod.analyses.notices import about
from sublod.analyses.provenance import provenance
from sublod.analyses.scales import CLEAR, FLOOR_MATTERS, has_floor, is_positive, mass_below_zero
from sublod.analyses.selection import select_description
from sublod.analyses.stages import Done, Items
from sublod.analyses.usable import obstacle
from sublod.schemas.common import Notice
from sublod.schemas.jobs import DescribeOptions
from sublod.schemas.likelihood import (
    AnalyteSummary,
    DescribeResult,
    Figure,
    LimitCount,
    MethodSummary,
    Quantile,
    Scale,
    ScaleFit,
)
from sublod.stats.arrays import Floats
from sublod.stats.likelihood.marginal import Marginal, fit_lognormal, fit_marginal
from sublod.stats.summaries.kaplan_meier import kaplan_meier_summary, unplaced_limit
from sublod.stats.summaries.one_sided import one_sided
from sublod.stats.summaries.parametric import parametric_summary
from sublod.stats.summaries.ros import ros_summary
from sublod.stats.summaries.summary import Summary
from sublod.tables.table import NumberColumn, Table, summarise

_MOST_LIMITS = 50
_FEWEST_DETECTS = 3  # different ones, for the line of ROS


class Describe(Items[list[AnalyteSummary], Done]):
    """An item is one analyte in all its groups, as they share the choice of a scale."""

    item_type = list[AnalyteSummary]

    def __init__(self, options: DescribeOptions, table: Table) -> None:
        self.options, self.table = options, table
        self.columns, self.groups = select_description(options, table)
        self.levels = np.array([0.5, *options.quantiles])
        self.n_items = len(self.columns)
        self.item_seconds = 2e-3 * len(self.groups) + 2e-6 * table.n_rows

    @np.errstate(over="ignore")  # with few detects an end may pass any float, and is then null
    def item(self, index: int) -> list[AnalyteSummary]:
        whole = self.columns[index]
        parts = [replace(whole, lower=whole.lower[r], upper=whole.upper[r]) for _, r in self.groups]
        positive, floor = is_positive(whole), has_floor(whole)
        fits = [_fits(part, positive, floor) for part in parts]
        scale: Scale = "identity" if whole.scale == "identity" or not positive else "log"
        if whole.scale == "auto" and positive:
            gains = (f["identity"].log_likelihood - f["log"].log_likelihood for f in fits if f)
            scale = "identity" if sum(gains) > CLEAR else "log"
        lowest = 0.0 if floor or scale == "log" else -math.inf
        return [
            self._summary(part, group, own, scale, lowest)
            for part, (group, _), own in zip(parts, self.groups, fits, strict=True)
        ]

    def _summary(
        self,
        part: NumberColumn,
        group: dict[str, str | None],
        fits: dict[Scale, Marginal],
        scale: Scale,
        floor: float,
    ) -> AnalyteSummary:
        counts, present = summarise(part), ~part.missing
        n, asked = int(present.sum()), (self.levels, self.options.confidence)

        def on_scale(method: Callable[[Scale], Summary]) -> MethodSummary:
            """The figures about logs come from the lognormal, whichever scale serves the rest."""
            summary = method(scale)
            if scale == "identity" and "log" in fits:
                summary = summary.with_logs_of(method("log"))
            return self._method(summary.at_least(floor))

        mle = kaplan_meier = ros = None
        if fits:
            mle = on_scale(lambda s: parametric_summary(fits[s], s == "log", *asked))
        if n and (sample := one_sided(part.lower[present], part.upper[present])):
            bound = f"{'<' if sample.sign > 0 else '>'}{unplaced_limit(sample):.15g}"
            kaplan_meier = self._method(kaplan_meier_summary(sample, floor, *asked), bound)
            if sample.detected.sum() >= _FEWEST_DETECTS:
                line = self.options.ros_constant, floor
                ros = on_scale(lambda s: ros_summary(sample, s == "log", *line, *asked))
        return AnalyteSummary(
            analyte=part.name,
            group=group,
            n=n,
            **counts.model_dump(exclude={"name", "role"}),
            detection_rate=1 - counts.n_left / n if n else None,
            limits=_limits(part),
            scale=scale,
            scale_fits={
                name: ScaleFit(log_likelihood=fit.log_likelihood, aic=4 - 2 * fit.log_likelihood)
                for name, fit in fits.items()
            },
            best_scale=max(fits, key=lambda name: fits[name].log_likelihood, default=None),
            mle=mle,
            kaplan_meier=kaplan_meier,
            ros=ros,
        )

    def _method(self, summary: Summary, bound: str | None = None) -> MethodSummary:
        """`bound` is the text for a quantile that the method cannot place."""
        mean, sd, geometric = (_figure(row) for row in summary.moments)
        median, *quantiles = (_figure(row, bound) for row in summary.quantiles)
        with np.errstate(divide="ignore"):
            meanlog = _figure(np.log(summary.moments[2]))
        return MethodSummary(
            mean=mean,
            mean_std_error=_finite(summary.mean_std_error),
            ucl95=_finite(summary.ucl),
            sd=sd,
            geometric_mean=geometric,
            meanlog=meanlog,
            sdlog=_finite(summary.sdlog),
            median=median,
            quantiles=[
                Quantile(p=p, **figure.model_dump())
                for p, figure in zip(self.options.quantiles, quantiles, strict=True)
            ],
        )

    def finish(self, items: list[list[AnalyteSummary]]) -> Done:
        summaries = [summary for item in items for summary in item]
        used = provenance(self.options, self.table, columns=[c.name for c in self.columns])
        notices = [*self.table.notices, *_notices(summaries)]
        return Done.of(DescribeResult(summaries=summaries, notices=notices, provenance=used))


def _fits(part: NumberColumn, positive: bool, floor: bool) -> dict[Scale, Marginal]:
    """A spread needs two results that are known to lie in a range, and not all alike."""
    if obstacle(part) or (np.isfinite(part.lower) & np.isfinite(part.upper)).sum() < 2:
        return {}
    # Left free, a normal can explain nondetects by negative concentrations, and so a negative mean.
    floored = part.censored & (floor and mass_below_zero(part) > FLOOR_MATTERS)
    lower = np.where(floored, np.maximum(part.lower, 0.0), part.lower)
    fits: dict[Scale, Marginal] = {"identity": fit_marginal(lower, part.upper)}
    if positive:
        fits["log"] = fit_lognormal(part.lower, part.upper)
    return fits


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _figure(row: Floats, bound: str | None = None) -> Figure:
    estimate, low, high = (bound if math.isinf(value) else _finite(value) for value in row)
    return Figure(estimate=estimate, ci_low=low, ci_high=high)


def _limits(part: NumberColumn) -> list[LimitCount]:
    ends = np.stack([part.lower, part.upper], axis=1)[part.censored]
    pairs, counts = np.unique(ends.view(complex), return_counts=True)  # far quicker than by axis
    distinct = pairs.view(float).reshape(-1, 2)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LIMITS])
    return [
        LimitCount(lower=_finite(lower), upper=_finite(upper), n=count)
        for (lower, upper), count in zip(
            distinct[commonest], counts[commonest].tolist(), strict=True
        )
    ]


def _notices(summaries: list[AnalyteSummary]) -> Iterator[Notice]:
    findings = {
        "not_estimable": (
            [s for s in summaries if s.mle is None],
            "too few different detects, in some group, to fit a distribution.",
        ),
        "heavy_censoring": (
            [s for s in summaries if s.mle and 2 * (s.n_left + s.n_right) > s.n],
            "over half is censored in some group. The moments rest on the distribution assumed, "
            "and Kaplan-Meier's, which put unplaced results at the nearest detect, are biased.",
        ),
        "needs_one_sided_censoring": (
            [s for s in summaries if s.n and s.kaplan_meier is None],
            "Kaplan-Meier and ROS cannot take censoring on both sides, or intervals among detects.",
        ),
    }
    for code, (found, message) in findings.items():
        yield from about(code, list(dict.fromkeys(summary.analyte for summary in found)), message)
