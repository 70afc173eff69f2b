"""Comparing candidates by their predictions for held-out rows, and blending the best."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from sublod.stats.arrays import Floats, Ints
from sublod.stats.prediction.censored_response import squared_error
from sublod.stats.samples import Response

_GROUPS = 10
_LEAST_WEIGHT = 0.04  # a lighter member is not worth its size
_MARGIN = 1.03  # a blend is steadier than the winner of a close race, so it may trail by this


def deal_folds(y: Response, folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold. Classes, and unknown responses, are shared out evenly."""
    order = np.lexsort([rng.random(len(y.fixed)), y.fixed.argmax(axis=1), y.unknown])
    return order.argsort() % folds


class Contest:
    """`held` has each candidate's predictions (n, d), and NaN where it was not judged."""

    def __init__(self, held: Mapping[str, Floats], y: Response) -> None:
        self.held, self.y = held, y
        self._judged = {name: np.flatnonzero(~np.isnan(own[:, 0])) for name, own in held.items()}
        self.rows = max(self._judged.values(), key=len)
        self._finalists = [name for name in held if len(self._judged[name]) == len(self.rows)]
        self._leader = min(self._finalists, key=lambda name: self._error(name, self.rows))

    def _error(self, name: str, rows: Ints) -> float:
        return squared_error(self.held[name][rows], self.y.take(rows))[0]

    def errors(self) -> dict[str, tuple[float, int]]:
        """Each candidate's error, and the rows that it rests on.

        Rows differ in difficulty, so an error on some of them is scaled as the leader's would be.
        """
        whole, errors = self._error(self._leader, self.rows), {}
        for name, rows in self._judged.items():
            part = self._error(self._leader, rows)
            errors[name] = self._error(name, rows) * (whole / part if part else 1), len(rows)
        return errors

    def contenders(self) -> list[str]:
        """Those judged on some rows only, which trail the leader by under one standard error."""
        names = []
        for name in (name for name in self.held if name not in self._finalists):
            rows = self._judged[name]
            rival, leader = self.held[name][rows], self.held[self._leader][rows]
            expected = squared_error(leader, self.y.take(rows))[1]
            gaps = ((rival - expected) ** 2 - (leader - expected) ** 2).sum(axis=1)
            if gaps.mean() < gaps.std() / len(gaps) ** 0.5:
                names.append(name)
        return names

    @property
    def weights(self) -> dict[str, float]:
        return self._blend[0]

    @property
    def blended(self) -> Floats:
        """For `rows`, each with weights that were fitted to other rows, so it is held out too."""
        return self._blend[1]

    @cached_property
    def _blend(self) -> tuple[dict[str, float], Floats]:
        y, alone = self.y.take(self.rows), self.held[self._leader][self.rows]
        error, expected = squared_error(alone, y)
        each = np.array([self.held[name][self.rows] for name in self._finalists])
        groups = np.arange(len(alone)) % _GROUPS
        weights = np.array([_convex((each - expected)[:, groups != g]) for g in range(_GROUPS)])
        blended = np.einsum("nc,cnd->nd", weights[groups], each)
        if squared_error(blended, y)[0] > _MARGIN * error:
            return {self._leader: 1.0}, alone
        pairs = zip(self._finalists, weights.mean(axis=0).tolist(), strict=True)
        kept = {name: weight for name, weight in pairs if weight >= _LEAST_WEIGHT}
        return {name: weight / sum(kept.values()) for name, weight in kept.items()}, blended


def _convex(misses: Floats) -> Floats:
    """The best non-negative weights with a sum of 1, for the errors (candidates, n, d).

    A further equation asks for that sum. However loosely it holds, the proportions are exact.
    """
    matrix = misses.reshape(len(misses), -1).T
    matrix = matrix / (np.linalg.norm(matrix, axis=0).min() + 1e-12)
    wanted = np.append(np.zeros(len(matrix)), 1)
    weights: Floats = nnls(np.vstack([matrix, np.ones(len(misses))]), wanted)[0]
    return weights / float(weights.sum())
