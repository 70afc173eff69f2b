"""Simulated studies: outcomes that are not linear, batches, repeated measures and sums."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit
from scipy.stats import norm

from benchmarks.designs import Columns, Design, below_quantile, correlated, reported

_EXPOSURES = {"log(a)": 0.5, "log(b)": 0.4, "log(c)": -0.4, "age": 0.5}
_RIGHT = "log(a) + log(b) + log(c) + age"
_TEN = [f"v{j}" for j in range(10)]
_LEVELS = np.linspace(-0.5, 0.5, 10)


def exposures(rng: np.random.Generator, family: str, n: int = 500) -> Columns:
    age = rng.standard_normal(n)
    logs = 0.5 * age + correlated(rng, n, 3)
    predictor = np.array([*_EXPOSURES.values()]) @ np.vstack([logs, age])
    columns = {name: below_quantile(np.exp(x), 0.4) for name, x in zip("abc", logs, strict=True)}
    if family == "binomial":
        columns["case"] = reported(rng.binomial(1, expit(predictor - 0.3)))
    else:
        time, end = (rng.exponential(np.exp(-predictor))) ** 0.7, rng.uniform(0.2, 3, n)
        columns |= {"time": reported(np.minimum(time, end)), "event": reported(1 * (time < end))}
    return columns | {"age": reported(age)}


def curved(rng: np.random.Generator, n: int = 500, censored: str = "xz") -> Columns:
    x, z = correlated(rng, n, 2)
    y = 10 + 0.5 * x + 0.5 * z + 0.5 * x * z + 0.4 * x**2 + rng.standard_normal(n)
    columns = {"x": x, "z": z, "y": y}
    return {k: below_quantile(v, 0.4) if k in censored else reported(v) for k, v in columns.items()}


def skewed_exposure(rng: np.random.Generator, n: int = 500) -> Columns:
    """A concentration that acts as it is, and not by its log."""
    x, z = rng.lognormal(0, 0.7, n), rng.standard_normal(n)
    y = x + 0.5 * z + 0.5 * x * z - 0.1 * x**2 + rng.standard_normal(n)
    return {"x": below_quantile(x, 0.4), "z": reported(z), "y": reported(y)}


def batches(rng: np.random.Generator, analytes: int = 1, gap: float = 1.0, n: int = 500) -> Columns:
    """Twenty batches with their own limits, the first of which lies over all its values."""
    batch, x, arm = np.arange(n) % 20, rng.standard_normal(n), np.arange(n) % 2
    effects = 0.3**0.5 * correlated(rng, 20, analytes)[:, batch]
    logs = 0.5 * x + gap * arm + effects + 0.7**0.5 * correlated(rng, n, analytes)
    columns = {"batch": [f"P{b}" for b in batch], "x": reported(x), "arm": reported(arm)}
    for j, values in enumerate(np.exp(logs)):
        limits = np.quantile(values, rng.uniform(0.22, 0.52, 20))
        limits[0] = 1000 if j == 0 else limits[0]
        columns[f"v{j}"] = reported(values, limits[batch])
    return columns


def visits(rng: np.random.Generator, family: str, n: int = 500) -> Columns:
    """Five visits of each subject, with a censored exposure."""
    subject = np.arange(n) // 5
    own, theirs = rng.standard_normal((2, n // 5))[:, subject]
    x = 0.7 * own + 0.7 * rng.standard_normal(n)
    predictor = 0.6 * x + 0.8 * theirs
    y = rng.binomial(1, expit(predictor)) if family == "binomial" else rng.normal(predictor)
    subjects = [f"S{s}" for s in subject]
    return {"subject": subjects, "x": below_quantile(np.exp(x), 0.4), "y": reported(y)}


def congeners(rng: np.random.Generator, n: int = 500) -> Columns:
    values = np.exp(_LEVELS[:, None] + 0.8 * correlated(rng, n, 10))
    return {name: below_quantile(x, 0.4) for name, x in zip(_TEN, values, strict=True)}


_CURVED = {"x": 0.5, "z": 0.5, "x:z": 0.5, "I(x^2)": 0.4}
_BATCHES = Design(
    batches, "log(v0) ~ x + arm + (1 | batch)", {"x": 0.5, "arm": 1}, request={"batch": "batch"}
)
_DERIVED = {
    "sum": ({"of": _TEN}, np.exp(_LEVELS + 0.32).sum()),
    "geometric mean": ({"statistic": "geometric_mean", "of": "v0"}, np.exp(-0.5)),
    "lower quartile": (
        {"statistic": "quantile", "of": "v0", "probability": 0.25},
        np.exp(-0.5 + 0.8 * norm.ppf(0.25)),
    ),
    "share": (
        {"statistic": "exceedance", "of": "v0", "threshold": 0.4},
        norm.sf(np.log(0.4), -0.5, 0.8),
    ),
    "ratio": ({"statistic": "geometric_mean", "of": "v9 / v0"}, np.e),
    "correlation": ({"statistic": "correlation", "of": "log(v0)", "against": "log(v1)"}, 0.6),
}


def _derived(*names: str) -> Design:
    asked = [_DERIVED[name][0] | {"name": name} for name in names]
    return Design(congeners, "", {n: _DERIVED[n][1] for n in names}, request={"derived": asked})


STUDIES = {
    "exposures-logistic": Design(
        partial(exposures, family="binomial"), f"case ~ {_RIGHT}", _EXPOSURES, "binomial"
    ),
    "exposures-cox": Design(
        partial(exposures, family="cox"), f"Surv(time, event) ~ {_RIGHT}", _EXPOSURES, "cox"
    ),
    "curved": Design(curved, "y ~ x * z + I(x^2)", _CURVED),
    "curved-censored-response": Design(
        partial(curved, censored="xy"), "y ~ x * z + I(x^2)", _CURVED
    ),
    "curved-lognormal": Design(
        skewed_exposure, "y ~ x * z + I(x^2)", {"x": 1, "x:z": 0.5, "I(x^2)": -0.1}
    ),
    "batches": _BATCHES,
    "batches-5-analytes": replace(_BATCHES, make=partial(batches, analytes=5)),
    "batches-removed": Design(
        partial(batches, analytes=3, gap=0),
        "log(v0) ~ log(v1) + x",
        {"log(v1)": 0.6, "x": 0.2},
        request={"batch": "batch", "remove_batch": True, "columns": ["x", "v2"]},
    ),
    "visits-linear": Design(
        partial(visits, family="gaussian"), "y ~ log(x) + (1 | subject)", {"log(x)": 0.6}
    ),
    "visits-logistic": Design(
        partial(visits, family="binomial"),
        "y ~ log(x) + (1 | subject)",
        {"log(x)": 0.6},
        "binomial",
    ),
    "sum-of-ten": _derived("sum"),
    "derived": _derived("geometric mean", "lower quartile", "share", "ratio", "correlation"),
}
