"""An imputation in the calling process, by the code and the checks that the service uses."""

from sublod.analyses.inputs import imputation_inputs
from sublod.analyses.kinds import run_here
from sublod.codec import unpack
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.results import ImputeResult
from sublod.tables.filled import Imputations
from sublod.tables.table import Table


def impute_here(options: ImputeOptions, table: Table) -> tuple[ImputeResult, Imputations]:
    inputs = imputation_inputs(options, table)
    outputs = run_here("impute", "", lambda job, name: inputs[name])
    result = ImputeResult.model_validate_json(outputs["result"])
    return result, unpack(Imputations, outputs["imputations"])
