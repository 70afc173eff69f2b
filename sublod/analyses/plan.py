"""What an imputation will model, and the refusal of requests that cannot work.

The API runs this before it accepts a job, so it must stay free of compiled kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sublod import limits
from sublod.analyses.formulas import factor_names, formula_field, read_formulas, rehearse
from sublod.analyses.mirrors import find_mirrors
from sublod.analyses.usable import obstacle, require_usable, varying
from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.jobs import Analysis, ImputeOptions
from sublod.stats.formula.terms import Formula
from sublod.stats.imputation.schedule import FEWEST_IMPUTATIONS
from sublod.tables.table import Column, NumberColumn, Table, TextColumn, name_list, resolve_name

MODELLED = ("analyte", "covariate", "factor")  # roles
_HEAVY_SHARE = 0.8
_FEW_DETECTS = 3


@dataclass(frozen=True)
class Plan:
    columns: list[Column]  # of the imputation model, in the table's order
    formulas: list[Formula]
    notices: list[Notice]

    @property
    def unknown_cells(self) -> int:
        return sum(int(column.unknown.sum()) for column in self.columns)


def plan_imputation(options: ImputeOptions, table: Table) -> Plan:
    usable = [c.name for c in table.columns if c.role in MODELLED]
    listed = [resolve_name(name, table.by_name, "columns") for name in options.columns or []]
    obstacles = {column.name: obstacle(column) for column in table.columns}
    dot = [name for name in listed or usable if not obstacles[name]]
    formulas = read_formulas(options.analyses, table, dot)
    for index, formula in enumerate(formulas):
        require_usable(formula, table, formula_field(index))

    # An identifier is no predictor even when listed, unless an analysis uses it as a factor.
    wanted = set(usable) & set(listed or usable)
    analysed = {name for formula in formulas for name in formula.variables}
    if options.response is not None:
        analysed.add(resolve_name(options.response, table.by_name, "response"))
    wanted |= analysed
    columns, notices = [], []
    for name, analyte in find_mirrors([c for c in table.columns if c.name in wanted]).items():
        if name not in analysed:
            wanted.remove(name)
            message = (
                f"{name} repeats which cells of {analyte} are censored, so it is no predictor."
            )
            notices.append(Notice(code="mirrors_censoring", message=message, columns=[name]))
    for column in table.columns:
        if column.name in wanted and not obstacles[column.name]:
            columns.append(column)
            notices += _scarcity(column)
        elif column.name in wanted and column.unknown.any():
            message = f"{column.name} is left as it came: {obstacles[column.name]}."
            notices.append(Notice(code="not_estimable", message=message, columns=[column.name]))
    if unused := [c.name for c in table.columns if c.role == "identifier" and c.name not in wanted]:
        message = f"Identifiers and free text predict nothing, and are kept: {name_list(unused)}."
        notices.append(Notice(code="not_predictors", message=message, columns=unused))
    return Plan(columns, formulas, notices)


def check_imputation(options: ImputeOptions, table: Table) -> None:
    plan = plan_imputation(options, table)
    if options.m == 1 and options.analyses and not options.is_selective:
        raise InputError("too_few_imputations", "Pooling needs an m of 2 or more.", field="m")
    m = options.m or FEWEST_IMPUTATIONS
    if m * plan.unknown_cells > limits.FILLS:
        raise InputError(
            "job_too_large",
            f"{m} imputations of {plan.unknown_cells:,} cells exceed {limits.FILLS:,} fills. "
            "Lower m, or choose fewer columns.",
            field="m",
        )
    if m * (options.iterations or 0) * len(plan.columns) > limits.UPDATES:
        message = f"m times iterations times columns exceeds {limits.UPDATES:,}."
        raise InputError("job_too_large", message, field="iterations")
    width = sum(len(c.levels) if isinstance(c, TextColumn) else 1 for c in plan.columns)
    if width * max(table.n_rows, width) > limits.MODEL_CELLS:
        raise InputError(
            "job_too_large",
            f"With its factor levels the model has {width:,} columns, and over "
            f"{limits.MODEL_CELLS:,} cells. Choose fewer columns.",
            field="columns",
        )
    _rehearse_all(options.analyses, plan.formulas, table)


def plan_pooling(analyses: Sequence[Analysis], imputation: Plan, table: Table) -> list[Formula]:
    modelled = [column.name for column in imputation.columns]
    formulas = read_formulas(analyses, table, modelled)
    for index, formula in enumerate(formulas):
        require_usable(formula, table, formula_field(index))
        # A number with gaps is filled with its own levels only if it was known to be a factor.
        unlevelled = factor_names([formula]) - factor_names(imputation.formulas)
        absent = [
            f"factor({name})" if name in modelled else name
            for name in varying(formula, table)
            if name not in modelled or (name in unlevelled and _gaps_are_continuous(table, name))
        ]
        if absent:
            raise InputError(
                "not_in_imputation",
                f"The imputation model did not hold {name_list(absent)}, so this analysis would be "
                "biased. Send it with a new impute job.",
                field=formula_field(index),
                column=absent[0],
            )
    return formulas


def _gaps_are_continuous(table: Table, name: str) -> bool:
    column = table.by_name[name]
    return isinstance(column, NumberColumn) and bool(column.missing.any()) and not column.is_binary


def check_pooling(analyses: Sequence[Analysis], source: ImputeOptions, table: Table) -> None:
    if source.m == 1:
        message = "Pooling needs 2 or more imputations, and that job has 1."
        raise InputError("too_few_imputations", message, field="imputation")
    _rehearse_all(analyses, plan_pooling(analyses, plan_imputation(source, table), table), table)


def _rehearse_all(analyses: Sequence[Analysis], formulas: Sequence[Formula], table: Table) -> None:
    for index, (analysis, formula) in enumerate(zip(analyses, formulas, strict=True)):
        rehearse(analysis, formula, table, formula_field(index))


def _scarcity(column: Column) -> list[Notice]:
    unknown = column.unknown
    known = int((~unknown).sum())
    if not unknown.any() or (unknown.mean() < _HEAVY_SHARE and known >= _FEW_DETECTS):
        return []
    message = (
        f"{column.name}: only {known} of {len(unknown)} values are known, so its fills rest "
        "mostly on the model's assumptions."
    )
    return [Notice(code="heavy_censoring", message=message, columns=[column.name])]
