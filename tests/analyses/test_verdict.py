import numpy as np
import pytest
from scipy import stats

from benchmarks.designs import below_quantile, panel, reported
from sublod.codec import pack
from tests.helpers import impute, make_table


def test_a_right_model_passes_its_back_test_and_the_imputations_are_unchanged():
    table = make_table(panel(np.random.default_rng(0), 1500, 3))
    result, imputations = impute(table, "log(v1) ~ log(v0)", verdict=True)
    plain, same = impute(table, "log(v1) ~ log(v0)")
    assert (pack(imputations), result.analyses, plain.verdict) == (pack(same), plain.analyses, None)
    for analyte in result.verdict.analytes:
        test = analyte.back_test
        assert (analyte.grade, test.n_hidden, test.n_scored) == ("good", 262, 712)
        assert test.coverage == pytest.approx(0.9, abs=0.025)
        assert abs(test.bias) < 0.03
        assert test.error < min(test.error_half_lod, test.error_lod_root_2)

    logs = np.log(np.where(table.columns[0].unknown, 1e-9, table.columns[0].upper))
    test, floor = result.verdict.analytes[0].back_test, np.log(table.columns[0].upper.min())
    truth = logs[logs < np.log(test.raised_limit)].clip(min=floor)
    substitute = max(np.log(test.raised_limit / 2**0.5), floor)
    assert test.error_lod_root_2 == pytest.approx(
        np.mean((truth - substitute) ** 2) ** 0.5, rel=0.1
    )


def test_a_tail_that_the_model_misjudges_gets_a_bad_grade_and_its_reason():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    columns = {
        "crowded": below_quantile(np.exp(np.where(x < 0.1, 0.02 * x, x)), 0.05),
        "rare": below_quantile(rng.lognormal(size=2000), 0.996),
        "high": reported(rng.lognormal(size=2000), uloq=2.0),
    }
    result, _ = impute(make_table(columns), verdict=True, method="chained")
    crowded, rare, high = result.verdict.analytes
    assert (crowded.grade, "back-test" in crowded.reason) == ("poor", True)
    assert (rare.grade, rare.back_test, "too few" in rare.reason) == ("poor", None, True)
    assert (high.grade, high.back_test.error_half_lod) == ("good", None)
    assert high.back_test.raised_limit < 2


def test_sensitivity_moves_a_log_mean_by_what_the_tail_holds():
    logs = np.random.default_rng(0).normal(size=4000)
    table = make_table({"x": reported(np.exp(logs), 1)})
    (row,) = impute(table, "log(x) ~ 1", verdict=True, method="chained")[0].verdict.sensitivity
    held = stats.norm.pdf(0)  # half the values, times their mean depth
    assert row.tail_lower.estimate - row.estimate == pytest.approx(-held / 2, rel=0.1)
    assert row.tail_higher.estimate - row.estimate == pytest.approx(held / 3, rel=0.1)
    assert (row.conclusion_changes, row.largest_shift > 5) == (True, True)


def test_a_few_diluted_samples_do_not_stop_the_back_test():
    values = np.random.default_rng(0).lognormal(size=200)
    table = make_table({"x": reported(values, np.where(np.arange(200) < 12, 8, 0.4))})
    (analyte,) = impute(table, verdict=True)[0].verdict.analytes
    assert (analyte.grade, 0.4 < analyte.back_test.raised_limit < 1) == ("good", True)
