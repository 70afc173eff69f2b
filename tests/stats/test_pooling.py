import numpy as np
import pytest

from sublod.stats.pooling.rubin import pool, t_inference
from sublod.stats.pooling.wald import d1_test


def test_infinite_complete_data_df():
    pooled = pool(np.arange(13.0, 18)[:, None], np.arange(3.0, 8)[:, None], np.inf)
    assert pooled.df[0] == pytest.approx(28.444, abs=5e-4)
    assert (pooled.estimate[0], pooled.std_error[0]) == pytest.approx((15, 8**0.5))


@pytest.mark.parametrize("v", [1, 10, 500])
def test_identical_estimates(v):
    pooled = pool(np.full((5, 1), 0.1), np.full((5, 1), 2.0), v)
    assert pooled.df[0] == pytest.approx(v * (v + 1) / (v + 3), rel=1e-14)
    assert np.isfinite(t_inference(pooled.estimate, pooled.std_error, pooled.df, 0.95)).all()


@pytest.mark.parametrize(("m", "df"), [(3, 100), (20, 4)])
def test_d1_of_one_term_is_the_t_test_where_reiter_has_no_df(m, df):
    estimates = np.random.default_rng(0).normal(1, 0.5, (m, 1))
    pooled = pool(estimates, np.full((m, 1), 0.3), df)
    test = d1_test(estimates, np.full((m, 1, 1), 0.3), df)
    p_value = t_inference(pooled.estimate, pooled.std_error, pooled.df, 0.95)[2][0]
    assert (test.df2, test.p_value) == pytest.approx((pooled.df[0], p_value))
