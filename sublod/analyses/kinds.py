"""The kinds of job."""

from collections.abc import Callable
from typing import Any

from sublod.analyses.correlate import Correlate
from sublod.analyses.describe import Describe
from sublod.analyses.fit import Fit
from sublod.analyses.impute import Impute
from sublod.analyses.inputs import load_inputs
from sublod.analyses.pool import Pool
from sublod.analyses.predict import Predict
from sublod.analyses.selective import SelectiveImpute
from sublod.analyses.stages import Load, Runner
from sublod.analyses.train import Train
from sublod.analyses.verdict import ImputeWithVerdict
from sublod.codec import unpack
from sublod.schemas import jobs
from sublod.tables.table import Table


def _impute(options: jobs.ImputeOptions, table: Table) -> Runner:
    if options.is_selective:
        return SelectiveImpute(options, table)
    return (ImputeWithVerdict if options.verdict else Impute)(options, table)


ON_A_TABLE: dict[str, tuple[type[jobs.TableOptions], Callable[[Any, Table], Runner]]] = {
    "impute": (jobs.ImputeOptions, _impute),
    "fit": (jobs.FitOptions, Fit),
    "correlate": (jobs.CorrelateOptions, Correlate),
    "describe": (jobs.DescribeOptions, Describe),
    "train": (jobs.TrainOptions, Train),
}


def load_runner(kind: str, job: str, load: Load) -> Runner:
    if kind == "pool":
        return Pool(unpack(jobs.PoolOptions, load(job, "request")), load)
    if kind == "predict":
        request, table = load_inputs(jobs.PredictOptions, job, load)
        return Predict(request, table, load(request.model, "model"))
    options, runner = ON_A_TABLE[kind]
    return runner(*load_inputs(options, job, load))
