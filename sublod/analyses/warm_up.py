"""A small job of each kind, run at start-up so that no request waits for a compile."""

import numpy as np

from sublod.analyses import predict, selective, train  # noqa: F401  the kinds that do not run here
from sublod.analyses.encoding import fit_encoder
from sublod.analyses.inputs import pooling_inputs, table_inputs
from sublod.analyses.kinds import load_runner
from sublod.analyses.learning import plan_learning
from sublod.analyses.stages import run_to_end
from sublod.schemas import jobs
from sublod.schemas.analyses import Analysis
from sublod.stats.imputation.joint.chain import Chain, Shape
from sublod.stats.imputation.joint.outcome import CompatibleChain
from sublod.stats.imputation.joint.structure import Roles
from sublod.stats.imputation.setting import Outcome, Setting
from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import working_table
from sublod.stats.prediction.normal_fills import fit_normal_fills
from sublod.stats.selective.predictor import train_selective
from sublod.stats.selective.settings import Settings
from sublod.tables.table import NumberColumn, Table, TextColumn

_FIRST = "0" * 32


def warm_up() -> None:
    """Kernels compile whole, every branch included, so one table serves for all of them."""
    values = np.random.default_rng(0).lognormal(size=(3, 30))
    columns = [
        NumberColumn(name, "analyte", np.where(x < 1, -np.inf, x), np.maximum(x, 1))
        for name, x in zip("xyz", values, strict=True)
    ]
    groups = TextColumn("g", "identifier", np.arange(30) % 5, list("abcde"))
    outcome_column = NumberColumn("u", "identifier", values[0, ::-1], values[0, ::-1])
    table, analyses = (
        Table([*columns, groups, outcome_column], []),
        [Analysis(formula="log(y) ~ x")],
    )
    stored: dict[str, dict[str, bytes]] = {}

    def run(kind: str, job: str, inputs: dict[str, bytes]) -> None:
        stored[job] = inputs
        inputs |= run_to_end(load_runner(kind, job, load)).outputs

    def load(job: str, name: str) -> bytes:
        return stored[job][name]

    first = jobs.ImputeOptions(kind="impute", seed=0, m=4, iterations=10, analyses=analyses)
    run("impute", _FIRST, table_inputs(first, table))
    pool = jobs.PoolOptions(kind="pool", imputation=_FIRST, analyses=analyses)
    run("pool", "next", pooling_inputs(pool, load))
    for options in (
        jobs.FitOptions(kind="fit", seed=0, formula="log(y) ~ 1"),
        jobs.FitOptions(kind="fit", seed=0, formula="log(y) ~ log(x) + log(z)", intervals="wald"),
        jobs.CorrelateOptions(kind="correlate", seed=0),
        jobs.DescribeOptions(kind="describe", seed=0, columns=["x"]),
    ):
        run(options.kind, "next", table_inputs(options, table))

    for formula in ("log(y) ~ (1 | g)", "I(u > 1) ~ log(x) + (1 | g)"):
        asked = Analysis(formula=formula, family="gaussian" if "y" in formula else "binomial")
        update = {"analyses": [asked], "columns": ["g"], "iterations": 1, "method": "joint_normal"}
        run("impute", "next", table_inputs(first.model_copy(update=update), table))

    # No one table this small would take the joint model through all its kernels.
    working = working_table([Measured(c.lower, c.upper, "log") for c in columns])
    shape, rng = Shape([[1, 2]], values[:1], True, frozenset([0]), True), np.random.default_rng(0)
    outcome = Outcome("binomial", [], 1.0 * (values[0] > 1), frozenset(), None, [], None)
    for kind, setting in ((Chain, Setting()), (CompatibleChain, Setting(outcome=outcome))):
        chain = kind(working, Roles([], [0], [1, 2]), shape, [], [], setting)
        chain.start(rng)
        chain.sweep(rng)

    # A whole `train` job would take seconds, so its kernels run alone.
    encoder = fit_encoder(
        plan_learning(jobs.TrainOptions(kind="train", response="y"), table), table, None
    )
    x, y = encoder.encode(table), encoder.encode_response(table)
    settings = Settings("smi_knn", k=1, burn_in=0, trees=1)
    train_selective(x, y, settings, 1, rng, lambda done: None).predict(x)
    fit_normal_fills(x)
