import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from benchmarks.designs import below_quantile, correlated, reported
from benchmarks.studies import STUDIES, congeners
from sublod.errors import InputError
from tests.helpers import impute, make_table, notices


def derive(table, options=None, **asked):
    result, _ = impute(table, derived=[asked], **options or {})
    return result.derived[0].pooled


@pytest.mark.parametrize("name", ["sum-of-ten", "derived"])
def test_large_samples_reach_the_truth(rng, name):
    design = STUDIES[name]
    result, _ = impute(make_table(congeners(rng, 6000)), **design.request, m=8, iterations=20)
    found = {each.name: each.pooled[0].estimate for each in result.derived}
    assert found == pytest.approx(design.truth, rel=0.04)


def test_complete_data_give_the_textbook_intervals(rng):
    x, y = np.exp(correlated(rng, 400, 2))
    table, near = make_table({"x": x, "y": y}), lambda ends: pytest.approx(tuple(ends), rel=1e-3)

    def ends(**asked):
        (row,) = derive(table, **asked)
        return row.ci_low, row.ci_high

    t_test = stats.ttest_1samp(np.log(x), 0).confidence_interval()
    assert ends(of="log(x)") == near(t_test)
    assert ends(statistic="geometric_mean", of="x") == near(np.exp(t_test))
    wilson = stats.binomtest((x > 2).sum(), 400).proportion_ci(method="wilson")
    assert ends(statistic="exceedance", of="x", threshold=2) == near(wilson)
    assert ends(statistic="exceedance", of="x", threshold=1e9) == pytest.approx(
        (0, 3.84 / 404), abs=1e-4
    )
    pearson = stats.pearsonr(np.log(x), np.log(y)).confidence_interval()
    assert ends(statistic="correlation", of="log(x)", against="log(y)") == pytest.approx(
        tuple(pearson), abs=0.01
    )
    order = stats.quantile_test(x, p=0.75).confidence_interval()
    assert ends(statistic="quantile", of="x", probability=0.75) == pytest.approx(
        tuple(order), rel=0.1
    )
    ranks = derive(table, statistic="rank_correlation", of="x", against="y")[0]
    assert ranks.estimate == pytest.approx(stats.spearmanr(x, y).statistic)
    ratio = derive(table, statistic="ratio_of_means", of="x", against="y")[0]
    assert ratio.estimate == pytest.approx(x.mean() / y.mean())


def test_batches_are_clusters(rng):
    plate = np.arange(600) % 12
    x = rng.normal(size=12)[plate] + rng.normal(size=600)
    (row,) = derive(make_table({"x": x, "plate": plate}), {"batch": "plate"}, of="x")
    assert row.std_error == pytest.approx(stats.sem(x.reshape(-1, 12).mean(axis=0)))
    assert row.df < 11


def test_groups_enter_the_imputation_even_as_an_identifier_or_a_pair(rng):
    site, year = np.arange(3000) % 3, np.arange(3000) % 2
    levels = np.array([[0, 1], [-1, 0], [1, -0.7]])
    x = reported(np.exp(levels[site, year] + rng.normal(size=3000)), 0.8)
    table = make_table({"x": x, "site_id": site, "year": 2020 + year})
    rows = derive(table, statistic="geometric_mean", of="x", by=["site_id", "year"])
    truth = [levels[int(row.group["site_id"]), int(row.group["year"]) - 2020] for row in rows]
    assert np.log([row.estimate for row in rows]) == pytest.approx(truth, abs=0.17)


def test_weighted_sums_for_each_sample_cover_the_truth(rng):
    a, b = np.exp(correlated(rng, 500, 2))
    table = make_table({"PCB-126": below_quantile(a, 0.4), "PCB 169": below_quantile(b, 0.4)})
    ways = [{"PCB-126": 0.1, "PCB 169": 0.03}, "0.1 * `PCB-126` + `PCB 169` * 0.03"]
    result, _ = impute(table, derived=[{"statistic": "per_sample", "of": of} for of in ways])
    first, second = (
        np.array([[s.ci_low, s.ci_high] for s in each.samples]) for each in result.derived
    )
    truth, known = 0.1 * a + 0.03 * b, first[:, 0] == first[:, 1]
    assert first == pytest.approx(second)
    assert first[known, 0] == pytest.approx(truth[known])
    assert 0.9 < ((first[:, 0] < truth) & (truth < first[:, 1]))[~known].mean() < 0.99


