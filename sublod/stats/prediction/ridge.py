"""Ridge regression, plain and with a kernel, each tuned by its leave-one-out error."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist, pdist

from sublod.stats.arrays import Floats

_PENALTIES = np.logspace(-7, 1, 25)  # as shares of the largest eigenvalue
_KERNELS = ((False, 1.0), (False, 5.0), (True, 0.1), (True, 0.3), (True, 1.0), (True, 4.0))
_TUNING_ROWS = 400
_CENTRES = 1200
_MOST_ROWS = 20_000  # more add little to so many centres
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Linear:
    intercept: Floats  # (d,)
    slopes: Floats  # (d, features)

    def predict(self, x: Floats) -> Floats:
        # Not BLAS, whose rounding depends on how many rows there are.
        sums: Floats = np.stack([(x * slopes).sum(axis=1) for slopes in self.slopes], axis=1)
        return self.intercept + sums


def fit_ridge(x: Floats, y: Floats) -> tuple[Linear, Floats]:
    """The model, and its leave-one-out residuals (n, d)."""
    centre, mean = x.mean(axis=0), y.mean(axis=0)
    x, y = x - centre, y - mean
    wide = x.shape[1] > len(x)
    values, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    values = values.clip(min=0)
    scores = vectors * np.sqrt(values) if wide else x @ vectors
    shrink = 1 / (values[:, None] + _PENALTIES * (values[-1] + 1e-12))  # (components, penalties)
    fitted = np.stack([scores @ (shrink * along[:, None]) for along in y.T @ scores])
    leverage = 1 / len(x) + scores**2 @ shrink
    residuals = (y.T[..., None] - fitted) / (1 - leverage).clip(min=1e-12)
    best = (residuals**2).sum(axis=(0, 1)).argmin()
    weighted = (y.T @ vectors if wide else y.T @ scores) * shrink[:, best]
    slopes = weighted @ vectors.T @ x if wide else weighted @ vectors.T
    return Linear(mean - slopes @ centre, slopes), residuals[..., best].T


@dataclass(frozen=True)
class Kernel:
    """Matérn's, of order 3/2 if it is `smooth`, and else of order 1/2."""

    scales: Floats  # (features,)
    centres: Floats  # (centres, features)
    smooth: bool

    def at(self, x: Floats) -> Floats:
        distance: Floats = cdist(x * self.scales, self.centres * self.scales)
        return np.exp(-distance) * (1 + distance if self.smooth else 1)


@dataclass(frozen=True)
class Process:
    """The posterior mean of a Gaussian process."""

    kernel: Kernel
    weights: Linear

    def predict(self, x: Floats) -> Floats:
        blocks = np.split(x, range(_ROWS_AT_ONCE, len(x), _ROWS_AT_ONCE))
        return np.concatenate([self.weights.predict(self.kernel.at(block)) for block in blocks])


def fit_process(
    x: Floats, y: Floats, rng: np.random.Generator, relevance: Floats | None = None
) -> Process:
    """The kernel is chosen on a sample. Many rows are projected on some of them (Nyström)."""
    rows = rng.permutation(len(x))[:_MOST_ROWS]
    x, y = x[rows], y[rows]
    kernel = choose_kernel(x[:_TUNING_ROWS], y[:_TUNING_ROWS], relevance)
    return fit_with_kernel(replace(kernel, centres=x[:_CENTRES]), x, y)[0]


def choose_kernel(x: Floats, y: Floats, relevance: Floats | None = None) -> Kernel:
    scales = np.ones(x.shape[1]) if relevance is None else relevance
    distances = pdist(x * scales)
    usual = np.median(distances[distances > 0]) if distances.any() else 1.0
    kernels = [Kernel(scales / (usual * length), x, smooth) for smooth, length in _KERNELS]
    return min(kernels, key=lambda kernel: (fit_with_kernel(kernel, x, y)[1] ** 2).sum())


def fit_with_kernel(kernel: Kernel, x: Floats, y: Floats) -> tuple[Process, Floats]:
    root = np.linalg.cholesky(kernel.at(kernel.centres) + 1e-8 * np.eye(len(kernel.centres)))
    whitened = solve_triangular(root, kernel.at(x).T, lower=True, check_finite=False).T
    linear, residuals = fit_ridge(whitened, y)
    slopes = solve_triangular(root.T, linear.slopes.T, check_finite=False).T
    return Process(kernel, replace(linear, slopes=np.ascontiguousarray(slopes))), residuals
