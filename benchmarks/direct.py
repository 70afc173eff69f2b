"""Jobs on a table that is already read, so that a benchmark or a test meets the job alone."""

from collections.abc import Mapping

from sublod.analyses.inputs import accept
from sublod.analyses.kinds import load_runner, runner_on
from sublod.analyses.prediction_inputs import prediction_inputs
from sublod.analyses.stages import run_to_end
from sublod.codec import unpack
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import ImputeOptions, PredictOptions, TableOptions
from sublod.schemas.learning import SelectiveResult
from sublod.schemas.results import ImputeResult, PooledResult
from sublod.tables.filled import Imputations
from sublod.tables.table import Table


def run_here(options: TableOptions, table: Table) -> dict[str, bytes]:
    """The job's outputs. "result" is its JSON."""
    return run_to_end(runner_on(accept(options, table), table)).outputs


def impute_here(options: ImputeOptions, table: Table) -> tuple[PooledResult, Imputations]:
    outputs = run_here(options, table)
    kind = SelectiveResult if options.is_selective else ImputeResult
    return kind.model_validate_json(outputs["result"]), unpack(Imputations, outputs["imputations"])


def predict_here(
    trained: Mapping[str, bytes], rows: Table | DatasetIn, confidence: float = 0.9
) -> dict[str, bytes]:
    """The outputs of a `predict` job, from those of a `train` job."""
    request = PredictOptions(kind="predict", model="0" * 32, confidence=confidence)
    stored = {**trained, **prediction_inputs(request, rows, lambda job, name: trained[name])}
    return run_to_end(load_runner("predict", request.model, lambda job, name: stored[name])).outputs
