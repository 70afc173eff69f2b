"""The rows of a sheet that hold data, and an account of every row that does not."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.arrangement import Place
from sublod.schemas.common import Notice
from sublod.schemas.datasets import Mapping
from sublod.stats.arrays import Bools, Ints
from sublod.tables.files.header import is_result
from sublod.tables.files.sheet import Sheet
from sublod.tables.layouts.labels import matching, meaning, places_of
from sublod.tables.table import name_list
from sublod.tables.tokens import Kind, read_token

_FOOTER_ROWS = 200


class Body:
    """Rows and columns are counted from 0 in the sheet. `line` is what the user calls a row."""

    def __init__(self, sheet: Sheet, header: int, mapping: Mapping, line: str = "row") -> None:
        self.sheet, self.header, self.line = sheet, header, line
        self.names = [" ".join(name.split()) for name in sheet.frame.row(header)]
        self.notices = list(sheet.notices)
        below = np.arange(sheet.frame.height) > header
        ends = np.flatnonzero(below & matching(sheet.labels, mapping.until))
        self.end = int(ends[0]) if len(ends) else len(below)
        self.kept: Bools = below & (np.arange(len(below)) < self.end)
        self.used = np.zeros(len(below), dtype=bool)  # as limits, units or names
        if header and not sheet.framed:
            self._take_names_from_above()
        if not sheet.framed:
            self.kept &= sheet.counts > 0 if len(self.names) > 1 else True

    def _take_names_from_above(self) -> None:
        """In a header of two rows, each analyte stands over its `Result` and its flag."""
        meanings, above = (
            [meaning(name) for name in self.names],
            self.sheet.frame.row(self.header - 1),
        )
        results = [place for place, own in enumerate(meanings) if own == "value"]
        if len(results) > 1 and "analyte" not in meanings and all(above[p] for p in results):
            self.used[self.header - 1] = True
            for place, name in enumerate(above):
                if place in results or not self.names[place]:
                    self.names[place] = " ".join(name.split())

    def rows_labelled(self, places: Iterable[Place]) -> Ints:
        hit = np.zeros(len(self.kept), dtype=bool)
        for place in places:
            if isinstance(place, int):
                hit[place - 1 : place] = True
            else:
                hit |= matching(self.sheet.labels, [place])
        hit[self.header] = hit[self.end :] = False
        return np.flatnonzero(hit)

    def columns_named(self, places: Iterable[Place], field: str) -> list[int]:
        """In the order given. Each must match something."""
        found: list[int] = []
        for place in places:
            own = places_of(self.names, place) if isinstance(place, str) else [place - 1]
            if not own or own[0] >= len(self.names):
                message = f"There is no {place!r}. The header has {name_list(self.names)}."
                raise InputError("unknown_column", message, field=field, column=str(place))
            found += own
        return list(dict.fromkeys(found))

    def use(self, rows: Ints) -> None:
        self.kept[rows], self.used[rows] = False, True

    def settle(self, mapping: Mapping) -> None:
        """Leave out all that is no data. Rows of limits and units must be in use by now."""
        skipped = self.rows_labelled(mapping.skip)
        labels = self.sheet.labels.gather(skipped[self.kept[skipped]]).to_list()
        self.use(skipped)
        if labels:
            self.note("rows_skipped", f"These {self.line}s were left out: {name_list(labels)}.")
        if not self.sheet.framed:
            self._trim()
        for field, filters in (("keep", mapping.keep), ("drop", mapping.drop)):
            for name, patterns in (each for each in filters.items() if each[1]):
                self._filter(self.columns_named([name], field)[0], patterns, field == "keep")

    def note(self, code: str, message: str, columns: Sequence[str] = ()) -> None:
        self.notices.append(Notice(code=code, message=message, columns=list(columns)))

    @cached_property
    def rows(self) -> Ints:
        return np.flatnonzero(self.kept)

    @cached_property
    def numbers(self) -> Ints:
        """The rows as messages count them: from under the header."""
        return self.rows - self.header - 1

    def column(self, place: int) -> pl.Series:
        cells, rows = self.sheet.columns[place], self.rows
        if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
            return cells.slice(int(rows[0]), len(rows))
        return cells.gather(self._indices)

    @cached_property
    def _indices(self) -> pl.Series:
        return pl.Series(self.rows, dtype=pl.UInt32)

    @cached_property
    def has_cells(self) -> Bools:
        """For each column"""
        return np.asarray((self.sheet.filled & self.kept).any(axis=1))

    def _trim(self) -> None:
        counts, inside = self.sheet.counts, slice(self.header + 1, self.end)
        notes, headers = self._footer(), self._repeated_headers()
        self.kept[notes] = self.kept[headers] = False
        last = np.flatnonzero(self.kept).max(initial=0)
        findings = {
            "title_skipped": (((counts > 0) & ~self.used)[: self.header].sum(), "above the header"),
            "footer_skipped": (len(notes) + (counts[self.end :] > 0).sum(), "under the table"),
            "empty_rows": (
                ((counts == 0) & ~self.kept)[: last + 1][inside].sum(),
                "that are empty",
            ),
            "headers_skipped": (len(headers), "that repeat the header"),
        }
        for code, (count, which) in findings.items():
            if count:
                self.note(code, f"{self.line.title()}s {which} were left out: {count}.")
        if self.sheet.widths is not None:
            self._require_widths(self.sheet.widths)

    def _footer(self) -> list[int]:
        """Rows at the end with no result: after a gap, or lone texts that name no sample."""
        notes: list[int] = []
        certain, widths = 0, self.sheet.widths
        for row in np.flatnonzero(self.kept)[: -_FOOTER_ROWS - 1 : -1].tolist():
            cells = [cell for cell in self.sheet.frame.row(row) if cell]
            lone = len(cells) == 1
            if len(self.names) == 1 or not (
                lone or 2 * len(cells) <= len(self.names) or cells[0].endswith(":")
            ):
                break
            if any(read_token(cell).kind != Kind.TEXT for cell in cells[not lone :]):
                break
            notes.append(row)
            sentence = lone and (
                cells[0].count(" ") > 2 or (widths is not None and widths[row] == 1)
            )
            if sentence or not self.sheet.counts[row - 1]:
                certain = len(notes)
        return notes[:certain]

    def _repeated_headers(self) -> list[int]:
        """As on each page of a report. Under another header, rows would get the wrong names."""
        header = self.sheet.frame.row(self.header)
        probe = next((place for place, name in enumerate(header) if name), 0)
        alike = (self.sheet.columns[probe] == header[probe]).to_numpy() & self.kept
        repeated = []
        for row in np.flatnonzero(alike)[:10_000].tolist():
            cells = self.sheet.frame.row(row)
            if cells == header:
                repeated.append(row)
            elif self.sheet.counts[row] > 2 and not any(map(is_result, cells)):
                message = (
                    f"Another table seems to start in {self.line} {row + 1} of the sheet. "
                    "Choose one with header and until."
                )
                raise InputError("second_table", message)
        return repeated

    def _require_widths(self, widths: Ints) -> None:
        width = widths[self.header]
        if (beyond := self.sheet.filled[width:].any(axis=0) & self.kept).any():
            row = int(beyond.argmax())
            raise InputError(
                "ragged_table",
                f"Row {row - self.header} has {widths[row]} cells, and the header has {width}. "
                "A cell that holds the separator, as 0,5 may, needs quotation marks.",
                row=row - self.header,
            )
        named = np.flatnonzero(self.sheet.filled[:, self.header]).max(initial=0)
        if short := int((self.kept & (widths <= named) & (named > 0)).sum()):
            self.note("short_rows", f"Rows that end early were filled up with blanks: {short}.")

    def _filter(self, place: int, patterns: list[str], keep: bool) -> None:
        cells = self.sheet.columns[place]
        out = self.kept & (matching(cells, patterns) != keep)
        if out.any():
            self.kept &= ~out
            counts = cells.filter(out).alias("cell").value_counts().sort("cell").head(20).rows()
            listed = ", ".join(f"{count} with {cell[:80]!r}" for cell, count in counts)
            message = f"{out.sum()} {self.line}s were left out by {self.names[place]!r}: {listed}."
            self.note("rows_filtered", message)
