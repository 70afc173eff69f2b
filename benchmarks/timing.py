"""Timing sublod and an R script on the same core. It needs Linux."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from sublod.cli.launcher import launch


def seconds(action: Callable[[], object], repeats: int) -> float:
    """The median, after one run that is not counted."""
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)


def peer(data: bytes, script: str, *arguments: object) -> tuple[float, dict[str, Any]]:
    """The median of the seconds that an R script reports for a CSV, and all that it reports."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Path(file.name).write_bytes(data)
        command = ["Rscript", Path(__file__).with_name(script), *map(str, arguments), file.name]
        answer = json.loads(subprocess.check_output(command))
    return median(answer["seconds"]), answer


def job(client: httpx.Client, request: dict[str, Any]) -> None:
    links = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=300"}).json()["links"]
    client.get(links["result"]).raise_for_status().json()


@contextmanager
def one_core_service() -> Iterator[httpx.Client]:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # R and the service inherit it
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=1) as service,
        service.client() as client,
    ):
        yield client
