import numpy as np
import pytest
from scipy import optimize, stats

from sublod.stats.imputation.chained.conditionals import draw_tobit, draw_values
from sublod.stats.likelihood.marginal import fit_marginal, log_bounds
from sublod.stats.likelihood.tobit import Tobit, expand, log_posterior


def mixed_censoring():
    rng = np.random.default_rng(0)
    data = np.vstack([np.ones(60), rng.normal(size=(3, 60))])
    lower = np.tile([-np.inf, 0.5, -1, -np.inf], 5)
    upper = np.tile([-0.3, np.inf, 0.2, np.inf], 5)
    return data, Tobit(data @ data.T, data[:, :20].copy(), lower, upper, 40.0)


def test_the_likelihood_is_the_textbook_one():
    data, tobit = mixed_censoring()
    beta, sigma = np.array([0.2, -0.5, 0.7]), 1.3
    model = stats.norm(beta @ data[:3, :20], sigma)
    expected = np.log(model.cdf(tobit.upper) - model.cdf(tobit.lower)).sum()
    expected += stats.norm(beta @ data[:3, 20:], sigma).logpdf(data[3, 20:]).sum()
    value = log_posterior(tobit, np.append(-beta, 1) / sigma)
    assert value - 20 * np.log(2 * np.pi) == pytest.approx(expected, abs=1e-9)


def test_derivatives_agree_with_differences():
    _, tobit = mixed_censoring()
    theta = np.array([0.1, 0.4, -0.3, 0.9])
    value, gradient, information = expand(tobit, theta)
    assert value == pytest.approx(log_posterior(tobit, theta))
    slopes = optimize.approx_fprime(theta, lambda t: log_posterior(tobit, t), 1e-6)
    curvature = optimize.approx_fprime(theta, lambda t: expand(tobit, t)[1], 1e-6)
    np.testing.assert_allclose(gradient, slopes, atol=1e-3)
    np.testing.assert_allclose(np.tril(information), -np.tril(curvature), atol=1e-3)


def test_the_marginal_fit_gives_the_published_answer(public_data):
    rows = np.genfromtxt(public_data / "envstats_epa_manganese.csv", str, delimiter=",")[1:]
    upper = rows[:, 3].astype(float)
    fit = fit_marginal(log_bounds(np.where(rows[:, 4] == "TRUE", 0, upper)), np.log(upper))
    assert (fit.mean, fit.sd) == pytest.approx((2.215905, 1.356291), abs=1e-6)


def test_draws_follow_a_skewed_posterior_exactly():
    """With two detects, the normal approximation alone is clearly off."""
    rng = np.random.default_rng(2)
    data = np.vstack([np.ones(12), [*[-1.0] * 10, 0.4, 1.5]])
    lower, upper = np.full(10, -np.inf), np.zeros(10)
    mode, draws = np.array([0.0, 1.0]), []
    for _ in range(20_000):
        tobit = Tobit(data @ data.T, data[:, :10].copy(), lower, upper, 2.0)
        draws.append(draw_tobit(tobit, mode, 0.1, True, rng))
        data[1, :10] = draw_values(tobit.censored, draws[-1], lower, upper, rng)

    shift, tau = np.meshgrid(np.linspace(-3, 5, 400), np.linspace(1e-3, 6, 400))
    density = stats.norm.cdf(shift) ** 10 * tau**2
    density *= stats.norm.pdf(shift + 0.4 * tau) * stats.norm.pdf(shift + 1.5 * tau)
    exact = [np.average(grid, weights=density) for grid in (shift, tau)]
    np.testing.assert_allclose(np.mean(draws, axis=0), exact, atol=0.012)
