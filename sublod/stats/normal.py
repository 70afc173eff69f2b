"""The standard normal on an interval [a, b], exact far into the tails."""

import math

import numpy as np
from scipy import special

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_FAR = 30.0  # from here on the series in `log_ndtr` is exact to 1e-15
_CERTAIN = 8.5  # the mass beyond this is under the rounding error of 1
_PIECES_PER_SD = 16


def _fit_pieces() -> Floats:
    """Quintics through scipy's values, a row per piece. Five times quicker than erfc and log."""
    nodes = (1 + np.cos(np.pi * (np.arange(6) + 0.5) / 6)) / 2
    pieces = np.arange((_FAR + _CERTAIN) * _PIECES_PER_SD + 1)
    values = special.log_ndtr(np.add.outer(nodes, pieces) / _PIECES_PER_SD - _FAR)
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes), values).T)


_PIECES = _fit_pieces()


@scalar_kernel
def log_ndtr(z: float) -> float:
    """log P(Z < z), to 1e-12."""
    if z >= _CERTAIN:
        return 0.0
    if z > -_FAR:
        place = (z + _FAR) * _PIECES_PER_SD
        piece = np.uint64(place)  # unsigned skips the check for negative indices
        value, within = _PIECES[piece, 0], place - int(place)
        for k in range(1, 6):
            value = value * within + _PIECES[piece, k]
        return float(value)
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
            rate = 0.5 * (low + math.sqrt(low * low + 4))
            while True:
                z = low + rng.standard_exponential() / rate
                if z < high and 2 * rng.standard_exponential() > (z - rate) ** 2:
                    break
        out[i] = sign * z
    return out


@kernel
def draw_normals(size: int, rng: np.random.Generator) -> Floats:
    out = np.empty(size)
    for k in range(size):
        out[k] = rng.standard_normal()
    return out
