import json
import logging

import pytest

from benchmarks.services import api_alone, metric
from sublod.logs import start_logging
from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import Api

KEYS = {"ann": "a" * 20, "ann again": "A" * 20, "bo": "b" * 20, "default": "d" * 20}
DESCRIBE = {"kind": "describe", "dataset": EXAMPLE_DATASET}


@pytest.fixture(scope="module")
def guarded(service):
    keys = ",".join(f"{name.split()[0]}:{key}" for name, key in KEYS.items())
    with api_alone(service.redis_url, api_keys=keys, max_active_jobs=2, job_seconds=1) as running:
        yield running


@pytest.fixture
def as_(guarded):
    clients = {name: guarded.client(key) for name, key in KEYS.items()}
    yield {name: Api(client) for name, client in clients.items()}
    for client in clients.values():
        client.close()


def test_every_route_but_the_probes_needs_a_key(guarded):
    with guarded.client() as client:
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method in operations:
                for headers in ({}, {"Authorization": "Bearer " + "a" * 19}, {"X-API-Key": "ann"}):
                    reply = client.request(method, path, headers=headers)
                    assert reply.status_code == (200 if path in ("/healthz", "/readyz") else 401)
        assert client.get("/v1/jobs", headers={"X-API-Key": KEYS["bo"]}).is_success


def test_a_key_sees_only_its_own(as_):
    ann, bo = as_["ann"], as_["bo"]
    dataset = ann.post("/v1/datasets", json=EXAMPLE_DATASET).json()["id"]
    job = ann.submit(dataset=dataset, m=2, reference="r")
    ann.put("/v1/mappings/mine", json={})
    paths = [*job["links"].values(), f"/v1/datasets/{dataset}", "/v1/mappings/mine"]
    for path in paths:
        assert (bo.get(path).status_code, as_["ann again"].get(path).status_code) == (404, 200)
    assert {bo.delete(path).status_code for path in (paths[0], *paths[-2:])} == {404}
    for request, code in (
        ({"kind": "describe", "dataset": dataset}, "unknown_dataset"),
        (
            {"kind": "pool", "imputation": job["id"], "derived": [{"of": "lead"}]},
            "unknown_imputation",
        ),
        ({"kind": "predict", "model": job["id"], "dataset": EXAMPLE_DATASET}, "unknown_model"),
        (DESCRIBE | {"dataset": EXAMPLE_DATASET | {"mapping": "mine"}}, "unknown_mapping"),
    ):
        assert bo.post("/v1/jobs", json=request).json()["code"] == code
    assert (
        bo.get("/v1/jobs?reference=r").json()["items"]
        == bo.get("/v1/datasets").json()["items"]
        == []
    )
    assert bo.get("/v1/mappings").json()["saved"] == []
    once = {"json": DESCRIBE, "headers": {"Idempotency-Key": "k", "Prefer": "wait=9"}}
    assert ann.post("/v1/jobs", **once).json()["id"] != bo.post("/v1/jobs", **once).json()["id"]


def test_what_was_stored_without_keys_belongs_to_the_name_default(api, as_):
    path = api.submit(**DESCRIBE)["links"]["result"]
    assert [as_[name].get(path).status_code for name in ("default", "bo")] == [200, 404]


def test_a_key_has_only_so_many_jobs_and_each_only_so_much_time(as_):
    jobs = [as_["ann"].slow_job(10_000) for _ in range(2)]
    reply = as_["ann"].post("/v1/jobs", json=DESCRIBE)
    assert (reply.status_code, reply.json()["code"], "retry-after" in reply.headers) == (
        429,
        "too_many_jobs",
        True,
    )
    assert as_["bo"].submit(**DESCRIBE)["status"] == "successful"
    assert [as_["ann"].job(job, 30)["error"]["code"] for job in jobs] == ["out_of_time"] * 2
    assert as_["ann"].submit(**DESCRIBE)["status"] == "successful"


def test_requests_past_the_rate_are_refused_for_that_key_alone(service):
    keys = f"{KEYS['ann']} {KEYS['bo']}"
    with api_alone(service.redis_url, api_keys=keys, max_requests_per_second=0.01) as running:
        with running.client(KEYS["ann"]) as client:
            first, second = client.get("/v1/jobs"), client.get("/v1/jobs")
        assert (first.status_code, second.status_code) == (200, 429)
        assert 90 < int(second.headers["retry-after"]) <= 100
        with running.client(KEYS["bo"]) as client:
            assert client.get("/v1/jobs").is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example:8000"},
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_without_keys_no_page_of_another_origin_reads_or_submits(api, headers):
    assert api.get("/v1/jobs", headers=headers).status_code == 403
    assert api.post("/v1/datasets", files={"file": b"x\n1"}, headers=headers).status_code == 403
    assert api.get("/v1/jobs", headers={"Origin": api.url.rstrip("/")}).is_success


def test_the_log_is_json_with_ids_and_without_keys_or_data(guarded, as_):
    headers = {"X-Request-ID": "lims-7", "Prefer": "wait=9"}
    reply = as_["bo"].post("/v1/jobs", json=DESCRIBE | {"reference": "Private"}, headers=headers)
    as_["bo"].post("/v1/datasets", json={"columns": {"Private": [1, 2, "Private"]}})
    as_["bo"].get("/v1/jobs?reference=Private")
    as_["bo"].get("/v1/mappings/Private")
    text = guarded.log.read_text()
    (line,) = (
        each for each in map(json.loads, text.splitlines()) if each.get("request_id") == "lims-7"
    )
    assert (line["job_id"], line["owner"], line["status"]) == (reply.json()["id"], "bo", 202)
    assert reply.headers["x-request-id"] == "lims-7"
    assert not any(word in text for word in ("Private", *KEYS.values()))


def test_an_exception_is_logged_without_its_text(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "captureWarnings", lambda _: None)
    start_logging("warning")
    try:
        float("private")
    except ValueError:
        logging.getLogger("app").exception("failed")
    line = capsys.readouterr().err
    assert (json.loads(line)["exception"], "private" in line) == ("ValueError", False)


def test_metrics_count_jobs_and_requests(api):
    names = (
        'sublod_jobs_total{kind="describe",status="successful"}',
        'sublod_requests_total{method="POST",route="/v1/jobs"',
    )
    before = [metric(api, name) for name in names]
    api.submit(**DESCRIBE)
    assert [metric(api, name) - 1 for name in names] == before
    assert metric(api, "sublod_workers_ready") == 1
