"""The kinds of job. Each is imported when it first runs, as scikit-learn alone takes a second."""

from importlib import import_module
from typing import Any

from sublod.analyses.inputs import load_inputs
from sublod.analyses.stages import Load, Runner
from sublod.codec import unpack
from sublod.schemas.jobs import OPTIONS, ImputeOptions, PoolOptions, PredictOptions, TableOptions
from sublod.tables.table import Table

_MODULES = {
    "Impute": "impute",
    "ImputeWithVerdict": "verdict",
    "SelectiveImpute": "selective",
    "Pool": "pool",
    "Fit": "fit",
    "Correlate": "correlate",
    "Describe": "describe",
    "Train": "train",
    "Predict": "predict",
}


def _runner(name: str, *arguments: Any) -> Runner:
    runner: Runner = getattr(import_module(f"sublod.analyses.{_MODULES[name]}"), name)(*arguments)
    return runner


def import_all() -> None:
    for module in _MODULES.values():
        import_module(f"sublod.analyses.{module}")


def runner_on(options: TableOptions, table: Table) -> Runner:
    if isinstance(options, ImputeOptions) and (options.is_selective or options.verdict):
        return _runner(
            "ImputeWithVerdict" if options.verdict else "SelectiveImpute", options, table
        )
    return _runner(options.kind.title(), options, table)


def load_runner(kind: str, job: str, load: Load) -> Runner:
    if kind == "pool":
        return _runner("Pool", unpack(PoolOptions, load(job, "request")), load)
    if kind == "predict":
        request, table = load_inputs(PredictOptions, job, load)
        return _runner("Predict", request, table, load(request.model, "model"))
    return runner_on(*load_inputs(OPTIONS[kind], job, load))
