"""What an imputation job will model and answer, and the refusal of requests that cannot work.

The API runs this before it accepts a job, so it must stay free of compiled kernels.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from sublod import limits
from sublod.analyses.formulas import factor_names
from sublod.analyses.grouping import codes_of, distinct, require_random
from sublod.analyses.mirrors import find_mirrors
from sublod.analyses.models import Members, Model, read_model, read_panel
from sublod.analyses.quantities import Quantity, read_quantity
from sublod.analyses.removal import Removal, plan_removal
from sublod.analyses.usable import obstacle, varying
from sublod.errors import InputError
from sublod.schemas.analyses import Questions
from sublod.schemas.common import Notice
from sublod.schemas.datasets import MODELLED
from sublod.schemas.jobs import ImputeOptions, PoolOptions
from sublod.stats.formula.terms import MOST_TERMS
from sublod.stats.imputation.schedule import FEWEST_IMPUTATIONS
from sublod.tables.table import (
    Column,
    NumberColumn,
    Table,
    name_list,
    resolve_names,
    width_of,
)

_HEAVY_SHARE = 0.8
_FEW_DETECTS = 3


@dataclass(frozen=True)
class Plan:
    columns: list[Column]  # of the imputation model, in the table's order
    analyses: list[Model]
    panels: list[Members]
    quantities: list[Quantity]
    factors: set[str]  # the columns that a formula takes as categories
    batch: list[str]
    removal: Removal
    notices: list[Notice]

    @cached_property
    def models(self) -> list[Model]:
        return [*self.analyses, *_members(self.panels)]

    @cached_property
    def places(self) -> dict[Model | Quantity, int]:
        """Among those of its kind."""
        kinds: list[Sequence[Model | Quantity]] = [self.models, self.quantities]
        return {each: place for kind in kinds for place, each in enumerate(kind)}

    @cached_property
    def open(self) -> set[str]:
        """The columns that differ between imputations."""
        return {c.name for c in self.columns if c.unknown.any()} | set(self.removal.corrected)

    @property
    def unknown_cells(self) -> int:
        return sum(int(column.unknown.sum()) for column in self.columns)


def plan_imputation(options: ImputeOptions, table: Table) -> Plan:
    batch = _read_batch(options, table)
    usable = [c.name for c in table.columns if c.role in MODELLED and c.name not in batch]
    listed = [
        name for name in resolve_names(options.columns, table, "columns") if name not in batch
    ]
    offered = listed if options.columns else usable
    obstacles = {column.name: obstacle(column) for column in table.columns}
    dot = [name for name in offered if not obstacles[name]]
    analyses = [read_model(each, i, table, dot) for i, each in enumerate(options.analyses)]
    quantities = [read_quantity(each, i, table, batch) for i, each in enumerate(options.derived)]
    panels = _read_panels(options, table, dot, [name for name in offered if name in usable])
    models = [*analyses, *_members(panels)]

    analysed = {name for model in models for name in model.variables}
    analysed.update(*(quantity.variables for quantity in quantities))
    analysed.update(resolve_names(options.response, table, "response"))
    named = analysed.union(resolve_names(options.protect, table, "protect"))
    # An identifier is no predictor even when listed, unless an analysis uses it as a factor.
    columns, notices = _model_columns(table, set(usable) & set(offered) | named, named, obstacles)
    factors = factor_names([model.formula for model in models])
    analysed.update(*(quantity.by for quantity in quantities))
    removal = plan_removal(options, table, batch, columns, analysed, models)
    if removal.batches:  # any other column would be protected too, in silence
        kept = {*removal.corrected, *removal.protected}
        columns = [column for column in columns if column.name in kept]

    used = named.union(batch, *(each for model in models for each in model.formula.grouped_by))
    used |= analysed
    if unused := [c.name for c in table.columns if c.role == "identifier" and c.name not in used]:
        message = f"Identifiers and free text predict nothing, and are kept: {name_list(unused)}."
        notices.append(Notice(code="not_predictors", message=message, columns=unused))
    notices += removal.notices
    return Plan(columns, analyses, panels, quantities, factors, batch, removal, notices)


def _members(panels: list[Members]) -> list[Model]:
    return [each for members in panels for each in members.values() if isinstance(each, Model)]


def _read_batch(options: ImputeOptions, table: Table) -> list[str]:
    batch = resolve_names(options.batch, table, "batch")
    for name in batch:
        require_random((name,), table, "batch")
    if len(distinct(((name,) for name in batch), table)) < len(batch):
        raise InputError("bad_groups", f"{name_list(batch)} form the same groups.", field="batch")
    return batch


def _read_panels(
    options: Questions, table: Table, dot: list[str], offered: list[str]
) -> list[Members]:
    if not options.panels:
        return []
    mirrors = find_mirrors([table.by_name[name] for name in offered])
    offered = [name for name in offered if name not in mirrors]
    if sum(len(panel.columns or offered) for panel in options.panels) > limits.PANEL_MEMBERS:
        message = f"The panels have over {limits.PANEL_MEMBERS:,} analytes together."
        raise InputError("job_too_large", message, field="panels")
    return [read_panel(panel, i, table, dot, offered) for i, panel in enumerate(options.panels)]


def _model_columns(
    table: Table, wanted: set[str], named: Collection[str], obstacles: dict[str, str | None]
) -> tuple[list[Column], list[Notice]]:
    columns, notices = [], []
    for name, analyte in find_mirrors([c for c in table.columns if c.name in wanted]).items():
        if name not in named:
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
    return columns, notices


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


def check_imputation(options: ImputeOptions, table: Table) -> None:
    plan = plan_imputation(options, table)
    if options.m == 1 and options.asks_anything and not options.is_selective:
        raise InputError("too_few_imputations", "Pooling needs an m of 2 or more.", field="m")
    _require_size(options, plan, table)
    for model in plan.analyses:
        model.check(table)
    for quantity in plan.quantities:
        quantity.check(table)


def _require_size(options: ImputeOptions, plan: Plan, table: Table) -> None:
    groupings = {(name,) for name in plan.batch}.union(*(m.formula.grouped_by for m in plan.models))
    counts = {each: int(codes_of(each, table).max()) + 1 for each in groupings}
    effects = sum(counts[(name,)] for name in plan.removal.batches) * len(plan.removal.corrected)
    m, cells = options.m or FEWEST_IMPUTATIONS, plan.unknown_cells + effects
    if m * cells > limits.FILLS:
        raise InputError(
            "job_too_large",
            f"{m} imputations of {cells:,} cells exceed {limits.FILLS:,} fills. "
            "Lower m, or choose fewer columns.",
            field="m",
        )
    if m * (options.iterations or 0) * len(plan.columns) > limits.UPDATES:
        message = f"m times iterations times columns exceeds {limits.UPDATES:,}."
        raise InputError("job_too_large", message, field="iterations")
    width = width_of(plan.columns)
    if width * max(table.n_rows, width) > limits.MODEL_CELLS:
        raise InputError(
            "job_too_large",
            f"With its factor levels the model has {width:,} columns, and over "
            f"{limits.MODEL_CELLS:,} cells. Choose fewer columns.",
            field="columns",
        )
    if options.method == "chained" and max(counts.values(), default=0) > MOST_TERMS:
        message = f"Method chained takes at most {MOST_TERMS} groups. Leave the method out."
        raise InputError("job_too_large", message, field="method")
    if table.n_rows * sum(d.statistic == "per_sample" for d in options.derived) > limits.PER_SAMPLE:
        message = f"Rows times per_sample quantities exceed {limits.PER_SAMPLE:,}."
        raise InputError("job_too_large", message, field="derived")


def with_questions(source: ImputeOptions, request: PoolOptions) -> ImputeOptions:
    """The impute job that would have answered a pool job."""
    method = "auto" if source.method == "chained" else source.method
    seed = source.seed if request.seed is None else request.seed
    asked = {name: getattr(request, name) for name in Questions.model_fields}
    return source.model_copy(update=asked | {"method": method, "seed": seed, "verdict": False})


def check_pooling(request: PoolOptions, source: ImputeOptions, table: Table) -> None:
    if source.m == 1:
        message = "Pooling needs 2 or more imputations, and that job has 1."
        raise InputError("too_few_imputations", message, field="imputation")
    options = with_questions(source, request)
    if source.is_selective and (request.panels or request.derived):
        message = f"Method {source.method} supports no interval, so no panels or derived."
        raise InputError("not_in_imputation", message, field="imputation")
    check_imputation(options, table)
    if source.is_selective:
        stored = plan_imputation(source, table)
        for model in plan_imputation(options, table).analyses:
            if absent := absent_from(stored, model, table):
                message = (
                    f"The imputation model did not hold {name_list(absent)}, so this analysis "
                    "would be biased. Send it with a new impute job."
                )
                raise InputError("not_in_imputation", message, field=model.field, column=absent[0])


def absent_from(stored: Plan, model: Model, table: Table) -> list[str]:
    """A number with gaps was filled with its own levels only if it was known to be a factor."""
    held, unlevelled = (
        {c.name for c in stored.columns},
        factor_names([model.formula]) - stored.factors,
    )
    return [
        f"factor({name})" if name in held else name
        for name in varying(model.formula, table)
        if name not in held or (name in unlevelled and _gaps_are_continuous(table.by_name[name]))
    ]


def _gaps_are_continuous(column: Column) -> bool:
    return isinstance(column, NumberColumn) and bool(column.missing.any()) and not column.is_binary
