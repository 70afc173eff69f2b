"""Tables with known truth in which every covariate is censored and no relation is linear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sublod.stats.arrays import Bools, Floats

_SIDE = 2000.0  # of the radio network's area, in metres
_WAVES = 40  # that sum to a field of shadowing


@dataclass(frozen=True)
class Simulation:
    x: Floats  # (n, q) before censoring
    y: Floats  # (n,)
    signal: Floats  # (n,) the response without its noise
    lod: float
    delta: float

    @property
    def limits(self) -> Floats:
        """(n,) the fixed limit, or the level under which the row's largest value drowns others."""
        return np.asarray(np.maximum(self.lod, self.x.max(axis=1) - self.delta))

    @property
    def censored(self) -> Bools:
        return self.x < self.limits[:, None]

    def dataset(self, censor: bool = True) -> dict[str, Any]:
        """A body for POST /v1/datasets, with the response `y`."""
        names = [f"x{j + 1}" for j in range(self.x.shape[1])]
        cells = np.where(self.censored & censor, "ND", self.x.astype(object))
        table = {
            "columns": dict(zip(names, cells.T.tolist(), strict=True)) | {"y": self.y.tolist()}
        }
        limits = {
            "analytes": {name: {"lod": self.lod} for name in names},
            "interference": {"delta": self.delta, "columns": names},
        }
        return table | limits if censor else table


def bumps(rng: np.random.Generator, n: int = 250, on_grid: bool = True) -> Simulation:
    """Svahn and Sysoev's simulation (equations 10 to 15): six bell curves along an index.

    Their parameters are not in the paper. These give about its share of censored cells.
    Their index is an even grid; off it, the rows are independent.
    """
    index = 250 * (np.arange(1, n + 1)[:, None] / n if on_grid else rng.random((n, 1)))

    def bells(means: list[int], sds: list[int]) -> Floats:
        z = (index - means) / sds
        return np.asarray(28 * np.exp(-(z**2) / 2) / sds / np.sqrt(2 * np.pi))

    x = bells([79, 80, 114, 144, 175, 188], [32, 15, 26, 12, 25, 47])
    signal = bells([16, 118, 210], [37, 18, 25]).max(axis=1)
    sd = 0.05 * np.maximum(x.max(axis=1), signal)
    return Simulation(rng.normal(x, sd[:, None]), rng.normal(signal, sd), signal, 0.0, 0.15)


def radio(rng: np.random.Generator, n: int = 500, network: int = 0) -> Simulation:
    """What users hear of 36 cells, in dBm, and the strongest of 8 cells on another frequency.

    Twelve masts have three sectors each. Path loss is 128.1 + 37.6 log10(km), shadowing has an SD
    of 6 dB and varies over about 200 m, and a measurement errs by 1 dB. `network` seeds the masts
    and the shadowing, and `rng` the users.
    """
    layout = np.random.default_rng(network)
    grid = (np.indices((4, 3)).reshape(2, -1).T + 0.5) * _SIDE / [4, 3]
    masts = np.concatenate([layout.normal(grid, 80), layout.uniform(0, _SIDE, (8, 2))]) @ [1, 1j]
    facing = np.exp(2j * np.pi * (layout.random((12, 1)) + np.arange(3) / 3))
    waves, phases = layout.normal(0, 1 / 200, (20, _WAVES, 2)), layout.random((20, _WAVES))

    def listen(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
        users = rng.uniform(0, _SIDE, (n, 2))
        towards = (users @ [1, 1j])[:, None] - masts
        ripples = np.cos(np.einsum("nd,mwd->nmw", users, waves) + 2 * np.pi * phases)
        loss = 128.1 + 37.6 * np.log10(np.hypot(np.abs(towards), 30) / 1000)
        heard = 46 - loss + 6 * np.sqrt(2 / _WAVES) * ripples.sum(axis=2)
        off_axis = np.degrees(np.angle(towards[:, :12, None] / facing))
        sectors = heard[:, :12, None] - np.minimum(12 * (off_axis / 70) ** 2, 20)
        return rng.normal(sectors.reshape(n, 36), 1), heard[:, 12:].max(axis=1)

    survey = listen(layout, 2000)[0]  # sets the limits: 25% too weak, and 47% censored in all
    lod = np.quantile(survey, 0.25)
    behind = np.where(survey < lod, 1e3, survey.max(axis=1)[:, None] - survey)
    x, signal = listen(rng, n)
    return Simulation(
        x, rng.normal(signal, 1), signal, round(lod), round(np.quantile(behind, 0.53))
    )


SIMULATORS: dict[str, Callable[[np.random.Generator, int], Simulation]] = {
    "bumps": bumps,
    "radio": radio,
}
