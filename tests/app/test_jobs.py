import json

import numpy as np
import pytest

from benchmarks.designs import as_csv, gaussian_table, skewed
from sublod.schemas.datasets import EXAMPLE_DATASET, DatasetOptions
from sublod.tables.build import table_from_csv
from sublod.tables.export import stacked_csv
from tests.helpers import csv_rows, impute, run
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
    table = table_from_csv(data, DatasetOptions())
    result, imputations = impute(table, "v1 ~ v0", seed=3)
    assert api.result(job) == result.model_dump(mode="json")
    assert api.get(job["links"]["imputations"]).content == b"".join(
        stacked_csv(table, imputations, False)
    )


def test_pool_analyses_the_same_imputations(api):
    source = api.submit(dataset=EXAMPLE_DATASET, analyses=ANALYSES)
    analyses = [*ANALYSES, {"formula": "log(zinc) ~ site"}]
    pooled = api.result(api.submit(kind="pool", imputation=source["id"], analyses=analyses))
    assert pooled["analyses"][0] == api.result(source)["analyses"][0]
    assert pooled["analyses"][1]["tests"][0]["term"] == "site"


def test_pool_refuses_a_variable_that_the_imputation_did_not_hold(api):
    source = api.submit(dataset=EXAMPLE_DATASET, columns=["lead", "zinc"])
    reply = api.post(
        "/v1/jobs", json={"kind": "pool", "imputation": source["id"], "analyses": ANALYSES}
    )
    assert (reply.status_code, reply.json()["column"]) == (422, "site")


@pytest.mark.skipif(not has_r(), reason="needs R with mice, mitml and jsonlite")
def test_r_loads_the_download_and_pools_it_to_the_same_numbers(api, tmp_path):
    saved = json.loads((HERE / "pooling.json").read_text())
    analyses = [{"formula": r["formula"], "family": r["family"]} for r in saved]
    job = api.submit(dataset={"columns": columns()}, analyses=analyses, seed=9, m=12)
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


def test_pool_refuses_a_factor_whose_gaps_were_filled_as_numbers(api):
    dataset = {"columns": EXAMPLE_DATASET["columns"] | {"dose": [None, 1, 2, 3] * 3}}
    request = {"kind": "pool", "imputation": api.submit(dataset=dataset)["id"]}
    reply = api.post("/v1/jobs", json=request | {"analyses": [{"formula": "lead ~ factor(dose)"}]})
    assert "did not hold 'factor(dose)'" in reply.json()["detail"]


def test_pairs_shared_among_workers_give_the_result_of_one_process(api):
    data = as_csv(gaussian_table(np.random.default_rng(2), 200, 45))
    job = api.submit(kind="correlate", dataset=api.upload(data)["id"], seed=1)
    assert api.result(job) == run("correlate", table_from_csv(data, DatasetOptions()))
    assert set(api.job(job)["links"]) == {"self", "events", "result"}


def test_pool_imputes_again_where_the_stored_draws_were_widened(api):
    dataset = api.upload(as_csv(skewed(np.random.default_rng(0), 800, 3)))["id"]
    request, analyses = {"dataset": dataset, "seed": 1, "m": 8}, [{"formula": "log(v1) ~ log(v0)"}]
    source = api.submit(**request)
    assert api.result(source)["provenance"]["settings"]["widened"] == ["v0", "v1", "v2"]
    later = api.result(api.submit(kind="pool", imputation=source["id"], analyses=analyses))
    assert later["analyses"] == api.result(api.submit(**request, analyses=analyses))["analyses"]
    assert (later["kind"], later["notices"][-1]["code"]) == ("pool", "imputed_again")
