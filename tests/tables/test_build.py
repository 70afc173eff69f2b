from contextlib import suppress
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn
from sublod.tables.reading import table_from_json
from sublod.tables.table import summarise
from tests.helpers import make_table, notices

MISSING = (-inf, inf)


def intervals(cells, others=None, blank=None, **analyte):
    column = make_table(
        {"x": cells, **(others or {})}, analytes={"x": analyte}, blank=blank
    ).columns[0]
    return list(zip(column.lower, column.upper, strict=True))


def test_a_blank_is_missing_beside_a_nondetect():
    assert intervals([None, "<0.25", "", 1]) == [MISSING, (-inf, 0.25), MISSING, (1, 1)]


def test_over_range_is_right_censored():
    table = make_table({"x": [">2400", 10, "<1", {"lower": 1, "upper": 2}, None]})
    assert (table.columns[0].lower[0], table.columns[0].upper[0]) == (2400, inf)
    counts = summarise(table.columns[0]).model_dump(exclude={"name", "role", "unit"})
    assert set(counts.values()) == {1}


def test_limits_decide_in_a_column_without_marks():
    cells, limits = [0.05, 0.1, 0.3, 0.5, 100, 120], {"lod": 0.1, "loq": 0.5, "uloq": 100}
    below, over = (-inf, 0.1), (100, inf)
    assert intervals(cells, **limits) == [below, below, (0.1, 0.5), (0.5, 0.5), over, over]
    assert (
        "2 values at or below"
        in make_table({"x": cells}, analytes={"x": limits}).notices[0].message
    )


def test_marks_decide_in_a_column_that_has_them():
    cells = [0.05, "ND", "<0.3", "<LOQ", "<0.5", ">ULOQ"]
    assert intervals(cells, lod=0.1, loq=0.5, uloq=9) == [
        (0.05, 0.05), (-inf, 0.1), (-inf, 0.3), (0.1, 0.5), (0.1, 0.5), (9, inf),
    ]  # fmt: skip


def test_limits_by_row_or_from_a_column():
    expected = [(-inf, 1), (2, 2), (-inf, 3)]
    assert intervals([1, 2, 2], lod=[1, 1, 3]) == expected
    assert intervals([1, 2, 2], {"dl": [1, None, "<3"]}, lod={"column": "dl"}) == expected


def test_a_flagged_value_is_its_limit_unless_a_higher_one_is_given():
    flag = {"column": "q", "nondetect": [True, "u"], "over_range": [2]}
    flags = {"q": ["TRUE", "U", "false", 2.0]}
    assert intervals([1, 5, 1, 9], flags, flag=flag) == [(-inf, 1), (-inf, 5), (1, 1), (9, inf)]
    assert intervals([1, None, 1, 9], flags, flag=flag, lod=2)[:2] == [(-inf, 2), (-inf, 2)]


def test_codes():
    assert intervals([0, "neg", 1], nondetect_codes=[0, "NEG"], lod=2) == [
        (-inf, 2),
        (-inf, 2),
        (1, 1),
    ]
    assert make_table({"x": [-9999, 1, 2]}, missing_codes=[-9999]).columns[0].missing[0]


def test_interference_raises_each_rows_limits():
    table = make_table(
        {"a": [-60, -90, "<-120"], "b": [-95, -100, -70], "c": [-200, -200, -200]},
        interference={"delta": 30, "columns": ["a", "b"]},
    )
    assert table.by_name["a"].upper.tolist() == [-60, -90, -100]
    assert table.by_name["b"].upper.tolist() == [-90, -100, -70]
    assert [int(column.unknown.sum()) for column in table.columns] == [1, 1, 0]


def test_blanks_must_be_explained_when_nothing_else_is_a_nondetect():
    with pytest.raises(InputError, match='"missing" or "nondetect"'):
        intervals([1, None, 2], lod=0.5)
    assert intervals([1, None, 2], blank="missing", lod=0.5)[1] == MISSING
    assert intervals([1, None, 2], blank="nondetect", lod=0.5)[1] == (-inf, 0.5)


def test_zeros_and_flags_are_never_guessed_at():
    table = make_table({"x": [0, "<1", 3], "Lead": [1, 1, 2], "LeadCen": [1, 0, 0]})
    assert notices(table) == {"not_positive": ["x"], "undeclared_flag": ["Lead"]}
    assert [int(column.unknown.sum()) for column in table.columns] == [1, 0, 0]


