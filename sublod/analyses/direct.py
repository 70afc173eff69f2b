"""A job in the calling process, by the code and the checks that the service uses."""

import math

from sublod.analyses.inputs import with_seed
from sublod.analyses.kinds import ON_A_TABLE
from sublod.analyses.plan import check_imputation
from sublod.analyses.stages import Done, Runner, advance
from sublod.codec import unpack
from sublod.schemas.jobs import ImputeOptions, TableOptions
from sublod.schemas.results import ImputeResult
from sublod.tables.filled import Imputations
from sublod.tables.table import Table


def run_to_end(runner: Runner) -> dict[str, bytes]:
    outcome = advance(runner, runner.start(), lambda done: None, under=math.inf)
    assert isinstance(outcome, Done)
    return outcome.outputs


def run_here(options: TableOptions, table: Table) -> dict[str, bytes]:
    """The job's outputs. "result" is its JSON."""
    return run_to_end(ON_A_TABLE[options.kind][1](with_seed(options), table))


def impute_here(options: ImputeOptions, table: Table) -> tuple[ImputeResult, Imputations]:
    check_imputation(options, table)
    outputs = run_here(options, table)
    result = ImputeResult.model_validate_json(outputs["result"])
    return result, unpack(Imputations, outputs["imputations"])
