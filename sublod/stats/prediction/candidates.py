"""The candidates that `auto` tries beside the paper's variants: a view and a learner each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

from sublod.stats.arrays import Floats
from sublod.stats.forest import Forest, grow
from sublod.stats.prediction.features import Features, View
from sublod.stats.prediction.mixture import Mixtures, fit_mixtures
from sublod.stats.prediction.ridge import Linear, Process, fit_process, fit_ridge
from sublod.stats.samples import Covariates, Response

Learned = Forest | Linear | Mixtures | Process


def _extra_trees(x: Floats, y: Floats, rng: np.random.Generator, leaf: int) -> Learned:
    share = 1.0 if leaf > 1 and x.shape[1] < 30 else 1 / 3
    return grow(ExtraTreesRegressor(100, max_features=share, min_samples_leaf=leaf), x, y, rng)


def _boosting(x: Floats, y: Floats, rng: np.random.Generator) -> Learned:
    model = GradientBoostingRegressor(
        n_estimators=250,
        learning_rate=0.04,
        max_depth=max(3, int(np.log2(len(x))) - 4),
        min_samples_leaf=5,
        max_features=0.25,
        subsample=0.6,
        init="zero",
    )
    return grow(model, x, y, rng)


def _linear(x: Floats, y: Floats, rng: np.random.Generator) -> Learned:
    return fit_ridge(x, y)[0]


def _weighted_process(x: Floats, y: Floats, rng: np.random.Generator) -> Learned:
    """Features count by their importance to extra trees, so that idle ones blur no distance."""
    rows = rng.permutation(len(x))[:2000]
    trees = ExtraTreesRegressor(30, max_features=0.5, min_samples_leaf=5, random_state=0)
    target = (y - y.mean(axis=0))[rows]
    importance = trees.fit(x[rows], target if y.shape[1] > 1 else target[:, 0]).feature_importances_
    return fit_process(x, y, rng, (importance + 0.1 / x.shape[1]) ** 0.7)


@dataclass(frozen=True)
class Candidate:
    view: View
    learn: Callable[[Floats, Floats, np.random.Generator], Learned]
    logged: bool = False  # learns the log of the response

    @property
    def imputes(self) -> bool:
        return self.view not in ("fixed", "limits")

    def suits(self, x: Covariates, y: Response, positive: bool) -> bool:
        return not (
            (self.logged and not positive)
            or (self.learn is _boosting and y.has_classes)
            or (self.view == "unlogged" and not x.growth.any())
        )


CANDIDATES = {
    "extra_trees": Candidate("fixed", partial(_extra_trees, leaf=1)),
    "extra_trees_limits": Candidate("limits", partial(_extra_trees, leaf=3)),
    "boosting_filled": Candidate("both", _boosting),
    "linear_filled": Candidate("filled", _linear),
    "linear_unlogged": Candidate("unlogged", _linear),
    "linear_log": Candidate("filled", _linear, logged=True),
    "mixture": Candidate("fixed", fit_mixtures),
    "process_limits": Candidate("limits", fit_process),
    "process_filled": Candidate("filled", fit_process),
    "process_weighted": Candidate("both", _weighted_process),
    "process_log": Candidate("filled", fit_process, logged=True),
}


@dataclass(frozen=True)
class Fitted:
    view: View
    learned: Learned
    span: Floats  # (2, features) outside which the learner knows nothing
    ceiling: float | None  # of a logged prediction, which must not run away
    factor: float  # turns a logged prediction's median into a mean

    def predict(self, features: Features) -> Floats:
        predicted = self.learned.predict(features.view(self.view).clip(*self.span))
        if self.ceiling is None:
            return predicted
        median: Floats = np.exp(predicted.clip(max=self.ceiling))
        return self.factor * median


def fit_candidate(
    candidate: Candidate, features: Features, y: Floats, rng: np.random.Generator
) -> Fitted:
    x = features.view(candidate.view)
    span = np.array([x.min(axis=0), x.max(axis=0)])
    if candidate.learn is _linear:
        span += [[-np.inf], [np.inf]]
    if not candidate.logged:
        return Fitted(candidate.view, candidate.learn(x, y, rng), span, None, 1.0)
    logs = np.log(y)
    learned = candidate.learn(x, logs, rng)
    smearing = float(np.exp(logs - learned.predict(x)).mean())  # Duan's
    return Fitted(candidate.view, learned, span, float(logs.max() + 1), smearing)
