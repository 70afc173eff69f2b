"""Tables with an analyte in each row. Turned over, they are wide ones."""

import numpy as np
import polars as pl

from sublod import limits
from sublod.schemas.datasets import Mapping
from sublod.tables.files.sheet import Sheet, frame_of
from sublod.tables.grid import SIDES, Grid, require_size
from sublod.tables.layouts import naming
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import meaning
from sublod.tables.layouts.wide import Wide
from sublod.tables.tokens import Kind, read_token

_HEADER_ROWS = 12  # that may describe the samples, above the header
_UNNAMED = "(result)"
_NO_SAMPLE = (*SIDES, "about_analyte", "analyte_code", "fraction")


def column_labels(body: Body) -> list[str]:
    """The header, where a blank takes a label such as `Units` from the rows around it."""
    near = [cells for row, cells in body.sheet.head.items() if -4 < row - body.header < 4]
    near = [cells for cells in near if all(read_token(c).kind >= Kind.BLANK for c in cells)]
    return [
        name or next((cells[place] for cells in near if meaning(cells[place]) in _NO_SAMPLE), "")
        for place, name in enumerate(body.names)
    ]


def arrange_transposed(body: Body, mapping: Mapping) -> Grid:
    """`body` is the sheet as it stands."""
    sheet, header = body.sheet, body.header
    body.names = column_labels(body)
    first, *further = body.columns_named(mapping.analyte or [1], "analyte")
    hints = body.columns_named(mapping.tell_apart, "tell_apart")
    others = [first, *further, *hints]
    samples = _sample_columns(body, mapping, others)
    about = _about_samples(body, samples)
    body.use(np.array(list(about), dtype=np.int64))
    body.settle(Mapping())

    has_results = sheet.filled[samples][:, body.rows].any(axis=0)
    rows = body.rows[has_results]
    require_size(len(samples), len(rows), limits.COLUMNS)
    parts = (sheet.columns[place].gather(rows) for place in (first, *further))
    names = [naming.qualified(*each) for each in zip(*parts, strict=True)]
    if len(headings := body.rows[~has_results]):
        body.note("rows_skipped", f"Rows with no result were left out: {len(headings)}.")
    sections = ["", *sheet.labels.gather(headings)]
    apart = [sheet.columns[place].gather(rows).to_list() for place in hints]
    apart.append([sections[index] for index in np.searchsorted(headings, rows)])

    described = {header: _name_of_samples(body, first, samples)} | about
    turned = _turned(body, [*described, *rows], [*described.values(), *names], first)
    inner = Body(turned, first, mapping.model_copy(update={"until": []}), line="column")
    inner.use(np.array([*range(first), *further, *hints], dtype=np.int64))
    padded = [[*[""] * len(described), *each] for each in apart]
    origins = [row - header - 1 for row in (*described, *rows)]
    grid = Wide(inner, mapping.model_copy(update={"tell_apart": []}), padded, origins).arrange()
    fields = [each for each in grid.fields if each.name != _UNNAMED]
    return Grid(fields, [*body.notices, *grid.notices], sheet.typed)


def _sample_columns(body: Body, mapping: Mapping, others: list[int]) -> list[int]:
    labels = [place for key in (*SIDES, "skip") for place in getattr(mapping, key)]
    taken = {*others, *range(others[0]), *body.columns_named(labels, "mapping")}
    return [place for place in range(len(body.names)) if place not in taken]


def _about_samples(body: Body, samples: list[int]) -> dict[int, str]:
    """The rows just above the header that say something of most samples, with their labels."""
    found: dict[int, str] = {}
    sheet, used = body.sheet, [place for place in samples if body.has_cells[place]]
    for row in range(body.header - 1, max(-1, body.header - _HEADER_ROWS), -1):
        if not used or 2 * sheet.filled[used, row].sum() <= len(used):
            break
        label = next((cell for cell in sheet.frame.row(row)[: used[0]][::-1] if cell), "")
        found[row] = label.rstrip(": ") or f"row {row + 1}"
    return dict(reversed(found.items()))


def _name_of_samples(body: Body, first: int, samples: list[int]) -> str:
    if {meaning(body.names[place]) for place in samples if body.names[place]} <= {"value"}:
        return _UNNAMED  # the header names no sample, or calls each "Result"
    corner = body.names[first].rstrip(": ")
    return corner if meaning(corner) in ("sample", "occasion") else "sample"


def _turned(body: Body, rows: list[int], names: list[str], first: int) -> Sheet:
    """The chosen rows as columns. The column of analytes becomes the header."""
    sheet = body.sheet
    cells, starts = pl.concat(sheet.columns, rechunk=True), np.arange(len(body.names))
    columns = [cells.gather(starts * sheet.frame.height + row) for row in rows]
    columns[0] = pl.Series(body.names)
    named = (column.scatter(first, name) for column, name in zip(columns, names, strict=True))
    return Sheet(frame_of(named), typed=sheet.typed)
