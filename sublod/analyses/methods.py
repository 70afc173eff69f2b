"""The imputation methods, by the name that a request gives, and the choice among them."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from sublod.analyses.model import ImputationModel
from sublod.analyses.stages import Progress
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.arrays import Floats
from sublod.stats.imputation.chained.sampler import ChainedSampler
from sublod.stats.imputation.joint.sampler import JointSampler
from sublod.stats.imputation.one_analyte import OneAnalyteSampler
from sublod.stats.imputation.schedule import Pace
from sublod.stats.imputation.setting import Setting
from sublod.stats.imputation.twins import Twins
from sublod.stats.imputation.variables import Run, Stretch
from sublod.stats.imputation.working import WorkingTable

_WIDE = 60  # incomplete columns


class Sampler(Protocol):
    pace: Pace
    shrunk: list[int]  # variables whose predictors were shrunk
    thinned: list[int]  # variables that use only their closest predictors
    widened: list[int]  # variables whose draws suit the intervals of cells, and no analysis
    doubted: list[int]  # variables of the analyses whose unseen tails may differ from the model's

    def run(
        self,
        state: Floats | None,
        stretch: Stretch,
        rng: np.random.Generator,
        progress: Progress,
        number: int,  # of the chain
    ) -> Run: ...


Method = Callable[[WorkingTable, Sequence[Collection[int]], Sequence[Twins], Setting], Sampler]


def _joint(
    table: WorkingTable,
    analyses: Sequence[Collection[int]],
    twins: Sequence[Twins],
    setting: Setting,
    normal: bool = False,
) -> Sampler:
    joint = JointSampler(table, analyses, twins, setting, normal)
    modelled = [*joint.roles.analysed, *joint.roles.others]
    if joint.is_flexible or not OneAnalyteSampler.suits(table, modelled, setting):
        return joint
    return OneAnalyteSampler(table, modelled[0], setting)


METHODS: dict[str, Method] = {
    "chained": lambda table, analyses, twins, setting: ChainedSampler(table, analyses, twins),
    "joint": _joint,
    "joint_normal": partial(_joint, normal=True),
}


def choose_sampler(
    options: ImputeOptions, model: ImputationModel, twins: Sequence[Twins]
) -> tuple[str, Sampler]:
    """Where a normal model will do, `chained` gives the same answer with fewer sweeps."""
    method, given = options.method, (model.working, model.analyses, twins, model.setting)
    if method == "auto" and (model.setting.groups or model.setting.outcome):
        method = "joint"
    if method == "auto":
        wide = sum(len(block.rows) > 0 for block in model.working.blocks) > _WIDE
        brief = options.iterations and options.iterations < JointSampler.BURN_IN
        if (wide or not brief) and ((joint := JointSampler(*given)).is_flexible or wide):
            return "joint", joint
        method = "chained"
    return method, METHODS[method](*given)
