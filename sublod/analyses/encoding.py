"""From a table's columns to the arrays that forests learn from, and back. A model stores this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from sublod.analyses.formulas import as_factor
from sublod.analyses.learning import Learning
from sublod.analyses.scales import choose_scales, has_floor
from sublod.analyses.usable import obstacle
from sublod.stats.arrays import Bools, Floats
from sublod.stats.likelihood.marginal import fit_marginal, log_bounds
from sublod.stats.samples import Covariates, Response
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, Table, TextColumn

_FAR = 1e6  # in working units: farther values would overflow the learners' squares


@dataclass(frozen=True)
class Axis:
    """A measurement. All but `centre` and `spread` are in the input's units."""

    name: str
    logged: bool
    floored: bool  # it cannot be negative
    fixed: float  # the paper's S; infinite to leave each nondetect at its own limit
    usual_limit: float  # the highest of a nondetect in the training rows
    quantiles: Floats  # of the training rows, evenly from the lowest to the highest
    centre: float = 0.0
    spread: float = 1.0

    @property
    def scale(self) -> str:
        return "log" if self.logged else "identity"

    @property
    def lowest(self) -> float:
        return float(self.quantiles[0])

    @property
    def typical(self) -> float:
        return float(np.median(self.quantiles))

    @property
    def highest(self) -> float:
        return float(self.quantiles[-1])

    def stand_ins(self, column: NumberColumn) -> Floats:
        """The known values, and a constant inside each unknown cell."""
        lower, upper = column.lower, column.upper
        with np.errstate(invalid="ignore"):
            values = np.where(np.isinf(upper), lower, (lower + upper) / 2)
        values = np.where(np.isinf(lower), np.minimum(self.fixed, upper), values)
        # Under a higher limit than training had, and so in a gap, a value may be any of those seen.
        vague = column.missing | (np.isinf(lower) & (upper > max(self.usual_limit, self.lowest)))
        ranks = np.arange(len(self.quantiles))
        middle = np.interp(np.interp(upper, self.quantiles, ranks) / 2, ranks, self.quantiles)
        return np.where(vague, middle, values)

    def encode(self, column: Column) -> Floats:
        """The lower ends, the upper ends and the stand-ins: (3, n, 1)."""
        assert isinstance(column, NumberColumn)
        lower, upper, fixed = ends = np.array([column.lower, column.upper, self.stand_ins(column)])
        if self.logged:  # a new row may hold what has no log
            lower[(upper <= 0) & ~column.unknown] = self.lowest
            upper[upper <= 0] = self.lowest
            fixed[fixed <= 0] = np.minimum(self.lowest, upper[fixed <= 0])
            ends = log_bounds(ends)
        elif self.floored:
            lower[np.isinf(lower) & (upper > 0)] = 0
        ends = (ends - self.centre) / self.spread
        return np.where(np.isinf(ends), ends, ends.clip(-_FAR, _FAR))[..., None]

    def decode(self, values: Floats) -> Floats:
        plain = self.centre + self.spread * values
        return np.exp(plain.clip(-300, 300)) if self.logged else plain

    def fills(self, column: NumberColumn, values: Floats, drawn: Bools) -> Floats:
        """The unknown cells in the input's units: working `values` if `drawn`, else stand-ins."""
        lower, upper = column.lower, column.upper
        lower = np.where(self.floored & (upper > 0), lower.clip(min=0), lower)
        inside = self.decode(values).clip(np.nextafter(lower, upper), np.nextafter(upper, lower))
        return np.where(drawn, inside, self.stand_ins(column))[column.unknown]


@dataclass(frozen=True)
class Levels:
    name: str
    values: Floats  # each level's number, or its code in a column of text
    labels: list[str]
    shares: Floats  # stand in for a gap

    @property
    def scale(self) -> str:
        return "categorical"

    def encode(self, column: Column) -> Floats:
        """As `Axis.encode`, with an indicator for each level: (3, n, levels)."""
        known, gaps = 1.0 * (self.values == complete(column, None).T), column.unknown[:, None]
        return np.array([np.where(gaps, gap, known) for gap in (0, 1, self.shares)])

    @property
    def commonest(self) -> float:
        return float(self.values[self.shares.argmax()])


