"""Notices about where an imputation rests on its prior or its assumptions more than on data."""

from collections.abc import Iterator, Sequence

import numpy as np

from sublod.analyses.grouping import label_of
from sublod.analyses.linearity import is_linear, right_terms
from sublod.analyses.methods import Sampler
from sublod.analyses.model import ImputationModel
from sublod.analyses.notices import about
from sublod.analyses.scales import mass_below_zero
from sublod.schemas.common import Notice
from sublod.schemas.results import Diagnostics
from sublod.stats.formula.syntax import names_in
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Categorical, Measured
from sublod.tables.table import NumberColumn, Table, name_list

_COLLINEAR = 0.999
_MOST_PAIRS = 50
_LARGE_GROUP = 8  # rows
_MASS_BELOW_ZERO = 0.02


def unproven_mixing(diagnostics: Diagnostics, fixed: bool) -> Iterator[Notice]:
    if diagnostics.converged:
        return
    figures = "too short to judge"
    if diagnostics.r_hat is not None:
        figures = f"R-hat {diagnostics.r_hat:.3f}, effective sample size {diagnostics.ess:.0f}"
    advice = (
        "Leave iterations out, and they run until they have."
        if fixed
        else "Intervals may be too narrow. Choose fewer columns, or give a large iterations."
    )
    message = f"The chains were not shown to have mixed ({figures}). {advice}"
    yield Notice(code="not_mixed", message=message)


def about_sampler(names: Sequence[str], sampler: Sampler) -> Iterator[Notice]:
    yield from about(
        "shrinkage",
        [names[index] for index in sampler.shrunk if index < len(names)],
        "there are few detects for so many predictors, so those outside the analyses were shrunk.",
    )
    yield from about(
        "tail_in_doubt",
        [names[index] for index in sampler.doubted],
        "the table fits no normal model, so the intervals also allow for results that lie "
        "farther from their limits, or nearer, than any model would say.",
    )
    yield from about(
        "predictors_selected",
        [names[index] for index in sampler.thinned],
        "only the analyses' variables and the most closely correlated others were predictors.",
    )


def collinear_pairs(model: ImputationModel, twins: Sequence[Twins]) -> Iterator[Notice]:
    names = list(model.scales)
    pairs = [p for p in twins if abs(p.correlation) > _COLLINEAR and p.second < len(names)]
    for pair in pairs[:_MOST_PAIRS]:
        yield from about(
            "collinear",
            [names[pair.first], names[pair.second]],
            f"the correlation is {pair.correlation:.4f} where both are known. No analysis "
            "can tell their effects apart.",
        )


def groups_without_detects(model: ImputationModel) -> Iterator[Notice]:
    pairs = list(zip(model.scope.columns, model.working.blocks, strict=False))
    analytes = [c for c, _ in pairs if isinstance(c, NumberColumn) and c.is_censored]
    for factor, block in pairs:
        if not analytes or not isinstance(block.variable, Categorical):
            continue
        members = block.variable.codes == np.arange(len(block.columns))[:, None]
        detects = (1.0 * members) @ np.stack([~c.unknown for c in analytes], axis=1)
        for analyte, counts in zip(analytes, detects.T, strict=True):
            rows = members.argmax(axis=1)[counts == 0]
            if not len(rows) or not counts.any():
                continue
            levels = [str(label_of(factor, row)) for row in rows]
            message = (
                f"{analyte.name} has no detect where {factor.name} is {name_list(levels)}. The "
                "data give only a bound there; the size of the difference comes from a weak prior."
            )
            columns = [analyte.name, factor.name]
            yield Notice(code="group_without_detects", message=message, columns=columns)


def floors_that_bind(model: ImputationModel) -> Iterator[Notice]:
    names = [
        column.name
        for column, block in zip(model.scope.columns, model.working.blocks, strict=False)
        if isinstance(column, NumberColumn)
        and isinstance(variable := block.variable, Measured)
        and variable.scale == "identity"
        and (variable.lower != column.lower)[column.censored].any()
        and mass_below_zero(column) > _MASS_BELOW_ZERO
    ]
    return about(
        "floor_at_zero",
        names,
        "the fills were kept above zero, though a normal model reaches below it. If the values are "
        "skewed, analyse their logs. If they can be negative, set their scale to 'identity'.",
    )


def batches_without_detects(model: ImputationModel, table: Table) -> Iterator[Notice]:
    """Among a subject's few rows that is common, and says little."""
    analytes = [c for c in model.scope.columns if isinstance(c, NumberColumn) and c.is_censored]
    for grouping, groups in zip(model.scope.groupings, model.setting.groups, strict=False):
        firsts = np.unique(groups.codes, return_index=True)[1]
        for analyte in analytes:
            rows = firsts[(groups.sums(~analyte.unknown) == 0) & (groups.sizes >= _LARGE_GROUP)]
            labels = [
                ":".join(str(label_of(table.by_name[n], row)) for n in grouping) for row in rows
            ]
            if labels:
                message = (
                    f"{analyte.name} has no detect where {':'.join(grouping)} is "
                    f"{name_list(labels)}. How far under the limit its level lies there is "
                    "borrowed from the other groups."
                )
                columns = [analyte.name, *grouping]
                yield Notice(code="group_without_detects", message=message, columns=columns)


def unsupported_terms(model: ImputationModel) -> Iterator[Notice]:
    """What the analyses have, and the imputation model has not. A panel is named once."""
    scope, found = model.scope, {}
    for each in scope.models:
        formula, changing = each.formula, model.open.intersection(each.variables)
        terms = [] if scope.family else right_terms(formula)
        if len(names_in(formula.response)) == 1 and each.analysis.family == "gaussian":
            terms.append((formula.response,))
        lacking = [
            ":".join(map(str, term))
            for term in terms
            if changing.intersection(names_in(*term)) and not is_linear(term, model.scales)
        ]
        if changing and not model.setting.groups:
            lacking += [f"(1 | {':'.join(grouping)})" for grouping in formula.groupings]
        known = changing.isdisjoint(names_in(formula.response))
        if changing and known and each.analysis.family != "gaussian" and not scope.family:
            lacking.append(f"a {each.analysis.family} outcome")
        if lacking and each.field not in found:
            message = (
                f"{each.analysis.formula}: the imputation model is linear on each column's scale "
                f"and does not hold {name_list(lacking)}, so these estimates may be biased."
            )
            columns = sorted(changing)
            found[each.field] = Notice(
                code="term_not_in_imputation", message=message, columns=columns
            )
    yield from found.values()
