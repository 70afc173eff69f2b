"""The standard normal on an interval [a, b], exact far into the tails."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FAR = 30.0  # from here on the series in `log_ndtr` is exact to 1e-15
_CERTAIN = 8.5  # the mass beyond this is under the rounding error of 1
_PIECES_PER_SD = 16
_NARROW = 1e-4  # the density is flat across such an interval


def _fit_pieces(function: Callable[[Floats], Floats], start: float, end: float) -> Floats:
    """Quintics through scipy's values, a row per piece: far quicker than erfc and log."""
    nodes = (1 + np.cos(np.pi * (np.arange(6) + 0.5) / 6)) / 2
    pieces = np.arange((end - start) * _PIECES_PER_SD + 1)
    values = function(start + np.add.outer(nodes, pieces) / _PIECES_PER_SD)
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes), values).T)


_LOG_NDTR = _fit_pieces(special.log_ndtr, -_FAR, _CERTAIN)
_QUANTILES = _fit_pieces(lambda depth: special.ndtri_exp(-(depth**2) / 2), 1.0, _FAR)


@scalar_kernel
def _look_up(pieces: Floats, distance: float) -> float:
    place = distance * _PIECES_PER_SD
    piece = np.uint64(place)  # unsigned skips the check for negative indices
    value, within = pieces[piece, 0], place - int(place)
    for k in range(1, 6):
        value = value * within + pieces[piece, k]
    return float(value)


@scalar_kernel
def log_ndtr(z: float) -> float:
    """log P(Z < z), to 1e-12."""
    if z >= _CERTAIN:
        return 0.0
    if z > -_FAR:
        return _look_up(_LOG_NDTR, z + _FAR)
    r = 1 / (z * z)
    series = 1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r * (1 - 11 * r)))))
    return -0.5 * z * z - _LOG_ROOT_TWO_PI + math.log(-series / z)


@scalar_kernel
def log_mass(a: float, b: float) -> float:
    """log P(a < Z < b)."""
    low, high = min(a, -b), min(b, -a)  # mirrored into the lower tail, which keeps its digits
    top = log_ndtr(high)
    if low == -math.inf:
        return top
    gap = log_ndtr(low) - top
    if gap < -12:  # the series is quicker, and as exact
        share = math.exp(gap)
        return top - share * (1 + share / 2)
    return top + math.log(1 - math.exp(gap))


@scalar_kernel
def density_over_mass(z: float, log_probability: float) -> float:
    """The density at `z`, divided by a probability that is given as its log."""
    return math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI - log_probability)


@scalar_kernel
def _lower_quantile(log_p: float) -> float:
    """The z with log P(Z < z) = `log_p`, for a probability of at most 0.6."""
    depth = math.sqrt(-2 * log_p)
    if depth < _FAR:
        return _look_up(_QUANTILES, max(depth - 1, 0.0))
    z = -depth
    for _ in range(3):  # Newton's method, in which the slope is nearly -z
        z += (log_ndtr(z) - log_p) / (z + 1 / z)
    return z


@scalar_kernel
def quantile_within(a: float, b: float, share: float) -> tuple[float, float]:
    """log P(a < Z < b), and the z that has `share` of that mass between `a` and itself."""
    share = min(max(share, 1e-12), 1 - 1e-12)
    sign, share = (1.0, share) if a < -b else (-1.0, 1 - share)
    low, high = min(a, -b), min(b, -a)
    top = log_ndtr(high)
    under = 0.0 if low == -math.inf else math.exp(log_ndtr(low) - top)
    log_p = top + math.log(under + share * (1 - under))
    z = _lower_quantile(log_p) if log_p < -0.6 else -_lower_quantile(math.log(1 - math.exp(log_p)))
    return top + math.log(1 - under) if under else top, sign * z


@scalar_kernel
def moments_within(a: float, b: float) -> tuple[float, float]:
    """The mean and the variance of Z, given a < Z < b."""
    if b - a < _NARROW:
        return (a + b) / 2, 0.0
    mass = log_mass(a, b)
    at_a, at_b = density_over_mass(a, mass), density_over_mass(b, mass)
    mean = at_a - at_b
    variance = 1 + (a * at_a if at_a else 0.0) - (b * at_b if at_b else 0.0) - mean * mean
    return min(max(mean, a), b), min(max(variance, 0.0), 1.0)


@kernel
def truncated_moments(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    means, variances = np.empty(len(a)), np.empty(len(a))
    for i in range(len(a)):
        means[i], variances[i] = moments_within(a[i], b[i])
    return means, variances


@kernel
def truncated_quantiles(a: Floats, b: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """`quantile_within` for each interval: the log masses, and the quantiles."""
    masses, quantiles = np.empty(len(a)), np.empty(len(a))
    for i in range(len(a)):
        masses[i], z = quantile_within(a[i], max(b[i], a[i] + 1e-3 * _NARROW), shares[i])
        quantiles[i] = min(max(z, a[i]), b[i])
    return masses, quantiles


@kernel
def draw_truncated(a: Floats, b: Floats, rng: np.random.Generator) -> Floats:
    """One standard normal draw inside each [a, b], by rejection (Robert 1995).

    Inverting the CDF is slower, and returns infinity once the interval's mass underflows.
    """
    out = np.empty(len(a))
    for i in range(len(a)):
        sign = -1.0 if b[i] < -a[i] else 1.0  # mirror, so that `low` is the end nearer to zero
        low, high = min(sign * a[i], sign * b[i]), max(sign * a[i], sign * b[i])
        peak = max(low, 0.0)
        if not high > low:
            z = low
        elif (high - peak) * (high + peak) < 2.0:  # nearly flat: uniform proposals
            while True:
                z = low + (high - low) * rng.random()
                if 2 * rng.standard_exponential() > (z - peak) * (z + peak):
                    break
        elif low < -0.4:  # most of the mass: normal proposals
            while True:
                z = rng.standard_normal()
                if low < z < high:
                    break
        else:  # a tail: exponential proposals at the rate that accepts most
            rate = low / 2 + (math.sqrt(low * low / 4 + 1) if low < 1e9 else low / 2)
            while True:
                excess = rng.standard_exponential()
                z = low + excess / rate  # and z - rate is (excess - 1) / rate, without the rounding
                if z < high and 2 * rng.standard_exponential() > ((excess - 1) / rate) ** 2:
                    break
        out[i] = sign * z
    return out


@kernel
def draw_normals(size: int, rng: np.random.Generator) -> Floats:
    out = np.empty(size)
    for k in range(size):
        out[k] = rng.standard_normal()
    return out
