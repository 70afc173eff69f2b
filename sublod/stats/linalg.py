"""Dense linear algebra for the kernels.

At the sizes of one regression these loops beat a BLAS call, and they compile far quicker than
`np.linalg`. Data matrices are (k, n), a variable in each row, so that long loops are contiguous.
Of a symmetric matrix only the lower triangle is read or written.
"""

import math

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.kernel import kernel, vector_kernel

_BLOCK = 512  # observations that stay in the processor's cache together


@vector_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def gather(data: Floats, variables: Ints, rows: Ints) -> Floats:
    """`data[variables][:, rows]`."""
    out = np.empty((len(variables), len(rows)))
    for k in range(len(variables)):
        source, target = data[variables[k]], out[k]
        for i in range(len(rows)):
            target[i] = source[np.uint64(rows[i])]  # unsigned skips the check for negative indices
    return out


@vector_kernel
def combine(x: Floats, weights: Floats) -> Floats:
    """The weighted sum of the first `len(weights)` variables of `x` (k, n)."""
    out = np.zeros(x.shape[1])
    for k in range(len(weights)):
        variable, weight = x[k], weights[k]
        for i in range(len(out)):
            out[i] += weight * variable[i]
    return out


@vector_kernel
def add_weighted_gram(out: Floats, x: Floats, weights: Floats, size: int) -> None:
    """Add `x W x'` for the first `size` variables of `x` (k, n) to `out`."""
    scaled = np.empty(_BLOCK)
    for start in range(0, x.shape[1], _BLOCK):
        w = weights[start : start + _BLOCK]
        stop = start + len(w)
        for a in range(size):
            xa = x[a][start:stop]
            for i in range(len(w)):
                scaled[i] = w[i] * xa[i]
            for b in range(0, a + 1, 2):  # two at a time, which saves a quarter of the loads
                first, second = x[b][start:stop], x[min(b + 1, a)][start:stop]
                one = two = 0.0
                for i in range(len(w)):
                    one += scaled[i] * first[i]
                    two += scaled[i] * second[i]
                out[a, b] += one
                if b < a:
                    out[a, b + 1] += two


@kernel
def symmetric_times(matrix: Floats, vector: Floats) -> Floats:
    out = np.zeros(len(vector))
    for a in range(len(vector)):
        for b in range(a):
            out[a] += matrix[a, b] * vector[b]
            out[b] += matrix[a, b] * vector[a]
        out[a] += matrix[a, a] * vector[a]
    return out


@vector_kernel
def cholesky(matrix: Floats) -> Floats:
    """The lower factor L of `matrix` = L L'. A pivot lost to rounding is set to that rounding."""
    root = np.zeros(matrix.shape)
    for a in range(len(matrix)):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            if b < a:
                root[a, b] = rest / root[b, b]
            else:
                root[a, a] = math.sqrt(max(rest, 1e-14 * abs(matrix[a, a])))
    return root


@kernel
def solve_lower(root: Floats, vector: Floats) -> Floats:
    """x with L x = vector."""
    out = vector.copy()
    for a in range(len(out)):
        for b in range(a):
            out[a] -= root[a, b] * out[b]
        out[a] /= root[a, a]
    return out


@kernel
def solve_upper(root: Floats, vector: Floats) -> Floats:
    """x with L' x = vector. Standard normal input gives a normal draw with precision L L'."""
    out = vector.copy()
    for a in range(len(out) - 1, -1, -1):
        out[a] /= root[a, a]
        for b in range(a):
            out[b] -= root[a, b] * out[a]
    return out


@kernel
def draw_normal(precision: Floats, gradient: Floats, rng: np.random.Generator) -> Floats:
    """From the normal whose log density has this `gradient` at zero."""
    root = cholesky(precision)
    whitened = solve_lower(root, gradient)
    for k in range(len(whitened)):
        whitened[k] += rng.standard_normal()
    return solve_upper(root, whitened)


@kernel
def log_proposal(point: Floats, centre: Floats, root: Floats, spread: float) -> float:
    """The log density, but for a constant, of a normal with precision L L' / `spread`^2."""
    total = 0.0
    for b in range(len(point)):
        whitened = 0.0
        for a in range(b, len(point)):
            whitened += root[a, b] * (point[a] - centre[a])
        total += math.log(root[b, b]) - (whitened / spread) ** 2 / 2
    return total


@kernel
def moved(start: Floats, step: Floats, length: float) -> Floats:
    """`start + length * step`."""
    out = np.empty(len(start))
    for k in range(len(start)):
        out[k] = start[k] + length * step[k]
    return out


@kernel
def assign(target: Floats, source: Floats) -> None:
    """`target[:] = source`, which numba would take seconds to compile."""
    for k in range(len(source)):
        target[k] = source[k]
