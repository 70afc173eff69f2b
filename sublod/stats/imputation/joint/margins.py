"""Each column's own increasing map from its working values y to normal scores z.

The map is straight between the points of a fixed grid. The log of its slope is a constant, plus a
skew times a sigmoid, which bends it as sinh-arcsinh does, plus a few small local steps.
So the likelihood needs only a few sums for each piece, however many rows there are.
"""

import math
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.kernel import kernel, scalar_kernel
from sublod.stats.linalg import assign, cholesky, dot, solve_lower, solve_upper
from sublod.stats.normal import density_over_mass, draw_normals, log_ndtr, quantile_within

START, WIDTH, PIECES = -8.0, 0.25, 64
LEVEL, SCALE = 0, 1  # of a margin's parameters: z at its first piece, and the constant
# The skew, for a long upper tail (below zero) or a long lower one (above). The other is zero.
UPPER, LOWER = 6, 7


def _basis() -> Floats:
    """Sinh-arcsinh bends most near its mode, which lies to the short side of the mean."""
    y = START + WIDTH * (np.arange(PIECES) + 0.5)
    steps = [np.tanh(2 * (y - at)) for at in (-1.0, 0.0, 1.0, 2.0)]
    skews = [(y - mode) / np.hypot(0.6, y - mode) for mode in (-0.4, 0.4)]
    return np.column_stack([0 * y, 1 + 0 * y, *steps, *skews])


BASIS = _basis()


@scalar_kernel
def piece_of(y: float) -> int:
    return int(min(max((y - START) / WIDTH, 0.0), PIECES - 1.0))


@kernel
def curve(theta: Floats, first: int) -> Floats:
    """For each piece, z at its start and its slope: (2, pieces)."""
    line = np.zeros((2, PIECES))
    for k in range(PIECES):
        line[1, k] = math.exp(dot(BASIS[k], theta))
        line[0, k] = line[0, k - 1] + WIDTH * line[1, k - 1] if k else 0.0
    shift = theta[LEVEL] - line[0, first]
    for k in range(PIECES):
        line[0, k] += shift
    return line


@scalar_kernel
def to_score(y: float, line: Floats) -> float:
    k = piece_of(y)
    return float(line[0, np.uint64(k)] + line[1, np.uint64(k)] * (y - START - WIDTH * k))


@scalar_kernel
def from_score(z: float, line: Floats, near: float) -> float:
    """The inverse of `to_score`. The search starts `near` some y."""
    k = piece_of(near)
    while k > 0 and z < line[0, k]:
        k -= 1
    while k < PIECES - 1 and z >= line[0, k + 1]:
        k += 1
    return float(START + WIDTH * k + (z - line[0, k]) / line[1, k])


@kernel
def to_scores(y: Floats, line: Floats) -> Floats:
    z = np.empty(y.shape)
    for k in range(y.shape[0]):
        for i in range(y.shape[1]):
            z[k, i] = to_score(y[k, i], line)
    return z


@kernel
def from_scores(z: Floats, line: Floats) -> Floats:
    y = np.empty(z.shape)
    for k in range(z.shape[0]):
        for i in range(z.shape[1]):
            y[k, i] = from_score(z[k, i], line, z[k, i])
    return y


@scalar_kernel
def add_to_sums(sums: Floats, y: float, count: float, w: float, wm: float) -> None:
    """`sums` (pieces, 6) are of the count, w, wd, wdd, wm and wmd, where y lies d into its piece.

    The score of y is normal with mean m, and precision w.
    """
    piece = piece_of(y)
    k, d = np.uint64(piece), y - START - WIDTH * piece
    sums[k, 0] += count
    sums[k, 1] += w
    sums[k, 2] += w * d
    sums[k, 3] += w * d * d
    sums[k, 4] += wm
    sums[k, 5] += wm * d


class Evidence(NamedTuple):
    """What a column says of its margin, given the other columns."""

    sums: Floats  # of the cells whose y is taken as known
    open_cells: Floats  # (cells, 4) the limit; 1 if the cell is below it, or -1; its mean; its 1/SD
    prior: Floats  # (2, parameters) means and SDs
    first: int  # the lowest piece that holds a value or a limit


@kernel
def _with_open_cells(theta: Floats, evidence: Evidence) -> tuple[Floats, float]:
    """Sums in which a normal stands for each open cell's chance, and the rest of that chance.

    Integrating those cells out is what lets a margin move: their last fills would hold it in place.
    """
    sums, line, rest = evidence.sums.copy(), curve(theta, evidence.first), 0.0
    for c in range(len(evidence.open_cells)):
        limit, side = evidence.open_cells[c, 0], evidence.open_cells[c, 1]
        z, root = to_score(limit, line), evidence.open_cells[c, 3]
        t = side * (z - evidence.open_cells[c, 2]) * root
        log_chance = log_ndtr(t)
        ratio = density_over_mass(t, log_chance)
        w = root * root * max(ratio * (ratio + t), 0.0)
        wm = w * z + side * ratio * root
        add_to_sums(sums, limit, 0.0, w, wm)
        rest += log_chance - z * (wm - w * z / 2)
    return sums, rest


