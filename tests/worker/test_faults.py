"""One `sublod serve`, and one fault after another. benchmarks/chaos.py adds the random kills."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.designs import as_csv, gaussian_table
from benchmarks.services import api_alone, computing, environment, metric
from sublod.cli.private_redis import private_redis
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.store.connection import connect
from tests.helpers import eventually, serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process controls")
LOST = 'sublod_units_total{outcome="lost"}'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """On a disk of its own, where that is allowed."""
    path = tmp_path_factory.mktemp("disk")
    command = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", path]
    mounted = subprocess.run(command, capture_output=True, check=False).returncode == 0
    yield path
    if mounted:
        subprocess.run(["umount", path], check=True)


@pytest.fixture(scope="module")
def served(folder):
    with serving(folder, unit_memory_mb=80) as (api, running):
        yield api, running


@pytest.fixture
def api(served):
    served[1].wait_for("/readyz")
    return served[0]


@pytest.fixture
def running(served):
    return served[1]


@pytest.fixture
def redis(folder, api):
    with connect(f"unix://{(folder / 'redis.sock').resolve()}") as client:
        yield client


@pytest.fixture(scope="module")
def calm(served):
    return outputs(served[0], served[0].slow_job(800))


def outputs(api, job):
    return api.result(job), api.get(job["links"]["imputations"]).content


def under_way(api, running, iterations=800):
    job = api.slow_job(iterations)
    return job, eventually(lambda: api.job(job)["progress"] and computing(running.part("worker")))


@contextmanager
def frozen(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_a_frozen_worker_that_wakes_changes_nothing(api, running, calm):
    before, (job, _) = metric(api, LOST), under_way(api, running)
    with frozen(worker := running.part("worker"), *worker.children(recursive=True)):
        eventually(lambda: metric(api, LOST) > before)
    assert outputs(api, job) == calm


@pytest.mark.parametrize("level", [0, 1, 2], ids=["computation", "pool process", "consumer"])
def test_a_frozen_part_of_a_worker_is_replaced(api, running, calm, level):
    job, units = under_way(api, running)
    with frozen([units[0], *units[0].parents()][level]):
        assert outputs(api, job) == calm


def test_while_redis_is_frozen_the_answer_is_503_and_no_work_is_lost(api, running, calm):
    before, (job, _) = metric(api, LOST), under_way(api, running)
    with frozen(running.part("server")):
        for path in (job["links"]["self"], "/v1/jobs", "/readyz"):
            reply = api.get(path)
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "2")
        time.sleep(1)  # and so past the lease
    running.wait_for("/v1/jobs")
    assert (outputs(api, job), metric(api, LOST)) == (calm, before)


def test_sigterm_hands_the_unit_back(api, running, calm):
    before, (job, _) = metric(api, LOST), under_way(api, running)
    running.part("worker").terminate()
    assert (outputs(api, job), metric(api, LOST)) == (calm, before)


def test_a_small_job_does_not_wait_for_a_long_one(api, running):
    job, _ = under_way(api, running, 10_000)
    assert api.submit(dataset=EXAMPLE_DATASET)["status"] == "successful"
    assert api.job(job)["progress"] < 0.2
    api.delete(job["links"]["self"])


def test_a_job_that_needs_too_much_memory_fails_and_says_so(api):
    dataset = api.upload(as_csv(gaussian_table(np.random.default_rng(0), 30_000, 8)))["id"]
    job = api.submit(dataset=dataset, m=1000, iterations=1)
    assert job["error"]["code"] == "out_of_memory"
    api.delete(f"/v1/datasets/{dataset}")


@contextmanager
def full_redis(redis, folder):
    before = redis.config_get("maxmemory")["maxmemory"]
    redis.config_set("maxmemory", 500_000)
    yield
    redis.config_set("maxmemory", before)


@contextmanager
def full_disk(redis, folder):
    if not os.path.ismount(folder):
        pytest.skip("needs the right to mount a small disk")

    def reserve_is_given_up():
        """Redis may free space at any time, by rewriting its log."""
        free, kept = shutil.disk_usage(folder).free, (folder / "reserve").exists()
        if kept:
            with suppress(OSError), (folder / "other").open("ab") as other:
                other.write(bytes(free))
        return not kept

    try:
        eventually(reserve_is_given_up)
        yield
    finally:
        (folder / "other").unlink()


@pytest.mark.parametrize("full", [full_redis, full_disk])
def test_in_a_full_store_jobs_fail_with_the_reason_and_can_be_deleted(
    api, running, redis, folder, full
):
    done, (job, _) = api.submit(dataset=EXAMPLE_DATASET), under_way(api, running, 1500)
    with full(redis, folder):
        failure = eventually(lambda: api.get(job["links"]["self"]).json().get("error"))
        assert failure["code"] == "store_full"
        assert api.post("/v1/datasets", json=EXAMPLE_DATASET).json()["code"] == "store_full"
        assert api.result(done)["m"]
        assert api.delete(done["links"]["self"]).status_code == 204
    eventually(lambda: api.post("/v1/datasets", json=EXAMPLE_DATASET).is_success)
    assert api.submit(dataset=EXAMPLE_DATASET)["status"] == "successful"


def test_deleting_leaves_no_byte_in_redis_or_on_its_disk(api, redis, folder):
    redis.config_set("rdbcompression", "no")  # or the search below could miss it
    word = "sample-to-be-forgotten"
    columns = EXAMPLE_DATASET["columns"] | {word: [word] * 12}
    once = {"Idempotency-Key": word, "Prefer": "wait=30"}
    dataset = api.post("/v1/datasets", json={"columns": columns}, headers=once).json()["id"]
    request = {"kind": "impute", "dataset": dataset, "reference": word, "labels": {word: word}}
    job = api.post("/v1/jobs", json=request, headers=once).json()["id"]
    api.put(f"/v1/mappings/{word}", json={})

    def traces():
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != "reserve"]
        stored = subprocess.run(["cat", *files], capture_output=True, check=False).stdout
        return [each for each in (word, dataset, job) if each.encode() in stored]

    assert len(traces()) == 3
    for path in (f"datasets/{dataset}", f"jobs/{job}", f"mappings/{word}"):
        assert api.delete(f"/v1/{path}").status_code == 204
    eventually(lambda: not traces())
    assert not redis.keys("sublod:once:*")


def test_the_backup_page_runs_as_it_is_written(api, folder, tmp_path):
    job = api.submit(dataset=EXAMPLE_DATASET)
    page = (Path(__file__).parents[2] / "docs" / "backup.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[:2])
    script = script.replace("/srv/sublod", str(folder)).replace(
        "/srv/restored", str(tmp_path / "new")
    )
    env = environment() | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-ec", script.replace("sublod serve", ":")], cwd=tmp_path, env=env, check=True
    )
    with (
        private_redis(tmp_path / "new") as (url, _),
        api_alone(url) as restored,
        restored.client() as client,
    ):
        for name in ("result", "imputations"):
            assert client.get(job["links"][name]).content == api.get(job["links"][name]).content
