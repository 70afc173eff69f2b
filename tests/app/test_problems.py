import pytest

from sublod.schemas.datasets import EXAMPLE_DATASET

JSON = {"Content-Type": "application/json"}
IMPUTE = {"kind": "impute", "dataset": EXAMPLE_DATASET}
NOBODY = "0" * 32


def problem(reply, status):
    assert (reply.status_code, reply.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert reply.json()["status"] == status
    return reply.json()


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("datasets", {"columns": {"x": [1, 2, "3?"]}}, {"column": "x", "row": 3}),
        ("datasets", {"columns": {"x": [1, [2]]}}, {"column": "x", "row": 2}),
        ("datasets", {"columns": {"x": [1], "y": []}}, {"code": "ragged_table", "column": "y"}),
        (
            "datasets",
            {"rows": [{"x": 1}], "analytes": {"x": {"lod": "a"}}},
            {"field": "analytes.x.lod"},
        ),
        ("datasets", {"columns": {str(i): [1] for i in range(5001)}}, {"code": "table_too_large"}),
        ("jobs", IMPUTE | {"m": 0}, {"field": "m"}),
        ("jobs", IMPUTE | {"m": 1000, "iterations": 10_000}, {"code": "job_too_large"}),
        ("jobs", IMPUTE | {"iteration": 5}, {"field": "iteration"}),
        ("jobs", IMPUTE | {"dataset": NOBODY}, {"field": "dataset"}),
        ("jobs", IMPUTE | {"analyses": [{"formula": "lead ~ ("}]}, {"field": "analyses.0.formula"}),
        (
            "jobs",
            {"kind": "fit", "dataset": EXAMPLE_DATASET, "formula": "lead ~ zinc * site"},
            {"field": "formula"},
        ),
        (
            "jobs",
            {"kind": "describe", "dataset": EXAMPLE_DATASET, "quantiles": [2]},
            {"field": "quantiles.0"},
        ),
        (
            "jobs",
            {"kind": "correlate", "dataset": {"columns": {"x": ["<1"] * 4, "y": [1, 2, 3, 4]}}},
            {"column": "x"},
        ),
        ("jobs", {"kind": "guess"}, {"field": "kind"}),
        (
            "jobs",
            {"kind": "pool", "imputation": NOBODY, "analyses": [{"formula": "a~b"}]},
            {"field": "imputation"},
        ),
        ("pool", {"estimates": [1, 2], "variances": [1, -1]}, {"field": "variances.1"}),
        ("pool", {"estimates": [1, 2], "variances": [1]}, {"code": "invalid_request"}),
    ],
)
def test_a_refusal_names_its_cause(api, path, body, expected):
    assert expected.items() <= problem(api.post(f"/v1/{path}", json=body), 422).items()


@pytest.mark.parametrize(
    "body",
    [
        '{"columns": {"x": [NaN, 1]}}',
        '{"columns": {"x": [1e999, 1]}}',
        '{"columns": {"x": ["\\ud800"]}}',
        '{"columns": ' + "[" * 100_000,
        "",
    ],
    ids=["NaN", "infinity", "half a character", "deep", "empty"],
)
def test_broken_json(api, body):
    assert (
        problem(api.post("/v1/datasets", content=body, headers=JSON), 422)["code"]
        == "invalid_request"
    )


def test_other_errors_are_problem_details_too(api):
    assert (
        "8 MiB"
        in problem(api.post("/v1/datasets", content=b" " * 9_000_000, headers=JSON), 413)["detail"]
    )
    chunks = iter([b" " * 3_000_000] * 3)
    assert (
        problem(api.post("/v1/datasets", content=chunks, headers=JSON), 413)["code"] == "too_large"
    )
    problem(api.post("/v1/datasets", content="x", headers={"Content-Type": "text/plain"}), 415)
    problem(api.post("/v1/datasets", files={"options": b"{}"}), 422)
    problem(api.get("/v1/pool"), 405)
    for path in (
        "nowhere",
        f"v1/datasets/{NOBODY}",
        f"v1/jobs/{NOBODY}",
        f"v1/jobs/{NOBODY}/events",
    ):
        problem(api.get(f"/{path}"), 404)
    problem(api.delete(f"/v1/jobs/{NOBODY}"), 404)
