"""Jobs in the calling process, by the code and the checks that the service uses.

Keyword arguments are the fields of the HTTP request, and the options of a dataset.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from sublod.analyses.inputs import pooling_inputs, table_inputs
from sublod.analyses.kinds import load_runner
from sublod.analyses.prediction_inputs import prediction_inputs
from sublod.analyses.stages import Progress, run_to_end
from sublod.errors import InputError
from sublod.python.frames import Data, source_of, text_columns
from sublod.python.outcome import Outcome, loader
from sublod.schemas.datasets import DatasetIn, Mapping
from sublod.schemas.jobs import OPTIONS, PoolOptions, PredictOptions
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import ImputeResult, PoolResult
from sublod.tables.reading import Reading
from sublod.tables.table import Table

Formulas = str | Sequence[str]
_NEW = "new"


def impute(
    data: Data, formula: Formulas = (), family: str | None = None, **options: Any
) -> Outcome[ImputeResult | SelectiveResult]:
    """Multiple imputation, and the pooled estimates of each formula."""
    return run("impute", data, with_analyses(formula, family, options))


def pool(
    imputation: Outcome[Any], formula: Formulas = (), family: str | None = None, **options: Any
) -> Outcome[PoolResult]:
    """Further analyses of an imputation."""
    return run("pool", None, with_analyses(formula, family, options), imputation)


def fit(data: Data, formula: str, **options: Any) -> Outcome[FitResult]:
    """A linear model by maximum likelihood, with any of its variables censored."""
    return run("fit", data, options | {"formula": formula})


def correlate(
    data: Data, columns: Sequence[str] | None = None, **options: Any
) -> Outcome[CorrelateResult]:
    return run("correlate", data, options | {"columns": columns})


def describe(
    data: Data, columns: Sequence[str] | None = None, **options: Any
) -> Outcome[DescribeResult]:
    return run("describe", data, options | {"columns": columns})


def train(data: Data, response: str, **options: Any) -> Outcome[TrainResult]:
    """A model for `predict`."""
    return run("train", data, options | {"response": response})


def predict(model: Outcome[TrainResult], data: Data, **options: Any) -> Outcome[PredictResult]:
    return run("predict", data, options, model)


def with_analyses(formula: Formulas, family: str | None, options: dict[str, Any]) -> dict[str, Any]:
    formulas, rest = [formula] if isinstance(formula, str) else formula, dict(options)
    if family and not formulas:
        raise InputError("invalid_request", "family belongs to a formula, and none is given.")
    analyses = [{"formula": each} | ({"family": family} if family else {}) for each in formulas]
    rest["analyses"] = [*analyses, *rest.get("analyses", ())]
    if (confidence := rest.pop("confidence", None)) is not None:
        shared, keys = {"confidence": confidence}, ("analyses", "panels", "derived")
        if not any(map(rest.get, keys)):
            raise InputError(
                "invalid_request", "confidence belongs to an analysis, and none is given."
            )
        for key in keys:
            if isinstance(entries := rest.get(key), list | tuple):
                rest[key] = [shared | each if isinstance(each, dict) else each for each in entries]
    return rest


def run(
    kind: str, data: Data, options: dict[str, Any], source: Outcome[Any] | None = None
) -> Outcome[Any]:
    """`source` is the earlier job that a pool or predict job needs."""
    fields = dict(options)
    progress: Progress = fields.pop("progress", lambda done: None)
    parts = dict(source.parts) if source else {}
    load, needed = loader(parts), {"pool": "impute", "predict": "train"}.get(kind)
    if (source and source.result.kind) != needed:
        raise InputError("wrong_source", f"A {kind} job needs the outcome of {needed}.")
    with as_input_errors():
        if source and kind == "pool":
            inputs = pooling_inputs(PoolOptions(kind="pool", imputation=source.id, **fields), load)
        elif source:
            rows = _new_rows(data, fields)
            inputs = prediction_inputs(
                PredictOptions(kind="predict", model=source.id, **fields), rows, load
            )
        else:
            table = reading_of(data, fields).table()
            inputs = table_inputs(OPTIONS[kind](kind=kind, **fields), table)
    runner = load_runner(kind, _NEW, loader(parts | {_NEW: inputs}))
    with threadpool_limits(1):  # as in a worker: the number of threads changes the rounding
        outputs = run_to_end(runner, progress).outputs
    like_data = source.data if source and data is None else data
    return Outcome(inputs | outputs, parts if kind == "pool" else {}, like_data)


def reading_of(data: Data, fields: dict[str, Any]) -> Reading:
    """It takes the dataset's options out of `fields`."""
    options = take_dataset_options(fields)
    limits = options.pop("limits", None)
    return Reading(
        source_of(data), Mapping(**options), None if limits is None else source_of(limits)
    )


def take_dataset_options(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: fields.pop(key) for key in fields.keys() & {*Mapping.model_fields, "limits"}}


def _new_rows(data: Data, fields: dict[str, Any]) -> Table | DatasetIn:
    """A frame's cells are read by the model's own limits. A file is read as an upload is."""
    if isinstance(data, str | Path | bytes) or "limits" in fields:
        return reading_of(data, fields).table()
    options = take_dataset_options(fields)
    return DatasetIn(
        columns={name: cells.to_list() for name, cells in text_columns(data)}, **options
    )


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError.of(error) from None
