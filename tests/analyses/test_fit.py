import json

import numpy as np
import pytest
from scipy import optimize, stats

from benchmarks.designs import (
    below_quantile,
    bivariate,
    panel,
    reported,
    skewed,
    three_predictors,
)
from sublod.errors import InputError
from tests.helpers import csv_rows, impute, make_table, run
from tests.reference.generate import HERE


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def column(rows, key="estimate"):
    return np.array([row[key] for row in rows])


@pytest.mark.parametrize(
    "r", json.loads((HERE / "tobit.json").read_text()), ids=lambda r: r["side"]
)
def test_tobit_regression_agrees_with_survreg(r):
    rows = csv_rows((HERE / "tobit.csv").read_text())
    columns = {name: [row[name] for row in rows] for name in ("x", "w", "site")}
    columns["y"] = [f"[{row[r['side'] + '_lower']}; {row[r['side'] + '_upper']}]" for row in rows]
    fit = run("fit", make_table(columns), formula="log(y) ~ x * site + offset(w)")
    assert (list(column(fit["coefficients"], "term")), fit["converged"]) == (r["terms"], True)
    np.testing.assert_allclose(column(fit["coefficients"]), r["estimates"], atol=1e-8)
    np.testing.assert_allclose(column(fit["coefficients"], "std_error"), r["std_errors"], rtol=1e-5)
    assert (fit["sigma"], fit["log_likelihood"]) == pytest.approx((r["sigma"], r["log_likelihood"]))
    assert fit["aic"] == pytest.approx(14 - 2 * r["log_likelihood"])


@pytest.mark.parametrize("intercept", [1, 0])
def test_estimates_errors_and_profiles_agree_with_a_plain_likelihood(rng, intercept):
    """A censored and partly missing predictor, whose mean depends on a covariate."""
    w = rng.normal(size=40)
    x = 1 + w + rng.normal(size=40)
    y, gaps = 0.8 * x - w + rng.normal(size=40), np.arange(40) < 6
    hidden = (x < 0.5) & ~gaps
    columns = {"w": w, "x": np.where(gaps, None, reported(x, 0.5)), "y": y}
    fit = run("fit", make_table(columns), formula=f"y ~ {intercept} + x + w")

    def deviance(p):
        slope, a, c, g0, g1, s, t = *p[:5], *np.exp(p[5:])
        mean_x, rest = g0 + g1 * w, y - a * intercept - c * w
        spread = np.hypot(s, slope * t)
        marginal = stats.norm.logpdf(rest, slope * mean_x, spread)
        centre = mean_x + slope * t**2 * (rest - slope * mean_x) / spread**2
        under = marginal + stats.norm.logcdf(0.5, centre, s * t / spread)
        both = stats.norm.logpdf(x, mean_x, t) + stats.norm.logpdf(rest, slope * x, s)
        return (
            -np.where(gaps, marginal, np.where(hidden, under, both)).sum() + (1 - intercept) * a**2
        )

    best = optimize.minimize(deviance, np.zeros(7), tol=1e-9)
    row = fit["coefficients"][intercept]
    assert (row["term"], fit["intervals"]) == ("x", "profile")
    assert (row["estimate"], fit["log_likelihood"]) == pytest.approx(
        (best.x[0], -best.fun), abs=1e-5
    )
    np.testing.assert_allclose(
        column(fit["predictor_model"][0]["coefficients"]), best.x[3:5], atol=1e-5
    )
    hessian = optimize.approx_fprime(
        best.x, lambda p: optimize.approx_fprime(p, deviance, 1e-5), 1e-4
    )
    assert row["std_error"] == pytest.approx(np.linalg.inv(hessian)[0, 0] ** 0.5, rel=2e-3)
    for slope, p in ((row["ci_low"], 0.05), (row["ci_high"], 0.05), (0, row["p_value"])):
        held = optimize.minimize(lambda rest, b=slope: deviance([b, *rest]), best.x[1:], tol=1e-9)
        df = 38 - intercept
        f = df * np.expm1(2 * (held.fun - best.fun) / 40)
        assert stats.f.sf(f, 1, df) == pytest.approx(p, rel=1e-4)


