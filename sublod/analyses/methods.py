"""The imputation methods, by the name that a request gives."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

import numpy as np

from sublod.analyses.stages import Progress
from sublod.stats.arrays import Floats
from sublod.stats.imputation.chained.sampler import ChainedSampler
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.stats.imputation.working import WorkingTable


class Sampler(Protocol):
    sweep_seconds: float  # estimated from sizes alone
    shrunk: list[int]  # variables whose predictors were shrunk
    thinned: list[int]  # variables that use only their closest predictors

    def run(
        self, state: Floats | None, stretch: Stretch, rng: np.random.Generator, progress: Progress
    ) -> Run: ...


Method = Callable[[WorkingTable, Sequence[Collection[int]], Sequence[Twins]], Sampler]

METHODS: dict[str, Method] = {"chained": ChainedSampler}


def choose_method(requested: str) -> str:
    return "chained" if requested == "auto" else requested
