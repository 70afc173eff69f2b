import subprocess
from contextlib import suppress

import psutil
import pytest

from benchmarks.services import SUBLOD, environment, free_port
from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import eventually, serving


def refused(*words, **settings):
    ended = subprocess.run(
        [*SUBLOD, *words], env=environment(**settings), capture_output=True, check=False
    )
    assert ended.returncode == 1
    return ended.stderr.decode()


def test_serve_keeps_its_data_restarts_its_parts_and_leaves_nothing_running(tmp_path):
    with serving(tmp_path) as (api, running):
        family = running.process.children(recursive=True)
        sockets = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert [c.laddr.ip for c in sockets] == ["127.0.0.1"]
        job = api.submit(dataset=EXAMPLE_DATASET)
        result = api.result(job)

        assert "Another sublod" in refused(
            "serve", f"--port={free_port()}", f"--data-dir={tmp_path}"
        )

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
    assert "Set SUBLOD_REDIS_URL" in refused("api")


@pytest.mark.parametrize("command", ["serve", "api"])
def test_beyond_loopback_nothing_starts_without_a_key(command):
    assert "SUBLOD_API_KEYS" in refused(command, "--host=0.0.0.0", redis_url="unix:///none")


def test_a_weak_key_is_refused_and_not_repeated():
    said = refused("api", redis_url="unix:///none", api_keys="lab:hunter2")
    assert ("16 or more" in said, "hunter2" in said) == (True, False)
