"""Where the table is in a delimited file: its separator, and the line of its header."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

_SEPARATORS = "\t;,|"  # on a tie the earlier wins, as commas may be decimal commas
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 4_000_000
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])', re.IGNORECASE)
_RESULT = re.compile(r"[<>]?=?\s*[-+]?[\d.,]*\d(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    lines_above: int
    has_title: bool
    fit: float  # the share of the first rows that are as wide as the header


def split_rows(text: str, separator: str, strict: bool) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def is_result(cell: str) -> bool:
    return _RESULT.fullmatch(cell) is not None


def find_layout(text: str) -> Layout:
    hint = _EXCEL_HINT.match(text)
    sample = text[:_SAMPLE_CHARACTERS]
    separators = hint[1] if hint else _SEPARATORS
    layouts = (_layout(sample, separator, skip=bool(hint)) for separator in separators)
    return max(layouts, key=lambda layout: layout.fit)


def _first_rows(text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with the number of lines above it."""
    reader, line = split_rows(text, separator, strict=False), 0
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and line >= skip:
                yield line, cells
            line = reader.line_num
    except csv.Error:
        return  # reading the whole file reports it, with its row


def _layout(text: str, separator: str, skip: int) -> Layout:
    found = list(islice(_first_rows(text, separator, skip), _SAMPLE_ROWS))
    if not found:
        return Layout(separator, [], 0, has_title=False, fit=-1)
    rows = [row for _, row in found]
    start = _header_index(rows)
    header = rows[start]
    widths = [len(row) for row in rows[start:]]
    fit = widths.count(len(header)) / len(widths) if len(header) > 1 else 0.0
    return Layout(separator, header, found[start][0], has_title=start > 0, fit=fit)


def _header_index(rows: list[list[str]]) -> int:
    """A title fills fewer cells than the rows of data do, and the header fills as many."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    # The name of a first column, a row index, is often left empty.
    start = next(i for i, row in enumerate(rows) if filled[i] + (not row[0]) >= usual)
    while start and (results := sum(map(is_result, rows[start]))):
        if filled[start - 1] == 1 and 2 * results <= filled[start]:
            break  # a title, above a header in which some names are numbers
        start -= 1  # that was data already, under a header with fewer names
    return start
