import numpy as np
import pytest
from scipy import stats

from sublod.stats.imputation.joint import covariance, margins
from sublod.stats.imputation.joint.latent import draw_weights
from sublod.stats.imputation.normality import Normality
from sublod.stats.imputation.variables import Measured
from sublod.stats.imputation.working import working_table
from sublod.stats.likelihood.normality import SKEW, TAILS


def test_covariance_draws_have_the_moments_of_the_wishart():
    rng, ends = np.random.default_rng(0), np.array([3, 4])
    z, weights = rng.normal(size=(4, 12)).cumsum(axis=0), rng.random(12) + 0.5
    scatter = covariance.scatter_band(z, weights, np.zeros((4, 1)), ends, 3)
    bands, roots, noise = zip(
        *(
            covariance.draw_covariance(scatter, ends, 12.0, np.array([2.0, 0.5]), 1, rng)
            for _ in range(8000)
        ),
        strict=True,
    )
    scale = (z[:3] * weights) @ z[:3].T + 0.5 * np.eye(3)
    law, precisions = stats.wishart(16, np.linalg.inv(scale)), np.array(bands)[:, :3]
    np.testing.assert_allclose(precisions.mean(axis=0), law.mean(), atol=0.04 * law.mean().max())
    np.testing.assert_allclose(precisions.var(axis=0), law.var(), rtol=0.1)
    spread = np.cov(np.array(noise)[:, 0, :3].T)
    np.testing.assert_allclose(spread, stats.invwishart(16, scale).mean(), rtol=0.1)

    distances = np.zeros(12)
    covariance.add_distances(distances, z, roots[0], ends)
    expected = np.einsum("an,ab,bn->n", z[:3], bands[0][:3], z[:3]) + bands[0][3, 0] * z[3] ** 2
    np.testing.assert_allclose(distances, expected)


def test_margin_draws_follow_their_exact_posterior():
    """Only the skew is free, so that a grid gives the answer. A third of the cells are censored."""
    rng, size = np.random.default_rng(0), margins.BASIS.shape[1]
    y, limit = rng.normal(size=45), -0.4
    seen, first, sums = y[y > limit], margins.piece_of(limit), np.zeros((margins.PIECES, 6))
    for value in seen:
        margins.add_to_sums(sums, value, 1.0, 1.0, 0.0)
    prior = np.array([np.zeros(size), np.full(size, 1e-4)])
    prior[0, margins.LEVEL], prior[1, margins.UPPER :] = -0.5, 0.5
    hidden = np.tile([limit, 1.0, 0.0, 1.0], (45 - len(seen), 1))
    evidence, theta, draws = margins.Evidence(sums, hidden, prior, first), prior[0].copy(), []
    for _ in range(6000):
        margins.draw_margin(theta, evidence, True, rng)
        draws.append(theta[margins.UPPER :].sum())

    def density(skew):
        side = margins.LOWER if skew > 0 else margins.UPPER
        line = margins.curve(prior[0] + skew * (np.arange(size) == side), first)
        z = [margins.to_score(value, line) for value in (*seen, limit)]
        slopes = line[1, [margins.piece_of(value) for value in seen]]
        assert margins.from_score(z[0], line, 5.0) == pytest.approx(seen[0])
        likelihood = np.prod(stats.norm.pdf(z[:-1]) * slopes) * stats.norm.cdf(z[-1]) ** len(hidden)
        return likelihood * stats.norm.pdf(skew, 0, 0.5)

    grid = np.linspace(-1.5, 1.5, 301)
    cdf = np.cumsum([density(skew) for skew in grid])
    assert stats.kstest(draws, lambda v: np.interp(v, grid + 0.005, cdf / cdf[-1])).statistic < 0.04


def test_the_degrees_of_freedom_are_learned():
    rng, heaviness, draws = np.random.default_rng(0), np.array([0.05]), []
    distances = 5 * rng.f(5, 4, size=3000)
    for _ in range(400):
        draw_weights(distances, 5, heaviness, rng)
        draws.append(1 / heaviness[0])
    assert np.mean(draws[200:]) == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(("skew", "least", "most"), [(0, 0.01, 0.11), (0.75, 0.8, 1)])
def test_the_normality_test_has_its_level_and_power(skew, least, most):
    rng, rejected = np.random.default_rng(0), []
    for _ in range(150):
        x = np.sinh(np.arcsinh(rng.normal(size=600)) + skew)
        limit = np.quantile(x, 0.35)
        column = Measured(np.where(x < limit, -np.inf, x), np.maximum(x, limit), "identity")
        normality = Normality(working_table([column]), [], [])
        rejected.append(normality.p_value([0], [SKEW, TAILS]) < 0.05)
    assert least <= np.mean(rejected) <= most
