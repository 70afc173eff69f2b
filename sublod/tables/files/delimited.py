"""A CSV or TSV file as a sheet."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.tables.files.header import header_index
from sublod.tables.files.scan import scan_delimited
from sublod.tables.files.sheet import HEAD_ROWS, Sheet, frame_of_rows
from sublod.tables.grid import require_size
from sublod.tables.tokens import Kind, read_token

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, as commas may be decimal commas
_SAMPLE_CHARACTERS = 200_000
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])[^\r\n]*(\r\n?|\n)', re.IGNORECASE)
_AFTER_THE_END = "\r\n\x1a "


def read_delimited(text: str) -> Sheet:
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    sample = text[:_SAMPLE_CHARACTERS]
    separator = hint[1] if hint else max(_SEPARATORS, key=lambda each: _fit(sample, each))
    data, tail = text.encode(), text[-_SAMPLE_CHARACTERS:]
    ending = len(tail) - len(tail.rstrip(_AFTER_THE_END))
    scan = scan_delimited(memoryview(data)[: len(data) - ending], separator)
    if scan is None or scan.widths.max() == 1:
        frame, widths = frame_of_rows(_rows(text.rstrip(_AFTER_THE_END), separator, strict=True))
        return Sheet(frame, widths=widths)
    rows, width = len(scan.widths), int(scan.widths.max())
    require_size(rows - 1, width, limits.SHEET_COLUMNS)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    # polars wants a first line that is as wide as any, and no stray bytes after the last.
    if added := scan.widths[0] < width or data[len(data) - ending :] not in (b"", b"\n", b"\r\n"):
        data = b"".join(
            [separator.join(schema).encode(), b"\n", memoryview(data)[: len(data) - ending]]
        )
    frame = pl.read_csv(
        data, separator=separator, schema=schema, has_header=added, empty_string_is_null=False
    ).rechunk()
    return Sheet(
        frame.select(pl.all().str.strip_chars()) if scan.padded else frame, widths=scan.widths
    )


def _rows(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    lines, count = io.StringIO(text, newline=None), 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict):
            count += 1
            yield row
    except csv.Error:
        message = f"Line {count + 1} has a quotation mark that is not closed, or not doubled."
        raise InputError("bad_quoting", message, row=count or None) from None


def _fit(sample: str, separator: str) -> float:
    """The share of the first rows that this separator makes as wide as their header."""
    rows: list[list[str]] = []
    if separator in sample:
        with suppress(InputError):  # reading the whole file reports it
            stripped = ([*map(str.strip, row)] for row in _rows(sample, separator, strict=False))
            rows.extend(islice(filter(any, stripped), HEAD_ROWS))
    widths = [len(row) for row in rows[header_index(rows) :]] if rows else [1]
    if widths[0] > 1:
        return widths.count(widths[0]) / len(widths)
    # Either that was a title, or this is a single column with decimal commas.
    split = sum(len(row) > 1 and read_token(separator.join(row)).kind == Kind.TEXT for row in rows)
    return 0.01 * (2 * split > len(rows))
