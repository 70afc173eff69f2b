"""What is stored with a job when it is accepted, after the checks that need no kernel."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from sublod.analyses.learning import check_selective, check_training
from sublod.analyses.plan import check_imputation, check_pooling
from sublod.analyses.selection import select_correlation, select_description, select_fit
from sublod.analyses.stages import Load
from sublod.codec import pack, unpack
from sublod.schemas.jobs import (
    OPTIONS,
    CorrelateOptions,
    DescribeOptions,
    FitOptions,
    ImputeOptions,
    PoolOptions,
    PredictOptions,
    TableOptions,
    TrainOptions,
)
from sublod.schemas.results import PooledResult
from sublod.tables.table import Table

T = TypeVar("T", bound=TableOptions)


def _check_imputation(options: ImputeOptions, table: Table) -> None:
    check_imputation(options, table)
    if options.is_selective:
        check_selective(options, table)


_CHECKS: dict[type[TableOptions], Callable[[Any, Table], object]] = {
    ImputeOptions: _check_imputation,
    FitOptions: select_fit,
    CorrelateOptions: select_correlation,
    DescribeOptions: select_description,
    TrainOptions: check_training,
    PredictOptions: lambda options, table: None,  # `new_rows` has checked it against its model
}


def accept(request: TableOptions, table: Table) -> TableOptions:
    """A checked request's options without its dataset, and with a seed if it gave none."""
    kind = OPTIONS[request.kind]
    options = kind(**{name: getattr(request, name) for name in kind.model_fields})
    if options.seed is None:
        options.seed = secrets.randbelow(2**31)  # small enough for R and JavaScript
    _CHECKS[kind](options, table)
    return options


def table_inputs(request: TableOptions, table: Table) -> dict[str, bytes]:
    """The job keeps its own copy of the table, so that it outlives the dataset."""
    return {"request": pack(accept(request, table)), "table": pack(table)}


def pooling_inputs(request: PoolOptions, load: Load) -> dict[str, bytes]:
    check_pooling(request, *load_inputs(ImputeOptions, request.imputation, load))
    options = PoolOptions(**{name: getattr(request, name) for name in PoolOptions.model_fields})
    return {"request": pack(options)}


def set_name(number: int) -> str:
    """Under which a job stores one of its sets of imputations."""
    return f"imputations.{number}" if number else "imputations"


def stored_sets(result: PooledResult) -> list[int]:
    """The number of the set behind each analysis of a result."""
    return [each.imputation.set if each.imputation else 0 for each in result.analyses]


def load_inputs(kind: type[T], job: str, load: Load) -> tuple[T, Table]:
    return unpack(kind, load(job, "request")), unpack(Table, load(job, "table"))
