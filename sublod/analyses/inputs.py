"""What is stored with a job when it is accepted, after the checks that need no kernel."""

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

from sublod.analyses.plan import check_imputation, check_pooling
from sublod.analyses.selection import select_correlation, select_description, select_fit
from sublod.analyses.stages import Load
from sublod.codec import pack, unpack
from sublod.schemas.jobs import (
    CorrelateOptions,
    DescribeOptions,
    FitOptions,
    ImputeOptions,
    PoolRequest,
    TableOptions,
)
from sublod.tables.table import Table

T = TypeVar("T", bound=TableOptions)

_CHECKS: dict[type[TableOptions], Callable[[Any, Table], object]] = {
    ImputeOptions: check_imputation,
    FitOptions: select_fit,
    CorrelateOptions: select_correlation,
    DescribeOptions: select_description,
}


def with_seed(request: TableOptions) -> TableOptions:
    """A request's options without its dataset, and with a seed if it gave none."""
    kind = next(kind for kind in _CHECKS if isinstance(request, kind))
    options = kind(**{name: getattr(request, name) for name in kind.model_fields})
    if options.seed is None:
        options.seed = secrets.randbelow(2**31)  # small enough for R and JavaScript
    return options


def table_inputs(request: TableOptions, table: Table) -> dict[str, bytes]:
    """The job keeps its own copy of the table, so that it outlives the dataset."""
    options = with_seed(request)
    _CHECKS[type(options)](options, table)
    return {"request": pack(options), "table": pack(table)}


def pooling_inputs(request: PoolRequest, load: Load) -> dict[str, bytes]:
    check_pooling(request.analyses, *load_inputs(ImputeOptions, request.imputation, load))
    return {"request": pack(request)}


def load_inputs(kind: type[T], job: str, load: Load) -> tuple[T, Table]:
    return unpack(kind, load(job, "request")), unpack(Table, load(job, "table"))