def test_a_congener_that_is_never_detected_widens_the_sum_to_its_bounds(rng):
    x = 10 + 0.01 * rng.normal(size=100)
    result, _ = impute(make_table({"x": x, "rare": ["<2"] * 100}), derived=[{"of": ["x", "rare"]}])
    (row,) = result.derived[0].pooled
    assert (row.ci_low < 10, row.ci_high > 12, row.estimate) == (
        True,
        True,
        pytest.approx(11, abs=0.05),
    )
    assert notices(result)["bounded_in_sum"] == ["rare"]


def test_a_limit_above_the_threshold_counts_as_a_probability(rng):
    x = reported(rng.lognormal(size=3000), rng.choice([0.2, 5], 3000))
    result, _ = impute(
        make_table({"x": x}), derived=[{"statistic": "exceedance", "of": "x", "threshold": 1}]
    )
    assert result.derived[0].pooled[0].estimate == pytest.approx(0.5, abs=0.03)
    assert notices(result)["limit_above_threshold"] == ["x"]


def test_a_group_that_is_too_small_says_so_and_leaves_the_others(rng):
    table = make_table({"x": reported(rng.lognormal(size=81), 0.5), "g": ["a"] * 80 + ["b"]})
    large, lone = derive(table, statistic="quantile", of="x", probability=0.5, by="g")
    assert large.ci_low < large.estimate < large.ci_high
    assert (lone.ci_low, lone.error) == (None, "There are too few rows for an interval.")


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"of": "nothing"}, "no column 'nothing'"),
        ({"of": "g"}, "categories"),
        ({"of": "2 + 2"}, "names no column"),
        ({"of": "x +"}, "ends where"),
        ({"of": ["x", "X"]}, "twice"),
        ({"of": "log(rare)"}, "no detected value"),
        ({"of": "x", "by": "x"}, "cannot form groups"),
        ({"of": "x", "statistic": "quantile"}, "needs probability"),
        ({"of": "x", "threshold": 1}, "takes no threshold"),
    ],
)
def test_a_quantity_that_cannot_work_is_refused(rng, asked, cause):
    table = make_table(
        {"x": reported(rng.lognormal(size=30), 0.5), "g": [*"ab"] * 15, "rare": ["<1"] * 30}
    )
    with pytest.raises((InputError, ValidationError), match=cause):
        derive(table, **asked)


@pytest.mark.parametrize(
    ("formula", "family", "count"),
    [("log(analyte) ~ ill + age", "gaussian", 40), ("ill ~ log(analyte) + age", "binomial", 6)],
)
def test_a_panel_finds_its_true_effects_at_benjamini_and_hochbergs_rates(
    rng, formula, family, count
):
    ill, logs = np.arange(200) % 2, correlated(rng, 200, count)
    logs[:3] += ill
    columns = {f"v{j}": below_quantile(np.exp(x), 0.3) for j, x in enumerate(logs)}
    table = make_table(columns | {"rare": ["<1"] * 200, "ill": ill, "age": rng.normal(size=200)})
    result, _ = impute(table, panels=[{"formula": formula, "family": family}], m=8, iterations=10)
    *members, rare = result.panels[0].analytes
    p, q = np.transpose([(each.pooled[1].p_value, each.pooled[1].q_value) for each in members])
    assert q == pytest.approx(stats.false_discovery_control(p))
    assert np.flatnonzero(q < 0.01).tolist() == [0, 1, 2]
    assert {each.imputation.compatible for each in members} == {family == "binomial"}
    assert ("no detected value" in rare.error, notices(result)["analysis_failed"]) == (
        True,
        ["rare"],
    )


def test_a_column_that_is_never_detected_inside_a_ratio_and_under_a_threshold(rng):
    table = make_table({"x": [10] * 100, "rare": ["<2"] * 100, "fat": rng.uniform(1.9, 2.1, 100)})
    assert derive(table, of="(x + rare) / fat")[0].estimate == pytest.approx(5.5, abs=0.05)
    assert derive(table, statistic="exceedance", of="rare", threshold=2)[0].estimate == 0


def test_two_batches_give_a_wide_but_finite_interval(rng):
    table = make_table({"x": reported(rng.lognormal(size=300), 0.7), "plate": [*"ab"] * 150})
    result, _ = impute(table, batch="plate", derived=[{"of": "x"}])
    assert 0.2 < result.derived[0].pooled[0].ci_low < 1.6 < result.derived[0].pooled[0].ci_high < 15
    assert notices(result)["few_batches"] == ["plate"]
