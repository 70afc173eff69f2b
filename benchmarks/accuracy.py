"""Fills against known values: python -m benchmarks.accuracy [--masks N] TRUTH.csv...

Each file is a complete table of positive values. Beside NAME_truth.csv, NAME_censored.csv is used
if it exists. Otherwise, or with --masks, each column is censored at a quantile from 10% to 50%.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.designs import as_csv, below_quantile
from benchmarks.direct import impute_here
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.arrays import Floats
from sublod.tables.reading import table_from_file


def measure(path: Path, mask: int | None) -> Floats:
    """The errors of LOD/2, LOD/sqrt 2 and the default fills; coverage; seconds."""
    truth = np.loadtxt(path, delimiter=",", skiprows=1).T
    given = path.with_name(path.name.replace("_truth", "_censored"))
    shares = np.random.default_rng([2027, mask or 0]).uniform(0.1, 0.5, len(truth))
    masked = {f"v{j}": below_quantile(x, shares[j]) for j, x in enumerate(truth)}
    use_given = mask is None and given != path and given.exists()
    table = table_from_file(given.read_bytes() if use_given else as_csv(masked))
    start = time.process_time()
    _, imputations = impute_here(ImputeOptions(kind="impute", seed=1), table)
    seconds, hidden = time.process_time() - start, np.array([c.unknown for c in table.columns])

    logs, limits = np.log(truth), np.array([c.upper for c in table.columns])[hidden]
    best = np.concatenate([fills.best for fills in imputations.columns])
    sds = logs.std(axis=1, ddof=1)[hidden.nonzero()[0]]
    errors = (np.log([limits / 2, limits / 2**0.5, best]) - logs[hidden]) / sds
    low, high = np.quantile(np.hstack([f.draws for f in imputations.columns]), [0.05, 0.95], axis=0)
    covered = np.mean((low <= truth[hidden]) & (truth[hidden] <= high))
    return np.array([*np.sqrt(np.mean(errors**2, axis=1)), covered, seconds])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--masks", type=int)
    parser.add_argument("files", nargs="+", type=Path)
    asked = parser.parse_args()
    masks = range(asked.masks) if asked.masks else [None]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        runs = list(pool.map(measure, *zip(*product(asked.files, masks), strict=True)))
    means = np.reshape(runs, (len(asked.files), len(masks), -1)).mean(axis=1)
    names = [*(path.stem.removesuffix("_truth") for path in asked.files), "geometric mean"]
    print("| table | LOD/2 | LOD/sqrt 2 | sublod | coverage | CPU seconds |\n" + "|---" * 6 + "|")
    for name, row in zip(names, [*means, np.exp(np.log(means).mean(axis=0))], strict=True):
        errors = " | ".join(f"{error:.3f}" for error in row[:3])
        print(f"| {name} | {errors} | {row[3]:.1%} | {row[4]:.1f} |")
