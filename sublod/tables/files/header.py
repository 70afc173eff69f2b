"""Which of a file's first rows is the header, judged by their shape alone."""

import re
from collections.abc import Sequence

RESULT = r"[<>]?=?\s*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?"
_RESULT = re.compile(RESULT)


def is_result(cell: str) -> bool:
    return len(cell) < 40 and _RESULT.fullmatch(cell) is not None


def header_index(rows: Sequence[Sequence[str]]) -> int:
    """A title fills fewer cells than the rows of data do, and the header fills as many."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    # The name of a first column, a row index, is often left empty.
    start = next(i for i, row in enumerate(rows) if filled[i] + (not row[0]) >= usual)
    while start and (results := sum(map(is_result, rows[start]))):
        named = 2 * results <= filled[start] or _counts_up(rows[start])
        if filled[start - 1] == 1 and named:
            break  # a title, above a header in which some names are numbers
        start -= 1  # that was data already, under a header with fewer names
    if start and filled[start] == 1 and 2 * filled[start - 1] > usual > 2:
        return start - 1  # that was the heading of a first section
    return start


def _counts_up(row: Sequence[str]) -> bool:
    """As the numbers of samples do, and results hardly ever."""
    names = [cell for cell in row[1:] if cell]
    return len(names) > 2 and names == [str(number + 1) for number in range(len(names))]
