import pytest

from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn, DatasetOptions
from sublod.tables.levels import find_level
from sublod.tables.new_rows import new_rows
from sublod.tables.table import TrainedColumns


@pytest.mark.parametrize(
    ("text", "levels", "place"),
    [
        ("7.0", ["6", "7"], 1),
        ("2.5", ["1.0", "2.50"], 1),
        ("1e-05", ["0", "0.00001"], 1),
        ("7.0", ["007", "control", "7"], 2),
        ("007", ["7", "007"], 1),
        ("North.", ["south", "north"], 1),
        ("007", ["7"], None),
        ("7", ["007"], None),
        ("07", ["007"], None),
        ("7 B", ["7"], None),
        ("1E3", ["1000"], None),
        ("12345678901234567891", ["12345678901234567890"], None),
        ("1", ["1.0", "1.00"], None),
    ],
)
def test_a_number_may_be_respelt_and_a_label_may_not(text, levels, place):
    assert find_level(text, levels) == place


def test_a_new_row_with_a_padded_label_is_refused():
    trained = TrainedColumns(DatasetOptions(), "y", {}, {}, {"site": ["6", "7"]}, 10)
    rows = new_rows(DatasetIn(columns={"site": ["7.0", 6]}), trained)
    assert rows.columns[0].codes.tolist() == [1, 0]
    with pytest.raises(InputError, match=r"Row 2 of 'site'.*not '007'"):
        new_rows(DatasetIn(columns={"site": ["7", "007"]}), trained)
