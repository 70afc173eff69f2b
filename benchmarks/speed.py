"""sublod beside R's mice with survreg, at m = 10 and 10 iterations, on one core each.

Usage: python -m benchmarks.speed. It needs Linux, and R with mice and survival.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np

from benchmarks.designs import Columns, as_csv, bivariate, gaussian_table
from sublod.analyses.direct import impute_here
from sublod.cli.launcher import launch
from sublod.schemas.datasets import DatasetOptions
from sublod.schemas.jobs import ImputeOptions
from sublod.tables.build import table_from_csv

EQUAL_WORK = {"kind": "impute", "m": 10, "iterations": 10, "seed": 1}


def seconds(action: Callable[[], object], repeats: int) -> float:
    """The median, after one run that is not counted."""
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)


def mice_seconds(data: bytes, repeats: int) -> float:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Path(file.name).write_bytes(data)
        script = Path(__file__).with_name("mice_tobit.R")
        command = ["Rscript", str(script), "10", "10", str(repeats), file.name]
        return median(json.loads(subprocess.check_output(command))["seconds"])


def through_http(client: httpx.Client, data: bytes, request: dict[str, object]) -> None:
    """Upload the file, run the job with an analysis, and fetch the result."""
    dataset = client.post("/v1/datasets", files={"file": data}).raise_for_status().json()
    first, second = (column["name"] for column in dataset["columns"][:2])
    request = request | {"dataset": dataset["id"], "analyses": [{"formula": f"{second} ~ {first}"}]}
    job = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=300"}).json()
    client.get(job["links"]["result"]).raise_for_status().json()


def compare(client: httpx.Client, columns: Columns, mice_repeats: int) -> None:
    data = as_csv(columns)
    table = table_from_csv(data, DatasetOptions())
    mice = mice_seconds(data, mice_repeats)
    python = seconds(partial(impute_here, ImputeOptions.model_validate(EQUAL_WORK), table), 9)
    http = seconds(partial(through_http, client, data, EQUAL_WORK), 9)
    default = seconds(partial(through_http, client, data, {"kind": "impute", "seed": 1}), 3)
    ours = (f"{own:.3f} s ({mice / own:.0f}x)" for own in (python, http))
    size = f"{table.n_rows:,} x {len(columns)}"
    print(f"| {size} | {mice:.2f} s | {' | '.join(ours)} | {default:.2f} s |", flush=True)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # R and the service inherit it
    rng = np.random.default_rng(2027)
    print("| table | mice | sublod in Python | sublod through HTTP | HTTP, default settings |")
    print("|---" * 5 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=1) as service,
        service.client() as http_client,
    ):
        compare(http_client, bivariate(rng, (0.3, 0.5)), mice_repeats=5)
        compare(http_client, gaussian_table(rng, 1000, 10), mice_repeats=3)
        compare(http_client, gaussian_table(rng, 2000, 30), mice_repeats=1)
