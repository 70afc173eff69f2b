"""Mixed jobs under random kills: python -m benchmarks.chaos [JOBS [KILLS [SEED]]]

The seed fixes the jobs, the order of the victims, and after how many jobs each is killed.
It ends with an error unless every job ends once, with the bytes of the calm run.
"""

import hashlib
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks import services
from benchmarks.designs import gaussian_table
from sublod.store.connection import connect

_VICTIMS = ("computation", "pool process", "consumer", "worker", "app", "server", "service")
_KINDS: list[dict[str, Any]] = [
    {"kind": "impute", "analyses": [{"formula": "v1 ~ v0"}]},
    {"kind": "impute", "m": 8, "iterations": 600},
    {"kind": "impute", "method": "joint", "m": 20},
    {"kind": "fit", "formula": "v1 ~ v0"},
    {"kind": "correlate"},
    {"kind": "describe"},
    {"kind": "train", "response": "v0", "method": "ni"},
]


def ask(client: httpx.Client, method: str, path: str, **more: Any) -> httpx.Response:
    """As a client should: again while the service is away."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (reply := client.request(method, path, **more)).status_code != 503:
                return reply.raise_for_status()
        time.sleep(0.2)
    raise TimeoutError(f"{method} {path}")


def outcome(client: httpx.Client, index: int, seed: int) -> str:
    """Of one job: a hash of all that it gives, or why it gave nothing."""
    rng = np.random.default_rng([seed, index])
    columns = gaussian_table(rng, int(rng.integers(100, 500)), int(rng.integers(3, 9)))
    request = _KINDS[index % len(_KINDS)] | {"dataset": {"columns": columns}, "seed": index}
    job = ask(
        client, "POST", "/v1/jobs", json=request, headers={"Idempotency-Key": str(index)}
    ).json()
    deadline = time.monotonic() + 600
    while job["status"] in ("accepted", "running") and time.monotonic() < deadline:
        job = ask(client, "GET", job["links"]["self"], headers={"Prefer": "wait=10"}).json()
    if job["status"] != "successful":
        return f"{job['status']}: {job['error']}"
    parts = (job["links"][name] for name in ("result", "imputations") if name in job["links"])
    return hashlib.sha256(b"".join(ask(client, "GET", each).content for each in parts)).hexdigest()


class Chaos:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.stack, self.port = folder, stack, services.free_port()
        self.service = stack.enter_context(services.serve(folder, 2, self.port))

    def kill(self, victim: str) -> None:
        self.service.wait_for("/readyz")
        worker = self.service.part("worker")
        deadline, units = time.monotonic() + 5, []
        while worker and not units and time.monotonic() < deadline:
            units = services.computing(worker)
        with suppress(psutil.NoSuchProcess):
            if victim in ("worker", "app", "server"):
                (self.service.part(victim) or self.service.process).kill()
            elif victim == "service":
                for each in [self.service.process, *self.service.process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
                self.service = self.stack.enter_context(services.serve(self.folder, 2, self.port))
            elif units:
                [units[0], *units[0].parents()][_VICTIMS.index(victim)].kill()

    def time_a_recovery(self, client: httpx.Client) -> float:
        """From `kill -9` of the worker until its unit runs again."""
        columns = gaussian_table(np.random.default_rng(0), 1500, 12)
        request = {"kind": "impute", "dataset": {"columns": columns}, "m": 1, "iterations": 10_000}
        id = ask(client, "POST", "/v1/jobs", json=request).json()["id"]
        with connect(f"unix://{(self.folder / 'redis.sock').resolve()}") as redis:

            def wait_for_attempt(number: bytes) -> None:
                while redis.hget(f"sublod:job:{id}", "attempt:0.0") != number:
                    time.sleep(0.02)

            wait_for_attempt(b"1")
            start = time.monotonic()
            self.kill("worker")
            wait_for_attempt(b"2")
        return time.monotonic() - start


def run(jobs: int, victims: list[str], seed: int) -> list[str]:
    with ExitStack() as stack:
        chaos = Chaos(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        client, start = stack.enter_context(chaos.service.client()), time.monotonic()
        with ThreadPoolExecutor(8) as clients:
            futures = [clients.submit(outcome, client, index, seed) for index in range(jobs)]
            for count, victim in enumerate(victims, 1):
                while sum(each.done() for each in futures) < 0.9 * jobs * count / (
                    len(victims) + 1
                ):
                    time.sleep(0.02)
                chaos.kill(victim)
        chaos.service.wait_for("/readyz")
        ended, units, lost = (
            services.metric(client, f"sublod_{name}")
            for name in ("jobs_total", 'units_total{outcome="done"}', 'units_total{outcome="lost"}')
        )
        print(
            f"{len(victims)} kills: {ended:.0f} jobs ended in {time.monotonic() - start:.0f} s, ",
            end="",
        )
        print(f"with {units:.0f} units done and {lost:.0f} attempts lost.")
        assert ended == jobs, "A job was lost, or ended twice."
        if victims:
            recovery = chaos.time_a_recovery(client)
            print(f"A killed worker's unit ran again after {recovery:.1f} s.")
        return [each.result() for each in futures]


if __name__ == "__main__":
    jobs, kills, seed = [*map(int, sys.argv[1:]), *(200, 30, 1)[len(sys.argv) - 1 :]]
    victims = [_VICTIMS[index % len(_VICTIMS)] for index in range(kills)]
    random.Random(seed).shuffle(victims)
    print(", ".join(f"{count} x {victim}" for victim, count in Counter(victims).items()))
    calm, disturbed = run(jobs, [], seed), run(jobs, victims, seed)
    wrong = {
        i: b for i, (a, b) in enumerate(zip(calm, disturbed, strict=True)) if a != b or ":" in b
    }
    print(f"{jobs - len(wrong)} of {jobs} jobs gave the bytes of the calm run.")
    sys.exit(str(wrong) if wrong else 0)
