import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.designs import correlated, panel, reported
from sublod.stats.kendall import kendall_tau, rank_intervals
from tests.helpers import codes, make_table, run


@pytest.fixture
def rng():
    return np.random.default_rng(6)


def test_complete_columns_give_the_textbook_answers(rng):
    x = correlated(rng, 40, 3).round(1)
    result = run("correlate", make_table(dict(zip("abc", x, strict=True))))
    pair, pearson, kendall = result["pairs"][0], stats.pearsonr(*x[:2]), stats.kendalltau(*x[:2])
    np.testing.assert_allclose(result["matrix"], np.corrcoef(x), atol=1e-9)
    assert (pair["ci_low"], pair["ci_high"]) == pytest.approx(
        pearson.confidence_interval(), abs=1e-5
    )
    assert pair["kendall_p_value"] == pytest.approx(kendall.pvalue)
    adjusted = run("correlate", make_table(dict(zip("abc", x, strict=True))), adjust=["c"])
    residuals = [v - np.polyval(np.polyfit(x[2], v, 1), x[2]) for v in x[:2]]
    assert adjusted["pairs"][0]["estimate"] == pytest.approx(np.corrcoef(residuals)[0, 1])
    assert pair["partial"] == pytest.approx(adjusted["pairs"][0]["estimate"])


def test_adjusting_for_a_factor_and_a_censored_confounder(rng):
    group, z = rng.integers(0, 2, 1500), rng.normal(size=1500)
    x, y = correlated(rng, 1500, 2) * [[1], [-1]] + 2 * group + z
    columns = {name: reported(np.exp(v), 1) for name, v in {"x": x, "y": y, "z": z}.items()}
    table = make_table(
        columns | {"g": np.array(["a", "b"])[group]}, analytes={n: {"scale": "log"} for n in "xyz"}
    )
    assert run("correlate", table, columns=["x", "y"])["pairs"][0]["estimate"] == pytest.approx(
        1.4 / 3, abs=0.06
    )
    (pair,) = run("correlate", table, adjust=["g", "z"])["pairs"]
    assert pair["estimate"] == pytest.approx(-0.6, abs=0.06)


def test_the_matrix_is_positive_definite_when_the_pairs_are_not(rng):
    result = run("correlate", make_table(panel(rng, 20, 25)))
    assert "matrix_repaired" in codes(result)
    assert np.linalg.eigvalsh(result["matrix"])[0] > 0
    np.testing.assert_array_equal(np.diag(result["matrix"]), 1)
    assert np.abs(result["partial"]).max() <= 1


def test_bad_columns_and_pairs_do_not_sink_the_others(rng):
    x, y = np.exp(correlated(rng, 60, 2))
    first = np.arange(60) < 30
    columns = {
        "x": reported(x, 0.5),
        "y": reported(y, 0.5),
        "copy": reported(x, 0.5),
        "none": ["<1"] * 60,
    }
    columns |= {
        "early": np.where(first, columns["x"], None),
        "late": np.where(first, None, columns["y"]),
    }
    result = run("correlate", make_table(columns))
    pairs = {(pair["x"], pair["y"]): pair for pair in result["pairs"]}
    assert {"not_estimable", "pair_not_estimable", "collinear"} <= set(codes(result))
    assert pairs["x", "y"]["ci_low"] < 0.6 < pairs["x", "y"]["ci_high"]
    assert (pairs["x", "copy"]["estimate"], pairs["early", "late"]["estimate"]) == (1, None)


cell = st.tuples(
    st.integers(0, 5), st.sampled_from([(0, 0), (0, 0), (np.inf, 0), (0, np.inf), (0, 2)])
)


@given(st.lists(st.tuples(cell, cell), min_size=3, max_size=25))
def test_kendalls_tau_counts_every_pair(rows):
    bounds = np.array(
        [[(v - down, v + up) for v, (down, up) in row] for row in rows], float
    ).transpose(1, 2, 0)

    def signs(lower, upper):
        touching = (upper[:, None] == lower) & ((lower < upper)[:, None] | (lower < upper))
        under = (upper[:, None] < lower) | touching
        return 1 * under - under.T

    expected = (signs(*bounds[0]) * signs(*bounds[1])).sum() / (len(rows) * (len(rows) - 1))
    assert kendall_tau(*(rank_intervals(*b) for b in bounds))[0] == pytest.approx(expected)


def test_pairs_that_the_data_cannot_speak_for_get_no_number():
    apart = {"x": ["<1"] * 6 + [2, 3, 4, 5, 6, 7], "y": [2, 3, 4, 5, 6, 7] + ["<1"] * 6}
    assert run("correlate", make_table(apart))["pairs"][0]["error"] == "No row has both detected."
    explained = {"x": [-1, 2, 3, 4, 5, 6], "y": [-2, 4, 6, 8, 10, 12], "z": [3, 1, 4, 1, 5, 9]}
    assert run("correlate", make_table(explained), adjust=["x"])["pairs"][0]["estimate"] is None
