import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sublod.stats.errors import ModelError
from sublod.stats.formula.design import build_design
from sublod.stats.formula.evaluate import Factor
from sublod.stats.formula.syntax import parse
from sublod.stats.formula.terms import read_formula
from tests.helpers import csv_rows
from tests.reference.generate import HERE

ROWS = [row for row in csv_rows((HERE / "stacked.csv").read_text()) if row[".imp"] == "1"]
DATA = {"site": Factor(np.array([["abc".index(row["site"]) for row in ROWS]]), list("abc"))}
DATA |= {name: np.array([[float(row[name]) for row in ROWS]]) for name in list(ROWS[0])[3:]}
DATA["Pb (ug/L)"] = DATA["x"]


def design(text):
    return build_design(read_formula(text, str, list(DATA)), DATA)


@pytest.mark.parametrize(
    "r", json.loads((HERE / "designs.json").read_text()), ids=lambda r: r["formula"]
)
def test_names_and_values_are_those_of_r(r):
    ours = design(r["formula"])
    assert ours.names == r["names"]
    np.testing.assert_allclose(ours.x[0] @ np.arange(1, len(ROWS) + 1), r["sums"], rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x^2", r"write I\(x\^2\)"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ print(x)", "not understood"),
        ("y ~ __import__('os')", "is no term"),
        ("y ~ Pb (ug/L)", "not understood"),
        ("y ~ x age", "backticks"),
        ("y ~ log(x", "ends where"),
        ("y", "'~'"),
        ("y ~ y + x", "both sides"),
        ("y ~ log(age)", "no finite value in row"),
        ("y ~ log(site)", "categories"),
        ("y ~ x > 1", "comparison"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested"),
        ("y ~ " + "*".join(f"I(x + {i})" for i in range(40)), "more than 300"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, message):
    with pytest.raises(ModelError, match=message):
        design(text)


PIECES = [*"+-*/:^()<.01", "x", "site", "age", "log(", "I(", "factor(", "offset(", "2", "`", "=="]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_is_refused_or_survives_being_written_back(pieces):
    with suppress(ModelError):
        text = "y ~ " + " ".join(pieces)
        right = parse(text)[1]
        assert str(parse(f"y ~ {right}")[1]) == str(right)
        assert np.isfinite(design(text).x).all()
