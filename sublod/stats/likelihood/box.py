"""The probability that a correlated normal lies in a box, and what that implies for its moments.

Each function takes a box for standard normals with a given correlation, and returns log P with
its gradient g and Hessian H in the mean. For covariance C these give the moments inside the box:
the mean moves by C g, and the covariance becomes C + C H C.
"""

import math

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel
from sublod.stats.linalg import cholesky, solve_upper
from sublod.stats.normal import density_over_mass, log_mass, quantile_within

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_NEGLIGIBLE = 32.0  # in log units under the integrand's top
_EDGE_REACH = 7.5  # conditional SDs within which an edge of the box bends the integrand


@scalar_kernel
def one_cell(a: float, b: float) -> tuple[float, float, float]:
    value, gradient, second = log_mass(a, b), 0.0, 0.0
    for end, sign in ((a, 1.0), (b, -1.0)):
        if not math.isinf(end):
            density = sign * density_over_mass(end, value)
            gradient, second = gradient + density, second + end * density
    return value, gradient, second - gradient * gradient


@scalar_kernel
def _log_slice(x: float, a: float, b: float, rho: float, s: float) -> float:
    """log of exp(-x^2 / 2) P(a < Y < b | X = x), where Y has the conditional SD `s`."""
    return log_mass((a - rho * x) / s, (b - rho * x) / s) - 0.5 * x * x


@kernel
def log_rectangle(a1: float, b1: float, a2: float, b2: float, rho: float) -> float:
    """The bivariate normal CDF over a rectangle, as a log, with full relative precision.

    The usual series is exact only to 1e-15 absolutely, which is nothing 8 SD out. This sums
    Gauss-Legendre panels outwards from the top of the log-concave integrand, each as wide as the
    local slope and curvature allow.
    """
    s = math.sqrt((1 - rho) * (1 + rho))
    start = min(max(rho * min(max(0.0, a2), b2), a1), b1)
    top, total = _log_slice(start, a2, b2, rho, s), 0.0
    for end in (a1, b1):
        x, direction = start, math.copysign(1.0, end - start)
        while x != end:
            centre = rho * x
            slope = abs(rho * (min(max(centre, a2), b2) - centre) / (s * s) - x)
            clear = (min(centre - a2, b2 - centre) - _EDGE_REACH * s) / max(abs(rho), 1e-9)
            width = min(2.0, max(2 * s, clear), 5 / max(slope, 1e-9), abs(end - x))
            value = -math.inf
            for k in range(len(_NODES)):
                point = x + direction * width * (1 + _NODES[k]) / 2
                value = _log_slice(point, a2, b2, rho, s) - top
                total += width / 2 * _WEIGHTS[k] * math.exp(value)
            before, x = x, end if width == abs(end - x) else x + direction * width
            if not value > -_NEGLIGIBLE or x == before:
                break
    return top + math.log(total) - 0.5 * math.log(2 * math.pi)


@kernel
def two_cells(a: Floats, b: Floats, rho: float, gradient: Floats, hessian: Floats) -> float:
    """The derivatives are closed forms: densities along the edges and at the corners."""
    value, s = log_rectangle(a[0], b[0], a[1], b[1], rho), math.sqrt((1 - rho) * (1 + rho))
    corners = 0.0
    for x, x_sign in ((a[0], 1.0), (b[0], -1.0)):
        for y, y_sign in ((a[1], 1.0), (b[1], -1.0)):
            if not math.isinf(x) and not math.isinf(y):
                exponent = -0.5 * (x * x + ((y - rho * x) / s) ** 2) - value
                corners += x_sign * y_sign * math.exp(exponent) / (2 * math.pi * s)
    for k in range(2):
        gradient[k], hessian[k, k] = 0.0, -rho * corners
        for end, sign in ((a[k], 1.0), (b[k], -1.0)):
            if not math.isinf(end):
                other = log_mass((a[1 - k] - rho * end) / s, (b[1 - k] - rho * end) / s)
                edge = sign * density_over_mass(end, value - other)
                gradient[k] += edge
                hessian[k, k] += end * edge
        hessian[k, k] -= gradient[k] ** 2
    hessian[0, 1] = hessian[1, 0] = corners - gradient[0] * gradient[1]
    return value


@kernel
def many_cells(
    a: Floats,
    b: Floats,
    correlation: Floats,
    points: Floats,
    shift: Floats,
    gradient: Floats,
    hessian: Floats,
) -> float:
    """Genz's (1992) separation of variables on quasi-random `points` (r, k), moved by `shift`.

    Each path draws the cells in turn inside their intervals, and weighs what that took.
    """
    k, root = len(a), cholesky(correlation)
    first, second, path = np.zeros(k), np.zeros((k, k)), np.empty(k)
    top, total = -math.inf, 0.0
    for point in points:
        log_weight = spread = 0.0
        for j in range(k):
            centre = 0.0
            for i in range(j):
                centre += root[j, i] * path[i]
            low, high = (a[j] - centre) / root[j, j], (b[j] - centre) / root[j, j]
            if j < k - 1:
                place = point[j] + shift[j]
                place = abs(2 * (place - int(place)) - 1)  # folding makes the integrand periodic
                mass, path[j] = quantile_within(low, high, place)
            else:  # the last cell's moments are known exactly
                mass, path[j], spread = one_cell(low, high)
            log_weight += mass
        if log_weight > top:
            shrink = math.exp(top - log_weight)
            top, total = log_weight, total * shrink
            for j in range(k):
                first[j] *= shrink
                for i in range(j + 1):
                    second[j, i] *= shrink
        weight = math.exp(log_weight - top)
        total += weight
        second[k - 1, k - 1] += weight * (1 + spread)
        for j in range(k):
            first[j] += weight * path[j]
            for i in range(j + 1):
                second[j, i] += weight * path[j] * path[i]

    # From the moments of the paths back to derivatives: g = L^-T mean, H = L^-T (cov - I) L^-1.
    half = np.empty((k, k))
    for j in range(k):
        first[j] /= total
    for j in range(k):
        for i in range(k):
            path[i] = second[max(i, j), min(i, j)] / total - first[i] * first[j] - (i == j)
        for i, value in enumerate(solve_upper(root, path)):
            half[i, j] = value
    for j, value in enumerate(solve_upper(root, first)):
        gradient[j] = value
        for i, entry in enumerate(solve_upper(root, half[j])):
            hessian[j, i] = entry
    return top + math.log(total / len(points))
