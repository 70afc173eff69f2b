"""What earlier releases stored must open. stored.py writes the fixtures."""

import json
import zipfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

from sublod.codec import FORMAT
from sublod.examples.simulators import SIMULATORS
from sublod.store.connection import connect
from tests.helpers import csv_rows


def restore(archive, redis):
    with redis.pipeline() as at_once:
        for name in archive.namelist()[1:]:
            (kind, key, field), value = map(unquote, name.split("/")), archive.read(name)
            if key == "sublod:counts" or key.count(":") == 1 or "taken" in key:
                continue  # the running service's own
            {
                "hash": at_once.hset,
                "zset": lambda key, member, score: at_once.zadd(key, {member: float(score)}),
                "set": lambda key, member, _: at_once.sadd(key, member),
                "string": lambda key, _, value: at_once.set(key, value),
            }[kind](key, field, value)
        at_once.execute()


def holds(new, old):
    """A later release may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_every_stored_record_opens_and_can_be_worked_with(api, service, format):
    with (
        zipfile.ZipFile(Path(__file__).with_name(f"format-{format}.zip")) as archive,
        connect(service.redis_url) as redis,
    ):
        answers = json.loads(archive.read("answers.json"))
        restore(archive, redis)
        ids = {
            name.split("/")[1][11:]
            for name in archive.namelist()
            if name.startswith("hash/sublod:job:")
        }
    for path, old in answers.items():
        read = json.loads if old.startswith("{") else csv_rows
        assert holds(read(api.get(path).text), read(old)), path

    jobs = [api.job({"links": {"self": f"/v1/jobs/{id}"}}, wait=30) for id in sorted(ids)]
    assert {job["status"] for job in jobs} == {"successful", "failed", "dismissed"}
    (waiting,) = api.get("/v1/jobs?reference=waiting").json()["items"]
    assert waiting["status"] == "successful"
    rows = SIMULATORS["bumps"](np.random.default_rng(0), 40).dataset()
    for job in (each for each in jobs if each["status"] == "successful"):
        old = api.result(job)
        if job["kind"] == "predict":
            again = api.submit(
                kind="predict", model=old["provenance"]["settings"]["model"], dataset=rows
            )
            assert api.result(again)["predictions"] == pytest.approx(old["predictions"])
        elif job["reference"] == "r":
            analyses = [{"formula": old["analyses"][0]["formula"]}]
            again = api.result(api.submit(kind="pool", imputation=job["id"], analyses=analyses))
            assert again["analyses"][0]["pooled"][1] == pytest.approx(
                old["analyses"][0]["pooled"][1]
            )
