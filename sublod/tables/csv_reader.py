"""A delimited text file, with one sample in each row, as a grid."""

import csv
import math
from collections.abc import Iterator
from itertools import chain, islice

import charset_normalizer
import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.tables.csv_layout import Layout, find_layout, is_result, split_rows
from sublod.tables.grid import Grid, require_size

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CELLS_AT_ONCE = 200_000


def read_csv(data: bytes) -> Grid:
    text = _decode(data)
    layout = find_layout(text)
    if not layout.header:
        raise InputError("empty_table", "The file is empty.")
    if any(name.startswith(("<", ">")) and is_result(name) for name in layout.header) or all(
        is_result(name) for name in layout.header
    ):
        raise InputError("no_header", "The first row holds results. Add a row of column names.")

    body, width = _Body(layout), len(layout.header)
    rows, batches, count = body.rows(text), [pl.Series(dtype=pl.String)], 0
    while batch := list(islice(rows, 1 + _CELLS_AT_ONCE // width)):
        count += len(batch)
        require_size(count, width)
        batches.append(pl.Series(list(chain.from_iterable(batch)), dtype=pl.String))
    cells = pl.concat(batches, rechunk=True).str.strip_chars()

    used = (cells != "").to_numpy().reshape(count, width).sum(axis=0)
    kept = [i for i, name in enumerate(layout.header) if name or used[i]]
    names = [" ".join(layout.header[i].split()) or f"column {i + 1}" for i in kept]
    by_column = np.add.outer(np.array(kept), width * np.arange(count)).ravel()
    return Grid(names, cells.gather(by_column), body.notices())


def _decode(data: bytes) -> str:
    # Its ranking by language takes short UTF-8 tables for Windows-1252, so our order decides.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise InputError(
            "not_text", "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV."
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a ")


class _Body:
    """The rows under the header, each as wide as the header. It counts what it passes over."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.read = self.empty = self.short = 0
        self.notes: list[list[str]] = []  # lone texts: a footer, unless more data follows

    def rows(self, text: str) -> Iterator[list[str]]:
        width, after_gap = len(self.layout.header), False
        body = text.split("\n", self.layout.lines_above)[-1]
        try:
            for row in islice(split_rows(body, self.layout.separator, strict=True), 1, None):
                # In a single column, an empty line is that column's blank cell.
                if width > 1 and not "".join(row).strip():
                    self.empty, after_gap = self.empty + 1, True
                elif (after_gap or len(row) == 1 < width) and _is_note(row):
                    self.notes.append(row)
                else:
                    yield from map(self._fit, [*self.notes, row])
                    self.notes, after_gap = [], False
        except csv.Error:
            row = self.read + len(self.notes) + 1
            message = f"Row {row} has a quotation mark that is not closed, or not doubled."
            raise InputError("bad_quoting", message, row=row) from None

    def _fit(self, row: list[str]) -> list[str]:
        self.read += 1
        width = len(self.layout.header)
        if len(row) == width:
            return row
        if "".join(row[width:]).strip():
            raise InputError(
                "ragged_table",
                f"Row {self.read} has {len(row)} cells, and the header has {width}. "
                "A cell that holds the separator, as 0,5 may, needs quotation marks.",
                row=self.read,
            )
        self.short += width > 1 and any(self.layout.header[len(row) :])
        return row[:width] + [""] * (width - len(row))

    def notices(self) -> list[Notice]:
        title = self.layout.lines_above * self.layout.has_title
        counts = {
            "title_skipped": (title, "Lines above the header were left out"),
            "footer_skipped": (len(self.notes), "Lines of text under the table were left out"),
            "empty_rows": (self.empty, "Empty rows were left out"),
            "short_rows": (self.short, "Rows that end early were filled up with blanks"),
        }
        return [
            Notice(code=code, message=f"{what}: {n}.") for code, (n, what) in counts.items() if n
        ]


def _is_note(row: list[str]) -> bool:
    return not is_result(row[0].strip()) and not "".join(row[1:]).strip()
