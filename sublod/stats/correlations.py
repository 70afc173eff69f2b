"""From correlations that were estimated pair by pair to one matrix."""

import numpy as np

from sublod.stats.arrays import Floats

_SMALLEST = 1e-4


def positive_definite(matrix: Floats) -> Floats:
    """The matrix itself if it is positive definite, or else a correlation matrix near it.

    The most negative eigenvalue shows how large the noise is, so none is left under that size.
    A floor near zero would turn the noise into partial correlations near 1.
    """
    sizes, directions = np.linalg.eigh(matrix)
    if sizes[0] > 1e-9:
        return matrix
    repaired = (directions * sizes.clip(min=max(-sizes[0], _SMALLEST))) @ directions.T
    return _unit_diagonal(repaired)


def partial_correlations(matrix: Floats) -> Floats:
    """Of each pair, given all the other columns."""
    return 2 * np.eye(len(matrix)) - _unit_diagonal(np.linalg.inv(matrix).astype(np.float64))


def _unit_diagonal(matrix: Floats) -> Floats:
    scale = matrix.diagonal() ** -0.5
    unit: Floats = (matrix + matrix.T) / 2 * np.outer(scale, scale)
    np.fill_diagonal(unit, 1.0)
    return unit
