import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from sublod.stats.likelihood.box import log_rectangle, many_cells, two_cells
from sublod.stats.likelihood.joint import JointLikelihood
from sublod.stats.normal import _lower_quantile, quantile_within


def log_integral(log_f, lower, upper):
    """Adaptive quadrature around the top of a log-concave function, however small that is."""
    grid = np.linspace(max(lower, -150), min(upper, 150), 300_001)
    logs = log_f(grid)
    near = np.flatnonzero(logs > logs.max() - 45)
    knots = np.linspace(grid[max(near[0] - 1, 0)], grid[min(near[-1] + 1, len(grid) - 1)], 41)
    area = integrate.quad(
        lambda x: np.exp(log_f(x) - logs.max()), knots[0], knots[-1], points=knots[1:-1], epsabs=0,
        epsrel=1e-11, limit=500,
    )[0]  # fmt: skip
    return logs.max() + np.log(area)


@pytest.mark.parametrize("rho", [-0.99, -0.5, 0.0, 0.86, 0.99])
@pytest.mark.parametrize("limits", [(-0.5, 0.0), (-8, -8), (-8, 8), (8, -8), (8, 8), (1, -8)])
def test_the_four_cases_agree_with_integration_of_the_published_formula(rho, limits):
    """y = a + b x + e, with a row of each case: both detected, y censored, x censored, both."""
    a, b, sigma, mean, sd = 1.5, 2 * rho, 6 * np.sqrt(1 - rho**2), 10.0, 3.0
    lx, ly = mean + sd * limits[0], a + b * mean + 6 * limits[1]
    x, y = lx + 1.0, ly + 2.0

    def joint(of_y, at):
        return lambda v: of_y(at, a + b * v, sigma) + stats.norm.logpdf(v, mean, sd)

    expected = joint(stats.norm.logpdf, y)(x) + joint(stats.norm.logcdf, ly)(x)
    expected += log_integral(joint(stats.norm.logpdf, y), -np.inf, lx)
    expected += log_integral(joint(stats.norm.logcdf, ly), -np.inf, lx)

    lower = np.array([[x, x, -np.inf, -np.inf], [y, -np.inf, y, -np.inf]])
    model = JointLikelihood(np.ones((1, 4)), lower, np.array([[x, x, lx, lx], [y, ly, y, ly]]))
    theta = np.array([[-mean / sd, 1 / sd, 0], [-a / sigma, -b / sigma, 1 / sigma]])
    free = (theta @ np.linalg.inv(model.transform))[model.is_free]
    assert model.at(free).value + model.log_jacobian == pytest.approx(expected, abs=1e-7, rel=1e-10)


ends = st.tuples(st.floats(-9, 9), st.sampled_from([1e-3, 0.5, 4, np.inf]), st.booleans()).map(
    lambda e: (e[0], e[0] + e[1]) if e[2] else (e[0] - e[1], e[0])
)


@given(ends, ends, st.floats(-0.9999, 0.9999))
def test_a_rectangle_is_the_same_from_either_side(first, second, rho):
    """The two orders integrate quite different functions."""
    one, other = log_rectangle(*first, *second, rho), log_rectangle(*second, *first, rho)
    assert one == pytest.approx(other, abs=1e-7, rel=1e-9)


def test_simulation_agrees_with_the_closed_form_and_with_scipy():
    rng = np.random.default_rng(0)
    points = stats.qmc.Sobol(4, scramble=False).random(4096)
    a, b = np.array([-np.inf, -0.5, 0.3, -np.inf]), np.array([-0.2, 1.0, np.inf, 0.5])
    correlation = 0.6 ** np.abs(np.subtract.outer(np.arange(4), np.arange(4)))
    exact, simulated = [np.empty(2), np.empty((2, 2))], [np.empty(2), np.empty((2, 2))]
    value = many_cells(a[:2], b[:2], correlation[:2, :2].copy(), points, rng.random(4), *simulated)
    assert value == pytest.approx(two_cells(a[:2], b[:2], 0.6, *exact), abs=1e-5)
    for ours, theirs in zip(simulated, exact, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-3)
    value = many_cells(a, b, correlation, points, rng.random(4), np.empty(4), np.empty((4, 4)))
    expected = stats.multivariate_normal.cdf(
        b, cov=correlation, lower_limit=a, abseps=1e-7, rng=rng
    )
    assert value == pytest.approx(np.log(expected), abs=1e-3)


def test_quantiles_agree_with_scipy():
    p = np.concatenate([np.linspace(1e-4, 1 - 1e-4, 999), 10.0 ** -np.arange(5, 300, 7)])
    ours = [_lower_quantile(np.log(v)) if v < 0.5 else -_lower_quantile(np.log(1 - v)) for v in p]
    np.testing.assert_allclose(ours, special.ndtri(p), atol=1e-9)
    for a, b in [(-np.inf, -45.0), (0.5, np.inf), (-1.0, 3.0), (-np.inf, 9.0)]:
        for share in (0.01, 0.5, 0.99):
            assert quantile_within(a, b, share)[1] == pytest.approx(
                stats.truncnorm.ppf(share, a, b), abs=1e-7
            )
