import io

import openpyxl
import polars as pl
import pytest

from sublod.schemas.datasets import EXAMPLE_DATASET

TEXTS = ["007", "NA", "=1+1", "{=1+1}", "<r><t>x</t></r>", "@a", "http://a.example", *"vwxyz"]
DATASET = EXAMPLE_DATASET | {
    "columns": EXAMPLE_DATASET["columns"] | {"id": TEXTS, "gone": ["<1"] * 12}
}


@pytest.fixture(scope="module")
def job(api):
    derived = [{"statistic": "per_sample", "of": ["lead", "zinc"]}, {"of": "lead", "by": "site"}]
    analyses = [{"formula": "log(lead) ~ log(zinc) + site"}]
    return api.submit(dataset=DATASET, seed=1, m=40, analyses=analyses, derived=derived)


def download(api, job, name, format="parquet", **query):
    reply = api.get(job["links"][name], params={"format": format} | query)
    assert reply.status_code == 200, reply.text
    assert "content-length" not in reply.headers  # it streams
    if format == "xlsx":
        header, *rows = openpyxl.load_workbook(io.BytesIO(reply.content)).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    readers = {"parquet": pl.read_parquet, "csv": pl.read_csv}
    return reply.json() if format == "json" else readers[format](reply.content).to_dicts()


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("estimates", {}),
        ("imputations", {"include_original": True}),
        *(
            (name, {"layout": each})
            for name in ("imputations", "completed")
            for each in ("wide", "long")
        ),
    ],
)
def test_every_format_holds_the_same_table(api, job, name, query):
    expected = download(api, job, name, **query)
    for format in ("json", "xlsx", "csv"):
        rows = download(api, job, name, format, **query)
        for row, wanted in zip(rows, expected, strict=True):
            if format == "csv" and row["id"]:
                row["id"] = row["id"].removeprefix("'")
            close = {k: pytest.approx(v, rel=1e-14) for k, v in wanted.items() if type(v) is float}
            assert row == wanted | close


def test_each_cell_has_its_status_limit_and_interval(api, job):
    rows = download(api, job, "completed", layout="long")
    lead = [row for row in rows if row["analyte"] == "lead"]
    assert [row["id"] for row in lead] == TEXTS
    keys = ("status", "limit", "lower", "upper")
    assert [tuple(lead[i][key] for key in keys) for i in (0, 1, 2, 8)] == [
        ("detected", None, 1.2, 1.2),
        ("nondetect", 0.5, None, 0.5),
        ("missing", None, None, None),
        ("over_range", 10, 10, None),
    ]
    draws = [row["lead"] for row in download(api, job, "imputations") if row[".id"] == 2]
    assert sum(lead[1]["ci_low"] <= draw <= lead[1]["ci_high"] for draw in draws) == 36
    assert {(row["value"], row["limit"]) for row in rows if row["analyte"] == "gone"} == {(None, 1)}


def test_no_text_becomes_a_formula_or_a_link_in_a_workbook(api, job):
    book = openpyxl.load_workbook(
        io.BytesIO(api.get(job["links"]["completed"] + "?format=xlsx").content)
    )
    assert book.sheetnames == ["completed", "cells"]
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None), ("n", None)}
    assert set(TEXTS) <= {cell.value for cell in cells}


def test_estimates_are_those_of_the_result(api, job):
    rows, result = download(api, job, "estimates"), api.result(job)
    for row, pooled in zip(rows, result["analyses"][0]["pooled"], strict=False):
        assert row.items() >= pooled.items()
    assert [row["id"] for row in rows if row["term"] == "per_sample"] == TEXTS
    assert [row["group"] for row in rows if row["term"] == "mean"] == ["site = a", "site = b"]


@pytest.mark.parametrize(
    ("request_", "column"),
    [
        ({"kind": "fit", "formula": "log(lead) ~ log(zinc)"}, "std_error"),
        ({"kind": "correlate"}, "kendall_tau"),
        ({"kind": "describe", "by": "site"}, "statistic"),
        ({"kind": "impute", "m": 2}, None),
    ],
)
@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "json"])
def test_every_kind_of_job_has_estimates(api, request_, column, format):
    rows = download(api, api.submit(dataset=EXAMPLE_DATASET, **request_), "estimates", format)
    assert rows[0][column] is not None if column else rows == []


def test_a_table_that_no_sheet_holds_is_refused(api):
    job = api.submit(dataset={"columns": {"x": ["<1", *range(2, 2200)]}}, m=500, iterations=1)
    assert (
        api.get(job["links"]["imputations"] + "?format=xlsx").json()["code"] == "too_large_for_xlsx"
    )
