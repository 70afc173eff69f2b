"""Inputs on which other tools fail their users."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks.designs import below_quantile, bivariate, panel, reported
from sublod.codec import pack
from sublod.errors import InputError
from tests.helpers import completed_csv, csv_rows, impute, make_table, notices


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(name="impute", params=["chained", "joint"])
def impute_by_each_method(request):
    return partial(impute, method=request.param)


def test_each_fill_lies_under_its_own_limit_as_the_truth_does(rng, impute):
    values, limits = rng.lognormal(-1, 1.5, 1500), np.tile([0.1, 1.0], 750)
    _, imputations = impute(make_table({"x": reported(values, limits)}))
    hidden, draws = values < limits, imputations.columns[0].draws
    assert (draws < limits[hidden]).all()
    for limit in (0.1, 1.0):
        truth = stats.truncnorm(-np.inf, (np.log(limit) + 1) / 1.5, -1, 1.5)
        fills = np.log(draws[:, limits[hidden] == limit]).ravel()
        assert stats.kstest(fills, truth.cdf).statistic < 0.06


@pytest.mark.parametrize("noise", [0.0141, 0.0])
def test_near_and_exact_copies_are_filled_together_and_named(rng, noise, impute):
    x = rng.normal(size=400)
    logs = {"x": x, "copy": x + noise * rng.normal(size=400), "z": x + rng.normal(size=400)}
    table = make_table({name: reported(np.exp(values), 0.7) for name, values in logs.items()})
    result, imputations = impute(table, "log(z) ~ log(x)")
    assert notices(result)["collinear"] == ["x", "copy"]
    assert result.diagnostics.converged
    both = table.columns[0].unknown & table.columns[1].unknown
    first, second = (
        np.log(imputations.by_name[c.name].draws[:, both[c.unknown]]) for c in table.columns[:2]
    )
    assert np.abs(first - second).mean() < 0.02
    assert first.mean() == pytest.approx(x[both].mean(), abs=0.12)


def test_a_table_times_a_thousandth_has_the_same_slope(rng):
    columns = bivariate(rng, (0.3, 0.5))
    small = {
        name: [f"{'<' * ('<' in cell)}{float(cell.lstrip('<')) / 1000}" for cell in cells]
        for name, cells in columns.items()
    }
    plain, scaled = (
        impute(make_table(c), "y ~ x")[0].analyses[0].pooled[1] for c in (columns, small)
    )
    assert (scaled.estimate, scaled.std_error) == pytest.approx((plain.estimate, plain.std_error))


def test_a_mostly_and_a_wholly_censored_column(rng, impute):
    x = rng.lognormal(size=(2, 100))
    table = make_table(
        {"a": below_quantile(x[0], 0.2), "b": below_quantile(x[1], 0.85), "c": ["<0.5"] * 100}
    )
    result, imputations = impute(table)
    assert (notices(result)["heavy_censoring"], notices(result)["not_estimable"]) == (["b"], ["c"])
    rows = csv_rows(completed_csv(table, imputations).decode())
    assert [row["c"] for row in rows] == ["<0.5"] * 100
    assert all(float(row["b"]) > 0 for row in rows)
    with pytest.raises(InputError, match="c cannot be analysed: it has no detected value"):
        impute(table, "a ~ c")


def test_a_group_with_no_detect(rng, impute):
    group = np.repeat(["a", "b", "c"], 30)
    values = np.where(group == "c", 0.01, rng.lognormal(size=90))
    result, imputations = impute(make_table({"x": reported(values, 0.3), "g": group}), "log(x) ~ g")
    assert notices(result)["group_without_detects"] == ["x", "g"]
    assert np.isfinite(np.log(imputations.columns[0].draws)).all()
    effect = result.analyses[0].pooled[2]
    assert effect.estimate < -2
    assert effect.std_error < 5


def test_a_nondetect_predicted_forty_sd_above_its_limit(rng, impute):
    x = rng.normal(size=40_000)
    y = 100 + x + rng.normal(size=40_000)
    cells = reported(y)
    cells[0] = f"<{100 + x[0] - 41}"
    _, imputations = impute(make_table({"x": x, "y": cells}), "y ~ x")
    gaps = 100 + x[0] - 41 - imputations.columns[0].draws
    assert ((gaps > 0) & (gaps < 0.25)).all()


def test_an_interval_from_zero_is_plain_left_censoring(rng):
    cells = reported(rng.lognormal(size=50), 0.5)
    from_zero = [{"lower": 0, "upper": 0.5} if "<" in cell else cell for cell in cells]
    left, interval = (impute(make_table({"x": c}), "log(x) ~ 1") for c in (cells, from_zero))
    assert pack(left) == pack(interval)


def test_a_factor_predicts_and_its_gaps_are_imputed(rng, impute):
    site = np.tile(["north", "south", "west"], 60)
    values = np.exp(3 * np.tile([0, 1, 2], 60) + 0.4 * rng.normal(size=180))
    table = make_table({"x": reported(values, 1), "site": np.where(np.arange(180) < 9, "", site)})
    _, imputations = impute(table)
    rows = csv_rows(completed_csv(table, imputations).decode())
    assert [row["site"] for row in rows] == list(site)
    assert np.log(imputations.by_name["x"].draws).mean() == pytest.approx(-0.32, abs=0.15)


def test_binary_and_count_gaps_get_values_of_their_kind(rng, impute):
    gaps = np.arange(100) < 15
    table = make_table(
        {
            "x": reported(rng.lognormal(size=100), 0.5),
            "sex": np.where(gaps, None, rng.choice([1, 2], 100)),
            "count": np.where(gaps[::-1], None, rng.poisson(2, 100)),
        }
    )
    _, imputations = impute(table, "count ~ log(x) + sex", family="poisson")
    assert set(imputations.by_name["sex"].draws.ravel()) == {1, 2}
    assert set(imputations.by_name["count"].draws.ravel()) <= set(range(20))


@pytest.mark.parametrize(("method", "thinned"), [("chained", 70), ("auto", 0)])
def test_more_columns_than_rows_are_shrunk(rng, method, thinned):
    result, imputations = impute(make_table(panel(rng, 15, 70)), m=4, iterations=5, method=method)
    assert len(notices(result)["shrinkage"]) == 70
    assert len(notices(result).get("predictors_selected", [])) == thinned
    assert all(np.abs(np.log(fills.draws)).max() < 15 for fills in imputations.columns)


def test_gaps_in_a_skewed_column_keep_its_mean_and_its_zeros(rng, impute):
    values = np.where(rng.random(2000) < 0.6, 0, rng.exponential(20, 2000))
    gaps = rng.random(2000) < 0.3
    result, imputations = impute(make_table({"s": np.where(gaps, None, values)}), "s ~ 1")
    mean = result.analyses[0].pooled[0]
    assert mean.estimate == pytest.approx(values[~gaps].mean(), abs=0.2)
    assert mean.std_error == pytest.approx(values[~gaps].std() / np.sqrt((~gaps).sum()), rel=0.2)
    assert (imputations.columns[0].draws == 0).mean() == pytest.approx(0.6, abs=0.05)


def test_columns_that_repeat_the_censoring_are_no_predictors(rng):
    x = rng.lognormal(size=200)
    plain = {
        "x": reported(x, 1),
        "y": x * rng.lognormal(size=200),
        "g": rng.choice(["a", "b"], 200),
    }
    mirrors = {
        "detected": np.where(x < 1, "N", "Y"),
        "code": 1 * (x < 1),
        "half": np.where(x < 1, 0.5, x),
        "logged": np.log(np.maximum(x, 1)),
    }
    result, imputations = impute(make_table(plain | mirrors), "log(y) ~ log(x)")
    assert set(notices(result)["mirrors_censoring"]) == set(mirrors)
    assert pack(imputations) == pack(impute(make_table(plain), "log(y) ~ log(x)")[1])


def test_a_constant_offset(rng):
    columns = {"x": reported(rng.lognormal(size=80), 0.5), "k": rng.poisson(4, 80), "t": [2] * 80}
    formulas = ("k ~ log(x) + offset(log(t))", "k ~ log(x)")
    rate, count = (
        impute(make_table(columns), each, family="poisson", m=4)[0].analyses[0] for each in formulas
    )
    assert count.pooled[0].estimate - rate.pooled[0].estimate == pytest.approx(np.log(2))
