"""Table 1 of Svahn and Sysoev, rerun: python -m benchmarks.selective_table [DATA_SETS]

Errors are against the noiseless response, relative to a forest on the uncensored table.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from sublod.examples.simulators import Simulation, bumps
from sublod.stats.arrays import Floats
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.iteration import Iteration
from sublod.stats.selective.predictor import as_predictor, estimates
from sublod.stats.selective.settings import IMPUTATIONS, Settings

# (variant, k, o_min): the paper's chosen share and error, for 250 rows and for 500
PAPER = {
    ("ni", 5, 0.2): ((0, 2.728), (0, 3.196)),
    ("nmi", 5, 0.2): ((1, 1.447), (1, 1.890)),
    ("smi_ld", 1, 0.2): ((0.436, 1.598), (0.395, 2.084)),
    ("smi_ld", 5, 0.2): ((0.434, 1.602), (0.394, 2.084)),
    ("smi_ld", 10, 0.2): ((0.391, 1.593), (0.393, 2.087)),
    ("smi_ld", 20, 0.2): ((0.286, 1.646), (0.360, 2.079)),
    ("smi_knn", 1, 0.2): ((0.436, 1.561), (0.395, 2.047)),
    ("smi_knn", 5, 0.2): ((0.434, 1.577), (0.394, 2.054)),
    ("smi_knn", 10, 0.2): ((0.391, 1.593), (0.393, 2.043)),
    ("smi_knn", 20, 0.2): ((0.286, 1.680), (0.360, 2.025)),
    ("smi_knn", 5, 0.0): (None, None),
}


def covariates(table: Simulation, censor: bool = True) -> Covariates:
    hidden, limits = table.censored & censor, table.limits[:, None]
    ends = (np.where(hidden, end, table.x) for end in (-np.inf, limits, table.lod))
    return Covariates(*ends, growth=np.zeros(table.x.shape[1]))


def response(table: Simulation) -> Response:
    return Response(*[table.y[:, None]] * 3)


def errors(old: Simulation, new: Simulation, settings: Settings, censor: bool, seed: int) -> Floats:
    """The chosen share; the error on the training rows, its part in lone rows, and on new rows."""
    run = Iteration(covariates(old, censor), response(old), settings, np.random.default_rng(seed))
    forests, fitted = [], []
    for _ in estimates(run, IMPUTATIONS):
        forests.append(run.model.forest)
        fitted.append(run.model.forest.predict(run.values)[:, 0])
    model, squares = as_predictor(run, forests), (np.mean(fitted, axis=0) - old.signal) ** 2
    predicted = model.predict(covariates(new, censor))[0][:, 0]
    lone = (~old.censored).sum(axis=1) <= 1
    unseen = np.mean((predicted - new.signal) ** 2)
    return np.array([model.chosen_share, squares.mean(), (squares * lone).mean(), unseen])


def simulate(rows: int, run: int) -> Floats:
    rng = np.random.default_rng([2027, run])
    old, new = bumps(rng, rows), bumps(rng, 1000)
    each = [Settings(variant, k, o_min, last_column="mean") for variant, k, o_min in PAPER]
    complete = errors(old, new, Settings("ni"), False, run)
    return np.array([complete, *(errors(old, new, settings, True, run) for settings in each)])


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 30
    print(
        "| rows | method | chosen: paper | ours | error: paper | ours, training rows "
        "| share of it in rows with one detect | ours, new rows |\n" + "|---" * 8 + "|"
    )
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for size, rows in enumerate((250, 500)):
            base, *means = np.mean(list(pool.map(partial(simulate, rows), range(count))), axis=0)
            for ((variant, k, o_min), paper), own in zip(PAPER.items(), means, strict=True):
                name = variant + f", k = {k}" * ("smi" in variant) + ", o_min = 0" * (not o_min)
                share, error = (f"{v:.2f}" for v in paper[size]) if paper[size] else ("", "")
                print(
                    f"| {rows} | {name} | {share} | {own[0]:.2f} | {error} "
                    f"| {own[1] / base[1]:.2f} | {own[2] / own[1]:.0%} | {own[3] / base[3]:.2f} |",
                    flush=True,
                )
