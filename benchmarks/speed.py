"""Every kind of job, through every interface, with default settings: python -m benchmarks.speed

Everything runs on one core, beside each peer that is installed. It needs Linux.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from benchmarks.designs import as_csv
from benchmarks.lab_tables import SIZES, lab_table
from benchmarks.services import SUBLOD
from benchmarks.timing import one_core_service
from sublod.analyses.warm_up import warm_up
from sublod.python.jobs import run

_LINEAR = {"analyses": [{"formula": "log(a0) ~ log(a1) + site + age"}]}
_IMPUTERS = ("mice", "MCMCglmm", "zCompositions")
JOBS: dict[str, tuple[str, dict[str, Any], tuple[str, ...]]] = {
    "impute": ("impute", _LINEAR, _IMPUTERS),
    **{
        name: ("impute", _LINEAR | {"method": name}, _IMPUTERS)
        for name in ("chained", "joint", "joint_normal")
    },
    "logistic": (
        "impute",
        {"analyses": [{"formula": "case ~ log(a0) + age", "family": "binomial"}]},
        (),
    ),
    "batch": ("impute", _LINEAR | {"batch": "plate"}, ()),
    "pool": ("pool", {"derived": [{"of": "log(a0)"}]}, ()),
    "tobit": ("fit", {"formula": "log(a0) ~ dose + plate"}, ("survival", "lifelines' AFT")),
    "fit": ("fit", {"formula": "log(a0) ~ log(a1) + dose"}, ()),
    "correlate": ("correlate", {}, ("NADA's cenken",)),
    "describe": ("describe", {}, ("NADA", "lifelines")),
    **{
        name: ("impute", {"method": name, "response": "score"}, ())
        for name in ("smi_knn", "smi_ld", "nmi")
    },
    "train": ("train", {"response": "score"}, ()),
    "predict": ("predict", {}, ()),
}
_EARLIER = {
    "pool": ("imputation", "impute", _LINEAR),
    "predict": ("model", "train", {"response": "score", "method": "ni"}),
}


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    """The quickest of as many runs as begin within three seconds."""
    times: list[float] = []
    while sum(times) < 3 and len(times) < 7:
        start, outcome = time.perf_counter(), action()
        times.append(time.perf_counter() - start)
    return min(times), outcome


def command(words: list[Any], cap: float) -> tuple[float, float] | str:
    """Its seconds and its peak memory in MB, or why there are none."""
    start, process = (
        time.perf_counter(),
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
    )
    (timer := threading.Timer(cap, process.kill)).start()
    peak = 0
    while process.poll() is None:
        with suppress(OSError, IndexError):  # a fork's own account would count this process too
            peak = int(
                Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            )
        time.sleep(0.02)
    timer.cancel()
    if (seconds := time.perf_counter() - start) >= cap:
        return f"over {cap:g} s"
    return (
        f"failed with status {process.returncode}" if process.returncode else (seconds, peak / 1024)
    )


class Bench:
    def __init__(self, client: httpx.Client, folder: Path, given: argparse.Namespace) -> None:
        self.client, self.folder, self.given, self.file = (
            client,
            folder,
            given,
            folder / "table.csv",
        )
        self.peers: dict[str, tuple[float, int, int] | None] = {}

    def post(self, kind: str, fields: dict[str, Any]) -> dict[str, Any]:
        request = {"kind": kind, "seed": 1} | fields
        job = (
            self.client.post("/v1/jobs", json=request, headers={"Prefer": "wait=300"})
            .raise_for_status()
            .json()
        )
        self.client.get(job["links"]["result"]).raise_for_status()
        return job

    def peer(self, name: str, m: int, sweeps: int) -> float | None:
        """It runs once for a table. Its work is proportional to the imputations, or the sweeps."""
        if name not in self.peers:
            is_python, here = name.startswith("lifelines"), Path(__file__).parent
            start = (
                [self.given.lifelines, here / "lifelines_peer.py"]
                if is_python
                else ["Rscript", here / "peers.R"]
            )
            self.peers[name] = None
            with suppress(OSError, subprocess.SubprocessError):
                said = subprocess.check_output(
                    [*start, name, str(m), str(sweeps), self.file],
                    stderr=subprocess.DEVNULL,
                    timeout=self.given.peer_cap,
                )
                self.peers[name] = float(said), m, sweeps
        if not (known := self.peers[name]):
            return None
        return known[0] * (sweeps / known[2] if name == "MCMCglmm" else m / known[1])

    def row(self, name: str, dataset: str) -> str:
        (kind, fields, peers), source = JOBS[name], None
        words, remote = (
            [] if kind == "pool" else [self.file],
            {} if kind == "pool" else {"dataset": dataset},
        )
        if kind in _EARLIER:
            field, earlier, own = _EARLIER[kind]
            source = run(earlier, self.file, own | {"seed": 1})
            source.save(self.folder / "earlier.sublod")
            words.insert(0, self.folder / "earlier.sublod")
            remote[field] = self.post(earlier, own | {"dataset": dataset})["id"]
        words += [f"--set={key}={json.dumps(value)}" for key, value in fields.items()]
        words += [f"--{key}={fields[key]}" for key in ("formula", "response") if key in fields]
        if isinstance(cli := command([*SUBLOD, kind, *words, "--seed=1"], self.given.cap), str):
            return cli
        python, outcome = timed(lambda: run(kind, self.file, fields | {"seed": 1}, source))
        http, job = timed(lambda: self.post(kind, fields | remote))
        table = job["links"].get("imputations", job["links"]["estimates"])
        report, download = (
            self.client.get(own).raise_for_status().elapsed.total_seconds()
            for own in (job["links"]["report"], table)
        )
        self.client.delete(job["links"]["self"])
        m, sweeps = (
            (outcome.result.m, outcome.result.diagnostics.sweeps) if peers == _IMPUTERS else (1, 1)
        )
        others = sorted((own, each) for each in peers if (own := self.peer(each, m, sweeps)))
        fastest = (
            f"{others[0][1]} {others[0][0]:.3g} s ({others[0][0] / python:.3g}x)"
            if others
            else "none ended" * bool(peers)
        )
        times = " | ".join(f"{each:.3g}" for each in (python, http, cli[0], report, download))
        return f"{times} | {cli[1]:.0f} | {fastest}"

    def size(self, size: str) -> None:
        self.file.write_bytes(data := as_csv(lab_table(*SIZES[size])))
        self.peers.clear()
        upload, reply = timed(lambda: self.client.post("/v1/datasets", files={"file": data}))
        print(f"| {size} | upload | | {upload:.3g} |", flush=True)
        for name in self.given.jobs:
            print(f"| {size} | {name} | {self.row(name, reply.json()['id'])} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--cap", type=float, default=280, help="seconds for a job")
    parser.add_argument("--peer-cap", type=float, default=60, help="for the timed part of a peer")
    parser.add_argument("--lifelines", default=sys.executable, help="a Python that has it")
    warm_up()
    print("| size | job | Python | HTTP | command | report | download | peak MB | fastest peer |")
    print("|---" * 9 + "|")
    with one_core_service() as client, tempfile.TemporaryDirectory() as folder:
        bench = Bench(client, Path(folder), parser.parse_args())
        for size in bench.given.sizes:
            bench.size(size)
