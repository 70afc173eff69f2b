"""Workbooks and Parquet, and files that are damaged."""

import io
import random
import zipfile
from contextlib import suppress
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sublod import limits
from sublod.analyses.provenance import input_hash
from sublod.errors import InputError
from tests.helpers import cells, notices, read, refusal, workbook

CSV = "id,date,Pb,Zn\n007,2024-01-05,<0.2,1.234\nNA,2024-02-11,1.5,<0.05\n"
ROWS = [
    ["id", "date", "Pb", "Zn"],
    [(7, "000"), datetime(2024, 1, 5), (0.2, '"<"0.0'), 1.234],
    ["NA", datetime(2024, 2, 11), 1.5, "< 0,05"],
]


def parquet():
    columns = {"id": ["007", "NA"], "date": [date(2024, 1, 5), date(2024, 2, 11)]}
    frame, file = (
        pl.DataFrame(columns | {"Pb": ["<0.2", "1.5"], "Zn": ["1.234", "<0.05"]}),
        io.BytesIO(),
    )
    frame.write_parquet(file)
    return file.getvalue()


def test_a_workbook_and_parquet_read_as_the_csv_does():
    titled = workbook(Cover=[["Report"], ["for a client"]], Data=[["Metals"], [], *ROWS])
    assert {input_hash(read(each)) for each in (CSV, workbook(Data=ROWS), titled, parquet())} == {
        input_hash(read(CSV))
    }


def test_typed_numbers_do_not_tell_what_a_comma_in_text_means():
    assert refusal(workbook(Data=[["x"], [0.25], ["<1,500"]])).code == "ambiguous_number"


def test_sheets_are_pointed_out_and_joined_or_stacked_on_request():
    first = [["id", "Pb"], ["a", 1], ["b", "<2"]]
    book = workbook(A=first, B=[["id", "Zn"], ["b", 5], ["c", 6]], C=[["id", "Pb"], ["d", 7]])
    assert (read(book).n_rows, "sheets_not_read" in notices(read(book))) == (2, True)
    assert cells(read(book, sheet=["A", "B"])) == {
        "id": ["a", "b", "c"], "Pb": ["1", "<2", None], "Zn": [None, "5", "6"],
    }  # fmt: skip
    assert cells(read(book, sheet=["a", "c"]), "Pb", "sheet") == {
        "Pb": ["1", "<2", "7"],
        "sheet": list("AAC"),
    }
    assert refusal(book, sheet="D").code == "unknown_sheet"


def test_limits_on_a_sheet_of_their_own():
    book = workbook(
        Limits=[["Analyte", "LOD"], ["Pb", 0.5]], Data=[["id", "Pb"], ["a", "ND"], ["b", 2]]
    )
    assert cells(read(book, limits_sheet="limits"), "Pb") == ["<0.5", "2"]


def test_a_merged_cell_holds_for_all_its_rows():
    rows = [["Sample", "Analyte", "Result"], ["a", "Pb", 1], [None, "Zn", 2], ["b", "Pb", 3]]
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(Data=rows))), io.BytesIO()
    book.active.merge_cells("A2:A3")
    book.save(file)
    assert cells(read(file.getvalue()), "Zn") == ["2", None]


def test_a_formula_with_no_stored_result_is_not_taken_for_a_blank():
    error = refusal(workbook(Data=[["x", "y"], [1, "=A2*2"], [2, 3]]))
    assert (error.code, "B2" in str(error)) == ("uncalculated_formula", True)


def test_a_workbook_past_a_limit_is_refused(monkeypatch):
    for limit in ("UNZIPPED_BYTES", "WORKBOOK_CELLS"):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 10)
            assert refusal(workbook(Data=ROWS)).code == "table_too_large"


def _with_damaged_sheet(damage):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(Data=ROWS))) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, damage(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


@pytest.mark.parametrize("make", [_with_damaged_sheet, lambda damage: damage(parquet())])
def test_a_damaged_file_is_refused_or_read(make):
    rng, outcomes = random.Random(1), set()

    def damage(data):
        at = rng.randrange(4, len(data))
        return data[:at] + rng.choice([b"9", b"<", b"\xff", b""]) + data[at + 1 :]

    for _ in range(40):
        try:
            outcomes.add(read(make(damage)).n_rows > 0)
        except InputError as error:
            outcomes.add(error.code)
    assert "bad_file" in outcomes


WORDS = ["", "", "1", "2.5", "<1", "ND", "U", "<", "a", "Pb", "Zn", "mg/L", "ug/L", "LOD", "LOQ"]
WORDS += ["Sample", "Analyte", "Result", "Unit", "Flag", "Pb_flag", "Mean", "x_lo", "x_hi", '"']


@settings(max_examples=400)
@given(
    st.integers(1, 5).flatmap(
        lambda width: st.lists(
            st.lists(st.sampled_from(WORDS), min_size=width, max_size=width), max_size=6
        )
    ),
    st.sampled_from([{}, {}, {"layout": "long"}, {"layout": "transposed"}, {"header": 2}]),
)
def test_any_sheet_is_refused_or_becomes_intervals(rows, mapping):
    with suppress(InputError):
        table = read("\n".join(map(",".join, rows)), **mapping)
        assert {len(column.unknown) for column in table.columns} == {table.n_rows}
        assert all((c.lower <= c.upper).all() for c in table.columns if c.role == "analyte")
