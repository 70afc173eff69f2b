"""Which regression a design and a family call for."""

from sublod.stats.errors import ModelError
from sublod.stats.formula.design import Design
from sublod.stats.formula.terms import MOST_TERMS
from sublod.stats.regression.cox import fit_cox, within_strata
from sublod.stats.regression.fits import Family, Fits, require_estimable, response_values
from sublod.stats.regression.glm import fit_glm
from sublod.stats.regression.glmm import fit_glmm
from sublod.stats.regression.lmm import fit_lmm


def fit_regression(design: Design, family: Family) -> Fits:
    if family == "cox":
        return fit_cox(design)
    if design.groups:
        return fit_lmm(design) if family == "gaussian" else fit_glmm(design, family)
    return fit_glm(design, family)


def require_fittable(design: Design, family: Family) -> None:
    """The checks that need no fit."""
    if (family == "cox") != bool(design.follow_up):
        raise ModelError("Family 'cox' and a response such as Surv(time, event) go together.")
    response_values(design, family)
    require_estimable(within_strata(design) if family == "cox" else design)
    levels = sorted(int(codes.max()) + 1 for codes in design.groups)
    if levels and family == "cox":
        raise ModelError("Family 'cox' takes no random intercept. Use strata(g) for the groups.")
    if len(levels) > (most := 2 if family == "gaussian" else 1):
        raise ModelError(f"Family {family!r} takes {most} random intercept{'s' * (most - 1)}.")
    if len(levels) == 2 and levels[0] > MOST_TERMS:
        raise ModelError(f"Of two random intercepts, one must have {MOST_TERMS} groups or fewer.")


def cells_of(design: Design) -> int:
    """Roughly the numbers that one imputation's fit holds at once."""
    k, n = len(design.names), design.offset.shape[1]
    *second, first = sorted(int(codes.max()) + 1 for codes in design.groups) or [0]
    width = sum(second) + k
    return int(k * n + width * (first + width * min(first, n**0.5)))
