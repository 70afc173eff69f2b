"""pandas and polars frames, in and out. pandas is needed only by those who bring it."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.datasets import Mapping
from sublod.tables.as_text import cell_text
from sublod.tables.files.formats import Source, open_file
from sublod.tables.files.parquet import as_text
from sublod.tables.files.sheet import Sheet, under_header

Data = Any  # a pandas or polars frame, a dict of columns, or the path or the bytes of a lab's file


def is_pandas(data: Data) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def source_of(data: Data) -> Source:
    if isinstance(data, str | Path | bytes):
        return open_file(data if isinstance(data, bytes) else Path(data).read_bytes())
    sheet = Sheet(under_header(text_columns(data)), typed=True, framed=True)
    # Categories that are numbers, such as 1 to 5, would pass for measurements.
    kinds = data.dtypes.items() if is_pandas(data) else ()
    coded = [str(n) for n, own in kinds if own == "category" and own.categories.dtype.kind in "iuf"]
    return Source(
        "frame", [sheet], Mapping(roles=dict.fromkeys(coded, "factor")) if coded else Mapping()
    )


def text_columns(data: Data) -> list[tuple[str, pl.Series]]:
    if isinstance(data, pl.DataFrame):
        return [(column.name, as_text(column)) for column in data]
    if not (is_pandas(data) or isinstance(data, dict)):
        raise TypeError(
            f"Give a pandas or polars frame, a dict or a path, not {type(data).__name__}."
        )
    columns = [(str(name), _texts(cells)) for name, cells in data.items()]
    if len({len(cells) for _, cells in columns}) > 1:
        raise InputError("ragged_table", "The columns differ in length.")
    return columns


def _texts(cells: Any) -> pl.Series:
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        raise InputError("ragged_table", "Each column must be a list of cells.")
    if isinstance(kind := getattr(cells, "dtype", None), np.dtype) and kind.kind in "fiub":
        return as_text(pl.Series(np.asarray(cells), nan_to_null=True))
    gaps = cells.isna().tolist() if hasattr(cells, "isna") else [False] * len(cells)
    return pl.Series(
        ["" if gap else _text(c) for c, gap in zip(cells, gaps, strict=True)], dtype=pl.String
    )


def _text(cell: Any) -> str:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if cell is None or str(cell) in ("<NA>", "NaT", "nan"):
        return ""
    return (
        cell_text(cell)
        if isinstance(cell, int | float | str)
        else str(cell).removesuffix(" 00:00:00")
    )


def like(data: Data, frame: pl.DataFrame) -> Any:
    """A pandas frame for those who gave one. It needs no pyarrow."""
    if not is_pandas(data):
        return frame
    return sys.modules["pandas"].DataFrame({each.name: each.to_numpy() for each in frame})
