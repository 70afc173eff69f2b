"""A trained model: a blend of members, each fitted without the rows that judged it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.prediction.candidates import CANDIDATES, Fitted, fit_candidate
from sublod.stats.prediction.censored_response import expected_response
from sublod.stats.prediction.features import Features
from sublod.stats.prediction.normal_fills import NormalFills, fit_normal_fills
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.predictor import SelectivePredictor


@dataclass(frozen=True)
class Panel:
    """Candidates that were fitted to the same rows, and share their model-based fills."""

    fills: NormalFills
    members: list[Fitted]


Part = Panel | SelectivePredictor


def fit_panel(
    names: Sequence[str],
    x: Covariates,
    y: Response,
    positive: bool,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> Panel:
    features, members = Features(x, fit_normal_fills(x)), []
    target = expected_response(features.filled, y, positive, rng)
    for name in names:
        members.append(fit_candidate(CANDIDATES[name], features, target, rng))
        progress(len(members) / len(names))
    return Panel(features.fills, members)


def member_predictions(part: Part, x: Covariates) -> Iterator[tuple[Floats, Floats]]:
    """For each member, the response (n, d) and the covariates as it fills them (n, q)."""
    if isinstance(part, SelectivePredictor):
        yield part.predict(x)
        return
    features = Features(x, part.fills)
    for member in part.members:
        yield member.predict(features), features.filled


def plausible(predicted: Floats, floor: float) -> Floats:
    """Probabilities that sum to 1, or a number that is no less than `floor`."""
    if predicted.shape[1] == 1:
        return predicted.clip(min=floor)
    shares = predicted.clip(min=0)
    normalised: Floats = shares / shares.sum(axis=1, keepdims=True)
    return normalised
