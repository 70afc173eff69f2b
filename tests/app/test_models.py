import json

import numpy as np

from benchmarks.direct import run_here
from sublod.examples.simulators import bumps
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import TrainOptions
from sublod.tables.reading import table_from_json
from tests.helpers import csv_rows

DATA = bumps(np.random.default_rng(0), 80).dataset()
QUICK = {"response": "y", "method": "smi_knn", "burn_in": 1, "m": 2, "trees": 3, "seed": 1}


def test_a_model_from_training_to_removal(api):
    model = api.submit(kind="train", dataset=DATA, **QUICK)
    here = run_here(TrainOptions(kind="train", **QUICK), table_from_json(DatasetIn(**DATA)))
    assert api.result(model) == json.loads(here["result"])

    row = {"x1": 0.3, "x2": 0.4, "x3": "ND", "x4": "ND", "x5": None, "x6": "ND"}
    job = api.submit(kind="predict", model=model["id"], dataset={"rows": [row]})
    answer = api.result(job)
    assert answer["lower"][0] < answer["predictions"][0] < answer["upper"][0]
    (filled,) = csv_rows(api.get(job["links"]["completed"]).text)
    assert (filled["x1"], float(filled["x3"]) < 0.25) == ("0.3", True)

    uploaded = api.upload(b"x1,x2,x3,x4,x5,x6\n0.3,0.4,<0.25,<0.25,,<0.25\n")
    from_file = api.result(api.submit(kind="predict", model=model["id"], dataset=uploaded["id"]))
    np.testing.assert_allclose(from_file["predictions"], answer["predictions"])

    def refusal(source):
        request = {"kind": "predict", "model": source["id"], "dataset": {"rows": [row]}}
        return api.post("/v1/jobs", json=request).json()["code"]

    assert refusal(job) == "no_model"
    assert api.delete(model["links"]["self"]).status_code == 204
    assert refusal(model) == "unknown_model"


def test_selective_imputations_are_pooled_without_intervals(api):
    source = api.submit(dataset=DATA, **QUICK)
    assert len(csv_rows(api.get(source["links"]["imputations"]).text)) == 160
    job = api.submit(kind="pool", imputation=source["id"], analyses=[{"formula": "y ~ x6"}])
    row = api.result(job)["analyses"][0]["pooled"][1]
    assert (row["spread"] > 0, row["ci_low"], row["p_value"]) == (True, None, None)
