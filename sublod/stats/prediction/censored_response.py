"""A response that is itself censored: its error, and values for a learner to fit."""

from dataclasses import replace

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.normal import truncated_moments
from sublod.stats.prediction.ridge import choose_kernel, fit_with_kernel
from sublod.stats.samples import Response

_STEPS = 200
_ROUNDS = 6
_TUNING_ROWS, _CENTRES = 400, 300


def squared_error(predicted: Floats, y: Response) -> tuple[float, Floats]:
    """The mean squared error, and the response with each unknown cell at its expected value.

    With unknown cells, the error is the likeliest variance of a normal about the predictions.
    Distance to the interval would not do, as it rewards a prediction far beyond the limit.
    For classes it is the Brier score, halved.
    """
    squares, expected, gaps = (y.fixed - predicted) ** 2, y.fixed.copy(), y.unknown
    error = float(squares.sum(axis=1).mean()) / (2 if y.has_classes else 1)
    a, b = ((end - predicted)[gaps, 0] for end in (y.lower, y.upper))
    for _ in range(_STEPS if gaps.any() else 0):  # EM
        sd = max(error, 1e-12) ** 0.5
        mean, variance = truncated_moments(a / sd, b / sd)
        expected[gaps, 0] = predicted[gaps, 0] + sd * mean
        squares[gaps, 0] = sd**2 * (variance + mean**2)
        previous, error = error, float(squares.mean())
        if abs(error - previous) <= 1e-6 * error:
            break
    return error, expected


def expected_response(x: Floats, y: Response, logged: bool, rng: np.random.Generator) -> Floats:
    """Buckley and James's iteration, on a Gaussian process's leave-one-out predictions."""
    if not y.unknown.any():
        return y.fixed
    if logged:
        with np.errstate(divide="ignore"):
            logs = Response(*(np.log(a.clip(min=0)) for a in (y.lower, y.upper, y.fixed)))
        return np.exp(expected_response(x, logs, False, rng))
    expected = squared_error(np.full(y.fixed.shape, y.fixed.mean()), y)[1]
    rows = rng.permutation(len(x))[:_TUNING_ROWS]
    kernel = replace(choose_kernel(x[rows], expected[rows]), centres=x[rows[:_CENTRES]])
    for _ in range(_ROUNDS):
        expected = squared_error(expected - fit_with_kernel(kernel, x, expected)[1], y)[1]
    return expected
