"""One draw from each kind of conditional model."""

import math

import numpy as np

from sublod.stats.arrays import Bools, Floats
from sublod.stats.kernel import kernel
from sublod.stats.likelihood.tobit import Tobit, find_mode, log_posterior
from sublod.stats.linalg import (
    add_weighted_gram,
    assign,
    cholesky,
    combine,
    dot,
    log_proposal,
    moved,
    solve_lower,
    solve_upper,
)
from sublod.stats.normal import draw_normals, draw_truncated

PRIOR_DF = 4.0
_MAX_STEPS = 50
_DONORS = 5
_TIE_BREAK = 1e-6  # in residual SDs


@kernel
def draw_complete(gram: Floats, power: float, rng: np.random.Generator) -> Floats:
    """Olsen's theta from its exact posterior, for a regression in which every value is known."""
    noise = draw_normals(len(gram), rng)
    noise[-1] = math.sqrt(2 * rng.standard_gamma((power + 1) / 2))
    return solve_upper(cholesky(gram), noise)


@kernel
def draw_tobit(
    tobit: Tobit, mode: Floats, tolerance: float, settled: bool, rng: np.random.Generator
) -> Floats:
    """Olsen's theta from its posterior. `mode` is the last sweep's, and is updated in place.

    The proposal is the normal approximation at the mode, which ignores the current fills and so
    mixes quickly. A Metropolis-Hastings test, against a draw given the current fills, corrects it
    where the posterior is skewed: few detects, or a group with none. Until a chain has `settled`
    its fills say nothing, and the test would only hold it back.
    """
    centre, root = find_mode(tobit, mode, tolerance)
    assign(mode, centre)
    noise = draw_normals(len(mode), rng)
    proposal = moved(centre, solve_upper(root, noise), 1.0)
    if not settled and proposal[-1] > 0:
        return proposal

    current = draw_complete(tobit.gram, tobit.power + len(tobit.lower), rng)
    log_odds = log_posterior(tobit, proposal) - log_proposal(proposal, centre, root, 1.0)
    log_odds -= log_posterior(tobit, current) - log_proposal(current, centre, root, 1.0)
    return proposal if log_odds > -rng.standard_exponential() else current


@kernel
def draw_values(
    x: Floats, theta: Floats, lower: Floats, upper: Floats, rng: np.random.Generator
) -> Floats:
    """Responses for the rows `x` (k, c), each inside its own interval."""
    tau, shift = theta[-1], combine(x, theta[:-1])
    values = draw_truncated(moved(shift, lower, tau), moved(shift, upper, tau), rng)
    for i in range(len(values)):
        values[i] = (values[i] - shift[i]) / tau
    return values


@kernel
def match_donors(x: Floats, theta: Floats, is_gap: Bools, rng: np.random.Generator) -> None:
    """Predictive mean matching: give each gap in `x[-1]` the value of a row with a like prediction.

    The donors are a bootstrap sample of the other rows, which keeps the imputation proper.
    """
    predicted, donors = combine(x, theta[:-1]), np.flatnonzero(~is_gap)
    pool, keys = np.empty(len(donors), np.int64), np.empty(len(donors))
    for k in range(len(donors)):
        pool[k] = donors[int(len(donors) * rng.random())]
        keys[k] = predicted[pool[k]] + _TIE_BREAK * rng.random()
    order = np.argsort(keys)
    keys = keys[order]
    for row in np.flatnonzero(is_gap):
        key = predicted[row] + _TIE_BREAK * rng.random()
        below = above = np.searchsorted(keys, key)
        for _ in range(min(_DONORS, len(keys))):  # widen to the nearest few
            if above == len(keys) or (below > 0 and key - keys[below - 1] < keys[above] - key):
                below -= 1
            else:
                above += 1
        x[-1, row] = x[-1, pool[order[below + int((above - below) * rng.random())]]]


@kernel
def draw_precision(coefficient: float, prior_sd: float, rng: np.random.Generator) -> float:
    """The normal precision behind a Student t prior, which leaves strong effects nearly free."""
    return 2 * rng.standard_gamma((PRIOR_DF + 1) / 2) / (PRIOR_DF * prior_sd**2 + coefficient**2)


@kernel
def _draw_logit(
    x: Floats, hit: Floats, rivals: Floats, beta: Floats, ridge: Floats, rng: np.random.Generator
) -> Floats:
    """One level's coefficients, from the normal approximation at their mode.

    `rivals` (n,) sums the odds of the other levels in each row.
    """
    size, n = x.shape
    residual, weight, gradient = np.empty(n), np.empty(n), np.empty(size)
    for _ in range(_MAX_STEPS):
        predictor = combine(x, beta)
        for i in range(n):
            chance = 1 / (1 + rivals[i] * math.exp(-predictor[i]))
            residual[i], weight[i] = hit[i] - chance, chance * (1 - chance)
        information = np.zeros((size, size))
        add_weighted_gram(information, x, weight, size)
        for k in range(size):
            information[k, k] += ridge[k]
            gradient[k] = dot(x[k], residual) - ridge[k] * beta[k]
        root = cholesky(information)
        step, longest = solve_upper(root, solve_lower(root, gradient)), 0.0
        for change in combine(x, step):
            longest = max(longest, abs(change))
        beta = moved(beta, step, 1 / max(1.0, longest / 3))  # longer steps can overshoot for ever
        if longest < 0.3:
            break
    return moved(beta, solve_upper(root, draw_normals(size, rng)), 1.0)


@kernel
def _odds(x: Floats, beta: Floats) -> Floats:
    odds = combine(x, beta)
    for i in range(len(odds)):
        odds[i] = math.exp(min(max(odds[i], -200.0), 200.0))
    return odds


@kernel
def draw_multinomial(
    x: Floats, indicators: Floats, betas: Floats, ridge: Floats, rng: np.random.Generator
) -> None:
    """Update a multinomial logit's `betas` (levels, k) in place, one level at a time.

    `x` is (k, n) and `indicators` is (levels, n). Level 0 is the reference, and stays at zero.
    """
    odds = np.empty(indicators.shape)
    for level in range(len(betas)):
        assign(odds[level], _odds(x, betas[level]))
    others = np.ones(len(betas))
    for level in range(1, len(betas)):
        others[level] = 0.0
        rivals = combine(odds, others)
        others[level] = 1.0
        assign(betas[level], _draw_logit(x, indicators[level], rivals, betas[level], ridge, rng))
        assign(odds[level], _odds(x, betas[level]))


@kernel
def draw_levels(x: Floats, betas: Floats, rng: np.random.Generator) -> Floats:
    """A level code for each of the rows `x` (k, c): the winner of an exponential race."""
    codes, best = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for level in range(len(betas)):
        odds = _odds(x, betas[level])
        for i in range(len(codes)):
            speed = odds[i] / rng.standard_exponential()
            if speed > best[i]:
                codes[i], best[i] = level, speed
    return codes
