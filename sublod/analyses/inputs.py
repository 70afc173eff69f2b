"""What is stored with a job when it is accepted, after the checks that need no sampler."""

import secrets

from sublod.analyses.plan import check_imputation, check_pooling
from sublod.analyses.stages import Load
from sublod.codec import pack, unpack
from sublod.schemas.jobs import ImputeOptions, PoolRequest
from sublod.tables.table import Table


def imputation_inputs(request: ImputeOptions, table: Table) -> dict[str, bytes]:
    """The job keeps its own copy of the table, so its downloads outlive the dataset."""
    options = ImputeOptions(**{name: getattr(request, name) for name in ImputeOptions.model_fields})
    if options.seed is None:
        options.seed = secrets.randbelow(2**31)  # small enough for R and JavaScript
    check_imputation(options, table)
    return {"request": pack(options), "table": pack(table)}


def pooling_inputs(request: PoolRequest, load: Load) -> dict[str, bytes]:
    check_pooling(request.analyses, *load_imputation(request.imputation, load))
    return {"request": pack(request)}


def load_imputation(job: str, load: Load) -> tuple[ImputeOptions, Table]:
    return unpack(ImputeOptions, load(job, "request")), unpack(Table, load(job, "table"))
