"""The kinds of job, and a way to run one with no queue."""

import math
from collections.abc import Callable

from sublod.analyses.impute import Impute
from sublod.analyses.inputs import load_imputation
from sublod.analyses.pool import Pool
from sublod.analyses.stages import Done, Load, Runner, advance
from sublod.codec import unpack
from sublod.schemas.jobs import PoolRequest

KINDS: dict[str, Callable[[str, Load], Runner]] = {
    "impute": lambda job, load: Impute(*load_imputation(job, load)),
    "pool": lambda job, load: Pool(unpack(PoolRequest, load(job, "request")), load),
}


def run_here(kind: str, job: str, load: Load) -> dict[str, bytes]:
    """The outputs of a job, computed in this process."""
    runner = KINDS[kind](job, load)
    outcome = advance(runner, runner.start(), lambda done: None, under=math.inf)
    assert isinstance(outcome, Done)
    return outcome.outputs
