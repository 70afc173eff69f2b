import numpy as np
import pytest

from benchmarks.designs import DESIGNS, bivariate, reported
from benchmarks.validity import simulate
from sublod.errors import InputError
from tests.helpers import impute, make_table, notices


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_intervals_cover_in_a_short_simulation():
    """Without the parameter draw, about 73% would. benchmarks/validity.py is the long form."""
    rows = [simulate("bivariate-60-70", run)[0]["x"] for run in range(60)]
    assert sum(row["ci_low"] < 2 < row["ci_high"] for row in rows) >= 53
    assert np.mean([row["estimate"] for row in rows]) == pytest.approx(2, abs=0.07)


def test_defaults_grow_with_the_censoring(rng):
    light, heavy = (
        impute(make_table(bivariate(rng, shares)), "y ~ x")[0]
        for shares in ((0.05, 0.05), (0.7, 0.8))
    )
    assert 20 == light.m < 100 < heavy.m
    assert 2 * light.diagnostics.sweeps < heavy.diagnostics.sweeps
    assert light.diagnostics.converged
    assert heavy.diagnostics.converged


def test_given_settings_are_kept_and_judged(rng):
    result, imputations = impute(make_table(bivariate(rng, (0.7, 0.8))), m=7, iterations=2)
    assert (imputations.m, result.diagnostics.sweeps, result.diagnostics.converged) == (
        7,
        14,
        False,
    )
    assert "not_mixed" in notices(result)


@pytest.mark.parametrize(
    ("formulas", "expected"),
    [
        ([], ["log", "identity", "identity"]),
        (["skewed ~ log(normal)"], ["identity", "log", "identity"]),
        (["log10(skewed) ~ 1", "skewed ~ 1"], ["log", "identity", "identity"]),
    ],
)
def test_scales_follow_the_formula_or_else_the_data(rng, formulas, expected):
    z = rng.normal(size=(3, 1000))
    columns = {"skewed": np.exp(z[0]), "normal": 4 + z[1], "signed": z[2]}
    table = make_table({name: reported(x, np.quantile(x, 0.1)) for name, x in columns.items()})
    assert [c.scale for c in impute(table, *formulas, m=2)[0].diagnostics.columns] == expected


def test_only_a_stated_identity_scale_allows_negative_fills(rng):
    columns = {"x": reported(rng.normal(size=300), 0.5)}
    result, floored = impute(make_table(columns), "x ~ 1")
    assert floored.columns[0].draws.min() > 0
    assert notices(result)["floor_at_zero"] == ["x"]
    _, free = impute(make_table(columns, analytes={"x": {"scale": "identity"}}))
    assert free.columns[0].draws.mean() == pytest.approx(-0.51, abs=0.25)


def test_curves_and_interactions_of_complete_columns_enter_the_model(rng):
    z, group = rng.normal(size=3000), rng.integers(0, 2, 3000)
    y = z**2 - 2 * z * group + rng.normal(size=3000)
    result, _ = impute(
        make_table({"y": reported(y, -0.1), "z": z, "g": group}), "y ~ I(z^2) + z * g"
    )
    assert [row.estimate for row in result.analyses[0].pooled] == pytest.approx(
        [0, 1, 0, 0, -2], abs=0.12
    )
    assert "term_not_in_imputation" not in notices(result)


def test_columns_choose_the_model_and_analyses_add_to_it(rng):
    table = make_table(DESIGNS["five-analytes"].make(rng))
    result, imputations = impute(table, "log(e) ~ age", columns=["A"], m=2)
    assert result.provenance.settings["columns"] == ["age", "a", "e"]
    assert list(imputations.by_name) == ["a", "e"]


def test_a_complete_table_is_analysed_as_it_is(rng):
    x, y = rng.normal(size=(2, 30))
    result, _ = impute(make_table({"x": x, "y": y}), "y ~ x")
    slope = result.analyses[0].pooled[1]
    assert (slope.estimate, slope.riv) == (pytest.approx(np.polyfit(x, y, 1)[0]), 0)
    assert "nothing_imputed" in notices(result)


def test_a_separated_analysis_fails_alone_and_by_name(rng):
    group = np.repeat(["a", "b"], 40)
    case = np.where(group == "b", 0, rng.integers(0, 2, 80))
    table = make_table({"x": reported(rng.lognormal(size=80), 0.5), "g": group, "case": case})
    result, _ = impute(table, "case ~ log(x) + g", "case ~ log(x)", family="binomial")
    assert result.analyses[0].error.startswith("gb has no finite estimate")
    assert (len(result.analyses[1].pooled), "analysis_failed" in notices(result)) == (2, True)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x ~ nope", {}, "no column 'nope'"),
        ("x ~ log(z)", {}, r"log\(z\) has no finite value in row 2"),
        ("x ~ z + I(2 * z)", {}, r"I\(2 \* z\) cannot be estimated"),
        ("z ~ factor(x)", {}, "censored, so it cannot be a factor"),
        ("z ~ x", {"family": "binomial"}, "response of 0 and 1"),
        ("z ~ x", {"family": "poisson"}, "negative"),
        ("z ~ x", {"m": 1}, "m of 2 or more"),
        ("x ~ w", {}, "'wCen' seems to mark the nondetects"),
    ],
)
def test_a_request_that_cannot_work_is_refused(formula, options, message):
    columns = {
        "x": [1, "<1", 3, 4, 9],
        "z": [1, -1, 2, 5, 3],
        "w": [1, 1, 2, 7, 4],
        "wCen": [1, 1, 0, 0, 0],
    }
    with pytest.raises(InputError, match=message):
        impute(make_table(columns), formula, **options)
