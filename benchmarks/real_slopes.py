"""Slopes against those of the uncensored table: python -m benchmarks.real_slopes TRUTH.csv...

Each file is a complete table of positive values. A run censors up to 12 of its columns, each at a
quantile from 10% to 50%, and regresses the log of the first on the log of the second.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.designs import as_csv, below_quantile
from benchmarks.validity import half_lod
from sublod.python.jobs import run
from sublod.stats.arrays import Floats

_FORMULA = "log(v0) ~ log(v1)"
_METHODS = ("auto", "chained", "fit", "LOD/2")


def measure(path: Path, number: int) -> Floats:
    """Each method's error in SDs of the response per SD of the predictor, and if it covers."""
    rng = np.random.default_rng([2027, number])
    truth = rng.permutation(np.loadtxt(path, delimiter=",", skiprows=1).T)[:12]
    columns = {f"v{j}": below_quantile(x, rng.uniform(0.1, 0.5)) for j, x in enumerate(truth)}
    y, x = np.log(truth[:2])
    slope, found = np.polyfit(x, y, 1)[0], []
    for method in _METHODS:
        data = as_csv(half_lod(columns) if method == "LOD/2" else columns)
        if method in ("fit", "LOD/2"):
            row = run("fit", data, {"formula": _FORMULA}).result.coefficients[1]
        else:
            request = {"analyses": [{"formula": _FORMULA}], "method": method, "seed": number}
            row = run("impute", data, request).result.analyses[0].pooled[1]
        found.append([(row.estimate - slope) * x.std() / y.std(), row.ci_low < slope < row.ci_high])
    return np.array(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("files", nargs="+", type=Path)
    asked = parser.parse_args()
    print(f"| table | {' | '.join(_METHODS)} |\n" + "|---" * (1 + len(_METHODS)) + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for path in asked.files:
            errors, covered = np.array(list(pool.map(partial(measure, path), range(asked.runs)))).T
            cells = zip(np.sqrt(np.mean(errors**2, axis=1)), covered.mean(axis=1), strict=True)
            row = " | ".join(f"{error:.3f}, {share:.0%}" for error, share in cells)
            print(f"| {path.stem.removesuffix('_truth')} | {row} |", flush=True)