def test_roles():
    columns = {
        "sample_id": range(8),
        "remark": list("abcdefgh"),
        "state": ["ND", "SD"] * 4,
        "NO": range(8),
        "dose": [1, 2] * 4,
    }
    table = make_table({k: list(v) for k, v in columns.items()}, roles={"DOSE": "factor"})
    assert [c.role for c in table.columns] == [
        "identifier",
        "identifier",
        "factor",
        "covariate",
        "factor",
    ]


def test_spellings_of_a_level_are_merged_unless_case_may_carry_meaning():
    table = make_table(
        {"site": ["north", "North", "North", "South", "South.", None] * 3, "gene": ["Aa", "aa"] * 9}
    )
    assert [column.levels for column in table.columns] == [["North", "South"], ["Aa", "aa"]]
    assert table.columns[0].codes[:6].tolist() == [0, 0, 0, 1, 1, -1]
    assert notices(table) == {"levels_merged": ["site", "site"], "levels_differ_in_case": ["gene"]}


def test_rows_may_leave_cells_out():
    table = table_from_json(DatasetIn(rows=[{"x": 1}, {"x": "<1", "y": 2}]))
    assert table.by_name["y"].missing.tolist() == [True, False]


@pytest.mark.parametrize(
    ("cells", "analyte", "code"),
    [
        (["ND", 1], {}, "missing_limit"),
        ([">ULOQ", 1], {"lod": 0.1}, "missing_limit"),
        ([{"lower": 2, "upper": 1}, 1], {}, "empty_interval"),
        ([1, 2], {"lod": [1]}, "wrong_length"),
        ([1, 2], {"lod": 2, "loq": 1}, "limits_out_of_order"),
        ([1, 2], {"lod": {"column": "nope"}}, "unknown_column"),
        ([1, 2], {"flag": {"column": "f", "nondetect": ["Y"]}}, "flag_never_matches"),
        ([0, 2], {"flag": {"column": "f", "nondetect": [True]}}, "missing_limit"),
        ([0, 2], {"scale": "log"}, "not_positive"),
        (["1e200", 2], {}, "number_too_large"),
    ],
)
def test_refusals(cells, analyte, code):
    with pytest.raises(InputError) as caught:
        intervals(cells, {"f": [True, False]}, **analyte)
    assert caught.value.code == code


@given(st.lists(st.text("0123456789.,<>=-e[]; ND", max_size=7), min_size=1, max_size=4))
def test_any_cells_are_refused_or_become_intervals(cells):
    with suppress(InputError):
        assert all(lower <= upper for lower, upper in intervals(cells, lod=0.5, blank="missing"))


@pytest.mark.parametrize(
    ("name", "cells", "flags"),
    [
        ("TCECen", [True, False], True),
        ("Censored", [1, 0], True),
        ("remarkCode", ["L", None], True),
        ("TCE_status", ["old", "new"], False),
        ("island", ["a", "b"], False),
    ],
)
def test_what_looks_like_an_undeclared_flag(name, cells, flags):
    table = make_table({name: cells * 2, "TCEConc": [1, 2, 1, 5]})
    assert (table.columns[1].undeclared_flag == name) == flags


def test_an_unlisted_flag_is_reported_where_detects_are_blank():
    flag = {"column": "q", "nondetect": ["U"]}
    table = make_table({"x": [1, 1, 3], "q": ["U", "UJ", None]}, analytes={"x": {"flag": flag}})
    assert "unlisted_flags" in notices(table)


def test_identifiers_that_look_like_numbers_stay_as_typed():
    table = make_table({"key": [12345678901234567, 12345678901234569], "sample": ["1.10", "1.1"]})
    assert [column.levels for column in table.columns] == [
        ["12345678901234567", "12345678901234569"],
        ["1.10", "1.1"],
    ]


@pytest.mark.parametrize(
    ("columns", "options", "code"),
    [
        ({"x": ["<0.5 mg/L"] * 5 + ["0.7 mg/L"]}, {}, "unreadable_cell"),
        ({"x": ["0.5 R", "0.7 J", "0.8 J", 1.2]}, {}, "unreadable_cell"),
        ({"x": [-9999, 1.5, 2]}, {}, "looks_like_a_code"),
        ({"x": [None, 1, 2]}, {"blank": "nondetect"}, "missing_limit"),
    ],
)
def test_what_would_be_misread_is_refused(columns, options, code):
    with pytest.raises(InputError) as caught:
        make_table({name: list(cells) for name, cells in columns.items()}, **options)
    assert caught.value.code == code
