import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil

from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import Api, eventually

SUBLOD = [sys.executable, "-m", "sublod.cli"]
ENV = {key: value for key, value in os.environ.items() if key != "SUBLOD_REDIS_URL"}
ENV["SUBLOD_LEASE_SECONDS"] = "2"


def serve_command(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return [
        *SUBLOD,
        "serve",
        "--port",
        str(port),
        "--data-dir",
        str(folder),
        "--workers",
        "1",
    ], port


@contextmanager
def serving(folder):
    command, port = serve_command(folder)
    with subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "ready" in process.stdout.readline()
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False
            ) as client:
                yield Api(client), psutil.Process(process.pid)
        finally:
            process.terminate()


def test_serve_keeps_its_data_restarts_its_parts_and_leaves_nothing_running(tmp_path):
    with serving(tmp_path) as (api, launcher):
        family = launcher.children(recursive=True)
        sockets = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert [c.laddr.ip for c in sockets] == ["127.0.0.1"]
        job = api.submit(dataset=EXAMPLE_DATASET)
        result = api.result(job)

        second = subprocess.run(
            serve_command(tmp_path)[0], env=ENV, capture_output=True, check=False
        )
        assert (second.returncode, b"Another sublod" in second.stderr) == (1, True)

        next(p for p in family if "-server" in p.name()).kill()
        assert api.get(job["links"]["self"]).headers["retry-after"]
        eventually(lambda: api.get("/readyz").is_success)
        assert api.submit(dataset=EXAMPLE_DATASET)["status"] == "successful"
        unfinished = api.slow_job(300)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            assert process.status() == psutil.STATUS_ZOMBIE

    with serving(tmp_path) as (api, _):
        assert api.result(job) == result
        assert api.result(unfinished)["m"] == 4


def test_a_part_alone_asks_for_its_redis():
    ended = subprocess.run([*SUBLOD, "api"], env=ENV, capture_output=True, text=True, check=False)
    assert (ended.returncode, "Set SUBLOD_REDIS_URL" in ended.stderr) == (1, True)