def test_a_simulated_likelihood_reports_its_noise_and_agrees_with_imputation(rng):
    table, formula = make_table(three_predictors(rng)), "log(y) ~ log(a) + age + log(b) + log(c)"
    fits = [run("fit", table, seed, formula=formula) for seed in range(8)]
    first = fits[0]["coefficients"]
    assert fits[0] == run("fit", table, 0, formula=formula)
    assert (fits[0]["likelihood"], fits[0]["converged"]) == ("quasi_monte_carlo", True)
    noise = np.std([column(fit["coefficients"]) for fit in fits], axis=0, ddof=1)
    assert 0.4 < noise.mean() / column(first, "numerical_error").mean() < 2.5
    assert (noise < 0.03 * column(first, "std_error")).all()
    pooled = impute(table, formula, m=200)[0].analyses[0].pooled
    np.testing.assert_allclose(column(first), [row.estimate for row in pooled], atol=0.015)
    np.testing.assert_allclose(
        column(first, "std_error"), [row.std_error for row in pooled], rtol=0.08
    )


def test_ten_censored_variables_fit_and_eleven_point_to_impute(rng):
    table = make_table(panel(rng, 150, 11))
    terms = [f"log(v{j})" for j in range(1, 11)]
    fit = run("fit", table, formula="log(v0) ~ " + " + ".join(terms[:9]), intervals="wald")
    assert (fit["converged"], len(fit["predictor_model"])) == (True, 9)
    assert fit["coefficients"][1]["estimate"] == pytest.approx(0.6, abs=0.3)
    with pytest.raises(InputError, match=r"takes 10\. Use an impute job"):
        run("fit", table, formula="log(v0) ~ " + " + ".join(terms))


def test_rescaling_a_term_rescales_its_estimate(rng):
    table = make_table(bivariate(rng, (0.3, 0.5), n=200))
    plain = run("fit", table, formula="y ~ x", intervals="profile")["coefficients"][1]
    turned = run("fit", table, formula="I(5 - y/1000) ~ I(2 * x)", intervals="profile")[
        "coefficients"
    ][1]
    assert [-2000 * turned[key] for key in ("estimate", "ci_high", "ci_low")] == pytest.approx(
        [plain[key] for key in ("estimate", "ci_low", "ci_high")]
    )


