"""Natural cubic splines, in the basis of R's `ns`, so that their coefficients are R's too."""

from functools import lru_cache
from typing import Any

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.evaluate import as_numbers, evaluate
from sublod.stats.formula.syntax import Node, Special, children, names_in
from sublod.stats.formula.terms import is_special

MOST_DF = 30
_ARGUMENTS = ("x", "df", "knots", "Boundary.knots")


def spline_argument(spline: Node) -> Node:
    assert isinstance(spline, Special)
    return spline.bind(*_ARGUMENTS)["x"]


def place_knots(spline: Special, known: Floats) -> Floats:
    """All knots, the boundary's included. Those that are not given lie at quantiles of `known`."""
    given = {k: _numbers(node) for k, node in spline.bind(*_ARGUMENTS).items() if k != "x"}
    ends = given.get("Boundary.knots", [known.min(initial=np.inf), known.max(initial=-np.inf)])
    df = given.get("df", [1])
    if len(df) != 1 or df[0] not in range(1, MOST_DF + 1) or len(given.get("knots", ())) >= MOST_DF:
        raise ModelError(f"{spline} needs a whole number of degrees of freedom, 1 to {MOST_DF}.")
    if len(ends) != 2:
        raise ModelError(f"{spline} needs two Boundary.knots.")
    inner, inside = given.get("knots"), known[(min(ends) <= known) & (known <= max(ends))]
    if inner is None and len(inside):
        inner = list(np.quantile(inside, np.arange(1, df[0]) / df[0]))
    knots = np.array([min(ends), *sorted(inner or ()), max(ends)])
    if inner is None or not np.isfinite(knots).all() or (np.diff(knots) <= 0).any():
        raise ModelError(
            f"{spline} has knots that coincide, or lie outside its known values. Lower df, or give "
            "knots = c(...) and Boundary.knots = c(...)."
        )
    return knots


def _numbers(node: Node) -> list[float]:
    if names_in(node):
        raise ModelError(f"The df and the knots of a spline are numbers, and {node} is none.")
    parts = children(node) if is_special(node, "c") else [node]
    return [as_numbers(part, evaluate(part, {})).item() for part in parts]


def natural_basis(x: Floats, knots: Floats) -> list[Floats]:
    """Each basis function at `x`. Beyond the outer knots they are straight."""
    curves, (low, high) = _curves(tuple(knots))
    inside = x.clip(knots[0], knots[-1])
    beyond = (x - inside)[..., None]
    return list(np.moveaxis(curves(inside) + beyond * np.where(beyond < 0, low, high), -1, 0))


@lru_cache(maxsize=256)
def _curves(knots: tuple[float, ...]) -> tuple[Any, Floats]:
    """The B-splines but the first, in the combinations that have no curvature at the ends."""
    from scipy.interpolate import BSpline  # a tenth of a second, which few jobs need

    padded, ends = [knots[0]] * 3 + [*knots] + [knots[-1]] * 3, [knots[0], knots[-1]]
    each = np.eye(len(knots) + 2)[:, 1:]
    straight = np.linalg.qr(BSpline(padded, each, 3)(ends, nu=2).T, mode="complete")[0][:, 2:]
    curves = BSpline(padded, each @ straight, 3)
    return curves, curves(ends, nu=1)
