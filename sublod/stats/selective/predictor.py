"""A variant as a model for new rows, which it imputes without their response."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.forest import Forest
from sublod.stats.samples import Covariates, Response
from sublod.stats.selective.acceptance import Acceptance
from sublod.stats.selective.chain import Link, draw_rows
from sublod.stats.selective.iteration import Iteration, choose_cells, known_values
from sublod.stats.selective.settings import Settings

_DRAWS = 10
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class SelectivePredictor:
    settings: Settings
    pool: Floats  # the training rows, among which a new row finds its neighbours
    links: list[Link]  # of the last iteration
    shares: Floats  # (draws, q) every row draws with these, so no row affects another
    forests: list[Forest]  # of the response, one for each iteration after the burn-in
    chosen_share: float
    acceptances: list[Acceptance]

    def predict(self, x: Covariates) -> tuple[Floats, Floats]:
        """The response (n, d) and the filled covariates (n, q), each a mean over the draws."""
        size = max(1, _CELLS_AT_ONCE // self.shares.size)
        blocks = np.array_split(np.arange(len(x.fixed)), range(size, len(x.fixed), size))
        predicted, filled = zip(*(self._predict(x.take(rows)) for rows in blocks), strict=True)
        return np.concatenate(predicted), np.concatenate(filled)

    def _predict(self, x: Covariates) -> tuple[Floats, Floats]:
        (n, _), draws = x.fixed.shape, len(self.shares)
        chosen, index = choose_cells(x, self.pool, self.settings)[0], np.tile(np.arange(n), draws)
        values = draw_rows(self.links, x.take(index), chosen[index], self.shares.repeat(n, axis=0))
        predicted = sum(forest.predict(values) for forest in self.forests) / len(self.forests)
        # Python's sum adds in the same order for any n, which keeps even the last digit the same.
        response, filled = (np.asarray(sum(np.split(a, draws))) for a in (predicted, values))
        return response / draws, filled / draws


def estimates(run: Iteration, m: int) -> Iterator[None]:
    """Pause after each of the `m` estimates that follow the burn-in."""
    if not run.chosen.any() and not run.y.unknown.any():  # every iteration would see one table
        run.estimate()
        yield
        return
    for iteration in range(run.settings.burn_in + m):
        if iteration:
            run.impute()
        run.estimate()
        if iteration >= run.settings.burn_in:
            yield


def train_selective(
    x: Covariates,
    y: Response,
    settings: Settings,
    m: int,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> SelectivePredictor:
    done, total = count(1), settings.burn_in + m
    run: Iteration = Iteration(
        x, y, settings, rng, lambda: progress(next(done) / (total * run.forests))
    )
    return as_predictor(run, [run.model.forest for _ in estimates(run, m)])


def as_predictor(run: Iteration, forests: list[Forest]) -> SelectivePredictor:
    x, draws = run.x, _DRAWS if run.links else 1
    strata = run.rng.random((draws, x.fixed.shape[1])).argsort(axis=0)  # a Latin hypercube
    return SelectivePredictor(
        settings=run.settings,
        pool=known_values(x),
        links=run.links,
        shares=(strata + 0.5) / draws,
        forests=forests,
        chosen_share=float(run.chosen.sum() / max(1, x.unknown.sum())),
        acceptances=run.acceptances,
    )
