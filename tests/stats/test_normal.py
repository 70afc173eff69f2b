import numpy as np
import pytest
from scipy import special, stats

from sublod.stats.normal import draw_truncated, log_mass, log_ndtr

INTERVALS = [
    (-np.inf, np.inf), (-np.inf, -40), (40, np.inf), (-np.inf, 0.2), (-np.inf, 1.5), (-0.1, 0.3),
    (-1.3, 1.3), (-0.39, 1.5), (0.5, 1.6), (5, 5.001), (-41, -40), (-3, 9), (-8, -1),
]  # fmt: skip


def test_log_ndtr_agrees_with_scipy():
    z = np.linspace(-60, 12, 20_011)
    np.testing.assert_allclose(
        [log_ndtr(v) for v in z], special.log_ndtr(z), rtol=1e-15, atol=1e-12
    )


@pytest.mark.parametrize(("a", "b"), INTERVALS)
def test_log_mass_agrees_with_scipy(a, b):
    inside = stats.truncnorm.median(a, b)
    expected = stats.norm.logpdf(inside) - stats.truncnorm.logpdf(inside, a, b)
    assert log_mass(float(a), float(b)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("a", "b"), INTERVALS)
def test_draws_follow_the_truncated_normal(a, b):
    n = 20_000
    draws = draw_truncated(np.full(n, float(a)), np.full(n, float(b)), np.random.default_rng(1))
    assert ((a < draws) & (draws < b)).all()
    assert stats.kstest(draws, stats.truncnorm(a, b).cdf).pvalue > 0.001
