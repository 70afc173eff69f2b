"""A JSON table as a grid."""

import polars as pl

from sublod.errors import InputError
from sublod.schemas.datasets import Cell, DatasetIn, Interval
from sublod.tables.grid import Grid, require_size


def read_json(dataset: DatasetIn) -> Grid:
    columns, rows = dataset.columns, dataset.rows or []
    if columns is None:
        names = dict.fromkeys(name for row in rows for name in row)
        require_size(len(rows), len(names))
        columns = {name: [row.get(name) for row in rows] for name in names}
    longest = max(map(len, columns.values()), default=0)
    require_size(longest, len(columns))
    for name, cells in columns.items():
        if len(cells) < longest:
            message = f"Column {name!r} has {len(cells)} cells, and another has {longest}."
            raise InputError("ragged_table", message, column=name)
    point = dataset.decimal or "."
    texts = [cell_text(cell, point) for cells in columns.values() for cell in cells]
    return Grid([name.strip() for name in columns], pl.Series(texts, dtype=pl.String))


def cell_text(cell: Cell | None, point: str = ".") -> str:
    """A cell as it would stand in a file, so that one parser reads both."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", point)
    if isinstance(cell, int):  # TRUE and FALSE too
        return str(cell).upper()
    if isinstance(cell, Interval):
        return f"[{cell_text(cell.lower, point)}; {cell_text(cell.upper, point)}]"
    return "" if cell is None else cell.strip()
