"""Writes a record of every type to a fixture: python -m tests.store.stored

Run it once for each new format. The fixtures of earlier formats are never written again.
"""

import json
import tempfile
import threading
import zipfile
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.services import serve
from sublod.codec import FORMAT
from sublod.examples.simulators import SIMULATORS
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.store.connection import connect
from tests.helpers import Api
from tests.receiver import Receiver


def fill(api, hook):
    """Returns the paths whose answers must stay as they are."""
    dataset = api.post(
        "/v1/datasets", json=EXAMPLE_DATASET, headers={"Idempotency-Key": "k"}
    ).json()["id"]
    api.put("/v1/mappings/saved", json={"mapping": "wqp", "flags": {"nondetect": ["L"]}})
    same = {"dataset": dataset, "seed": 1}
    bumps = SIMULATORS["bumps"](np.random.default_rng(0), 40).dataset()
    imputed = api.submit(
        **same,
        m=3,
        analyses=[{"formula": "log(lead) ~ log(zinc)"}],
        reference="r",
        labels={"a": "b"},
        webhook=hook,
    )
    jobs = [
        imputed,
        api.submit(**same, m=3, batch="site", remove_batch=True),
        api.submit(kind="pool", imputation=imputed["id"], derived=[{"of": "lead"}]),
        api.submit(kind="fit", formula="log(lead) ~ log(zinc)", **same),
        api.submit(kind="correlate", **same),
        api.submit(kind="describe", **same),
        api.submit(dataset=bumps, seed=1, method="smi_knn", response="y", m=2, burn_in=0, trees=2),
    ]
    for method in ("auto", "smi_knn"):
        model = api.submit(
            kind="train",
            dataset=bumps,
            seed=1,
            response="y",
            method=method,
            trees=2,
            m=1,
            burn_in=0,
        )
        jobs += [model, api.submit(kind="predict", model=model["id"], dataset=bumps)]
    assert {job["status"] for job in jobs} == {"successful"}, jobs
    api.delete(api.submit(0, **same, m=900, iterations=5000)["links"]["self"])
    assert api.submit(**same, m=900, iterations=5000)["error"]["code"] == "out_of_time"
    links = [
        link
        for job in jobs
        for name, link in job["links"].items()
        if name not in ("self", "events")
    ]
    return [f"/v1/datasets/{dataset}", "/v1/mappings/saved", *links]


def read_key(redis, key):
    match redis.type(key):
        case b"hash":
            return "hash", redis.hgetall(key)
        case b"zset":
            return "zset", {
                member: repr(score).encode()
                for member, score in redis.zrange(key, 0, -1, withscores=True)
            }
        case b"set":
            return "set", dict.fromkeys(redis.smembers(key), b"")
        case b"string":
            return "string", {b"value": redis.get(key)}
    return "list", {}  # a queue, which the sweeper fills again


if __name__ == "__main__":
    with (
        Receiver() as receiver,
        tempfile.TemporaryDirectory() as folder,
        serve(
            Path(folder),
            1,
            job_seconds=4,
            webhook_allow=receiver.url,
            webhook_secret=receiver.secret,
        ) as running,
        running.client() as client,
        zipfile.ZipFile(
            Path(__file__).with_name(f"format-{FORMAT}.zip"), "x", zipfile.ZIP_LZMA
        ) as archive,
    ):
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        answers = {path: client.get(path).text for path in fill(Api(client), f"{receiver.url}/204")}
        for process in running.part("worker").children(recursive=True):
            process.suspend()
        Api(client).submit(0, kind="describe", dataset=EXAMPLE_DATASET, reference="waiting")
        archive.writestr("answers.json", json.dumps(answers))
        redis = connect(f"unix://{Path(folder, 'redis.sock').resolve()}")
        for key in sorted(redis.keys("sublod:*")):
            kind, fields = read_key(redis, key)
            for field, value in fields.items():
                archive.writestr("/".join([kind, quote(key, ":"), quote(field, ":")]), value)
