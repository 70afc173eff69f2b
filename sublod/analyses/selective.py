"""The `impute` job by selective multiple imputation. Its iterations follow one another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import cast

import numpy as np

from sublod.analyses.encoding import Axis, Encoder, fit_encoder
from sublod.analyses.estimates import analyse, failures
from sublod.analyses.learning import plan_learning, settings_of
from sublod.analyses.provenance import provenance
from sublod.analyses.stages import Done, Progress, Runner, Split
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import ImputeOptions
from sublod.schemas.learning import IterationDiagnostics, SelectiveDiagnostics, SelectiveResult
from sublod.stats.arrays import Bools, Floats
from sublod.stats.selective.acceptance import Acceptance
from sublod.stats.selective.iteration import Iteration
from sublod.stats.selective.settings import IMPUTATIONS, Variant
from sublod.tables.filled import Fills, Imputations
from sublod.tables.table import NumberColumn, Table

_IMPROPER = Notice(
    code="improper_imputation",
    message="These draws ignore the uncertainty of the forests, and unchosen cells are constants, "
    "so they support no standard error, interval or p-value. For those, use method 'auto'.",
)


@dataclass(frozen=True)
class _Drawn:
    imputations: Imputations
    chosen: Bools
    acceptances: list[Acceptance]


class SelectiveImpute(Runner):
    def __init__(self, options: ImputeOptions, table: Table) -> None:
        self.options, self.table, self.learning = options, table, plan_learning(options, table)
        self.settings = settings_of(options, cast(Variant, options.method))
        self.m, self.spacing = options.m or IMPUTATIONS, options.iterations or 1
        self.iterations = options.burn_in + self.m * self.spacing

    @cached_property
    def encoder(self) -> Encoder:
        return fit_encoder(self.learning, self.table, self.options.fixed_value)

    def start(self) -> Split:
        seconds = self.settings.iteration_seconds(self.table.n_rows, self.learning.width)
        return Split(b"", [b""], self.iterations * seconds, (0.0, 0.98))

    def work(self, task: bytes, progress: Progress) -> bytes:
        x, y = self.encoder.encode(self.table), self.encoder.encode_response(self.table)
        rng, done, kept = np.random.default_rng(self.options.seed), count(1), []
        run: Iteration = Iteration(
            x, y, self.settings, rng, lambda: progress(next(done) / (self.iterations * run.forests))
        )
        for number in range(1 - self.options.burn_in, self.m * self.spacing + 1):
            if run.chosen.any() or y.unknown.any():
                run.estimate()
                run.impute()
            if number > 0 and number % self.spacing == 0:
                fills = self.encoder.covariate_fills(self.table, run.values, run.chosen)
                kept.append(fills | self._response_fills(run.response))
        names = [c.name for c in self.learning.plan.columns if c.unknown.any()]
        columns = [self._fills(name, np.array([each[name] for each in kept])) for name in names]
        return pack(_Drawn(Imputations(self.m, columns), run.chosen, run.acceptances))

    def _response_fills(self, filled: Floats) -> dict[str, Floats]:
        coding, column = self.encoder.response, self.learning.response
        if isinstance(coding, Axis) and isinstance(column, NumberColumn):
            return {column.name: coding.fills(column, filled[:, 0], column.unknown)}
        assert not isinstance(coding, Axis)
        return {column.name: coding.values[filled[column.unknown].argmax(axis=1)]}

    def _fills(self, name: str, draws: Floats) -> Fills:
        if self.encoder.scales[name] != "categorical":
            return Fills(name, draws, draws.mean(axis=0).clip(draws.min(0), draws.max(0)))
        levels = np.unique(draws)
        return Fills(name, draws, levels[(draws[..., None] == levels).sum(axis=0).argmax(axis=1)])

    def merge(self, state: bytes, parts: list[bytes]) -> Done:
        drawn, plan, options = unpack(_Drawn, parts[0]), self.learning.plan, self.options
        results = [analyse(each, self.table, drawn.imputations, False) for each in plan.analyses]
        axes = self.encoder.axes
        unknown = sum(int(self.table.by_name[axis.name].unknown.sum()) for axis in axes)
        used = {"m": self.m, "iterations": self.spacing, "scales": self.encoder.scales}
        result = SelectiveResult(
            method=options.method,
            m=self.m,
            analyses=results,
            chosen_share=drawn.chosen.sum() / max(1, unknown),
            chosen={
                axis.name: (np.flatnonzero(chosen) + 1).tolist()
                for axis, chosen in zip(axes, drawn.chosen.T, strict=False)
            },
            diagnostics=acceptance_rates(drawn.acceptances),
            notices=[
                _IMPROPER,
                *self.table.notices,
                *plan.notices,
                *none_chosen(bool(unknown) and not drawn.chosen.any()),
                *failures(results),
            ],
            provenance=provenance(options, self.table, **used),
        )
        return Done.of(result, imputations=pack(drawn.imputations))


def acceptance_rates(acceptances: Sequence[Acceptance]) -> SelectiveDiagnostics:
    def rate(some: Sequence[Acceptance]) -> float | None:
        proposals = sum(each.proposals for each in some)
        return sum(each.rows - each.exhausted for each in some) / proposals if proposals else None

    iterations = [
        IterationDiagnostics(
            acceptance_rate=rate([each]), proposals=each.proposals, rows_at_bound=each.exhausted
        )
        for each in acceptances
    ]
    return SelectiveDiagnostics(acceptance_rate=rate(acceptances), iterations=iterations)


def none_chosen(happened: bool) -> Iterator[Notice]:
    if happened:
        message = "No cell had k neighbours in a row above o_min, so all stayed constants."
        yield Notice(code="none_chosen", message=message)
