"""A chain whose imputations are compatible with one analysis.

The measurements of the analysis come first, given the covariates. The outcome follows, by the
analysis's own model, and then all other measurements, given both. So a cell of the analysis is
drawn from the covariate model, times the outcome's likelihood, times that of the others.
"""

from collections.abc import Collection, Sequence

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.groups import Groups
from sublod.stats.imputation.joint import margins
from sublod.stats.imputation.joint.candidates import Move, Quadratic, choose, propose
from sublod.stats.imputation.joint.cells import BENDS, FIRST, bend
from sublod.stats.imputation.joint.chain import Chain, Shape
from sublod.stats.imputation.joint.counts import CountModel, Likelihood, expand_rows
from sublod.stats.imputation.joint.covariance import add_distances
from sublod.stats.imputation.joint.effects import Effects
from sublod.stats.imputation.joint.predictors import Predictors
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins, shared_cells, twin_groups
from sublod.stats.imputation.variables import Categorical
from sublod.stats.imputation.working import WorkingTable

_TRIES = {"binomial": 1, "cox": 2, "poisson": 3, "gaussian": 4}  # more where an outcome says more
_BOLD = 0.4  # the candidates' precision, as a share of the covariate model's


class CompatibleChain(Chain):
    def __init__(
        self,
        table: WorkingTable,
        roles: Roles,
        shape: Shape,
        protected: Collection[int],
        twins: Sequence[Twins],
        setting: Setting,
    ) -> None:
        assert setting.outcome is not None
        outcome = self._outcome = setting.outcome
        seen = self._seen = Predictors(table, roles, outcome.curves)
        owners = [v for v in (*roles.covariates, *roles.analysed) for _ in table.blocks[v].columns]
        free = np.array([True, *(v in protected for v in owners), *[True] * len(seen.basis)])
        super().__init__(
            table, roles, shape, protected, twins, setting, (seen.values, free, len(seen.basis))
        )
        self._counts, self._strata = None, outcome.follow_up and Groups(outcome.follow_up.strata)
        if outcome.family != "gaussian":
            fixed = [not len(table.blocks[v].rows) and v in roles.covariates for v in owners]
            self._counts = CountModel(outcome, seen.values, free, np.flatnonzero([True, *fixed]))
        self._a, self._variables = len(roles.analysed), roles.analysed
        together = [[v] for v in roles.analysed] + list(twin_groups(twins, roles.analysed))
        self._moves = [move for members in together if len((move := self._move(members)).rows)]
        blocks = [table.blocks[v] for v in roles.analysed]
        self._cells = np.array([c for b in blocks for c in range(b.cells.start, b.cells.stop)], int)
        self._places = (
            np.arange(self._a).repeat([len(b.rows) for b in blocks]),
            self.cells.rows[self._cells],
        )
        self._ends = self.reach.ends.copy()  # as scores

    def _move(self, members: list[int]) -> Move:
        blocks = [self.table.blocks[v] for v in members]
        cells = np.array(shared_cells(blocks), np.int64).reshape(len(members), -1)
        columns = np.array([self._variables.index(v) for v in members])
        return Move(columns, cells, self.cells.rows[cells[0]])

    @property
    def state(self) -> list[Floats]:
        return [*super().state, self.y[: self._a], *(self._counts.state if self._counts else ())]

    def start(self, rng: np.random.Generator) -> None:
        super().start(rng)
        self.y[: self._a] = self.z[: self._a]
        if self._counts:
            for v in self._outcome.variables:
                unknown = self.table.blocks[v].variable.unknown
                self._set_response(
                    np.flatnonzero(unknown), rng.choice(self._counts.y[~unknown], unknown.sum())
                )
            self._update_predictors()
            self._counts.start(rng)

    def summary(self) -> Floats:
        beta = self._counts.beta if self._counts else self.layers[bool(self._a)].coefficients[:, 0]
        predictor = beta @ self._seen.values
        # A stratum's level and its baseline hazard trade off freely, and no fill depends on that.
        spread = self._strata.centred(predictor) if self._strata else predictor - predictor.mean()
        return np.array([[spread @ spread, beta[self.early :].sum()]])

    def _update_predictors(self, removed: Floats | None = None) -> None:
        """`removed` (a, n) stands in for the effects that are taken out of the measurements."""
        analysed = self.y[: self._a] - (self._removed_by_row() if removed is None else removed)
        self._seen.update(self.values[: self.early], analysed)
        self.values[self.curved] = self._seen.values[self._seen.straight :]

    def _removed_by_row(self) -> Floats:
        each = (
            own.centred(slice(self._a))[:, own.groups.codes]
            for own in self.effects[: self.setting.removed]
        )
        return sum(each, start=np.zeros((self._a, 1)))

    def row_log_likelihoods(self, removed: Floats | None = None) -> Floats:
        """Of the outcome and the other measurements, which are first brought up to date."""
        self._update_predictors(removed)
        distances = np.zeros(len(self.weights))
        for layer in self.layers[bool(self._a) :]:
            layer.update()
            add_distances(distances, layer.residuals, layer.whitening, layer.ends)
        logs = -distances * self.weights / 2
        if self._counts:
            self._counts.update()
            logs += expand_rows(self._counts.likelihood, self._counts.likelihood.predictor)[0]
        return logs

    def _draw_parameters(self, settled: bool, rng: np.random.Generator) -> None:
        self._update_predictors()
        if self._counts:
            self._counts.draw(settled, rng)
        super()._draw_parameters(settled, rng)

    def _draw_effects(self, effects: Effects, index: int, rng: np.random.Generator) -> None:
        """The outcome sees the measurements less the removed effects, so it has a say in those."""
        if index or not self._a or effects not in self.effects[: self.setting.removed]:
            return super()._draw_effects(effects, index, rng)
        removed, before = self._removed_by_row(), self.row_log_likelihoods()
        change = effects.draw(0, 0, self.weights, rng)
        after = self.row_log_likelihoods(removed + change[:, effects.groups.codes])
        effects.move(0, -change * rejected(effects.groups.sums(after - before), rng))
        self.row_log_likelihoods()
        return None

    def _draw_analysed(self, settled: bool, rng: np.random.Generator) -> None:
        if self._counts and (gappy := self._outcome.variables):
            self._fill_response(self._counts, self.table.blocks[gappy[0]].rows, rng)
        if self.response and len(self._cells) < len(self.cells.rows):
            before = self.response.z.copy()
            self.redraw_before_others(self.response, self.responses, settled, rng)
            self.response.update()
            if self.others:
                self.others.residuals -= self.others.coefficients[self.responses].T @ (
                    self.response.z - before
                )
        if self._moves:
            self._draw_cells(settled, rng)

    def _response_rows(self, y: Floats) -> tuple[slice, Floats, Floats]:
        """For values of the response: its rows among `values`, what those hold, and its fills."""
        block = self.table.blocks[self._outcome.variables[0]]
        first = self.given.index(block.columns[0])
        if isinstance(block.variable, Categorical):
            return slice(first, first + 2), np.array([1 - y, y]), y
        return (
            slice(first, first + 1),
            (y[None] - block.mean) / block.sd,
            (y - block.mean) / block.sd,
        )

    def _set_response(self, rows: Ints, y: Floats) -> None:
        assert self._counts is not None
        own, values, fills = self._response_rows(y)
        self.values[own, rows] = values
        self.cells.fills[self.table.blocks[self._outcome.variables[0]].cells] = fills
        self._counts.set(rows, y)

    def _fill_response(self, counts: CountModel, rows: Ints, rng: np.random.Generator) -> None:
        y = counts.simulate(rows, rng)
        if others := self.others:
            own, values, _ = self._response_rows(y)
            change, (gradient, curvature) = (
                values - self.values[own, rows],
                others.evidence_for(own),
            )
            gains = (change * (gradient[:, rows] - curvature @ change / 2)).sum(axis=0)
            stays = rejected(gains * self.weights[rows], rng)
            y = np.where(stays, counts.y[rows], y)
            others.residuals[:, rows] -= others.coefficients[own].T @ (change * ~stays)
        self._set_response(rows, y)

    def _normal_part(self) -> tuple[Quadratic, Floats]:
        """In the scores, the values and the curved terms; and the coefficients of a count model."""
        a, seen, analysed = self._a, self._seen, self.layers[0]
        size, n = 2 * a + len(seen.basis), len(self.weights)
        gradient, curvature = np.zeros((size + a, n)), np.zeros((size + a, size))
        gradient[:a] = gradient[size:] = -analysed.band @ analysed.residuals
        curvature[:a, :a] = curvature[size:, :a] = analysed.band
        if self.response:
            gradient[a:size], curvature[a:size, a:] = self.response.evidence_for(
                slice(self.early, None)
            )
        if self.others:
            theirs, ours = np.r_[self.scores, self.curved], np.r_[:a, 2 * a : size]
            pulls, bends = self.others.evidence_for(theirs)
            gradient[ours] += pulls
            curvature[np.ix_(ours, ours)] += bends
            # Candidates must not depend on the current fill, so theirs is taken with no curves.
            gradient[size:] += pulls[:a] + bends[:a, a:] @ self.values[self.curved]
            curvature[size:, :a] += bends[:a, :a]
        beta = (
            np.append(np.zeros(a), self._counts.beta[self.early :])
            if self._counts
            else np.zeros(size)
        )
        if len(seen.basis):  # from the departures back to the terms as they are
            onto = np.eye(size, 2 * a + len(seen.raw))
            onto[2 * a :, a:] = seen.basis[:, self.early :]
            gradient = np.vstack([onto.T @ gradient[:size], gradient[size:]])
            curvature, beta = (
                np.vstack([onto.T @ curvature[:size], curvature[size:]]) @ onto,
                beta @ onto,
            )
        return Quadratic(gradient, curvature, self.weights), beta

    def _draw_cells(self, settled: bool, rng: np.random.Generator) -> None:
        a, seen, (normal, beta) = self._a, self._seen, self._normal_part()
        lines = {
            j: self._bend(j, normal, settled, rng)
            for j in np.flatnonzero(self.layers[0].columns.about[:, BENDS]).tolist()
        }
        straight = seen.values[self.early : seen.straight]
        values = np.vstack([self.z[:a], straight, seen.raw[: len(beta) - 2 * a]])
        none = self.weights[:0]
        counts = (
            self._counts.likelihood
            if self._counts
            else Likelihood(none, none, 0.0, 0 * self.weights)
        )
        tries = _TRIES["gaussian" if len(seen.basis) else self._outcome.family]
        # An outcome that says much may want a cell far out in the covariate model's tail.
        bold = normal._replace(weights=self.weights * _BOLD) if tries > 2 else normal
        for move in self._moves:
            columns, rows, line = move.columns, move.rows, self._line(move, normal)
            steps, favours = propose(move, line, values, self._ends, bold, tries, rng)
            changes, which = (
                np.multiply.outer(np.concatenate([line, line]), steps),
                [*columns, *(a + columns)],
            )
            for t, j in enumerate(columns):
                if j in lines:
                    moved = margins.from_scores(values[j, rows] + changes[t], lines[j])
                    changes[len(columns) + t] = moved - values[a + j, rows]
            if any(seen.bends(self._variables[j]) for j in columns):
                straight[:] = values[a : 2 * a]
                moved_to = {
                    self._variables[j]: straight[j, rows] + changes[len(columns) + t]
                    for t, j in enumerate(columns)
                }
                curved = seen.curved(moved_to, rows) - values[2 * a :, None, rows]
                changes, which = (
                    np.concatenate([changes, curved]),
                    [*which, *range(2 * a, len(values))],
                )
            choose(rows, np.array(which), changes, favours, values, normal, beta, counts, rng)
        self.z[:a] = values[:a]
        filled = (values[a : 2 * a] + self._removed_by_row())[self._places]
        self.y[self._places] = self.cells.fills[self._cells] = filled

    def _line(self, move: Move, normal: Quadratic) -> Floats:
        """Along which twins follow the first of them."""
        if len(move.columns) == 1:
            return np.ones(1)
        line: Floats = np.linalg.inv(
            normal.curvature[-self._a :][np.ix_(move.columns, move.columns)]
        )[0]
        return line / float(line[0])

    def _bend(self, j: int, normal: Quadratic, settled: bool, rng: np.random.Generator) -> Floats:
        """A margin is drawn without the outcome, which says little of it. The fills stay put."""
        columns, before, own = self.layers[0].columns, self.z[j].copy(), j - self._a
        precision = normal.curvature[own, j]
        mean = before + normal.gradient[own] / precision
        bend(columns, self.cells, j, mean, precision, self.weights, settled, rng)
        normal.gradient[:] -= np.outer(normal.curvature[:, j], self.z[j] - before)
        line = margins.curve(columns.thetas[j], columns.about[j, FIRST])
        cells = self.table.blocks[self._variables[j]].cells
        self._ends[:, cells] = margins.to_scores(self.reach.ends[:, cells].copy(), line)
        return line


def rejected(gains: Floats, rng: np.random.Generator) -> Bools:
    """Metropolis's test of changes in a log density."""
    return ~(gains > -rng.standard_exponential(len(gains)))
