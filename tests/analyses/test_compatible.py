"""Large samples with known truth, in which an imputation that ignores the analysis would fail."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.designs import below_quantile, reported
from benchmarks.studies import STUDIES, curved, exposures
from sublod.errors import InputError
from tests.helpers import estimates, impute, make_table, notices

QUICK = {"m": 8, "iterations": 10}


def gaps(values, rng, share=0.2):
    return [
        None if hidden else v
        for v, hidden in zip(values, rng.random(len(values)) < share, strict=True)
    ]


def test_an_interaction_and_a_square_which_chained_imputation_misses(rng):
    design, table = STUDIES["curved"], make_table(curved(rng, 4000))
    result, _ = impute(table, design.formula, **QUICK)
    assert estimates(result, *design.truth) == pytest.approx([*design.truth.values()], abs=0.07)
    assert (result.analyses[0].imputation.compatible, result.method) == (True, "joint")
    plain, _ = impute(table, design.formula, method="chained", **QUICK)
    assert abs(estimates(plain, "x")[0] - 0.5) > 0.12
    assert "term_not_in_imputation" in notices(plain).keys() - notices(result).keys()


@pytest.mark.parametrize(("name", "family"), [("logistic", "binomial"), ("cox", "cox")])
def test_odds_and_hazards_of_three_exposures(rng, name, family):
    design = STUDIES[f"exposures-{name}"]
    result, _ = impute(
        make_table(exposures(rng, family, 6000)), design.formula, family=family, **QUICK
    )
    assert estimates(result, *design.truth) == pytest.approx([*design.truth.values()], abs=0.1)


def test_a_strong_hazard_which_chained_imputation_weakens(rng):
    x = rng.normal(size=4000)
    time = rng.exponential(np.exp(-2 * x))
    table = make_table(
        {"x": below_quantile(np.exp(x), 0.6), "time": time.clip(max=20), "dead": time < 20}
    )
    result, _ = impute(table, "Surv(time, dead) ~ log(x)", family="cox", **QUICK)
    assert estimates(result, "log(x)") == pytest.approx([2], abs=0.12)


def test_a_stratified_cox_model_is_seen_to_mix(rng):
    x, clinic = rng.normal(size=150), rng.integers(2, size=150)
    columns = {"x": below_quantile(np.exp(x), 0.3), "clinic": np.array(["a", "b"])[clinic]}
    columns |= {"time": rng.exponential(np.exp(clinic - x / 2)), "dead": rng.random(150) < 0.6}
    formula = "Surv(time, dead) ~ log(x) + strata(clinic)"
    result, _ = impute(make_table(columns), formula, family="cox")
    assert result.diagnostics.converged


def test_a_spline_is_tested_as_a_whole_and_reports_its_knots(rng):
    x = rng.normal(size=3000)
    y = np.maximum(x - 0.5, 0) ** 2 + 0.5 * x + rng.normal(size=3000)
    formula = "y ~ ns(log(x), knots = c(0.5, 1.2), Boundary.knots = c(-0.2, 2.5))"
    whole, _ = impute(make_table({"x": np.exp(x), "y": y}), formula)
    result, _ = impute(make_table({"x": below_quantile(np.exp(x), 0.4), "y": y}), formula, **QUICK)
    assert estimates(result) == pytest.approx(estimates(whole), abs=0.12)
    assert [test.df1 for test in result.analyses[0].tests] == [3]
    assert [*result.analyses[0].knots.values()] == [[-0.2, 0.5, 1.2, 2.5]]


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_gaps_in_the_outcome_and_in_a_factor_that_interacts(rng, family):
    n = 5000
    x, dose = rng.normal(size=n), rng.integers(1, 4, n)
    predictor = 0.3 * x + 0.6 * x * (dose == 3) - 0.4 * (dose == 2)
    draw = {
        "binomial": lambda: rng.binomial(1, expit(predictor)),
        "poisson": lambda: rng.poisson(np.exp(predictor)),
        "gaussian": lambda: rng.normal(predictor),
    }
    columns = {
        "x": below_quantile(np.exp(x), 0.4),
        "dose": gaps(dose, rng),
        "y": gaps(draw[family](), rng),
    }
    other = below_quantile(np.exp(x + rng.normal(size=n)), 0.3)
    result, filled = impute(
        make_table(columns | {"other": other}),
        "y ~ log(x) * factor(dose)",
        family=family,
        m=4,
        iterations=10,
    )
    assert estimates(result) == pytest.approx(
        [0, 0.3, -0.4, 0, 0, 0.6], abs=0.35 if family == "binomial" else 0.12
    )
    assert set(filled.by_name["dose"].draws.ravel()) == {1, 2, 3}
    assert (filled.by_name["y"].draws % 1 == 0).all() == (family != "gaussian")


def test_each_analysis_gets_imputations_of_its_own_kind(rng):
    columns = curved(rng, 1500) | {"case": rng.binomial(1, 0.4, 1500)}
    analyses = [
        {"formula": "x ~ z"},
        {"formula": "y ~ x * z + I(x^2)"},
        {"formula": "z ~ case"},
        {"formula": "case ~ x", "family": "binomial"},
    ]
    result, _ = impute(make_table(columns), analyses=analyses, **QUICK)
    used = [(each.imputation.set, each.imputation.compatible) for each in result.analyses]
    assert used == [(0, False), (1, True), (0, False), (2, True)]
    assert [row.estimate for row in result.analyses[1].pooled[1:]] == pytest.approx(
        [0.5, 0.5, 0.4, 0.5], abs=0.12
    )


def test_a_near_copy_of_the_outcome_does_not_bend_the_curve(rng):
    columns = curved(rng, 4000, censored="x")
    columns["again"] = np.array(columns["y"], float) + rng.normal(0, 0.3, 4000)
    result, _ = impute(make_table(columns), "y ~ x * z + I(x^2)", **QUICK)
    assert estimates(result, "x", "I(x^2)") == pytest.approx([0.5, 0.4], abs=0.07)


def test_twin_exposures_move_together(rng):
    x = rng.normal(size=400)
    twins = {name: below_quantile(np.exp(x + rng.normal(0, 0.02, 400)), 0.4) for name in "ab"}
    result, filled = impute(
        make_table(twins | {"y": rng.binomial(1, expit(x))}), "y ~ log(a)", family="binomial"
    )
    assert result.diagnostics.converged
    assert np.log(filled.by_name["a"].draws).std(axis=0).mean() > 0.4


def test_surv_implies_cox_and_a_verdict_covers_it(rng):
    table = make_table(exposures(rng, "cox", 200))
    analyses = [{"formula": "log(a) ~ age"}, {"formula": "Surv(time, event) ~ log(a)"}]
    result, _ = impute(table, analyses=analyses, verdict=True, m=4, iterations=5)
    assert result.analyses[1].family == "cox"
    assert [row.term for row in result.verdict.sensitivity] == ["(Intercept)", "age", "log(a)"]


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("Surv(t, e) ~ x", "gaussian", "go together"),
        ("t ~ x", "cox", "go together"),
        ("Surv(x, e) ~ t", "cox", "x is not known in row"),
        ("Surv(t, g) ~ x", "cox", "Say which value of g is the event"),
        ("Surv(t, e) ~ x + (1 | g)", "cox", "strata"),
        ("t ~ x + strata(g)", "gaussian", "survival model"),
        ("t ~ x + (x | g)", "gaussian", "is an intercept"),
        ("t ~ x + (1 | t)", "gaussian", "no two rows share"),
        ("t ~ ns(e, 3)", "gaussian", "knots that coincide"),
        ("t ~ ns(g, 3)", "gaussian", "categories"),
        ("t ~ ns(x, df = t)", "gaussian", "are numbers"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(rng, formula, family, cause):
    columns = {
        "x": reported(rng.lognormal(size=60), 0.5),
        "t": rng.exponential(size=60),
        "e": [0, 1] * 30,
        "g": [*"abc"] * 20,
    }
    with pytest.raises(InputError, match=cause):
        impute(make_table(columns), formula, family=family)


def test_matched_sets_as_in_conditional_logistic_regression(rng):
    x = rng.normal(size=(600, 4)) + rng.normal(size=(600, 1))
    case = (x + rng.gumbel(size=x.shape)).argmax(axis=1)[:, None] == np.arange(4)
    columns = {"set": [f"S{i // 4}" for i in range(2400)], "t": [1] * 2400, "case": case.ravel()}
    censored, whole = (
        estimates(
            impute(
                make_table(columns | {"x": cells}),
                "Surv(t, case) ~ log(x) + strata(set)",
                family="cox",
                **QUICK,
            )[0]
        )
        for cells in (below_quantile(np.exp(x.ravel()), 0.5), np.exp(x.ravel()))
    )
    assert censored == pytest.approx(whole, abs=0.12)


def test_a_threshold_under_the_limit_leaves_the_column_its_own_scale(rng):
    b = rng.normal(size=3000)
    a = np.exp(0.6 * b + 0.8 * rng.normal(size=3000))
    for formula, family in (("I(a > 0.5) ~ b", "binomial"), ("b ~ I(a > 0.5)", "gaussian")):
        censored, whole = (
            estimates(impute(make_table({"a": cells, "b": b}), formula, family=family, **QUICK)[0])
            for cells in (below_quantile(a, 0.4), a)
        )
        assert censored == pytest.approx(whole, abs=0.2)
