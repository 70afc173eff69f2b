"""Default jobs on large tables, through HTTP on two workers: python -m benchmarks.large_tables

The tables have five skewed factors and outliers, so that the joint model uses all its parts. Memory
is the peak of the whole service's proportional set size, Redis included. It needs Linux.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.imputation_speed import upload
from sublod.cli.launcher import launch


def table(rows: int, columns: int) -> bytes:
    rng = np.random.default_rng(2027)
    logs = rng.normal(0, 0.3, (columns, 5)) @ rng.exponential(size=(5, rows))
    values = np.exp(logs + 0.4 * rng.standard_t(6, (columns, rows))).round(5)
    frame = pl.DataFrame(values.T)
    marked = [
        pl.when(pl.col(name) < limit).then(pl.lit(f"<{limit}")).otherwise(pl.col(name).cast(str))
        for name, limit in zip(frame.columns, np.quantile(values, 0.3, axis=1), strict=True)
    ]
    return frame.select(e.alias(f"v{j}") for j, e in enumerate(marked)).write_csv().encode()


def memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def measure(rows: int, columns: int) -> str:
    data = table(rows, columns)
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=2) as service,
        service.client(timeout=120) as client,
    ):
        idle, start, peak = memory(), time.perf_counter(), 0
        request = {"kind": "impute", "dataset": upload(client, data), "seed": 1}
        job = client.post("/v1/jobs", json=request).raise_for_status().json()
        while job["status"] in ("accepted", "running"):
            time.sleep(0.25)
            peak, job = max(peak, memory()), client.get(job["links"]["self"]).json()
        result = client.get(job["links"]["result"]).raise_for_status().json()
        seconds, found = time.perf_counter() - start, result["diagnostics"]
    return (
        f"| {rows:,} x {columns:,} | {seconds:.0f} s | {peak / 1e9:.2f} GB | {idle / 1e9:.2f} GB "
        f"| {result['m']} | {found['sweeps']:,} | {found['r_hat']:.2f} |"
    )


if __name__ == "__main__":
    print("| table | time | peak memory | idle | m | sweeps | largest R-hat |\n" + "|---" * 7 + "|")
    for size in sys.argv[1:] or ("1000x200", "1000x2000", "10000x50", "100000x50"):
        print(measure(*map(int, size.split("x"))), flush=True)
