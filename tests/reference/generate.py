"""Rewrites the saved references: python -m tests.reference.generate

It needs R with mice, mitml, jsonlite, survival and lmerTest.
"""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.designs import as_csv, gaps_and_ranges
from tests.helpers import impute, make_table, stacked_csv

HERE = Path(__file__).parent


def columns():
    rng = np.random.default_rng(3)
    table = gaps_and_ranges(rng, n=80)
    return table | {"case": rng.binomial(1, 0.4, 80).tolist(), "count": rng.poisson(3, 80).tolist()}


def tobit_columns():
    rng = np.random.default_rng(5)
    x, w, site = *rng.normal(size=(2, 150)).round(4), rng.choice(list("abc"), 150)
    y = np.exp(0.7 * x + 0.5 * (site == "b") + w + rng.normal(size=150)).round(4)
    lod, uloq, between = rng.choice([0.5, 1], 150), 4, (y > 1) & (y < 2)
    ends = {
        "left": (np.where(y < lod, np.nan, y), np.maximum(y, lod)),
        "right": (np.minimum(y, uloq), np.where(y > uloq, np.nan, y)),
    }
    ends["mixed"] = (
        np.where(between, 1, np.minimum(ends["left"][0], uloq)),
        np.where(between, 2, np.maximum(ends["right"][1], lod)),
    )
    columns = {"x": x, "w": w, "site": site}
    for side, (lower, upper) in ends.items():
        columns |= {f"{side}_lower": lower, f"{side}_upper": upper}
    return {name: [str(v).replace("nan", "") for v in cells] for name, cells in columns.items()}


def model_columns(n=240):
    rng = np.random.default_rng(7)
    subject, plate = np.sort(rng.integers(40, size=n)), rng.integers(8, size=n)
    x, dose, site = rng.normal(size=n), rng.lognormal(size=n), rng.choice(list("abc"), n)
    shared = 0.5 * x + rng.normal(size=40)[subject] + 0.5 * rng.normal(size=8)[plate]
    time = rng.exponential(np.exp(-0.5 * x)) + 0.01
    columns = {
        "subject": np.char.add("S", subject.astype(str)),
        "plate": plate,
        "site": site,
        "arm": subject % 2,
        "x": x.round(4),
        "dose": dose.round(4),
        "y": (shared + rng.normal(size=n)).round(4),
        "case": rng.binomial(1, 1 / (1 + np.exp(-shared))),
        "count": rng.poisson(time * np.exp(shared)),
        "time": time.round(4),
        "month": np.ceil(6 * time),
        "event": rng.binomial(1, 0.7, n),
    }
    return {name: list(map(str, cells)) for name, cells in columns.items()}


def has_r():
    probe = ["Rscript", "-e", "library(mice); library(mitml); library(jsonlite)"]
    return (
        shutil.which("Rscript")
        and not subprocess.run(probe, capture_output=True, check=False).returncode
    )


def run_r(script, stacked):
    return subprocess.run(
        ["Rscript", HERE / script, stacked], check=True, capture_output=True
    ).stdout


if __name__ == "__main__":
    table = make_table(columns())
    _, imputations = impute(table, m=5)
    (HERE / "stacked.csv").write_bytes(stacked_csv(table, imputations, True))
    for name in ("pooling", "designs"):
        (HERE / f"{name}.json").write_bytes(run_r(f"{name}.R", HERE / "stacked.csv"))
    for name, make in (("tobit", tobit_columns), ("models", model_columns)):
        (HERE / f"{name}.csv").write_bytes(as_csv(make()))
        (HERE / f"{name}.json").write_bytes(run_r(f"{name}.R", HERE / f"{name}.csv"))
