import numpy as np
import pytest

from benchmarks.designs import DESIGNS, below_quantile, panel, reported, skewed
from benchmarks.validity import simulate
from tests.helpers import impute, make_table, notices, run


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.mark.parametrize("method", ["joint", "joint_normal"])
def test_on_normal_data_it_agrees_with_the_exact_likelihood(rng, method):
    table, formula = make_table(DESIGNS["five-analytes"].make(rng)), "log(e) ~ log(a) + age"
    result, _ = impute(table, formula, method=method, m=200, columns=["age"])
    for ours, exact in zip(
        result.analyses[0].pooled, run("fit", table, formula=formula)["coefficients"], strict=True
    ):
        assert ours.estimate == pytest.approx(exact["estimate"], abs=0.2 * exact["std_error"])
        assert ours.std_error == pytest.approx(exact["std_error"], rel=0.08)


def test_the_mean_of_skewed_logs_is_covered():
    """A normal model covers about 1% here. benchmarks/validity.py is the long form."""
    truth = DESIGNS["skewed-1000-rows"].truth["(Intercept)"]
    rows = [simulate("skewed-1000-rows", run)[0]["(Intercept)"] for run in range(20)]
    assert sum(row["ci_low"] < truth < row["ci_high"] for row in rows) >= 16


def test_auto_takes_joint_only_where_a_normal_model_will_not_do(rng):
    def method(columns, *formulas, **options):
        return impute(make_table(columns), *formulas, m=4, **options)[0].method

    normal, skew = panel(rng, 1000, 2), skewed(rng, 1000, 2)
    assert method(normal, "log(v1) ~ log(v0)") == method(skew, iterations=5) == "chained"
    assert method(skew, "log(v1) ~ log(v0)") == method(normal, "log(v0) ~ 1") == "joint"
    assert method(panel(rng, 200, 61), iterations=2) == "joint"


def errors(logs, imputations):
    hidden = logs < np.quantile(logs, 0.3, axis=1, keepdims=True)
    draws = np.log(np.hstack([fills.draws for fills in imputations.columns]))
    best = np.log(np.concatenate([fills.best for fills in imputations.columns]))
    low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
    truth = logs[hidden]
    return np.sqrt(np.mean((best - truth) ** 2)), np.mean((low < truth) & (truth < high))


def censored(logs):
    return make_table({f"v{j}": below_quantile(np.exp(x), 0.3) for j, x in enumerate(logs)})


def test_more_columns_than_rows_borrow_through_their_factors(rng):
    logs = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 60)) + 0.4 * rng.normal(size=(200, 60))
    result, imputations = impute(censored(logs))
    error, coverage = errors(logs, imputations)
    assert error < 0.45  # the noise alone would give 0.35, and a column by itself 0.9
    assert coverage == pytest.approx(0.9, abs=0.05)
    assert len(notices(result)["shrinkage"]) == 200


def test_outlying_rows_harm_it_less_than_a_normal_model(rng):
    logs = (rng.normal(size=400) + 0.5 * rng.normal(size=(8, 400))) * 0.5
    logs[:, :12] += np.abs(rng.normal(0, 5, (8, 12)))
    flexible, normal = (
        errors(logs, impute(censored(logs), method=method)[1])[0]
        for method in ("joint", "joint_normal")
    )
    assert flexible < 0.7 * normal


def test_covariates_set_the_mean_and_their_gaps_are_filled(rng):
    site = rng.integers(3, size=600)
    logs = 1.5 * site + 0.5 * rng.normal(size=(4, 600))
    columns = {f"v{j}": reported(np.exp(x), 1.5) for j, x in enumerate(logs)}
    labels = np.where(np.arange(600) < 60, "", np.array(list("abc"))[site])
    result, imputations = impute(
        make_table(columns | {"site": labels}), "log(v0) ~ site", method="joint"
    )
    assert [row.estimate for row in result.analyses[0].pooled] == pytest.approx(
        [0, 1.5, 3], abs=0.25
    )
    levels = np.array(list(dict.fromkeys(labels[60:])))[
        imputations.by_name["site"].best.astype(int)
    ]
    assert (levels == np.array(list("abc"))[site[:60]]).mean() > 0.95


def test_a_skewed_column_on_its_plain_scale_keeps_its_fills_off_zero(rng):
    values = np.exp(2 * rng.normal(size=100))
    _, imputations = impute(make_table({"a": below_quantile(values, 0.3)}), "a ~ 1")
    assert (imputations.columns[0].draws < 1e-3 * np.quantile(values, 0.3)).mean() < 0.01


def test_titres_tied_at_the_limit_do_not_pass_for_a_short_tail(rng):
    table = make_table({"a": reported(2 ** np.round(rng.normal(size=200) / np.log(2)), 1)})
    (mean,) = impute(table, "log(a) ~ 1", method="joint")[0].analyses[0].pooled
    (exact,) = run("fit", table, formula="log(a) ~ 1")["coefficients"]
    assert mean.estimate == pytest.approx(exact["estimate"], abs=0.04)


def test_a_panel_of_analyses_keeps_its_bends_and_its_precision(rng):
    table, formulas = make_table(skewed(rng, 100, 30)), [f"log(v{j}) ~ 1" for j in range(30)]
    rows = [a.pooled[0] for a in impute(table, *formulas)[0].analyses]
    truth = DESIGNS["skewed-200-rows"].truth["(Intercept)"]
    assert np.mean([row.estimate for row in rows]) == pytest.approx(truth, abs=0.13)  # normal: 0.21
    assert np.median([row.std_error for row in rows]) < 1.25 * 0.15  # that of full data


def test_on_a_table_that_is_not_normal_a_slope_allows_for_another_tail(rng):
    """The unseen values lie 60% deeper than the seen ones suggest."""
    logs = np.sinh(np.arcsinh(rng.normal(size=2000) + 0.6 * rng.normal(size=(4, 2000))) - 0.5)
    limit = np.quantile(logs[1], 0.4)
    logs[1] += 0.6 * (logs[1] - limit).clip(max=0)
    table = make_table({f"v{j}": below_quantile(np.exp(x), 0.4) for j, x in enumerate(logs)})
    result, _ = impute(table, "log(v0) ~ log(v1)")
    slope, truth = result.analyses[0].pooled[1], np.polyfit(logs[1], logs[0], 1)[0]
    assert slope.ci_low < truth < slope.ci_high
    assert notices(result)["tail_in_doubt"] == ["v0", "v1"]
    normal, _ = impute(make_table(panel(rng, 2000, 4)), "log(v0) ~ log(v1)", method="joint")
    assert "tail_in_doubt" not in notices(normal)


def test_a_covariate_with_gaps_puts_no_tail_in_doubt(rng):
    age = np.where(np.arange(2000) < 100, "", rng.integers(18, 80, 2000).astype(str))
    result, _ = impute(make_table(panel(rng, 2000, 3) | {"age": age}), "log(v0) ~ log(v1)", m=4)
    assert "tail_in_doubt" not in notices(result)
    assert result.provenance.settings["widened"] == []
