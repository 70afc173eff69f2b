import numpy as np
import pytest

from benchmarks.designs import as_csv, skewed
from benchmarks.studies import exposures
from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import codes, csv_rows

LOGISTIC = {"formula": "case ~ log(a) + age", "family": "binomial"}


@pytest.fixture(scope="module")
def study(api):
    columns = exposures(np.random.default_rng(0), "binomial", 120)
    columns |= {"plate": [*"pqrstu"] * 20, "dose": ["", "1", "2", "3", "1"] * 24}
    return {"dataset": api.upload(as_csv(columns))["id"], "seed": 1, "m": 4, "iterations": 5}


def pool(api, source, **asked):
    return api.result(api.submit(kind="pool", imputation=source["id"], **asked))


def test_pool_analyses_the_same_imputations(api):
    first = {"formula": "log(lead) ~ log(zinc) + site"}
    source = api.submit(dataset=EXAMPLE_DATASET, analyses=[first])
    pooled = pool(api, source, analyses=[first, {"formula": "log(zinc) ~ site"}])
    assert pooled["analyses"][0] == api.result(source)["analyses"][0]
    assert pooled["analyses"][1]["tests"][0]["term"] == "site"


@pytest.mark.parametrize(
    ("stored", "asked", "again"),
    [
        ({}, {"analyses": [{"formula": "log(a) ~ log(b) + case"}]}, False),
        ({}, {"derived": [{"of": ["a", "b"], "by": "plate"}]}, False),
        ({}, {"panels": [{"formula": "log(analyte) ~ case", "columns": ["a", "b"]}]}, False),
        ({"analyses": [LOGISTIC]}, {"analyses": [LOGISTIC]}, False),
        (
            {"analyses": [LOGISTIC], "columns": ["b"]},
            {"analyses": [{"formula": "log(a) ~ log(b)"}]},
            False,
        ),
        (
            {"batch": "plate", "columns": ["a", "age"]},
            {"analyses": [{"formula": "log(a) ~ age + (1 | plate)"}]},
            False,
        ),
        ({}, {"analyses": [LOGISTIC]}, True),
        ({}, {"analyses": [{"formula": "age ~ log(a) * log(b)"}]}, True),
        ({}, {"analyses": [{"formula": "log(a) ~ I(age^2)"}]}, True),
        ({}, {"analyses": [{"formula": "log(a) ~ age + (1 | plate)"}]}, True),
        ({}, {"analyses": [{"formula": "log(a) ~ factor(dose)"}]}, True),
        ({}, {"derived": [{"of": "a", "by": ["plate", "case"]}]}, True),
        ({"columns": ["a", "b"]}, {"analyses": [{"formula": "log(a) ~ age"}]}, True),
        (
            {"analyses": [LOGISTIC]},
            {"analyses": [LOGISTIC | {"formula": "case ~ ns(log(a), 2)"}]},
            True,
        ),
    ],
)
def test_pool_imputes_again_just_where_the_stored_model_would_not_do(
    api, study, stored, asked, again
):
    later = pool(api, api.submit(**study, **stored), **asked)
    assert ("imputed_again" in codes(later)) == again
    if again:
        direct = api.result(api.submit(**study, **stored | asked))
        assert [later[key] for key in asked] == [direct[key] for key in asked]


def test_pool_imputes_again_where_the_stored_draws_were_widened(api):
    dataset = api.upload(as_csv(skewed(np.random.default_rng(0), 800, 3)))["id"]
    source = api.submit(dataset=dataset, seed=1, m=8)
    assert api.result(source)["provenance"]["settings"]["widened"] == ["v0", "v1", "v2"]
    later = pool(api, source, analyses=[{"formula": "log(v1) ~ log(v0)"}])
    assert (later["kind"], later["notices"][-1]["code"]) == ("pool", "imputed_again")


def test_selective_imputations_refuse_a_variable_that_they_did_not_hold(api):
    source = api.submit(
        dataset=EXAMPLE_DATASET, method="nmi", response="zinc", columns=["lead"], m=2, trees=2
    )
    request = {"kind": "pool", "imputation": source["id"], "analyses": [{"formula": "lead ~ site"}]}
    reply = api.post("/v1/jobs", json=request)
    assert (reply.status_code, reply.json()["column"]) == (422, "site")


def test_the_imputations_behind_each_analysis_can_be_downloaded(api, study):
    job = api.submit(**study, analyses=[LOGISTIC, {"formula": "log(a) ~ 1"}])
    rows = csv_rows(api.get(job["links"]["imputations"], params={"analysis": 1}).text)
    mean = np.log([float(row["a"]) for row in rows]).mean()
    assert api.result(job)["analyses"][1]["pooled"][0]["estimate"] == pytest.approx(mean)
    assert api.get(job["links"]["imputations"], params={"analysis": 2}).status_code == 404
