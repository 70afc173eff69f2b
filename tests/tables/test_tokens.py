import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sublod.tables.files.number_formats import shown
from sublod.tables.tokens import Kind, read_token
from tests.helpers import cells, make_table


@pytest.mark.parametrize(
    ("read_as", "spellings"),
    [
        ("<0.5", ["<0.5", "< 0,5", "ND<0.5", "nd (0.5)", "0.5 U", "0.5UJ", "<.50 U", "≤0.5"]),
        ("<0.1", ["ND", "n.d.", "BDL", "<LOD", "< lod", "OOR <", "Not Detected", "Non-detect"]),
        ("[0.1; 0.4]", ["<LOQ", "< LLOQ", "BLQ"]),
        ("<0.4", ["<RL"]),
        (">90", [">ULOQ", "OOR >", "> 90"]),
        ("0.3", ["0.3 J", "0.3J", "0,3 J", "=0.3", "3E-1"]),
        (None, ["", "N/A", "-", "Not Tested"]),
    ],
)
def test_what_labs_write(read_as, spellings):
    limits = {"x": {"lod": 0.1, "loq": 0.4, "uloq": 90}}
    table = make_table({"x": [*spellings, "ND"]}, analytes=limits)
    assert cells(table, "x")[:-1] == [read_as] * len(spellings)


@given(st.text("0123456789.,<>=-+eE[];() NDUJ'\u00a0٣²", max_size=12) | st.text())
def test_a_token_that_needs_a_number_has_a_finite_one(text):
    token = read_token(text)
    if token.kind in (Kind.NUMBER, Kind.ABOVE):
        assert math.isfinite(token.by_point) or math.isfinite(token.by_comma)


@given(st.floats(1e-30, 1e30), st.sampled_from(["{}", "<{}", "< {}", "{} U", "ND<{}"]))
def test_a_number_keeps_every_digit(number, form):
    assert make_table({"x": [form.format(number), "<1"]}).columns[0].upper[0] == number


@pytest.mark.parametrize(
    ("number", "code", "text"),
    [
        (0.2, '"<"0.0', "<0.2"),
        (0.25, r"\<\ 0.0", "<0.25"),
        (0.2, '"<"General', "<0.2"),
        (5, '0.0" U"', "5U"),
        (-5, '0.0;"<"0.0', "<5"),
        (5, '0.0;"<"0.0', "5"),
        (0, '0.0;-0.0;"ND"', "ND"),
        (0.1, '[<0.2]"<0.2";0.00', "<0.2"),
        (0.3, '[<0.2]"<0.2";0.00', "0.3"),
        (7, "000", "007"),
        (0, '_(* #,##0_);_(* (#,##0);_(* "-"??_);_(@_)', "0"),
        (-3, "#,##0.00_);[Red](#,##0.00)", "-3"),
        (1.5, '0.0" mg/L"', "1.5"),
        (0.125, "0%", "0.125"),
    ],
)
def test_number_formats(number, code, text):
    assert shown(number, code).replace(" ", "") == text


@given(
    st.floats(allow_nan=False, allow_infinity=False), st.text('0#.,;"<>\\[]=-_*@ UND5', max_size=14)
)
def test_any_number_format_shows_something(number, code):
    assert shown(number, code)
