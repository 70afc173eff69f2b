"""The kinds of job. Each is imported when it first runs, as scikit-learn alone takes a second."""

from sublod.analyses.inputs import load_inputs
from sublod.analyses.stages import Load, Runner
from sublod.codec import unpack
from sublod.schemas import jobs
from sublod.tables.table import Table


def runner_on(options: jobs.TableOptions, table: Table) -> Runner:
    match options:
        case jobs.ImputeOptions(is_selective=True):
            from sublod.analyses.selective import SelectiveImpute

            return SelectiveImpute(options, table)
        case jobs.ImputeOptions():
            from sublod.analyses.impute import Impute
            from sublod.analyses.verdict import ImputeWithVerdict

            return (ImputeWithVerdict if options.verdict else Impute)(options, table)
        case jobs.FitOptions():
            from sublod.analyses.fit import Fit

            return Fit(options, table)
        case jobs.CorrelateOptions():
            from sublod.analyses.correlate import Correlate

            return Correlate(options, table)
        case jobs.DescribeOptions():
            from sublod.analyses.describe import Describe

            return Describe(options, table)
    from sublod.analyses.train import Train

    assert isinstance(options, jobs.TrainOptions)
    return Train(options, table)


def load_runner(kind: str, job: str, load: Load) -> Runner:
    if kind == "pool":
        from sublod.analyses.pool import Pool

        return Pool(unpack(jobs.PoolOptions, load(job, "request")), load)
    options, table = load_inputs(jobs.OPTIONS[kind], job, load)
    if isinstance(options, jobs.PredictOptions):
        from sublod.analyses.predict import Predict

        return Predict(options, table, load(options.model, "model"))
    return runner_on(options, table)
