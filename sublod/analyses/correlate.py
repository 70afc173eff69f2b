"""The `correlate` job: each pair of columns by its own bivariate likelihood."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtr, ndtri

from sublod.analyses.normality import not_normal
from sublod.analyses.notices import about
from sublod.analyses.provenance import provenance
from sublod.analyses.scales import choose_scales
from sublod.analyses.selection import select_correlation
from sublod.analyses.stages import Done, Items
from sublod.schemas.common import Notice
from sublod.schemas.jobs import CorrelateOptions
from sublod.schemas.likelihood import CorrelateResult, Pair
from sublod.stats.arrays import Floats
from sublod.stats.correlations import partial_correlations, positive_definite
from sublod.stats.kendall import Ranked, kendall_tau, rank_intervals
from sublod.stats.likelihood.linear import LinearFit
from sublod.stats.likelihood.marginal import log_bounds
from sublod.tables.table import NumberColumn, Table

_PERFECT = 7.0  # Fisher's z of 0.999998


class Correlate(Items[Pair, Done]):
    item_type = Pair

    def __init__(self, options: CorrelateOptions, table: Table) -> None:
        self.options, self.table = options, table
        chosen = select_correlation(options, table)
        self.columns, self.left_out = chosen.columns, chosen.left_out
        self.covariates, self.adjusters = chosen.covariates, chosen.adjusters
        self.scales = choose_scales([*self.columns, *self.adjusters], {})
        self.bounds = {c.name: self._on_scale(c) for c in [*self.columns, *self.adjusters]}
        self.pairs = list(combinations(self.columns, 2))
        self.n_items = len(self.pairs)
        self.item_seconds = 1.5e-3 + table.n_rows * (1e-5 if options.adjust else 1e-6)

    def _on_scale(self, column: NumberColumn) -> Floats:
        bounds = np.stack([column.lower, column.upper])
        return log_bounds(bounds) if self.scales[column.name] == "log" else bounds

    @cached_property
    def _ranked(self) -> dict[str, Ranked]:
        return {
            c.name: rank_intervals(c.lower, c.upper) for c in self.columns if not c.missing.any()
        }

    def item(self, index: int) -> Pair:
        x, y = self.pairs[index]
        both = ~x.missing & ~y.missing
        pair = Pair(x=x.name, y=y.name, n=int(both.sum()))
        spare_rows = pair.n - 2 - len(self.covariates.names) - len(self.adjusters)
        if spare_rows < 1:
            return pair.model_copy(update={"error": "Too few rows have a result for both."})
        ranked = (
            self._ranked[c.name] if both.all() else rank_intervals(c.lower[both], c.upper[both])
            for c in (x, y)
        )
        pair.kendall_tau, pair.kendall_p_value = kendall_tau(*ranked)

        lower, upper = np.stack([self.bounds[c.name] for c in (*self.adjusters, x, y)], axis=1)
        together = int(np.isfinite([lower[-2:], upper[-2:]]).all(axis=(0, 1)).sum())
        if not together:
            return pair.model_copy(update={"error": "No row has both detected."})
        rng = np.random.default_rng([self.options.seed or 0, index])
        fit = LinearFit(self.covariates.values, lower, upper, rng)
        if abs(z := fit.fisher_z()) > _PERFECT and together > 2:
            pair.estimate = math.copysign(1.0, z)
        elif not fit.best.converged:
            pair.error = "The data do not identify it: the likelihood has no clear maximum."
        else:
            # Fisher's n - 3 in place of n, less the terms adjusted for.
            error = fit.fisher_z_error() * math.sqrt(pair.n / spare_rows)
            margin = ndtri((1 + self.options.confidence) / 2) * error
            pair.estimate, pair.ci_low, pair.ci_high = map(math.tanh, (z, z - margin, z + margin))
            pair.p_value, pair.log_likelihood = 2 * float(ndtr(-abs(z) / error)), fit.log_likelihood
            if not self.options.adjust:
                pair.means, pair.sds = _moments(fit)
        return pair

    def finish(self, items: list[Pair]) -> Done:
        size = len(self.columns)
        pairwise, upper = np.eye(size), np.triu_indices(size, 1)
        pairwise[upper] = pairwise.T[upper] = [pair.estimate or 0.0 for pair in items]
        matrix = positive_definite(pairwise)
        partial = partial_correlations(matrix)
        for pair, value in zip(items, partial[upper].tolist(), strict=True):
            pair.partial = None if pair.estimate is None else value
        names = [column.name for column in self.columns]
        return Done.of(
            CorrelateResult(
                columns=names,
                scales=self.scales,
                pairs=items,
                matrix=matrix.tolist(),
                partial=partial.tolist(),
                notices=[
                    *self.table.notices,
                    *self._notices(items, np.abs(matrix - pairwise).max()),
                ],
                provenance=provenance(self.options, self.table, columns=names),
            )
        )

    def _notices(self, pairs: list[Pair], moved: float) -> Iterator[Notice]:
        bounds = ((name, own[0], own[1]) for name, own in self.bounds.items())
        yield from not_normal(self.covariates.values, bounds)
        for name, reason in self.left_out.items():
            yield from about("not_estimable", [name], f"left out, as {reason}")

        def among(chosen: list[Pair]) -> list[str]:
            return list(dict.fromkeys(name for pair in chosen for name in (pair.x, pair.y)))

        failed = [pair for pair in pairs if pair.error]
        message = f"{len(failed)} pairs have no estimate. The matrix holds 0 for them."
        yield from about("pair_not_estimable", among(failed), message)
        perfect = [pair for pair in pairs if pair.estimate and abs(pair.estimate) == 1]
        message = "some pairs fit each other exactly, and so have no interval."
        yield from about("collinear", among(perfect), message)
        if moved:
            message = (
                f"To be positive definite, the matrix differs from the pairs by up to {moved:.2g}. "
                "The partial correlations depend on that repair, so read them as rough."
            )
            yield Notice(code="matrix_repaired", message=message)


def _moments(fit: LinearFit) -> tuple[list[float], list[float]]:
    x, y = fit.equation(0), fit.response
    mean, (intercept, slope) = float(x.coefficients[0]), y.coefficients.tolist()
    return [mean, intercept + slope * mean], [x.sigma, math.hypot(y.sigma, slope * x.sigma)]
