"""A CSV or TSV file as a sheet."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.stats.arrays import Ints
from sublod.tables.files.header import header_index
from sublod.tables.files.sheet import HEAD_ROWS, Sheet, frame_of_rows
from sublod.tables.grid import require_size
from sublod.tables.tokens import Kind, read_token

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, as commas may be decimal commas
_SAMPLE_CHARACTERS = 500_000
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|]).*\n', re.IGNORECASE)
_QUOTE, _LINE_END = b'"\n'


def read_delimited(text: str) -> Sheet:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    sample = text[:_SAMPLE_CHARACTERS]
    separator = hint[1] if hint else max(_SEPARATORS, key=lambda each: _fit(sample, each))
    data = text.encode().rstrip(b"\n\x1a ")
    widths = _widths(data, ord(separator))
    if widths is None or widths.max() == 1:
        frame, widths = frame_of_rows(_rows(data.decode(), separator, strict=True))
        return Sheet(frame, widths=widths)
    require_size(len(widths) - 1, int(widths.max()), limits.SHEET_COLUMNS)
    schema = dict.fromkeys(map(str, range(widths.max())), pl.String)
    # A first line as wide as the widest, which also keeps polars from passing over empty ones.
    header = separator.join(schema).encode() + b"\n"
    frame = pl.read_csv(header + data, separator=separator, schema=schema)
    return Sheet(frame.select(pl.all().str.strip_chars().fill_null("")), widths=widths)


def _rows(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    lines, count = io.StringIO(text), 0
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


def _widths(data: bytes, separator: int) -> Ints | None:
    """The cells in each row. None if quotes break RFC 4180, where polars may misread in silence."""
    text = np.frombuffer(data, np.uint8)
    separators, ends = np.flatnonzero(text == separator), np.flatnonzero(text == _LINE_END)
    ends = np.append(ends, len(text))
    before = np.searchsorted(separators, ends)
    if _QUOTE in data:
        quotes = np.flatnonzero(text == _QUOTE)
        outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]).clip(0, len(text) - 1)
        if len(quotes) % 2 or not np.isin(text[outside], [separator, _QUOTE, _LINE_END]).all():
            return None
        quoted = np.diff(np.searchsorted(separators, quotes))[::2].cumsum()
        passed = np.searchsorted(quotes, ends)
        before = (before - np.append(0, quoted)[passed // 2])[passed % 2 == 0]
    return np.diff(before, prepend=0) + 1
