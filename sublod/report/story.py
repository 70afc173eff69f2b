"""What a report is about: the columns that matter most, and their values with and without fills."""

from functools import cached_property

import numpy as np

from sublod.analyses.formulas import read_formula_of
from sublod.analyses.usable import obstacle
from sublod.errors import InputError
from sublod.report.finished import Finished
from sublod.schemas.datasets import MODELLED
from sublod.schemas.jobs import TABLES
from sublod.schemas.likelihood import CorrelateResult, FitResult
from sublod.schemas.results import PooledResult
from sublod.stats.arrays import Floats
from sublod.stats.formula.terms import Formula
from sublod.tables.export.frames import measured
from sublod.tables.filled import AS_READ, Imputations
from sublod.tables.table import NumberColumn, resolve_names

_CELLS = 2_000_000  # of all the imputations that a plot looks at


class Story:
    def __init__(self, job: Finished, columns: list[str] | None = None) -> None:
        self.job, self.result, self.table, self._asked = job, job.result, job.table, columns

    @cached_property
    def imputations(self) -> Imputations:
        return self.job.imputations() if self.job.kind in TABLES else AS_READ

    @cached_property
    def analytes(self) -> list[NumberColumn]:
        """Those of the job, in the table's order."""
        if self.table is None:
            return []
        used = self.result.provenance.settings.get("columns")
        used = {*(used or self.table.by_name), *self._named}
        used = set(self._named) if self.job.kind == "fit" else used
        listed = [each for each in measured(self.table) if each.name in used]
        return [each for each in listed if each.role == "analyte"] or listed

    @cached_property
    def featured(self) -> list[NumberColumn]:
        """Those asked for; or those of the analyses, and then the ones with most to show."""
        if self._asked and self.table:
            asked = [
                self.table.by_name[n] for n in resolve_names(self._asked, self.table, "column")
            ]
            if not all(isinstance(each, NumberColumn) for each in asked):
                raise InputError("bad_column", "Only numbers can be plotted.", field="column")
            return [each for each in asked if isinstance(each, NumberColumn)]
        named = {name: place for place, name in enumerate(self._named)}
        columns = {each.name: each for each in self.analytes}
        if self.table:
            own = (self.table.by_name[name] for name in named)
            columns |= {c.name: c for c in own if isinstance(c, NumberColumn) and not c.is_binary}

        def rank(column: NumberColumn) -> tuple[int, int]:
            shown = min(int(column.censored.sum()), len(column.detected))
            return named.get(column.name, len(named)), -shown

        return sorted((each for each in columns.values() if len(each.detected)), key=rank)

    def formula(self, text: str, analyte: str | None = None) -> Formula:
        assert self.table
        others = [c.name for c in self.table.columns if c.role in MODELLED and not obstacle(c)]
        used = self.result.provenance.settings.get("columns") or others
        return read_formula_of(
            text, self.table, [name for name in others if name in used], "formula", analyte
        )

    @cached_property
    def _named(self) -> list[str]:
        result = self.result
        if isinstance(result, CorrelateResult):
            pair = result.strongest_first[0]
            return [pair.y, pair.x]
        texts = (
            [each.formula for each in result.analyses] if isinstance(result, PooledResult) else []
        )
        texts = [result.formula] if isinstance(result, FitResult) else texts
        names = (name for text in texts[:10] if self.table for name in self.formula(text).variables)
        response = getattr(result, "response", None) or result.provenance.settings.get("response")
        is_there = self.table and response in self.table.by_name and self.job.kind != "predict"
        return list(dict.fromkeys([*[str(response)] * bool(is_there), *names]))

    def is_filled(self, column: NumberColumn) -> bool:
        return column.name in self.imputations.by_name

    def is_logged(self, column: NumberColumn) -> bool:
        """For drawing: wherever it can be, unless the column was modelled as it is."""
        scales = self.result.provenance.settings.get("scales") or getattr(self.result, "scales", {})
        if not (column.upper > 0).all() or scales.get(column.name, column.scale) == "identity":
            return False
        fills = self.imputations.by_name.get(column.name)
        return not fills or bool((fills.draws > 0).all())

    def filled(self, column: NumberColumn, most: int, fewest: int = 1) -> Floats:
        """(imputations, n), without any removal of batch effects, so that limits still apply.

        A column that was not imputed has its unknown cells on their limits, and NaN for gaps.
        """
        values = np.where(np.isfinite(column.upper), column.upper, column.lower)
        values = np.where(np.isfinite(values), values, np.nan)[None]
        if fills := self.imputations.by_name.get(column.name):
            draws = fills.draws[: max(fewest, min(most, _CELLS // len(column.lower)))]
            values = values.repeat(len(draws), axis=0)
            values[:, column.unknown] = draws
        return values
