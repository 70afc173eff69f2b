import numpy as np
import pytest
from scipy.signal import lfilter

from sublod.stats.imputation.mixing import judge_mixing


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