@kernel
def _expand(theta: Floats, evidence: Evidence) -> tuple[float, Floats, Floats]:
    """The log posterior, its gradient, and the root of its information."""
    sums, log_density = _with_open_cells(theta, evidence)
    size, z, first, prior = len(theta), theta[LEVEL], evidence.first, evidence.prior
    gradient, information, dz = np.zeros(size), np.zeros((size, size)), np.zeros(size)
    dz[LEVEL] = 1
    last = PIECES - 1
    while last > first and not sums[last, 1]:
        last -= 1
    for k in range(first, last + 1):
        count, basis = sums[k, 0], BASIS[k]
        w, wd, wdd = sums[k, 1], sums[k, 2], sums[k, 3]
        wm, wmd, log_slope = sums[k, 4], sums[k, 5], dot(basis, theta)
        s = math.exp(log_slope)
        log_density += count * log_slope + z * (wm - w * z / 2) + s * (wmd - z * wd - s * wdd / 2)
        by_level, by_slope = wm - w * z - s * wd, count + s * (wmd - z * wd - s * wdd)
        for a in range(size):
            gradient[a] += by_level * dz[a] + by_slope * basis[a]
            with_level = w * dz[a] + s * wd * basis[a]
            with_slope = s * wd * dz[a] + (s * s * wdd + count) * basis[a]
            for b in range(a + 1):
                information[a, b] += with_level * dz[b] + with_slope * basis[b]
        z += WIDTH * s
        for a in range(size):
            dz[a] += WIDTH * s * basis[a]
    for a in range(size):
        away, tightness = theta[a] - prior[0, a], prior[1, a] ** -2
        log_density -= tightness * away * away / 2
        gradient[a] -= tightness * away
        information[a, a] += tightness
    return log_density, gradient, cholesky(information)


class _Proposal(NamedTuple):
    """The density exp(-|L'x - u|^2 / 2), on the two half-spaces in which a skew may lie.

    The posterior has a kink between them, and often a mode in each. A normal around the current
    skew would seldom get across.
    """

    root: Floats  # L
    whitened: Floats  # u
    means: Floats  # (2,) of each side's skew, before it is cut off at zero
    sds: Floats
    log_masses: Floats


@kernel
def _proposal(theta: Floats, gradient: Floats, root: Floats, pull: float) -> _Proposal:
    """Around the point that lies `pull` of the way along Newton's step."""
    spread, size = math.sqrt(pull * (2 - pull)), len(theta)
    whitened, scaled = solve_lower(root, gradient), np.zeros((size, size))
    for b in range(size):
        whitened[b] *= pull / spread
        for a in range(b, size):
            scaled[a, b] = root[a, b] / spread
            whitened[b] += scaled[a, b] * theta[a]
    means, sds, log_masses = np.empty(2), np.empty(2), np.empty(2)
    for side in range(2):
        own = scaled[UPPER + side, UPPER:]
        sds[side] = dot(own, own) ** -0.5
        t = dot(own, whitened[UPPER:]) * sds[side]
        means[side] = t * sds[side]
        log_masses[side] = math.log(sds[side]) + t * t / 2 + log_ndtr(t if side else -t)
    return _Proposal(scaled, whitened, means, sds, log_masses)


@kernel
def _log_density(proposal: _Proposal, theta: Floats) -> float:
    total = -np.logaddexp(proposal.log_masses[0], proposal.log_masses[1])
    for b in range(len(theta)):
        away, u = 0.0, proposal.whitened[b]
        for a in range(b, len(theta)):
            away += proposal.root[a, b] * theta[a]
        total += math.log(proposal.root[b, b]) if b < UPPER else u * u / 2
        total -= (away - u) ** 2 / 2
    return float(total)


@kernel
def _draw(proposal: _Proposal, rng: np.random.Generator) -> Floats:
    """A side, its skew, and then the rest given that."""
    side = int(rng.random() * (1 + math.exp(proposal.log_masses[0] - proposal.log_masses[1])) < 1)
    mean, sd, sign = proposal.means[side], proposal.sds[side], 2.0 * side - 1
    skew = mean + sign * sd * quantile_within(-sign * mean / sd, math.inf, rng.random())[1]
    rest = draw_normals(len(proposal.whitened), rng)
    for b in range(len(rest)):
        rest[b] = rest[b] + proposal.whitened[b] if b < UPPER else 0.0
        rest[b] -= proposal.root[UPPER + side, b] * skew * (b < UPPER)
    theta = solve_upper(proposal.root, rest)
    theta[UPPER + side] = skew
    return theta


@kernel
def draw_margin(theta: Floats, evidence: Evidence, settled: bool, rng: np.random.Generator) -> None:
    """A Metropolis-Hastings step on `theta`, in place.

    Half go only part of Newton's way, as a whole step is seldom accepted where there are few rows.
    Until the chain has `settled`, any step uphill is taken: the way back would seem too unlikely.
    """
    pull = min(0.3 + 1.4 * rng.random(), 1.0)
    here, gradient, root = _expand(theta, evidence)
    forth = _proposal(theta, gradient, root, pull)
    new = _draw(forth, rng)
    there, gradient, root = _expand(new, evidence)
    odds = _log_density(_proposal(new, gradient, root, pull), theta) - _log_density(forth, new)
    if there - here + odds > -rng.standard_exponential() or (there > here and not settled):
        assign(theta, new)