def test_the_shortcuts_are_least_squares(rng):
    x, y = rng.lognormal(size=(2, 60))
    cells = {"x": [None, *reported(x, 0.5)[1:]], "y": reported(y, 0.8)}
    shortcuts = run("fit", make_table(cells), formula="log(y) ~ x")["comparison"]
    x, y = np.where(x < 0.5, 0.25, x)[1:], np.log(np.where(y < 0.8, 0.4, y))[1:]
    for name, rows in (("half_lod", x > 0), ("complete_cases", (x > 0.5) & (y > np.log(0.8)))):
        assert shortcuts[name]["n"] == rows.sum()
        np.testing.assert_allclose(
            column(shortcuts[name]["coefficients"]), np.polyfit(x[rows], y[rows], 1)[::-1]
        )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("none ~ w", "none cannot be analysed: it has no detected value"),
        ("few ~ w + g", "few has 3 detects, and its model has 3 terms"),
        ("split ~ g", "split is separated by gb"),
        ("y ~ split + g", "split is separated by gb"),
        ("y ~ x + copy", "do not identify"),
        ("early ~ late", "do not identify"),
        ("y ~ x * w", "x:w is an interaction"),
        ("y ~ x + log(x)", "stands in two terms"),
        ("y ~ I(x^2)", "not a log, a root or a rescaling"),
        ("I(w > 1) ~ x", "holds categories"),
        ("I(2 * w) ~ w", "do not identify"),
        ("I(w/w) ~ x", "One value would fit"),
        ("y ~ gappy", "category with gaps"),
        ("y ~ log(x - 1)", "no finite value in row"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(rng, formula, message):
    x, y, w = rng.lognormal(size=(3, 60))
    first = np.arange(60) < 30
    columns = {
        "x": reported(x, 0.5), "copy": reported(x, 0.5), "y": reported(y, 0.5), "w": w,
        "g": np.where(first, "a", "b"), "gappy": [None, *"ab" * 29, "a"], "none": ["<1"] * 60,
        "few": below_quantile(x, 0.95), "split": np.where(first, reported(x), "<0.1"),
        "early": np.where(first, x, None), "late": np.where(first, None, y),
    }  # fmt: skip
    with pytest.raises(InputError, match=message):
        run("fit", make_table(columns), formula=formula)


@pytest.mark.parametrize("intervals", ["profile", "wald"])
def test_with_nothing_censored_intervals_are_those_of_least_squares(intervals):
    table = make_table({"x": range(1, 9), "y": [2.1, 1.3, 3.9, 2.2, 2.4, 4.9, 2.8, 4.4]})
    fit = run("fit", table, formula="y ~ x", intervals=intervals)
    for key in ("ci_low", "ci_high", "p_value"):
        exact = column(fit["comparison"]["complete_cases"]["coefficients"], key)
        np.testing.assert_allclose(column(fit["coefficients"], key), exact, atol=1e-5)
    assert fit["coefficients"][1]["p_value"] == pytest.approx(0.101, abs=5e-4)  # R's lm


def test_a_shortcut_that_has_no_answer_does_not_sink_the_fit():
    table = make_table({"x": ["<1", "<1", 2, 3, 4, 5, 6, 7, 3], "y": [1, 2, 3, 4, 6, 5, 8, 7, 2]})
    fit = run("fit", table, formula="y ~ log(x - 0.6)")
    assert (fit["converged"], "no finite value" in fit["comparison"]["half_lod"]["error"]) == (
        True,
        True,
    )


def test_cell_means_are_the_same_model_as_an_interaction():
    table = make_table(
        {"y": ["<1", 2, 3, 4, 6, 5, 8, 7, 2, 3, 5, 4], "g": [*"ab" * 6], "h": [*"uuvv" * 3]}
    )
    means, effects = (
        run("fit", table, formula=f"log(y) ~ {terms}") for terms in ("0 + g:h", "g * h")
    )
    assert means["aic"] == pytest.approx(effects["aic"])
    assert list(column(means["coefficients"], "term")) == ["ga:hu", "gb:hu", "ga:hv", "gb:hv"]


@pytest.mark.parametrize(
    ("kind", "options"), [("fit", {"formula": "log(v0) ~ log(v1) + day"}), ("correlate", {})]
)
def test_variables_that_are_clearly_not_normal_are_named(kind, options):
    rng = np.random.default_rng(0)
    columns = {"v0": skewed(rng, 2000, 1)["v0"], "v1": panel(rng, 2000, 2)["v1"]}
    result = run(kind, make_table(columns | {"day": 1e6 + rng.random(2000)}), **options)
    (notice,) = (each for each in result["notices"] if each["code"] == "not_normal")
    assert notice["columns"] == ["log(v0)" if kind == "fit" else "v0"]


def test_a_covariate_far_from_zero_changes_only_the_intercept():
    rng = np.random.default_rng(0)
    columns, day = panel(rng, 200, 2), rng.integers(1, 15, 200)
    near, far = (
        run("fit", make_table(columns | {"day": day + first}), formula="log(v0) ~ log(v1) + day")
        for first in (0, 20270100)
    )
    for ours, theirs in zip(far["coefficients"][1:], near["coefficients"][1:], strict=True):
        for key in ("estimate", "std_error"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-5)
