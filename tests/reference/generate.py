"""Rewrites the saved references: python -m tests.reference.generate (needs R, mice and mitml)."""

import subprocess
from pathlib import Path

import numpy as np

from benchmarks.designs import gaps_and_ranges
from sublod.tables.export import stacked_csv
from tests.helpers import impute, make_table

HERE = Path(__file__).parent


def columns():
    rng = np.random.default_rng(3)
    table = gaps_and_ranges(rng, n=80)
    return table | {"case": rng.binomial(1, 0.4, 80).tolist(), "count": rng.poisson(3, 80).tolist()}


def run_r(script, stacked):
    return subprocess.run(
        ["Rscript", HERE / script, stacked], check=True, capture_output=True
    ).stdout


if __name__ == "__main__":
    table = make_table(columns())
    _, imputations = impute(table, m=5)
    (HERE / "stacked.csv").write_bytes(b"".join(stacked_csv(table, imputations, True)))
    for name in ("pooling", "designs"):
        (HERE / f"{name}.json").write_bytes(run_r(f"{name}.R", HERE / "stacked.csv"))
