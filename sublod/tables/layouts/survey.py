"""What can be seen in a sheet's columns before its layout is known."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sublod.schemas.datasets import Mapping
from sublod.stats.arrays import Floats
from sublod.tables.files.header import RESULT
from sublod.tables.flags import CENSORING, NO, FlagReader
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import is_word, meaning, squashed
from sublod.tables.units import is_unit

_FIRST_ROWS = 40
_FEW = 40  # different cells, in a column of flags or units


class Survey:
    def __init__(self, body: Body, given: Mapping) -> None:
        self.body, self.names, self.given = body, body.names, given
        self.meanings = [meaning(name) for name in body.names]
        self._levels: dict[int, list[str]] = {}

    def meaning(self, *wanted: str) -> list[int]:
        return [place for place, own in enumerate(self.meanings) if own in wanted]

    def labels(self, places: Sequence[int]) -> list[str | int]:
        return list(dict.fromkeys(self.names[place] or place + 1 for place in places))

    @cached_property
    def numeric(self) -> Floats:
        """Each column's share of numbers among its first filled cells. NaN if it has none."""
        rows, sheet = self.body.rows[:_FIRST_ROWS], self.body.sheet
        if not len(rows):
            return np.full(len(self.names), np.nan)
        cells = pl.concat([column.slice(0, rows[-1] + 1) for column in sheet.columns])
        numbers = cells.str.contains(rf"^(?:[A-Za-z]{{2}} ?<|< )?{RESULT}(?: ?[UJ])?$").to_numpy()
        found = numbers.reshape(len(self.names), -1)[:, rows].sum(axis=1)
        filled = sheet.filled[:, rows].sum(axis=1)
        return np.asarray(found / np.where(filled, filled, np.nan))

    @cached_property
    def texts(self) -> list[int]:
        """The columns that may hold text alone."""
        return np.flatnonzero(~(self.numeric > 0) & self.body.has_cells).tolist()

    def levels(self, place: int) -> list[str]:
        """A column's first different cells."""
        if place not in self._levels:
            cells = self.body.column(place)
            few = cells.head(20 * _FEW).n_unique() <= _FEW
            found = (cells if few else cells.head(20 * _FEW)).unique(maintain_order=True)
            self._levels[place] = [cell for cell in found.head(5 * _FEW) if cell]
        return self._levels[place]

    def repeats(self, place: int) -> bool:
        cells = self.body.column(place)
        cells = cells.filter(cells != "")
        return 3 * cells.n_unique() < 2 * len(cells)

    def share(self, place: int, kind: str) -> float:
        levels = self.levels(place)
        hits = sum(is_unit(cell) if kind == "unit" else is_word(kind, cell) for cell in levels)
        return hits / len(levels) if levels else 0.0

    def is_plainly_analytes(self, place: int) -> bool:
        return len(self.levels(place)) > 1 and self.share(place, "analyte") > 0.5

    def analyte_column(self, named: Sequence[str] = ()) -> int | None:
        """By the mapping, by its header, or by its cells, among which may be those `named`."""
        if self.given.analyte:
            return self.body.columns_named(self.given.analyte, "analyte")[0]
        headed = [place for place in self.meaning("analyte") if place in self.texts]
        if headed:
            return max(
                headed,
                key=lambda place: (
                    self.is_plainly_analytes(place),
                    self.names[place].casefold().startswith(("analyt", "param", "chem")),
                    len(self.levels(place)),
                ),
            )
        wanted = {name.casefold() for name in named}
        for place in self.texts[:12]:
            is_named = wanted and wanted & {cell.casefold() for cell in self.levels(place)}
            if is_named or (self.meanings[place] is None and self.is_plainly_analytes(place)):
                return place
        if self.meaning("value", "unit") and (coded := self.meaning("analyte_code")):
            return coded[0]
        if any(squashed(name) in ("mz", "rowmz") for name in self.names[1:8]):
            return 0  # a table of features
        has_limits = self.meaning("unit") and self.meaning("lod", "loq")
        return 0 if has_limits and 0 in self.texts and not self.names[0] else None

    def flags_in(self, place: int) -> tuple[bool, bool]:
        """Whether some cells of a column mark a result as censored, and whether all are known."""
        reader = FlagReader(self.given.flags)
        read = [reader.read(cell) for cell in self.levels(place)[: _FEW + 1]]
        return any(own in CENSORING for own, _ in read), not any(unknown for _, unknown in read)

    def holds_signs(self, place: int) -> bool:
        return bool({"<", "<=", ">"} & {*self.levels(place)}) and self.flags_in(place)[1]

    def holds_flags(self, place: int) -> bool:
        """Whatever its header says. A lone `U` among other letters may be a sex or a status."""
        marks, known = self.flags_in(place)
        reader, levels = FlagReader(self.given.flags), self.levels(place)
        if not marks or len(levels) > _FEW:
            return False
        meanings = {cell: reader.read(cell)[0] for cell in levels}
        has_blanks = not self.body.sheet.filled[place, self.body.rows].all()
        mostly_known = 2 * sum(map(bool, meanings.values())) >= len(levels)
        in_words = any(len(cell) > 3 and own in CENSORING for cell, own in meanings.items())
        is_remark = self.meanings[place] == "remark"
        return (
            (known and len(levels) > 1)
            or (has_blanks and mostly_known)
            or (in_words and is_remark)
            or self.holds_signs(place)
        )

    def holds_units(self, place: int) -> bool:
        return self.share(place, "unit") > 0.7 and "/" in "".join(self.levels(place))

    def quality_control(self) -> dict[str, list[str]]:
        """The kinds of sample that are none of the study's, by the column that tells them."""
        found = {}
        for place in self.meaning("kind"):
            kinds = [cell for cell in self.levels(place) if is_word("quality_control", cell)]
            is_clear = self.names[place].casefold() != "type" or any(
                "blank" in k.casefold() for k in kinds
            )
            if is_clear and 0 < len(kinds) < len(self.levels(place)):
                found[self.names[place]] = kinds
        for place in self.meaning("reportable"):
            found[self.names[place]] = [
                cell for cell in self.levels(place) if cell.casefold() in NO
            ]
        return found
