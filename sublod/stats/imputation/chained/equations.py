"""Which predictors each incomplete variable gets, and under which prior."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Bools, Floats, Ints
from sublod.stats.imputation.chained.sweep import Equations
from sublod.stats.imputation.twins import Twins, shared_cells, twin_groups
from sublod.stats.imputation.variables import Categorical, Measured
from sublod.stats.imputation.working import Block, WorkingTable

MOST_AUXILIARIES = 60
_WEAK_SD = 2.5  # of a coefficient, in residual SDs per SD of the predictor
_ROWS_PER_PREDICTOR = 5  # with fewer informative rows than this, auxiliary predictors are shrunk
_SHRUNK_SIGNAL = 4.0  # their prior variance in all, in residual variances


@dataclass(frozen=True)
class Regression:
    """The conditional model of one incomplete variable."""

    variable: int
    predictors: Ints  # working columns, after the intercept
    prior_sd: Floats
    power: float
    shrunk: bool
    thinned: bool  # some auxiliary columns were left out


def choose_regressions(
    table: WorkingTable, analyses: Sequence[Collection[int]]
) -> list[Regression]:
    """A regression for each incomplete variable. `analyses` lists the variables of each analysis.

    Variables that share an analysis predict each other under the weak prior, however few the rows:
    to shrink or drop them would pull that analysis towards zero.
    """
    widths = [len(block.columns) for block in table.blocks]
    owner = np.repeat([-1, *range(len(widths))], [1, *widths])
    in_any = np.isin(owner, [v for analysis in analyses for v in analysis])
    closeness = _closeness(table.values) if len(owner) > MOST_AUXILIARIES else None
    regressions = []
    for index, block in enumerate(table.blocks):
        if not len(block.rows):
            continue
        candidate = (owner != index) & (owner >= 0)
        mates = [v for analysis in analyses if index in analysis for v in analysis]
        needed, auxiliary = np.flatnonzero(candidate & in_any), np.flatnonzero(candidate & ~in_any)
        thinned = closeness is not None and len(auxiliary) > MOST_AUXILIARIES
        if closeness is not None:
            order = np.argsort(-closeness[block.columns].max(axis=0)[auxiliary], kind="stable")
            auxiliary = np.sort(auxiliary[order[:MOST_AUXILIARIES]])
        predictors = np.concatenate([needed, auxiliary])
        protected = np.isin(owner[predictors], mates)
        regressions.append(_regression(table, index, predictors, protected, thinned))
    return regressions


def _closeness(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    closeness: Floats = np.abs(unit @ unit.T).round(9)  # rounding error must not break ties
    return closeness


def _regression(
    table: WorkingTable, index: int, predictors: Ints, protected: Bools, thinned: bool
) -> Regression:
    block = table.blocks[index]
    known = table.values.shape[1] - len(block.rows)
    # An interval under one SD wide pins a value down about as a detect does.
    informative = known + int((table.upper[block.cells] - table.lower[block.cells] < 1).sum())
    auxiliaries = int(len(predictors) - protected.sum())
    shrunk = auxiliaries > 0 and informative < _ROWS_PER_PREDICTOR * len(predictors)
    prior_sd = np.full(len(predictors), _WEAK_SD)
    if shrunk:
        prior_sd[~protected] = np.sqrt(_SHRUNK_SIGNAL / auxiliaries)
    # Each freely fitted coefficient costs the residual SD a degree of freedom, as in least squares.
    free = 1 + len(predictors) - shrunk * auxiliaries
    power = float(max(known - free - 1, known / 2, 1))
    return Regression(index, predictors, prior_sd, power, shrunk, thinned)


def flatten(
    table: WorkingTable, regressions: Sequence[Regression], twins: Sequence[Twins], completed: bool
) -> tuple[Equations, Floats]:
    """The equations in the kernel's form, and the parameters that a new chain starts from."""
    targets, terms, prior_sd, parameters = [], [], [], []
    n_terms = n_parameters = 0
    for regression in regressions:
        block = table.blocks[regression.variable]
        levels = len(block.columns) if isinstance(block.variable, Categorical) else 0
        own = [] if levels else [block.columns[0]]
        terms.append(np.array([0, *regression.predictors, *own]))
        prior_sd.append(np.array([np.inf, *regression.prior_sd, *[np.inf for _ in own]]))
        size = len(terms[-1])
        if levels:
            parameters.append(np.zeros(levels * size))
        else:
            parameters.append(np.concatenate([np.zeros(size - 1), [1.0], prior_sd[-1] ** -2]))
        ranges = (block.cells.start, block.cells.stop, n_terms, n_terms + size)
        targets.append((block.columns[0], levels, *ranges, n_parameters, _matches(block)))
        n_terms, n_parameters = n_terms + size, n_parameters + len(parameters[-1])
    slides, slide_data = _slides(table, regressions, twins)
    equations = Equations(
        targets=np.array(targets, dtype=np.int64),
        power=np.array([regression.power for regression in regressions]),
        terms=np.concatenate(terms),
        prior_sd=np.concatenate(prior_sd),
        rows=np.concatenate([block.rows for block in table.blocks]),
        lower=table.lower,
        upper=table.upper,
        slides=slides,
        slide_data=slide_data,
        completed=completed,
    )
    return equations, np.concatenate(parameters)


def _matches(block: Block) -> bool:
    return isinstance(block.variable, Measured) and block.variable.match_gaps


def _slides(
    table: WorkingTable, regressions: Sequence[Regression], twins: Sequence[Twins]
) -> tuple[Ints, Ints]:
    target_of = {
        regression.variable: t
        for t, regression in enumerate(regressions)
        if not _matches(table.blocks[regression.variable])
    }
    slides: list[list[int]] = []
    data: list[int] = []
    for members in twin_groups(twins, target_of):
        blocks = [table.blocks[member] for member in members]
        cells = shared_cells(blocks)
        given = _slide_terms(regressions[target_of[members[0]]], blocks)
        if len(cells) and table.values.shape[1] > 2 * len(given):
            slides.append([])
            for part in ([target_of[member] for member in members], cells, given):
                slides[-1] += [len(data), len(data) + len(part)]
                data.extend(part)
    return np.array(slides, dtype=np.int64).reshape(-1, 6), np.array(data, dtype=np.int64)


def _slide_terms(regression: Regression, blocks: Sequence[Block]) -> list[int]:
    """The intercept, the predictors outside the group, the first twin, and a place for another."""
    inside = [int(block.columns[0]) for block in blocks]
    return [0, *(int(c) for c in regression.predictors if c not in inside), inside[0], 0]
