"""A JSON table as a sheet."""

import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.schemas.datasets import DatasetIn
from sublod.tables.as_text import cell_text
from sublod.tables.files.sheet import Sheet, under_header
from sublod.tables.grid import require_size


def require_few_values(document: str | bytes) -> None:
    """Before it is parsed, which takes some hundred bytes for each."""
    commas = document.count(",") if isinstance(document, str) else document.count(b",")
    if commas > limits.JSON_VALUES:
        message = f"JSON may hold {limits.JSON_VALUES:,} values. Send a larger table as a file."
        raise InputError("table_too_large", message)


def json_columns(dataset: DatasetIn) -> list[tuple[str, pl.Series]]:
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
    return [
        (name.strip(), pl.Series([cell_text(cell, point) for cell in cells], dtype=pl.String))
        for name, cells in columns.items()
    ]


def read_json_table(dataset: DatasetIn) -> Sheet:
    return Sheet(under_header(json_columns(dataset)), framed=True)
