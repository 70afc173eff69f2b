import json
import subprocess

import numpy as np
import pytest

from benchmarks.designs import as_csv, gaussian_table
from sublod.schemas.datasets import EXAMPLE_DATASET
from sublod.tables.reading import table_from_file
from tests.helpers import ROOT, WELLS, csv_rows, impute, run, stacked_csv
from tests.reference.compare import assert_agrees_with_r
from tests.reference.generate import HERE, columns, has_r, run_r

ANALYSES = [{"formula": "log(lead) ~ log(zinc) + site"}]


def test_a_job_from_submission_to_removal(api):
    dataset = api.post("/v1/datasets", json=EXAMPLE_DATASET).json()
    reply = api.post(
        "/v1/jobs", json={"kind": "impute", "dataset": dataset["id"], "analyses": ANALYSES}
    )
    job = reply.json()
    assert (reply.status_code, reply.headers["location"]) == (202, f"/v1/jobs/{job['id']}")
    result = api.result(job)
    assert (api.job(job)["progress"], result["method"]) == (1, "chained")
    assert [row["term"] for row in result["analyses"][0]["pooled"]] == [
        "(Intercept)",
        "log(zinc)",
        "siteb",
    ]
    assert len(result["analyses"][0]["per_imputation"]) == result["m"] >= 20

    again = api.submit(
        dataset=EXAMPLE_DATASET, analyses=ANALYSES, seed=result["provenance"]["seed"]
    )
    assert api.result(again) == result

    assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert len(csv_rows(api.get(job["links"]["imputations"]).text)) == 12 * result["m"]
    assert len(csv_rows(api.get(job["links"]["completed"] + "?format=csv").text)) == 12
    assert api.delete(job["links"]["self"]).status_code == 204
    assert {api.get(link).status_code for link in job["links"].values()} == {404}


def test_workers_give_the_bytes_that_one_process_does(api):
    data = as_csv(gaussian_table(np.random.default_rng(1), 1500, 15))
    job = api.submit(dataset=api.upload(data)["id"], seed=3, analyses=[{"formula": "v1 ~ v0"}])
    table = table_from_file(data)
    result, imputations = impute(table, "v1 ~ v0", seed=3)
    assert api.result(job) == result.model_dump(mode="json")
    assert api.get(job["links"]["imputations"]).content == stacked_csv(table, imputations)


@pytest.mark.skipif(not has_r(), reason="needs R with mice, mitml and jsonlite")
def test_r_loads_the_download_and_pools_it_to_the_same_numbers(api, tmp_path):
    saved = json.loads((HERE / "pooling.json").read_text())
    analyses = [{"formula": r["formula"], "family": r["family"]} for r in saved]
    job = api.submit(
        dataset={"columns": columns()}, analyses=analyses, seed=9, m=12, method="chained"
    )
    download = api.get(job["links"]["imputations"], params={"include_original": True})
    (tmp_path / "stacked.csv").write_bytes(download.content)
    theirs = json.loads(run_r("pooling.R", tmp_path / "stacked.csv"))
    for pair in zip(api.result(job)["analyses"], theirs, strict=True):
        assert_agrees_with_r(*pair)


def test_events_follow_a_job_to_its_end(api):
    lines = api.get(api.slow_job(700)["links"]["events"]).text.splitlines()
    states = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    progress = [state["progress"] for state in states]
    assert (states[-1]["status"], progress) == ("successful", sorted(progress))
    assert any(0 < share < 1 for share in progress)


def test_a_wait_that_runs_out_and_a_result_asked_for_too_early(api):
    job = api.slow_job(10_000)
    reply = api.get(job["links"]["self"], headers={"Prefer": "respond-async, wait=1"})
    assert (reply.json()["status"], reply.headers["preference-applied"]) == ("running", "wait=1")
    assert api.get(job["links"]["result"]).json()["code"] == "job_not_finished"
    assert api.delete(job["links"]["self"]).json()["status"] == "dismissed"
    assert api.get(job["links"]["result"]).json()["code"] == "job_dismissed"


def test_pooling_estimates_from_elsewhere(api):
    request = {"estimates": [13, 14, 15, 16, 17], "variances": [3, 4, 5, 6, 7]}
    assert api.post("/v1/pool", json=request).json()["pooled"][0]["df"] == pytest.approx(
        28.444, abs=1e-3
    )
    request = {"estimates": [[1, 2]] * 3, "variances": [[1, 4]] * 3, "terms": ["a", "b"]}
    row = api.post("/v1/pool", json=request).json()["pooled"][1]
    assert (row["term"], row["df"], row["ci_high"]) == ("b", None, pytest.approx(2 + 2 * 1.959964))


def test_pairs_shared_among_workers_give_the_result_of_one_process(api):
    data = as_csv(gaussian_table(np.random.default_rng(2), 200, 45))
    job = api.submit(kind="correlate", dataset=api.upload(data)["id"], seed=1)
    assert api.result(job) == run("correlate", table_from_file(data))
    assert set(api.job(job)["links"]) == {
        "self",
        "events",
        "result",
        "report",
        "estimates",
        "workbook",
    }


@pytest.mark.skipif(not has_r(), reason="needs R with mice, jsonlite and curl")
def test_the_r_example_continues_in_mice(api):
    command = ["Rscript", "examples/continue_in_mice.R", api.url.rstrip("/")]
    rows = csv_rows(subprocess.check_output(command, cwd=ROOT, text=True))
    analyses = [{"formula": "log(lead) ~ log(zinc) + land_use"}]
    job = api.submit(dataset=api.upload(WELLS.read_bytes())["id"], seed=1, analyses=analyses)
    for theirs, ours in zip(rows, api.result(job)["analyses"][0]["pooled"], strict=True):
        assert float(theirs["std.error"]) == pytest.approx(ours["std_error"])
