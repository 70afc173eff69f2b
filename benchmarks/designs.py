"""Simulated lab tables with known truth."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import lognorm, norm

from sublod.stats.arrays import Floats

Columns = dict[str, list[str]]
_SKEW = 0.75
_SKEWED_MEAN = {"(Intercept)": float(np.sinh(_SKEW) * norm.expect(lambda z: np.hypot(1, z)))}


def reported(values: Floats, lod: Floats | float = -np.inf, uloq: float = np.inf) -> list[str]:
    """Cells as a lab writes them."""
    return [
        f"<{limit}" if value < limit else f">{uloq}" if value > uloq else f"{value}"
        for value, limit in np.broadcast(values, lod)
    ]


def below_quantile(values: Floats, share: float) -> list[str]:
    return reported(values, float(np.quantile(values, share)))


def as_csv(columns: Columns) -> bytes:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(row) + "\n" for row in rows).encode()


def correlated(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    """Standard normal columns (columns, rows) with correlation 0.6^|i-j|."""
    distance = np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    return np.linalg.cholesky(0.6**distance) @ rng.standard_normal((columns, rows))


def gaussian_table(rng: np.random.Generator, rows: int, columns: int) -> Columns:
    return {f"v{j}": below_quantile(x, 0.3) for j, x in enumerate(correlated(rng, rows, columns))}


def bivariate(rng: np.random.Generator, shares: tuple[float, float], n: int = 500) -> Columns:
    x = rng.normal(10, 3, n)
    y = 1.5 + 2 * x + rng.normal(0, 3.5, n)
    return {"x": below_quantile(x, shares[0]), "y": below_quantile(y, shares[1])}


def five_analytes(rng: np.random.Generator, n: int = 500) -> Columns:
    """Each analyte has three limits, which hide 20%, 35% and 50% of it."""
    age = rng.standard_normal(n)
    logs = 0.5 * age + correlated(rng, n, 5)
    logs[4] = 0.6 * logs[0] + 0.4 * logs[1] + 0.5 * age + rng.normal(0, 0.8, n)
    columns = {"age": reported(age)}
    for name, values in zip("abcde", np.exp(logs), strict=True):
        columns[name] = reported(values, rng.choice(np.quantile(values, [0.2, 0.35, 0.5]), n))
    return columns


def _with_gaps(cells: list[str], chance: Floats | float, rng: np.random.Generator) -> list[str]:
    return list(np.where(rng.random(len(cells)) < chance, "", cells))


def three_predictors(rng: np.random.Generator, n: int = 500) -> Columns:
    age = rng.standard_normal(n)
    a, b, c = 0.5 * age + correlated(rng, n, 3)
    y = 0.6 * a + 0.5 * b - 0.4 * c + 0.5 * age + rng.normal(0, 0.8, n)
    censored = {"a": a, "b": b, "c": c, "y": y}
    return {"age": reported(age)} | {k: below_quantile(np.exp(v), 0.3) for k, v in censored.items()}


def gaps_and_ranges(rng: np.random.Generator, n: int = 400) -> Columns:
    """A factor and a covariate with gaps that depend on the response, and results over range."""
    site, age = rng.choice(3, n, p=[0.5, 0.3, 0.2]), rng.standard_normal(n)
    x = 0.5 * site + 0.4 * age + rng.standard_normal(n)
    y = 0.8 * x + 1.0 * (site == 1) - 0.5 * (site == 2) + 0.5 * age + rng.standard_normal(n)
    chance = np.where(y > 1, 0.3, 0.1)
    return {
        "site": _with_gaps(list(np.array(list("abc"))[site]), chance, rng),
        "age": _with_gaps(reported(age), chance, rng),
        "x": reported(np.exp(x), 0.7, 6.0),
        "y": reported(np.exp(y), 0.6),
    }


def outcome(rng: np.random.Generator, family: str, n: int = 500) -> Columns:
    age = rng.standard_normal(n)
    x = 0.5 * age + rng.standard_normal(n)
    predictor = -0.3 + 0.5 * x + 0.3 * age
    if family == "binomial":
        y = rng.binomial(1, 1 / (1 + np.exp(-predictor)))
    else:
        y = rng.poisson(np.exp(predictor))
    return {"age": reported(age), "x": below_quantile(np.exp(x), 0.4), "y": list(map(str, y))}


def rates(rng: np.random.Generator, n: int = 300) -> Columns:
    """Large counts with unequal follow-up."""
    x, time = rng.standard_normal((2, n))
    y = rng.poisson(np.exp(1 + 0.5 * x + time))
    return {"t": reported(np.exp(time)), "x": below_quantile(np.exp(x), 0.5), "y": reported(y)}


def skewed_gaps(rng: np.random.Generator, n: int = 300) -> Columns:
    """Counts that are mostly zero, 30% of them missing."""
    x = rng.standard_normal(n)
    return {
        "x": reported(x),
        "y": _with_gaps(reported(rng.poisson(np.exp(0.5 * x - 0.5))), 0.3, rng),
    }


def near_copy(rng: np.random.Generator, n: int = 300) -> Columns:
    x = rng.standard_normal(n)
    logs = {"x": x, "twin": x + rng.normal(0, 0.014, n), "y": x + rng.standard_normal(n)}
    return {name: below_quantile(np.exp(values), 0.4) for name, values in logs.items()}


def skewed(rng: np.random.Generator, n: int, columns: int = 1) -> Columns:
    """Logs that are sinh-arcsinh with a skewness parameter of 0.75."""
    logs = np.sinh(np.arcsinh(correlated(rng, n, columns)) + _SKEW)
    return {f"v{j}": below_quantile(np.exp(x), 0.35) for j, x in enumerate(logs)}


def panel(rng: np.random.Generator, rows: int, columns: int) -> Columns:
    values = np.exp(correlated(rng, rows, columns))
    return {f"v{j}": below_quantile(x, 0.3) for j, x in enumerate(values)}


@dataclass(frozen=True)
class Design:
    make: Callable[[np.random.Generator], Columns]
    formula: str
    truth: dict[str, float]
    family: str = "gaussian"
    kind: str = "impute"
    request: dict[str, Any] = field(default_factory=dict)


DESIGNS = {
    "bivariate-30-50": Design(partial(bivariate, shares=(0.3, 0.5)), "y ~ x", {"x": 2}),
    "bivariate-60-70": Design(partial(bivariate, shares=(0.6, 0.7)), "y ~ x", {"x": 2}),
    "five-analytes": Design(
        five_analytes,
        "log(e) ~ log(a) + log(b) + age",
        {"log(a)": 0.6, "log(b)": 0.4, "age": 0.5},
    ),
    "gaps-and-ranges": Design(
        gaps_and_ranges, "log(y) ~ log(x) + site + age", {"log(x)": 0.8, "siteb": 1, "age": 0.5}
    ),
    "logistic": Design(
        partial(outcome, family="binomial"), "y ~ log(x) + age", {"log(x)": 0.5}, "binomial"
    ),
    "poisson": Design(
        partial(outcome, family="poisson"), "y ~ log(x) + age", {"log(x)": 0.5}, "poisson"
    ),
    "poisson-rates": Design(rates, "y ~ log(x) + offset(log(t))", {"log(x)": 0.5}, "poisson"),
    "counts-with-gaps": Design(skewed_gaps, "y ~ x", {"(Intercept)": -0.5, "x": 0.5}, "poisson"),
    "near-copy": Design(near_copy, "log(y) ~ log(x)", {"log(x)": 1}),
    "40-rows": Design(partial(panel, rows=40, columns=2), "log(v1) ~ log(v0)", {"log(v0)": 0.6}),
    "40-rows-10-analytes": Design(
        partial(panel, rows=40, columns=10), "log(v1) ~ log(v0)", {"log(v0)": 0.6}
    ),
    "100-rows-300-analytes": Design(
        partial(panel, rows=100, columns=300), "log(v1) ~ log(v0)", {"log(v0)": 0.6}
    ),
    "skewed-200-rows": Design(partial(skewed, n=200), "log(v0) ~ 1", _SKEWED_MEAN),
    "skewed-1000-rows": Design(partial(skewed, n=1000), "log(v0) ~ 1", _SKEWED_MEAN),
    "skewed-5-analytes": Design(partial(skewed, n=500, columns=5), "log(v0) ~ 1", _SKEWED_MEAN),
}
DESIGNS |= {
    "fit-bivariate-30-50": replace(DESIGNS["bivariate-30-50"], kind="fit"),
    "fit-bivariate-60-70": replace(DESIGNS["bivariate-60-70"], kind="fit"),
    "fit-three-predictors": Design(
        three_predictors,
        "log(y) ~ log(a) + log(b) + log(c) + age",
        {"log(a)": 0.6, "log(b)": 0.5, "log(c)": -0.4, "age": 0.5},
        kind="fit",
    ),
    "fit-40-rows": replace(DESIGNS["40-rows"], kind="fit"),
    "fit-20-rows": Design(
        partial(panel, rows=20, columns=4),
        "log(v1) ~ log(v0) + log(v2)",
        {"log(v0)": 0.6 / 1.36},
        kind="fit",
    ),
    "correlate-50-rows": Design(
        partial(panel, rows=50, columns=2), "", {"v0, v1": 0.6}, kind="correlate"
    ),
    "describe-50-rows": Design(
        partial(panel, rows=50, columns=1),
        "",
        {
            f"{method} {figure}": float(truth)
            for figure, truth in (("mean", lognorm.mean(1)), ("sd", lognorm.std(1)))
            for method in ("mle", "kaplan_meier", "ros")
        }
        | {"ros median": 1.0},
        kind="describe",
    ),
}
