"""The notice that a likelihood job's censored variables do not follow its model."""

from collections.abc import Iterable, Iterator

import numpy as np

from sublod.analyses.notices import about
from sublod.schemas.common import Notice
from sublod.stats.arrays import Floats
from sublod.stats.likelihood.normality import is_far_from_normal

_LEAST_CENSORED = 0.05  # under this share, the model places few values


def not_normal(
    covariates: Floats, bounds: Iterable[tuple[str, Floats, Floats]]
) -> Iterator[Notice]:
    names = [
        name
        for name, lower, upper in bounds
        if ((lower < upper) & (np.isfinite(lower) | np.isfinite(upper))).mean() >= _LEAST_CENSORED
        and is_far_from_normal(covariates, lower, upper)
    ]
    message = (
        "clearly not normal, as this model takes it to be, so its intervals may miss. "
        "An impute job allows for that."
    )
    yield from about("not_normal", names, message)
