"""`train` with default settings on new rows: python -m benchmarks.prediction [RUNS [DESIGN...]]"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.direct import predict_here, run_here
from sublod.examples.simulators import Simulation, bumps, radio
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import TrainOptions
from sublod.stats.arrays import Floats
from sublod.tables.reading import table_from_json

NEW_ROWS = 2000
# The rows to train on, and a simulator of (generator, rows, run). Each run has its own network.
DESIGNS: dict[str, tuple[int, Callable[[np.random.Generator, int, int], Simulation]]] = {
    "bumps-250": (250, lambda rng, n, run: bumps(rng, n)),
    "bumps-500": (500, lambda rng, n, run: bumps(rng, n)),
    "bumps-250-random": (250, lambda rng, n, run: bumps(rng, n, on_grid=False)),
    "radio-500": (500, radio),
}


def forest_predictions(old: Simulation, new: Simulation) -> list[Floats]:
    """With nondetects at the fixed limit: by scikit-learn's defaults, and by Breiman's."""
    x, rows = (np.where(each.censored, each.lod, each.x) for each in (old, new))
    settings = ({}, {"max_features": 1 / 3, "min_samples_split": 5})
    forests = [RandomForestRegressor(random_state=0, **each) for each in settings]
    return [forest.fit(x, old.y).predict(rows) for forest in forests]


def simulate(name: str, run: int) -> dict[str, float]:
    (rows, make), rng = DESIGNS[name], np.random.default_rng([2027, run])
    old, new = make(rng, rows, run), make(rng, NEW_ROWS, run)
    table, start = table_from_json(DatasetIn(**old.dataset())), time.perf_counter()
    trained = run_here(TrainOptions(kind="train", response="y", seed=run), table)
    seconds, result = time.perf_counter() - start, json.loads(trained["result"])
    answer = json.loads(predict_here(trained, DatasetIn(**new.dataset()))["result"])
    predictions = np.array([answer["predictions"], *forest_predictions(old, new)])
    noisy, noiseless = (((predictions - y) ** 2).mean(axis=1) for y in (new.y, new.signal))
    best = min(each["held_out_mse"] for each in result["candidates"] if each["held_out_mse"])
    return {
        "noisy": noisy[0] / noisy[1:].min(),
        "noiseless": noiseless[0] / noiseless[1:].min(),
        "against_best": result["held_out_mse"] / best,
        "claimed": result["held_out_mse"] / noisy[0],
        "covered": np.mean((answer["lower"] <= new.y) & (new.y <= answer["upper"])),
        "seconds": seconds,
    }


def report(name: str, runs: list[dict[str, float]]) -> None:
    by = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    cells = [
        f"{by['noisy'].mean():.2f} ({by['noiseless'].mean():.2f})",
        f"{by['against_best'].mean():.2f} ({by['against_best'].max():.2f})",
        f"{by['claimed'].mean():.2f}",
        f"{by['covered'].mean():.1%} ({by['covered'].std():.1%})",
        f"{np.median(by['seconds']):.1f}",
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    print(
        "| design | error / forest's (noiseless) | / best candidate's (worst run) "
        "| `held_out_mse` / error | coverage (SD of runs) | seconds |\n" + "|---" * 6 + "|"
    )
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for design in sys.argv[2:] or DESIGNS:
            report(design, list(pool.map(partial(simulate, design), range(count))))
