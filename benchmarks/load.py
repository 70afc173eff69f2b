"""The service under load: python -m benchmarks.load [JOBS]. It needs Linux and wrk."""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import services
from benchmarks.designs import as_csv, gaussian_table
from sublod.schemas.datasets import EXAMPLE_DATASET

_SMALL = {"kind": "impute", "dataset": EXAMPLE_DATASET, "analyses": [{"formula": "lead ~ zinc"}]}


def small_job(client: httpx.Client) -> tuple[float, str]:
    start = time.perf_counter()
    job = client.post("/v1/jobs", json=_SMALL, headers={"Prefer": "wait=60"}).json()
    client.get(job["links"]["result"]).raise_for_status()
    return time.perf_counter() - start, job["links"]["self"]


def poll(url: str, seconds: int, folder: Path, pause_ms: int = 0) -> subprocess.Popen[str]:
    (folder / "pause.lua").write_text(f"function delay() return {pause_ms} end")
    command = ["wrk", "-t1", "-c200", f"-d{seconds}", "--timeout=5", url]
    script = ["-s", folder / "pause.lua"] * bool(pause_ms)
    return subprocess.Popen([*command, *script], stdout=subprocess.PIPE, text=True)


def tally(polling: subprocess.Popen[str]) -> str:
    said = polling.communicate()[0]
    errors = sum(map(int, re.findall(r"(?:responses:|connect|read|write|timeout) (\d+)", said)))
    rate = float(said.partition("Requests/sec:")[2].split()[0])
    return f"{rate:,.0f} requests a second, {errors} errors"


def while_busy(service: services.Running, client: httpx.Client, folder: Path) -> None:
    table = as_csv(gaussian_table(np.random.default_rng(0), 3000, 20))
    dataset = client.post("/v1/datasets", files={"file": table}).json()["id"]
    request = {"kind": "impute", "dataset": dataset, "m": 40, "iterations": 10_000}
    long = [client.post("/v1/jobs", json=request).json()["links"]["self"] for _ in range(4)]
    time.sleep(2)
    for pause_ms in (500, 0):
        polling = poll(service.url + long[0], 8, folder, pause_ms)
        time.sleep(1)
        times = [small_job(client)[0] for _ in range(10)]
        print(f"Busy, with 200 clients that pause {pause_ms} ms between polls: {tally(polling)}.")
        print(f"  A small job: {np.median(times):.2f} s, and {max(times):.2f} s at most.")
    units = services.computing(service.part("worker"))
    for path in long[:0:-1]:
        client.delete(path)
    start = time.perf_counter()
    client.delete(long[0])
    while any(unit.is_running() for unit in units):
        time.sleep(0.01)
    print(f"Cancelling freed {len(units)} cores after {time.perf_counter() - start:.2f} s.")


def on_one_core(service: services.Running, client: httpx.Client, folder: Path) -> None:
    """The API and Redis share it. wrk has another."""
    cores, url = sorted(os.sched_getaffinity(0)), service.url + small_job(client)[1]
    threads = [each.id for name in ("app", "server") for each in service.part(name).threads()]
    for thread in threads:
        os.sched_setaffinity(thread, cores[:1])
    print(f"Idle, on one core: {tally(poll(url, 8, folder))}.")
    for thread in threads:
        if psutil.pid_exists(thread):
            os.sched_setaffinity(thread, cores)


def memory(service: services.Running, client: httpx.Client, jobs: int) -> None:
    """Each job is deleted after its result is read."""
    worker = service.part("worker")
    parts = {"API": [service.part("app")], "Redis": [service.part("server")]}
    parts["worker"] = [worker, *worker.children(recursive=True)]
    with ThreadPoolExecutor(4) as clients:
        for step in range(1, 6):
            list(clients.map(lambda _: client.delete(small_job(client)[1]), range(jobs // 5)))
            sizes = {
                name: sum(p.memory_full_info().pss for p in own) for name, own in parts.items()
            }
            listed = ", ".join(f"{name} {size / 2**20:.0f} MB" for name, size in sizes.items())
            print(f"After {step * jobs // 5} jobs: {listed}.", flush=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        services.serve(Path(folder, "data"), 2) as service,
        service.client() as client,
    ):
        on_one_core(service, client, Path(folder))
        while_busy(service, client, Path(folder))
        memory(service, client, int(sys.argv[1]) if sys.argv[1:] else 5000)
