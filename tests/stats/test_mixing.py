import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from sublod.stats.imputation import schedule
from sublod.stats.imputation.mixing import Mixing, judge_mixing


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9])
def test_the_correlation_time_of_an_autoregression(rho):
    traces = lfilter(
        [1], [1, -rho], np.random.default_rng(0).normal(size=(4, 10_000, 1, 1)), axis=1
    )
    mixing = judge_mixing(list(traces))
    assert mixing.correlation_time == pytest.approx((1 + rho) / (1 - rho), rel=0.15)
    assert mixing.r_hat[0] < 1.01


def test_a_chain_that_sits_elsewhere_is_seen():
    traces = np.random.default_rng(0).normal(size=(4, 200, 2, 1))
    traces[0, :, 1] += 2
    assert list(judge_mixing(list(traces)).r_hat > 1.1) == [False, True]


def test_a_constant_counts_as_mixed_and_a_stub_is_not_judged():
    mixing = judge_mixing([np.ones((50, 1, 1))] * 4)
    assert (mixing.r_hat[0], mixing.ess[0]) == (pytest.approx(1, abs=0.03), 200)
    assert judge_mixing([np.ones((5, 1, 1))] * 4) is None


@given(
    m=st.integers(1, 500),
    seconds=st.floats(1e-6, 10),
    r_hat=st.floats(1.06, 3),
    ess=st.floats(4, 5000),
)
def test_rounds_that_never_mix_end_near_their_limit(m, seconds, r_hat, ess):
    pace = schedule.Pace(seconds)
    stretches, done, spent = schedule.first_round(m, None, pace), 0, []
    while stretches:
        spent.append(sum(each.spacing * each.keep for each in stretches))
        done += spent[-1]
        mixing = Mixing(np.array([r_hat]), np.array([ess]), done, [0])
        stretches, afresh = schedule.next_round(m, stretches[0].spacing, mixing, pace) or ([], 0)
        done *= not afresh
    assert len(spent) < 25
    assert sum(spent[1:]) <= 3 * pace.most_seconds / seconds + m


def test_a_round_that_came_close_is_only_added_to():
    close = Mixing(np.array([1.02]), np.array([90.0]), 800, [0])
    stretches, afresh = schedule.next_round(20, 40, close, schedule.Pace(1e-3))
    assert (afresh, sum(each.sweeps for each in stretches) < 800) == (False, True)
    assert sum(each.keep for each in stretches) == 20
