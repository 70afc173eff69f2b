"""What a LIMS relies on: previews, saved mappings, idempotency keys, references and listings."""

import json
import re
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import csv_rows

ROOT = Path(__file__).parents[2]
LONG = b"Export 12\nWell,Test,Result,Q,MDL\nw1,Pb,,L,0.5\nw1,Zn,7,,1\nw2,Pb,1.2,,0.5\nw2,Zn,3,,1\n"
DESCRIBE = {"kind": "describe", "dataset": EXAMPLE_DATASET}


def test_a_preview_proposes_a_mapping_that_can_be_amended_saved_and_used(api):
    before = api.get("/v1/datasets?limit=1").json()
    shown = api.post("/v1/datasets/preview", files={"file": LONG}).json()
    assert (shown["error"]["code"], shown["source"][0][0]) == ("ambiguous_blank", "Export 12")
    assert shown["mapping"].items() >= {"layout": "long", "flag": ["Q"], "lod": ["MDL"]}.items()
    mapping = shown["mapping"] | {"flags": {"nondetect": ["L"]}}
    assert [api.put("/v1/mappings/north", json=mapping).status_code for _ in "ab"] == [201, 200]
    shown = api.post("/v1/datasets/preview?mapping=north", files={"file": LONG}).json()
    assert shown["rows"] == [["w1", "<0.5", "7"], ["w2", "1.2", "3"]]
    assert api.get("/v1/datasets?limit=1").json() == before

    assert api.upload(b"A longer\ntitle\n" + LONG, mapping="north")["columns"] == shown["columns"]
    inline = {"mapping": "north", "rows": csv_rows(LONG.decode().partition("\n")[2])}
    assert api.result(api.submit(kind="describe", dataset=inline))["summaries"][0]["n_left"] == 1
    assert "north" in api.get("/v1/mappings").json()["saved"]
    assert api.delete("/v1/mappings/north").status_code == 204
    assert (
        api.post("/v1/datasets?mapping=north", files={"file": LONG}).json()["code"]
        == "unknown_mapping"
    )


def test_presets_can_be_read_and_not_changed(api):
    assert api.get("/v1/mappings/wqp").json()["mapping"]["value"] == ["ResultMeasureValue"]
    assert api.put("/v1/mappings/wqp", json={}).status_code == 409
    assert (
        api.post("/v1/datasets?mapping=wqp", files={"file": LONG}).json()["code"]
        == "preset_does_not_fit"
    )


@pytest.mark.parametrize("media", ["application/json", "application/fhir+json"])
def test_fhir_as_the_body(api, media):
    body = {"resourceType": "Observation", "status": "final", "code": {"text": "Pb"}}
    body["valueQuantity"] = {"value": 1, "comparator": "<"}
    reply = api.post("/v1/datasets", content=json.dumps(body), headers={"Content-Type": media})
    assert [(c["name"], c["n_left"]) for c in reply.json()["columns"]] == [("Pb", 1)]


@pytest.mark.parametrize(
    ("path", "same", "other"),
    [
        ("/v1/jobs", {"json": DESCRIBE}, {"json": DESCRIBE | {"seed": 1}}),
        ("/v1/datasets", {"files": {"file": b"x\n1\n<2"}}, {"files": {"file": b"x\n1\n<3"}}),
    ],
)
def test_an_idempotency_key_creates_once(api, path, same, other):
    headers = {"Idempotency-Key": uuid.uuid4().hex, "Prefer": "wait=30"}
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: api.post(path, headers=headers, **same), range(6)))
    (id,) = {reply.json()["id"] for reply in replies}
    assert api.post(path, headers=headers, **same).headers["Idempotent-Replayed"] == "true"
    assert api.post(path, headers=headers, **other).json()["code"] == "idempotency_key_reused"
    api.delete(f"{path}/{id}")
    assert api.post(path, headers=headers, **other).json()["id"] != id


def test_jobs_are_listed_by_reference_and_label_in_pages_that_new_jobs_do_not_shift(api):
    order = f"order/{uuid.uuid4().hex}: é"
    jobs = [api.submit(**DESCRIBE, reference=order, labels={"site": "ab"[i % 2]}) for i in range(5)]
    ids = [job["id"] for job in reversed(jobs)]

    def listed(**filters):
        page = api.get("/v1/jobs", params={"reference": order} | filters).json()
        return [job["id"] for job in page["items"]], page["next_cursor"]

    assert listed(label="site=b", status="successful", kind="describe") == (ids[1::2], None)
    assert listed(label="plate") == listed(status="failed") == ([], None)
    assert (
        listed(created_after=jobs[1]["created"], created_before=jobs[4]["created"])[0] == ids[1:3]
    )
    first, cursor = listed(limit=3)
    api.submit(**DESCRIBE, reference=order)
    api.delete(f"/v1/jobs/{first[-1]}")
    assert (first, listed(limit=3, cursor=cursor)) == (ids[:3], (ids[3:], None))
    assert api.get("/v1/jobs?cursor=x").status_code == 422


def test_a_clients_marks_are_no_part_of_a_result(api):
    results = []
    for marks in ({}, {"reference": "r", "labels": {"a": "b"}}):
        job = api.submit(dataset=EXAMPLE_DATASET, seed=1, m=3, **marks)
        pooled = api.submit(kind="pool", imputation=job["id"], derived=[{"of": "lead"}], **marks)
        results.append(json.dumps([api.result(job), api.result(pooled)]).replace(job["id"], ""))
    assert results[0] == results[1]


def test_the_lims_page_runs_as_it_is_written(api, tmp_path):
    page = (ROOT / "docs" / "lims.md").read_text().partition("## Webhooks")[0]
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    script = script.replace("http://127.0.0.1:8000", api.url.rstrip("/"))
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], cwd=tmp_path, check=True)
    rows = csv_rows((tmp_path / "cells.csv").read_text())
    assert {row["status"] for row in rows} == {"detected", "nondetect"}
    assert len(csv_rows((tmp_path / "estimates.csv").read_text())) == 2
