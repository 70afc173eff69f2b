"""What is stored with a `predict` job. It reads cells with polars, so no worker imports it."""

from sublod.analyses.inputs import table_inputs
from sublod.analyses.stages import Load
from sublod.codec import unpack
from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import PredictOptions
from sublod.tables.new_rows import new_rows
from sublod.tables.table import Table, TrainedColumns


def prediction_inputs(
    request: PredictOptions, rows: Table | DatasetIn, load: Load
) -> dict[str, bytes]:
    trained = unpack(TrainedColumns, load(request.model, "layout"))
    _require_confidence(request.confidence, trained.calibrated_on)
    return table_inputs(request, new_rows(rows, trained))


def _require_confidence(confidence: float, calibrated_on: int) -> None:
    """Each tail of the interval needs one held-out row at least."""
    most = 1 - 2 / (calibrated_on + 1)
    if confidence > most:
        raise InputError(
            "confidence_too_high",
            f"The model was judged on {calibrated_on} rows, which support a confidence of at "
            f"most {int(1e4 * most) / 1e4}.",
            field="confidence",
        )
