import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.designs import below_quantile, correlated, reported
from benchmarks.studies import batches, visits
from sublod.errors import InputError
from tests.helpers import (
    completed_csv,
    csv_rows,
    estimates,
    impute,
    make_table,
    notices,
    run,
    stacked_csv,
)

QUICK = {"m": 8, "iterations": 10}


def plates(rng, n=600, count=12, analytes=3):
    """Plates that hold very different shares of cases, and the logs without their effects."""
    plate = np.arange(n) % count
    case = rng.random(n) < np.linspace(0.15, 0.85, count)[plate]
    clean = case + 0.6 * correlated(rng, n, analytes)
    seen = np.exp(clean + correlated(rng, count, analytes)[:, plate])
    columns = {f"v{j}": below_quantile(x, 0.25) for j, x in enumerate(seen)}
    return columns | {
        "plate": [f"P{p}" for p in plate],
        "group": np.where(case, "ill", "fit"),
    }, clean


@pytest.mark.parametrize("analytes", [1, 3])
def test_a_random_intercept_enters_the_model_by_itself(rng, analytes):
    result, _ = impute(
        make_table(batches(rng, analytes, n=4000)), "log(v0) ~ x + arm + (1 | batch)", **QUICK
    )
    (analysis,) = result.analyses
    assert (estimates(result, "x")[0], analysis.sigma) == pytest.approx((0.5, 0.7**0.5), abs=0.04)
    assert (analysis.random[0].n_groups, analysis.pooled[2].df < 18) == (20, True)
    assert notices(result)["group_without_detects"][:2] == ["v0", "batch"]


def test_a_batch_without_detects_borrows_from_its_other_analytes(rng):
    plate = np.arange(1200) % 40
    shared = np.append([2, -2], rng.normal(size=38))
    a, b = shared[plate] + 0.2 * rng.normal(size=(2, 40))[:, plate] + rng.normal(size=(2, 1200))
    columns = {
        "a": reported(np.exp(a), np.where(plate < 2, 1e4, 0.1)),
        "b": reported(np.exp(b), 0.05),
    }
    _, filled = impute(table := make_table(columns | {"plate": plate}), batch="plate", **QUICK)
    logs = np.log(filled.values(table.by_name["a"]))
    assert [logs[:, plate == p].mean() for p in (0, 1)] == pytest.approx([2, -2], abs=0.7)


def test_plates_and_subjects_together(rng):
    n = 1500
    plate, subject, x = rng.integers(15, size=n), np.arange(n) // 5, rng.normal(size=n)
    y = (
        0.5 * x
        + 0.6 * rng.normal(size=15)[plate]
        + rng.normal(size=300)[subject]
        + 0.5 * rng.normal(size=n)
    )
    columns = {"plate": plate, "subject": subject, "x": x}
    formula = "log(y) ~ x + (1 | plate) + (1 | subject)"
    fits = [
        impute(make_table(columns | {"y": cells}), formula, batch=["plate", "subject"], **QUICK)[
            0
        ].analyses[0]
        for cells in (below_quantile(np.exp(y), 0.4), np.exp(y))
    ]
    censored, whole = (
        [fit.pooled[1].estimate, fit.sigma, *(r.sd for r in fit.random)] for fit in fits
    )
    assert censored == pytest.approx(whole, abs=0.05)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_repeated_measures_of_an_exposure(rng, family):
    result, _ = impute(
        make_table(visits(rng, family, 5000)), "y ~ log(x) + (1 | subject)", family=family, **QUICK
    )
    assert (*estimates(result, "log(x)"), result.analyses[0].random[0].sd) == pytest.approx(
        (0.6, 0.8), abs=0.12
    )


@pytest.mark.parametrize("analytes", [1, 4])
def test_removal_restores_the_values_and_keeps_the_covariate(rng, analytes):
    columns, clean = plates(rng, analytes=analytes)
    result, filled = impute(table := make_table(columns), batch="plate", remove_batch=True)
    rows = csv_rows(completed_csv(table, filled).decode())
    logs, ill = np.log([float(row["v0"]) for row in rows]), columns["group"] == "ill"
    assert (logs - clean[0])[~table.by_name["v0"].unknown].std() < 0.15
    assert logs[ill].mean() - logs[~ill].mean() == pytest.approx(1, abs=0.17)
    assert notices(result)["batch_removed"] == [f"v{j}" for j in range(analytes)]
    stacked = csv_rows(stacked_csv(table, filled, True).decode())
    assert {row["v0"] for row in stacked if row[".imp"] == "0"} == {""}


