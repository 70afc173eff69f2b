from sublod.analyses.provenance import input_hash
from sublod.tables.filled import Imputations
from sublod.tables.reading import table_from_file
from tests.helpers import completed_csv, csv_rows, impute, make_table, stacked_csv


def test_the_stacked_table_keeps_rows_and_detects_in_order():
    cells = ["5", "<1", "<20", "3", "19", "<2", "4"]
    table = make_table({"x": cells})
    rows = csv_rows(stacked_csv(table, impute(table, m=3)[1], True).decode())
    assert [(row[".imp"], row[".id"]) for row in rows] == [
        (str(imp), str(id)) for imp in range(4) for id in range(1, 8)
    ]
    assert [row["x"] for row in rows[:7]] == ["5", "", "", "3", "19", "", "4"]
    for row, cell in zip(rows[7:], cells * 3, strict=True):
        assert 0 < float(row["x"]) < float(cell[1:]) if "<" in cell else row["x"] == cell


def test_cells_that_were_not_imputed_read_back_as_they_came():
    table = make_table(
        {
            "x": [0.1 + 0.2, "<1e-9", ">5", {"lower": 1, "upper": 2}, None],
            "id": [*"ab", 'c,"d', "e", "f"],
        }
    )
    written = completed_csv(table, Imputations(1, []))
    assert input_hash(table_from_file(written)) == input_hash(table)


def test_text_never_becomes_a_spreadsheet_formula():
    table = make_table({"=name": ["=1+1", "@x", "-a+1", "+", "ok"], "x": [-1, 2, 3, 4, 5]})
    lines = completed_csv(table, Imputations(1, [])).decode().splitlines()
    assert lines == ["'=name,x", "'=1+1,-1", "'@x,2", "'-a+1,3", "+,4", "ok,5"]
