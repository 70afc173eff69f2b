"""How far the joint model may depart from the normal. Each freedom costs precision and sweeps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.joint.unseen import Doubted
from sublod.stats.imputation.normality import Normality
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import Block, WorkingTable
from sublod.stats.likelihood.normality import BEYOND_DOUBT, SKEW, TAILS, USUAL_MISFIT

_CLEAR = 0.01  # a p-value
_COPIES = 0.995  # columns that correlate beyond this must not part ways below their limits
_LEAST_UNKNOWN = 0.02  # under this share, a column's model hardly matters
_MOST_UNKNOWN = 0.55  # beyond this share, too little of a margin shows
_FEWEST_KNOWN = 10
_MOST_TIED = 0.12  # of the known values
_NEAR = -2.5  # in SDs


@dataclass(frozen=True)
class Freedom:
    bending: frozenset[int] = frozenset()  # the variables whose margins may bend
    heavy_tails: bool = False
    doubted: Doubted = field(default_factory=Doubted)
    irregular: bool = False  # the measurements outside the analyses fit no normal model


def choose_freedom(
    table: WorkingTable,
    roles: Roles,
    analyses: Sequence[Collection[int]],
    twins: Sequence[Twins],
    setting: Setting,
) -> Freedom:
    """Freedoms are given where a test asks for them, with one exception.

    An analysis of one measurement's means always gets a bend. A test would miss half of the skews
    that put such a mean far off, and a slope suffers much less from them. Groups' effects are
    shifts on a column's own scale, so with groups nothing bends.
    """
    normality, n = Normality(table, roles.covariates, setting.groups), table.values.shape[1]
    p_value = normality.p_value
    analysed, unknown = (
        [v for v in part if len(table.blocks[v].rows) >= _LEAST_UNKNOWN * n]
        for part in (roles.analysed, roles.others)
    )
    tested = [*analysed, *unknown]
    # An age with gaps is not normal, but says nothing of the tails beyond a limit.
    censored = [v for v in tested if _is_censored(table.blocks[v])]
    irregular = p_value([v for v in censored if v in unknown], [SKEW, TAILS]) < BEYOND_DOUBT
    copies = {v for p in twins if abs(p.correlation) > _COPIES for v in (p.first, p.second)}
    in_any, open_to_doubt = {v for each in analyses for v in each}, frozenset(censored) - copies
    doubted = Doubted(open_to_doubt - in_any - set(analysed) if irregular else frozenset())
    alone = setting.groups and len(censored) == 1  # that is just the mixed model that was asked for
    if open_to_doubt & in_any and not alone and p_value(censored, [SKEW, TAILS]) < BEYOND_DOUBT:
        strength = min(normality.misfit(censored) / USUAL_MISFIT, 1.0)
        doubted = Doubted(doubted.others, open_to_doubt & in_any, strength)
    if setting.groups and (roles.analysed or roles.responses):  # a mixed model says they are normal
        return Freedom(doubted=doubted, irregular=irregular)
    heavy_tails = irregular or p_value(tested, [TAILS]) < _CLEAR
    if setting.groups:
        return Freedom(frozenset(), heavy_tails, doubted, irregular)

    measured = {v for v, block in enumerate(table.blocks) if isinstance(block.variable, Measured)}
    bending = {v for each in analyses if len(measured & set(each)) == 1 for v in each}
    bending &= set() if setting.outcome else set(tested)
    if p_value(analysed, [SKEW]) < _CLEAR:
        bending |= set(roles.analysed)
    if irregular or p_value(unknown, [SKEW]) < _CLEAR:
        bending |= set(roles.others)
    bending -= copies | {v for v in bending if _has_near_floor(table, table.blocks[v])}
    shown = frozenset(v for v in bending if _shows_its_shape(table, table.blocks[v]))
    return Freedom(shown, heavy_tails, doubted, irregular)


def _is_censored(block: Block) -> bool:
    """It has more than gaps, which may have a floor at zero."""
    assert isinstance(block.variable, Measured)
    lower, upper = block.variable.lower[block.rows], block.variable.upper[block.rows]
    return bool((np.isfinite(upper) | np.isfinite(lower) & (lower != 0)).any())


def _has_near_floor(table: WorkingTable, block: Block) -> bool:
    """A floor at zero that cuts off a real part of the normal. Only a straight margin sees it."""
    lowest = table.lower[block.cells].min(initial=0.0)
    return bool(_NEAR < lowest < table.values[block.columns[0]].min())


def _shows_its_shape(table: WorkingTable, block: Block) -> bool:
    """Ties at the end of coarse values, such as titres, would pass for a short tail."""
    known = table.values[block.columns[0]][~block.variable.unknown]
    if len(known) < max(_FEWEST_KNOWN, (1 - _MOST_UNKNOWN) * table.values.shape[1]):
        return False
    tied = max((known == known.min()).sum(), (known == known.max()).sum())
    return bool(tied <= max(3, _MOST_TIED * len(known)))
