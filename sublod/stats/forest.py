"""Forests that scikit-learn grows, as plain arrays.

Arrays can be stored without pickle, outlive the library's version, and predict a row in
microseconds where the library takes milliseconds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from sublod.stats.arrays import Floats, Ints
from sublod.stats.kernel import kernel

_MOST_LEAVES = 10_000  # in a tree, which bounds the size of a stored model


@dataclass(frozen=True)
class Forest:
    """The prediction is `base` plus a leaf of each tree. A node's left child is the next node."""

    base: Floats  # (d,)
    roots: Ints  # (trees,)
    feature: np.ndarray  # (nodes,) int16; -1 at a leaf
    threshold: np.ndarray  # (nodes,) float32; values up to it go left
    right: np.ndarray  # (nodes,) int32; at a leaf, its row in `leaves`
    leaves: np.ndarray  # (leaves, d) float32

    def predict(self, x: Floats) -> Floats:
        """(n, d) from (n, features). Like the library, it compares in single precision."""
        rows = np.ascontiguousarray(x, np.float32)
        sums = _descend(rows, self.roots, self.feature, self.threshold, self.right, self.leaves)
        return self.base + sums


@kernel
def _descend(x: Any, roots: Ints, feature: Any, threshold: Any, right: Any, leaves: Any) -> Floats:
    out = np.zeros((len(x), leaves.shape[1]))
    for root in roots:  # a tree at a time, which stays in the processor's cache
        for i in range(len(x)):
            node = root
            while feature[node] >= 0:
                node = node + 1 if x[i, feature[node]] <= threshold[node] else right[node]
            for k in range(leaves.shape[1]):
                out[i, k] += leaves[right[node], k]
    return out


def random_forest(
    x: Floats, y: Floats, trees: int, rng: np.random.Generator, columns: Ints | None = None
) -> Forest:
    """Breiman's settings for regression: a third of the `columns` a split, and nodes of five.

    For class indicators `y` (n, d) the squared error is the Gini impurity, and leaves hold shares.
    The library's own forest spends longer on copying each tree's settings than on a small tree.
    """
    columns = np.arange(x.shape[1]) if columns is None else columns
    n, base = len(x), y.mean(axis=0)
    model = DecisionTreeRegressor(
        max_features=1 / 3,
        min_samples_split=5,
        min_samples_leaf=math.ceil(n / _MOST_LEAVES),
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    rows, centred = np.asfortranarray(x[:, columns], np.float32), y - base
    draws = (np.bincount(rng.integers(n, size=n), minlength=n).astype(float) for _ in range(trees))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        grown = [model.fit(rows, centred, counts, check_input=False).tree_ for counts in draws]
    return _as_arrays(grown, base, 1 / trees, columns)


def grow(
    model: Any, x: Floats, y: Floats, rng: np.random.Generator, columns: Ints | None = None
) -> Forest:
    """Fit one of the library's tree ensembles to `y` (n, d), from the `columns` of `x`."""
    columns = np.arange(x.shape[1]) if columns is None else columns
    base = y.mean(axis=0)
    model.set_params(
        random_state=int(rng.integers(2**31)),
        min_samples_leaf=max(model.min_samples_leaf, math.ceil(len(x) / _MOST_LEAVES)),
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(x[:, columns], y - base if y.shape[1] > 1 else (y - base)[:, 0])
    trees = [tree.tree_ for tree in np.array(model.estimators_, dtype=object).ravel()]
    return _as_arrays(trees, base, getattr(model, "learning_rate", 1 / len(trees)), columns)


def _as_arrays(trees: Sequence[Any], base: Floats, weight: float, columns: Ints) -> Forest:
    left, right, feature, exact, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    sizes = [tree.node_count for tree in trees]
    roots, is_leaf = np.cumsum([0, *sizes[:-1]]), left < 0
    first = roots.repeat(sizes)
    assert (is_leaf | (first + left == np.arange(len(left)) + 1)).all(), "not grown depth first"
    rounded = exact.astype(np.float32)
    return Forest(
        base=base,
        roots=roots,
        feature=np.where(is_leaf, -1, columns[feature.clip(0)]).astype(np.int16),
        threshold=np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
        right=np.where(is_leaf, is_leaf.cumsum() - 1, first + right).astype(np.int32),
        leaves=(weight * value[is_leaf, :, 0]).astype(np.float32),
    )