@dataclass(frozen=True)
class Encoder:
    axes: list[Axis]
    factors: list[Levels]
    response: Axis | Levels

    @property
    def scales(self) -> dict[str, str]:
        return {each.name: each.scale for each in (*self.axes, *self.factors, self.response)}

    def encode(self, table: Table) -> Covariates:
        return encode_axes(self.axes, table, self.factors)

    def encode_response(self, table: Table) -> Response:
        return Response(*self.response.encode(table.by_name[self.response.name]))

    def covariate_fills(self, table: Table, values: Floats, drawn: Bools) -> dict[str, Floats]:
        """Each covariate's unknown cells in the input's units, from working `values` (n, q)."""
        fills = {
            axis.name: axis.fills(cast(NumberColumn, table.by_name[axis.name]), own, where)
            for axis, own, where in zip(self.axes, values.T, drawn.T, strict=False)
        }
        return fills | {
            each.name: np.full(table.by_name[each.name].unknown.sum(), each.commonest)
            for each in self.factors
        }


def encode_axes(axes: list[Axis], table: Table, factors: Sequence[Levels] = ()) -> Covariates:
    measured = [axis.encode(table.by_name[axis.name]) for axis in axes]
    # A factor's gap is never imputed, so its stand-in counts as known.
    levelled = [each.encode(table.by_name[each.name])[[2, 2, 2]] for each in factors]
    lower, upper, fixed = np.concatenate([*measured, *levelled], axis=2)
    return Covariates(lower, upper, fixed, np.array([a.spread * a.logged for a in axes]))


def fit_encoder(learning: Learning, table: Table, fixed_value: float | None) -> Encoder:
    """Columns that interfere share one scale, so that their differences keep their meaning."""
    columns, interference = [*learning.covariates, learning.response], table.reading.interference
    group = set(interference.columns if interference else []) - {learning.response.name}
    numeric = [
        c for c in columns if isinstance(c, NumberColumn) and c.name not in learning.levelled
    ]
    fixed = {c.name: _fixed(c, table, fixed_value) for c in numeric if c is not learning.response}
    free = [
        c
        for c in numeric
        if not obstacle(c)
        and (c.scale == "log" or c.name not in group)
        and fixed.get(c.name, 1) > 0
    ]
    scales = choose_scales(free, {})
    axes = {
        c.name: _axis(c, scales.get(c.name) == "log", fixed.get(c.name, math.inf)) for c in numeric
    }
    shared = [axis for axis in axes.values() if axis.name in group and not axis.logged]
    if shared:
        centre, spread = map(float, np.median([(a.centre, a.spread) for a in shared], axis=0))
        axes |= {
            axis.name: replace(axis, centre=centre, spread=spread, usual_limit=math.inf)
            for axis in shared
        }
    *covariates, response = (axes.get(c.name) or _levels(c) for c in columns)
    return Encoder(
        [each for each in covariates if isinstance(each, Axis)],
        [each for each in covariates if isinstance(each, Levels)],
        response,
    )


def _fixed(column: NumberColumn, table: Table, given: float | None) -> float:
    if given is not None:
        return given
    spec = table.reading.analytes.get(column.name)
    declared = spec.lod if spec and isinstance(spec.lod, float) else math.inf
    return float(column.upper[np.isinf(column.lower)].min(initial=declared))


def _axis(column: NumberColumn, logged: bool, fixed: float) -> Axis:
    limit = column.upper[np.isinf(column.lower) & column.censored].max(initial=-math.inf)
    axis = Axis(column.name, logged, has_floor(column) and fixed >= 0, fixed, limit, np.zeros(1))
    values = axis.stand_ins(column)[~column.missing]
    axis = replace(axis, quantiles=np.quantile(values, np.linspace(0, 1, 41)))
    lowest, typical = axis.lowest, axis.typical
    if obstacle(column):
        return replace(axis, centre=typical, spread=abs(typical) or 1.0)
    ends = np.array([column.lower, column.upper])
    spread = fit_marginal(*(log_bounds(ends) if logged else ends)).sd
    return replace(axis, centre=math.log(lowest) if logged else lowest, spread=spread)


def _levels(column: Column) -> Levels:
    values, counts = np.unique(complete(column, None)[0, ~column.unknown], return_counts=True)
    labels, order = [f"{value:.15g}" for value in values], np.arange(len(values))
    if isinstance(column, TextColumn):
        factor = as_factor(column, values)
        labels, order = list(factor.levels), factor.codes.argsort()
    return Levels(column.name, values[order], labels, counts[order] / counts.sum())


def fit_axes(columns: list[NumberColumn]) -> list[Axis]:
    """For columns on their own, with no response. Each nondetect stands at its own limit."""
    scales = choose_scales([column for column in columns if not obstacle(column)], {})
    return [_axis(column, scales.get(column.name) == "log", math.inf) for column in columns]
