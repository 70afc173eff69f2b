"""Which part each variable plays in the joint model.

The covariates are given. The incomplete measurements of the analyses are regressed on them, with
weak priors, as shrinking them would pull an analysis towards zero. All other measurements are
regressed on both and on common factors, and their residuals correlate only within blocks. An
outcome with a model of its own stands between the two.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.linalg import eigh

from sublod.stats.arrays import Floats
from sublod.stats.groups import Groups
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import WorkingTable

ONE_BLOCK = 64  # up to so many columns, the covariance matrix is full
BLOCK = 24
_NEIGHBOURS = 4
_MOST_ANALYSED = 100
_MOST_FACTORS = 40
_FEWEST_FACTORS = 12
_SAMPLED_ROWS = 2000  # that show which columns go together


@dataclass(frozen=True)
class Roles:
    """Variables, by their place in the working table."""

    covariates: list[int]
    analysed: list[int]
    others: list[int]
    responses: list[int] = field(default_factory=list)  # a gaussian outcome, and its near copies
    later: list[int] = field(default_factory=list)  # covariates that predict only the others


def assign_roles(
    table: WorkingTable,
    analyses: Sequence[Collection[int]],
    twins: Sequence[Twins],
    setting: Setting,
) -> Roles:
    n, in_any = table.values.shape[1], {v for analysis in analyses for v in analysis}
    outcome, later, responses = setting.outcome, set[int](), set[int]()
    if outcome:
        later = set(outcome.later)
        (responses if outcome.family == "gaussian" else later).update(outcome.variables)
    measured = [
        v
        for v, block in enumerate(table.blocks)
        if isinstance(block.variable, Measured) and not block.variable.match_gaps
        if v not in setting.protected | later | responses
    ]
    incomplete = {v for v in measured if len(table.blocks[v].rows) or v in setting.modelled}
    complete = {v for v in measured if v not in incomplete and v not in in_any}
    modelled = incomplete | (complete if incomplete and len(complete) > min(n / 10, 20) else set())

    analysed = incomplete & in_any
    largest = max((len(analysed & set(analysis)) for analysis in analyses), default=0)
    if len(analysed) > max(largest, min(n / 4, _MOST_ANALYSED)):
        analysed = set()
    for pair in twins:  # they can only move together within a layer
        both = {pair.first, pair.second}
        if both & responses and both - responses <= incomplete - analysed:
            responses |= both
        elif (
            both & analysed and both <= incomplete - responses and len(analysed) < min(n / 4, BLOCK)
        ):
            analysed |= both
    covariates = [v for v in range(len(table.blocks)) if v not in modelled | later | responses]
    others = sorted(modelled - analysed - responses)
    return Roles(covariates, sorted(analysed), others, sorted(responses), sorted(later))


def unit_rows(table: WorkingTable, variables: Sequence[int], groups: Sequence[Groups]) -> Floats:
    """Their crudely filled values, centred and of length 1. Large groups are centred too."""
    values = table.values[[table.blocks[v].columns[0] for v in variables]]
    centred = values - values.mean(axis=1, keepdims=True)
    for each in groups:
        centred -= (each.sums(centred) / (each.sizes + 2))[:, each.codes]
    unit: Floats = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return unit


def principal_scores(unit: Floats) -> Floats:
    """Where the factors start: the leading components (k, n), with an SD of 1.

    There are as many as stand out from noise (Marchenko and Pastur's edge), within bounds.
    """
    p, n = unit.shape
    most = max(1, min(_MOST_FACTORS, p - 1, n // 4))
    gram = unit @ unit.T if p < n else unit.T @ unit
    values, vectors = eigh(gram, subset_by_index=[len(gram) - most, len(gram) - 1])
    count = max(_FEWEST_FACTORS, int((values > (1 + (p / n) ** 0.5) ** 2).sum()))
    scores = (vectors.T @ unit if p < n else vectors.T)[::-1][:count]
    scores = scores * np.sign(scores @ np.sin(1 + np.arange(n)))[:, None]  # LAPACK's sign is free
    scaled: Floats = scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-6)
    return scaled


def closest_pairs(unit: Floats, variables: Sequence[int]) -> list[tuple[int, int]]:
    """Each variable with the few that it correlates with most, the closest pairs first."""
    sample = unit[:, :: -(-unit.shape[1] // _SAMPLED_ROWS)]
    closeness = np.abs(sample @ sample.T).round(9)  # rounding error must not break ties
    nearest = np.argpartition(-closeness, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
    pairs = sorted((-closeness[a, b], a, b) for a, own in enumerate(nearest) for b in own)
    return [(variables[a], variables[b]) for _, a, b in pairs]


def join_blocks(variables: Sequence[int], pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Join the pairs in their order, unless a block would grow too large."""
    blocks = DisjointSet(variables)
    for a, b in pairs:
        if a in blocks and b in blocks and blocks.subset_size(a) + blocks.subset_size(b) <= BLOCK:
            blocks.merge(a, b)
    return sorted(map(sorted, blocks.subsets()))
