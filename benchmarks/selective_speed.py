"""Selective imputation and prediction, timed on one core: python -m benchmarks.selective_speed"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from unittest.mock import patch

import httpx
import numpy as np
from sklearn.tree import DecisionTreeRegressor

from benchmarks.direct import run_here
from benchmarks.literal import algorithm_4
from benchmarks.selective_table import covariates, response
from benchmarks.timing import job, one_core_service, seconds
from sublod.examples.simulators import radio
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.selective.iteration import Iteration, choose_cells, known_values
from sublod.stats.selective.settings import Settings, Variant
from sublod.tables.reading import table_from_json

ITERATIONS = 2


def once(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def against_literal(variant: Variant) -> None:
    data, fit, fitting = radio(np.random.default_rng(2027)), DecisionTreeRegressor.fit, []
    options = ImputeOptions(kind="impute", method=variant, response="y", burn_in=0, m=ITERATIONS)
    run = partial(run_here, options, table_from_json(DatasetIn(**data.dataset())))
    run()

    def timed_fit(tree: DecisionTreeRegressor, *given: object, **named: object) -> object:
        fitting.append(once(partial(fit, tree, *given, **named)))
        return tree

    with patch.object(DecisionTreeRegressor, "fit", timed_fit):
        ours = once(run)
    x = np.where(data.censored, np.nan, data.x)
    literal = once(
        partial(algorithm_4, x, data.y, data.lod, data.limits, Settings(variant), ITERATIONS)
    )
    print(
        f"{variant}, 500 x 36, {ITERATIONS} iterations: {ours:.2f} s, {sum(fitting) / ours:.0%} of "
        f"it in forests; literal {literal:.0f} s ({literal / ours:.0f}x)",
        flush=True,
    )


def large_selection() -> None:
    rng, settings = np.random.default_rng(2027), Settings("smi_knn")
    data = radio(rng, 20_000)
    x = covariates(data)
    select = partial(choose_cells, x, known_values(x), settings)
    tracemalloc.start()
    select()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    forests = once(Iteration(x, response(data), settings, rng).estimate)
    print(
        f"selection, 20,000 x 36: {once(select):.2f} s and {peak / 1e6:.0f} MB; "
        f"one iteration's forests {forests:.0f} s",
        flush=True,
    )


def one_row(client: httpx.Client, method: str) -> None:
    rng = np.random.default_rng(2027)
    train = {"kind": "train", "dataset": radio(rng).dataset(), "response": "y", "method": method}
    start = time.perf_counter()
    model = client.post("/v1/jobs", json=train, headers={"Prefer": "wait=300"}, timeout=300).json()
    training = time.perf_counter() - start
    predict = {"kind": "predict", "model": model["id"], "dataset": radio(rng, 1).dataset()}
    empty = {"kind": "impute", "dataset": {"columns": {"x": [1, 2, 3]}}}
    row, nothing = (seconds(partial(job, client, request), 31) for request in (predict, empty))
    print(
        f"{method} through HTTP: train {training:.1f} s; one row {1e3 * row:.0f} ms; "
        f"an empty job {1e3 * nothing:.0f} ms ({row / nothing:.1f}x)",
        flush=True,
    )


if __name__ == "__main__":
    with one_core_service() as http_client:
        for name in ("auto", "ni", "smi_knn", "nmi"):
            one_row(http_client, name)
    large_selection()
    for name in ("smi_knn", "nmi"):
        against_literal(name)
