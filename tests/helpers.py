import csv
import io
import json
import re
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from benchmarks import services
from benchmarks.designs import as_csv, gaussian_table
from benchmarks.direct import impute_here, run_here
from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn, Mapping
from sublod.schemas.jobs import OPTIONS, ImputeOptions
from sublod.tables.as_text import as_read
from sublod.tables.export.frames import completed, stacked
from sublod.tables.export.writers import write
from sublod.tables.reading import table_from_file, table_from_json

ROOT = Path(__file__).parents[1]
WELLS = ROOT / "sublod" / "examples" / "wells.csv"


def make_table(columns, **options):
    columns = {name: np.asarray(cells, dtype=object).tolist() for name, cells in columns.items()}
    return table_from_json(DatasetIn(columns=columns, **options))


def impute(table, *formulas, seed=1, family="gaussian", **options):
    analyses = [{"formula": formula, "family": family} for formula in formulas]
    return impute_here(
        ImputeOptions(kind="impute", seed=seed, **{"analyses": analyses} | options), table
    )


def estimates(result, *terms):
    """Those of the first analysis."""
    found = {row.term: row.estimate for row in result.analyses[0].pooled}
    return [found[term] for term in terms or found]


def run(kind, table, seed=1, **options):
    """The result of any kind of job, as a client would get it."""
    return json.loads(run_here(OPTIONS[kind](kind=kind, seed=seed, **options), table)["result"])


def codes(result):
    return [notice["code"] for notice in result["notices"]]


def notices(holder):
    """The columns that the notices of each code name."""
    found = {}
    for notice in holder.notices:
        found.setdefault(notice.code, []).extend(notice.columns)
    return found


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Api:
    def __init__(self, client):
        self.get, self.post, self.delete = client.get, client.post, client.delete
        self.put, self.url = client.put, str(client.base_url)

    def upload(self, data, limits=b"", **options):
        files = {"file": data, "limits": limits}
        reply = self.post("/v1/datasets", files=files, data={"options": json.dumps(options)})
        assert reply.status_code == 201, reply.text
        return reply.json()

    def submit(self, wait=60, kind="impute", **request):
        headers = {"Prefer": f"wait={wait}"}
        reply = self.post("/v1/jobs", json={"kind": kind, **request}, headers=headers)
        assert reply.status_code == 202, reply.text
        return reply.json()

    def job(self, job, wait=0):
        return self.get(job["links"]["self"], headers={"Prefer": f"wait={wait}"}).json()

    def result(self, job):
        job = self.job(job, wait=60)
        assert job["status"] == "successful", job
        return self.get(job["links"]["result"]).json()

    def slow_job(self, iterations):
        """A job in four tasks, which each take about a millisecond an iteration."""
        dataset = self.upload(as_csv(gaussian_table(np.random.default_rng(0), 1500, 12)))
        return self.submit(wait=0, dataset=dataset["id"], m=4, iterations=iterations, seed=5)


def stacked_csv(table, imputations, original=False):
    return b"".join(write("csv", {"": stacked(table, imputations, False, original)}))


def completed_csv(table, imputations):
    return b"".join(write("csv", {"": completed(table, imputations, False, None)}))


def read(data, limits="", **mapping):
    data = data.encode() if isinstance(data, str) else data
    return table_from_file(data, Mapping(**mapping), limits.encode())


def cells(table, *names):
    """Columns as an export would write them."""
    found = {name: as_read(table.by_name[name]).to_list() for name in names or table.by_name}
    return found[names[0]] if len(names) == 1 else found


def refusal(data, limits="", **mapping):
    with pytest.raises(InputError) as caught:
        read(data, limits, **mapping)
    return caught.value


def workbook(**sheets):
    """A cell is a value, or a pair of a value and its number format."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for i, row in enumerate(rows, 1):
            for j, cell in enumerate(row, 1):
                value, code = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(i, j, value)
                written.number_format = code or written.number_format
    book.save(file)
    return file.getvalue()


@contextmanager
def serving(folder, **settings):
    with (
        services.serve(folder, 1, lease_seconds=2, **settings) as running,
        running.client() as client,
    ):
        yield Api(client), running


def examples_of(page, language):
    """All of a docs page's blocks in one language."""
    text = (ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
