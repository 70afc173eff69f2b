"""Algorithm 4: choose cells, then fit the forests and redraw those cells, again and again."""

from collections.abc import Callable

import numpy as np

from sublod.stats.arrays import Bools, Floats
from sublod.stats.forest import random_forest
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.acceptance import Acceptance, ResponseModel, accept_rows
from sublod.stats.selective.chain import Link, fit_chain, order_columns, residual_sd
from sublod.stats.selective.neighbours import neighbour_means
from sublod.stats.selective.settings import RESPONSE_TREES, Settings


def known_values(x: Covariates) -> Floats:
    """The measurements, with NaN for the unknown."""
    return np.where(x.unknown, np.nan, x.fixed)[:, : x.measurements]


def choose_cells(x: Covariates, pool: Floats, settings: Settings) -> tuple[Bools, Floats]:
    """A variant's chosen cells, and the table that it starts from. `pool` holds the neighbours."""
    chosen, start = np.zeros(x.fixed.shape, dtype=bool), x.fixed.copy()
    measured = np.s_[:, : x.measurements]
    if settings.variant == "nmi":
        chosen[measured] = x.unknown[measured] & ~np.isnan(pool).all(axis=0)
    elif settings.variant != "ni":
        start[measured] = neighbour_means(known_values(x), pool, settings.k, settings.o_min)
        chosen[measured] = ~np.isnan(start[measured])
        first = start.clip(x.lower, x.upper) if settings.variant == "smi_knn" else x.at_limit
        start = np.where(chosen, first, x.fixed)
    return chosen, start


class Iteration:
    """`estimate` and `impute` take turns. `tick` is called after each forest."""

    links: list[Link]
    model: ResponseModel

    def __init__(
        self,
        x: Covariates,
        y: Response,
        settings: Settings,
        rng: np.random.Generator,
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self.x, self.y, self.settings, self.rng, self.tick = x, y, settings, rng, tick
        self.chosen, self.values = choose_cells(x, known_values(x), settings)
        self.response = y.fixed
        self.order = order_columns(x.unknown, settings.order, rng)
        self.acceptances: list[Acceptance] = []

    @property
    def forests(self) -> int:
        """About as many as one `estimate` fits."""
        return 1 + int(self.chosen.any(axis=0).sum())

    def estimate(self) -> None:
        wanted, values = self.chosen.sum(axis=0) > 0, self.values
        self.links = fit_chain(
            self.x, values, self.order, wanted, self.settings, self.rng, self.tick
        )
        forest = random_forest(values, self.response, RESPONSE_TREES, self.rng)
        self.model = ResponseModel(forest, residual_sd(self.response - forest.predict(values)))
        self.tick()

    def impute(self) -> None:
        most = self.settings.max_proposals
        self.values, acceptance = accept_rows(
            self.links, self.model, self.x, self.y, self.chosen, most, self.rng
        )
        self.response = self.model.fill(self.values, self.y, self.rng)
        self.acceptances.append(acceptance)
