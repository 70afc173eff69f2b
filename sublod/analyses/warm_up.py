"""A small job of each kind, run at start-up so that no request waits for a compile."""

import numpy as np

from sublod.analyses.inputs import imputation_inputs, pooling_inputs
from sublod.analyses.kinds import run_here
from sublod.schemas.jobs import Analysis, ImputeOptions, PoolRequest
from sublod.tables.table import NumberColumn, Table


def warm_up() -> None:
    """Kernels compile whole, every branch included, so one table serves for all of them."""
    values = np.random.default_rng(0).lognormal(size=(2, 30))
    columns = [
        NumberColumn(name, "analyte", np.where(x < 0.5, -np.inf, x), np.maximum(x, 0.5))
        for name, x in zip("xy", values, strict=True)
    ]
    analyses, first = [Analysis(formula="log(y) ~ x")], "0" * 32
    options = ImputeOptions(kind="impute", seed=0, m=4, iterations=10, analyses=analyses)
    stored = {first: imputation_inputs(options, Table([*columns], []))}

    def load(job: str, name: str) -> bytes:
        return stored[job][name]

    stored[first] |= run_here("impute", first, load)
    request = PoolRequest(kind="pool", imputation=first, analyses=analyses)
    stored["second"] = pooling_inputs(request, load)
    run_here("pool", "second", load)
