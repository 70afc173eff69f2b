"""The service's own commands as processes, for the benchmarks and tests that disturb them."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

SUBLOD = [sys.executable, "-m", "sublod.cli"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**settings: object) -> dict[str, str]:
    others = {key: value for key, value in os.environ.items() if not key.startswith("SUBLOD_")}
    return others | {f"SUBLOD_{key.upper()}": str(value) for key, value in settings.items()}


def computing(worker: psutil.Process) -> list[psutil.Process]:
    """Under a worker are its consumers, under those their pools, and under those the units."""
    with suppress(psutil.NoSuchProcess):
        return [
            unit for own in worker.children() for each in own.children() for unit in each.children()
        ]
    return []


@dataclass(frozen=True)
class Running:
    process: psutil.Popen
    url: str
    log: Path

    def client(self, key: str = "") -> httpx.Client:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, timeout=320, trust_env=False, headers=headers)

    def part(self, name: str) -> psutil.Process | None:
        """Of `serve`: app, worker or server."""
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                if name in child.cmdline() or child.name().endswith(f"-{name}"):
                    return child
        return None

    def wait_for(self, path: str, seconds: float = 200) -> None:
        deadline = time.monotonic() + seconds
        with self.client() as client:
            while time.monotonic() < deadline and self.process.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get(path).is_success:
                        return
                time.sleep(0.05)
        raise RuntimeError(f"{path} never answered:\n{self.log.read_text()[-3000:]}")


@contextmanager
def start(
    words: Sequence[str], port: int = 0, under: Sequence[str] = (), **settings: object
) -> Iterator[Running]:
    with tempfile.NamedTemporaryFile() as log:
        command = [*under, *SUBLOD, *words, *[f"--port={port}"] * bool(port)]
        process = psutil.Popen(
            command, env=environment(**settings), stdout=subprocess.DEVNULL, stderr=log
        )
        try:
            yield Running(process, f"http://127.0.0.1:{port}", Path(log.name))
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
            process.wait()


@contextmanager
def serve(folder: Path, workers: int, port: int = 0, **settings: object) -> Iterator[Running]:
    words = ["serve", f"--data-dir={folder}", f"--workers={workers}"]
    with start(words, port or free_port(), **settings) as running:
        running.wait_for("/readyz")
        yield running


@contextmanager
def api_alone(redis_url: str, **settings: object) -> Iterator[Running]:
    with start(["api"], free_port(), redis_url=redis_url, **settings) as running:
        running.wait_for("/healthz")
        yield running


def metric(client: httpx.Client, prefix: str) -> float:
    """The sum of the samples whose name and labels start so."""
    lines = client.get("/metrics").raise_for_status().text.splitlines()
    return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))
