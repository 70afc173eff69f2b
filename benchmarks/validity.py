"""Bias and coverage with default settings: python -m benchmarks.validity [RUNS [DESIGN...]]"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks.designs import DESIGNS, as_csv
from sublod.analyses.direct import impute_here
from sublod.schemas.datasets import DatasetOptions
from sublod.schemas.jobs import Analysis, ImputeOptions
from sublod.schemas.results import ImputeResult
from sublod.tables.build import table_from_csv


def simulate(name: str, run: int) -> ImputeResult:
    design = DESIGNS[name]
    table = table_from_csv(
        as_csv(design.make(np.random.default_rng([2027, run]))), DatasetOptions()
    )
    analysis = Analysis.model_validate({"formula": design.formula, "family": design.family})
    result, _ = impute_here(ImputeOptions(kind="impute", seed=run, analyses=[analysis]), table)
    result.analyses[0].per_imputation = []
    return result


def report(name: str, results: list[ImputeResult]) -> None:
    m = np.median([result.m for result in results])
    mixed = np.mean([result.diagnostics.converged for result in results])
    for term, truth in DESIGNS[name].truth.items():
        rows = [row for r in results for row in r.analyses[0].pooled if row.term == term]
        errors = np.array([row.estimate / truth - 1 for row in rows])
        covered = np.mean([row.ci_low <= truth <= row.ci_high for row in rows])
        bias = f"{errors.mean():+.1%} ({errors.std() / len(rows) ** 0.5:.1%})"
        print(f"| {name} | `{term}` | {bias} | {covered:.1%} | {m:.0f} | {mixed:.1%} |", flush=True)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| design | term | bias (its SE) | coverage | median m | mixed |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in sys.argv[2:] or DESIGNS:
            report(name, list(pool.map(partial(simulate, name), range(runs), chunksize=10)))
