"""Kendall's tau for intervals (Brown, Hollander and Korwar 1974): a pair that overlaps is a tie."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sublod.stats.arrays import Floats, Ints
from sublod.stats.kernel import kernel


@dataclass(frozen=True)
class Ranked:
    """Cell i lies wholly under cell j exactly if `place[i] < under[j]`. Each array is (n,)."""

    place: Ints  # in the order of the upper ends
    under: Ints  # how many cells lie wholly under this one
    ordered_pairs: float
    balance: float  # the sum over cells of (cells under - cells over) squared


def rank_intervals(lower: Floats, upper: Floats) -> Ranked:
    censored = lower < upper  # a limit itself is not in the interval: <1 lies under 1
    lower = np.where(censored, np.nextafter(lower, upper), lower)
    upper = np.where(censored, np.nextafter(upper, lower), upper)
    order = np.argsort(upper, kind="stable")
    under = np.searchsorted(upper[order], lower)
    over = len(lower) - np.searchsorted(np.sort(lower), upper, side="right")
    balance = float(np.square(under - over, dtype=np.float64).sum())
    return Ranked(np.argsort(order), under, float(under.sum()), balance)


@kernel
def _under_in_both(x_order: Ints, by_x_under: Ints, x_under: Ints, keys: Ints, bounds: Ints) -> int:
    """Pairs (i, j) with i under j in x, and keys[i] < bounds[j], counted in a Fenwick tree."""
    tree, entered, total = np.zeros(len(keys) + 2, np.int64), 0, 0
    for j in by_x_under:
        while entered < x_under[j]:
            node = keys[x_order[entered]] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            entered += 1
        node = bounds[j]
        while node > 0:
            total += tree[node]
            node -= node & -node
    return total


def kendall_tau(x: Ranked, y: Ranked) -> tuple[float, float]:
    """Tau-a, and its two-sided p-value from the exact variance under permutation (Daniels 1944)."""
    n = len(x.place)
    order = np.argsort(x.place), np.argsort(x.under), x.under
    concordant = _under_in_both(*order, y.place, y.under)
    discordant = _under_in_both(*order, n - y.under, n - y.place)
    score, pairs = concordant - discordant, n * (n - 1) / 2
    triples = (x.balance - 2 * x.ordered_pairs) * (y.balance - 2 * y.ordered_pairs)
    variance = x.ordered_pairs * y.ordered_pairs / pairs + triples / (2 * pairs * max(n - 2, 1))
    p_value = 2 * float(ndtr(-abs(score) / math.sqrt(variance))) if variance > 0 else 1.0
    return score / pairs, p_value
