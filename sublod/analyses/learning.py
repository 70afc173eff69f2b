"""What selective imputation and `train` learn from, and the refusal of what cannot work.

The API runs this before it accepts a job, so it must stay free of compiled kernels.
"""

from dataclasses import dataclass

from sublod import limits
from sublod.analyses.plan import Plan, plan_imputation
from sublod.analyses.usable import obstacle, require_declared
from sublod.errors import InputError
from sublod.schemas.datasets import MODELLED
from sublod.schemas.jobs import ImputeOptions, SelectiveOptions, TrainOptions
from sublod.stats.arrays import Bools
from sublod.stats.selective.settings import IMPUTATIONS, Settings, Variant
from sublod.tables.table import Column, NumberColumn, Table, resolve_name, width_of

# With fewer folds the judged models see less than the final one, so intervals come out too wide.
FOLDS = 10
SLOW_FOLDS = 5  # for a variant that iterates, when it is asked for by name
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Learning:
    plan: Plan
    response: Column
    covariates: list[Column]
    levelled: set[str]  # numeric columns whose values are categories

    @property
    def answered(self) -> Bools:
        """The rows that say something of the response."""
        return ~self.response.missing

    @property
    def width(self) -> int:
        return width_of(self.covariates)


def plan_learning(options: ImputeOptions | TrainOptions, table: Table) -> Learning:
    response = table.by_name[resolve_name(options.response or "", table.by_name, "response")]
    reason = f"its role is {response.role}" if response.role not in MODELLED else obstacle(response)
    if reason:
        message = f"{response.name} cannot be the response: {reason}."
        raise InputError("not_estimable", message, field="response", column=response.name)
    require_declared(response, "response")

    imputes = isinstance(options, ImputeOptions)
    as_imputation = ImputeOptions(kind="impute", columns=options.columns, response=response.name)
    plan = plan_imputation(options if isinstance(options, ImputeOptions) else as_imputation, table)
    # A column with no detect is never imputed, but it counts in a row's share of detects.
    silent = {name for n in plan.notices if n.code == "not_estimable" for name in n.columns}
    modelled = {column.name for column in plan.columns} - {response.name}
    covariates = [
        c
        for c in table.columns
        if c.name in modelled
        or (c.name in silent and isinstance(c, NumberColumn) and c.is_censored)
    ]
    if not modelled:
        message = f"No column is left from which to predict {response.name}."
        raise InputError("no_covariates", message, field="columns")
    numeric = [c for c in (plan.columns if imputes else [response]) if isinstance(c, NumberColumn)]
    levelled = plan.factors | {c.name for c in numeric if c.is_binary}
    return Learning(plan, response, covariates, levelled)


def settings_of(options: SelectiveOptions, variant: Variant) -> Settings:
    names = SelectiveOptions.model_fields.keys() - {"fixed_value"}
    return Settings(variant, **options.model_dump(include=names))


def check_selective(options: ImputeOptions, table: Table) -> None:
    iterations = options.burn_in + (options.m or IMPUTATIONS) * (options.iterations or 1)
    _require_size(plan_learning(options, table), settings_of(options, "nmi"), iterations)


def check_training(options: TrainOptions, table: Table) -> None:
    learning = plan_learning(options, table)
    name, interference = learning.response.name, table.reading.interference
    if interference and name in interference.columns:
        message = (
            f"{name} raises the other columns' limits, which would give it away. In new rows it is "
            "unknown, so take it out of interference.columns."
        )
        raise InputError("response_interferes", message, field="response", column=name)
    if (rows := int(learning.answered.sum())) < _FEWEST_ROWS:
        message = (
            f"Judging a model needs {_FEWEST_ROWS} rows with a response, and there are {rows}."
        )
        raise InputError("too_few_rows", message, field="response", column=name)
    iterates = options.method not in ("auto", "ni")  # auto leaves out what would take too long
    fits = (SLOW_FOLDS + 1) * (options.burn_in + (options.m or IMPUTATIONS))
    _require_size(learning, settings_of(options, "nmi"), iterates * fits)


def _require_size(learning: Learning, settings: Settings, iterations: int) -> None:
    rows, width = len(learning.response.unknown), learning.width
    if width > limits.FOREST_COLUMNS or rows * width > limits.FOREST_CELLS:
        raise InputError(
            "job_too_large",
            f"With its factor levels the model has {width:,} columns of {rows:,} rows. The limits "
            f"are {limits.FOREST_COLUMNS:,} columns and {limits.FOREST_CELLS:,} cells.",
            field="columns",
        )
    if iterations * settings.iteration_seconds(rows, width) > limits.FOREST_SECONDS:
        message = "The forests would take over a day. Choose fewer columns, trees or iterations."
        raise InputError("job_too_large", message, field="columns")