@pytest.mark.parametrize(
    ("formula", "family", "truth"),
    [("log(v0) ~ group", "gaussian", 1), ("group ~ log(v0)", "binomial", 1 / 0.36)],
)
def test_analyses_see_the_corrected_values(rng, formula, family, truth):
    table = make_table(plates(rng, n=3000, count=30, analytes=2)[0])
    result, _ = impute(table, formula, family=family, batch="plate", remove_batch=True, **QUICK)
    assert estimates(result)[1] == pytest.approx(truth, rel=0.1)


def test_a_table_without_nondetects_needs_protect_and_is_then_corrected(rng):
    plate = np.arange(200) % 5
    table = make_table(
        {
            "x": np.exp(plate + 0.1 * rng.normal(size=200)),
            "age": rng.normal(size=200),
            "plate": plate,
        }
    )
    with pytest.raises(InputError, match="may be covariates"):
        impute(table, batch="plate", remove_batch=True)
    _, filled = impute(table, batch="plate", remove_batch=True, protect=["age"])
    assert list(filled.corrected) == ["x"]
    assert np.log(filled.best().values(table.by_name["x"])).std() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ({"arm": [*"ab"] * 30}, {"remove_batch": True}, "plate is confounded with 'arm'"),
        (
            {"a": np.arange(60) // 12, "b": np.arange(60) // 12 + np.arange(60) % 12 / 9},
            {"remove_batch": True},
            "together",
        ),
        (
            {"who": np.arange(60) // 2},
            {"batch": ["plate", "who"], "remove_batch": True},
            "Name which",
        ),
        ({"day": np.arange(60) % 12}, {"batch": ["plate", "day"]}, "same groups"),
        ({"plate": ["a", None, "b"] * 20}, {}, "Row 2 of 'plate' has no value"),
        ({"plate": ["a"] * 60}, {}, "one group"),
    ],
)
def test_batches_that_cannot_work_are_refused(rng, more, options, cause):
    table = make_table(plates(rng, n=60)[0] | more)
    with pytest.raises(InputError, match=cause):
        impute(table, **{"batch": "plate"} | options)


def test_a_formula_that_ignores_the_batch_is_told_so_and_a_fit_job_refuses_groups(rng):
    table = make_table(plates(rng, n=120)[0])
    result, _ = impute(
        table, "log(v0) ~ group", "log(v0) ~ plate", batch="plate", m=2, iterations=2
    )
    assert notices(result)["batch_not_in_analysis"] == ["plate"]
    with pytest.raises(InputError, match="Use an impute job"):
        run("fit", table, formula="log(v0) ~ (1 | plate)")


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.integers(1, 3),
    st.sampled_from(["log(v0) ~ (1 | plate)", "group ~ log(v0)", "log(v0) ~ group + (1 | plate)"]),
)
def test_fills_stay_inside_their_cells_and_units_change_only_the_units(seed, analytes, formula):
    columns, _ = plates(np.random.default_rng(seed), n=90, count=5, analytes=analytes)
    scaled = [f"<{1000 * float(c[1:])}" if c[0] == "<" else 1000 * float(c) for c in columns["v0"]]
    family, table = "binomial" if formula.startswith("group") else "gaussian", make_table(columns)
    first, second = (
        impute(each, formula, family=family, batch="plate", m=4, iterations=2)[1]
        .by_name["v0"]
        .draws
        for each in (table, make_table(columns | {"v0": scaled}))
    )
    column = table.by_name["v0"]
    assert ((first > 0) & (first < column.upper[column.unknown])).all()
    np.testing.assert_allclose(second, 1000 * first, rtol=1e-4)


def test_an_analyte_that_was_always_detected_is_not_protected_in_silence(rng):
    columns, _ = plates(rng)
    columns["zinc"] = np.exp(np.arange(600) % 12 / 4 + rng.normal(size=600))
    with pytest.raises(InputError, match="'zinc' may be covariates"):
        impute(make_table(columns), batch="plate", remove_batch=True)
