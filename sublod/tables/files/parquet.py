"""A Parquet file as a sheet."""

import io

import polars as pl

from sublod import limits
from sublod.errors import InputError
from sublod.tables.files.sheet import Sheet, under_header
from sublod.tables.grid import require_size

_PANDAS_INDEX = "__index_level_0__"


def read_parquet(data: bytes) -> Sheet:
    try:
        source = pl.scan_parquet(io.BytesIO(data))
        rows = source.select(pl.len()).collect().item()
        require_size(rows, len(source.collect_schema()), limits.SHEET_COLUMNS)
        frame = source.collect()
        lengths = [
            pl.selectors.string().str.len_bytes(),
            pl.selectors.categorical().cat.len_bytes(),
        ]
        sizes = (own.cast(pl.Int64).sum() for own in frame.select(lengths))
        if sum(sizes) > limits.UNZIPPED_BYTES:  # one stored text may fill any number of cells
            message = f"A Parquet file may hold {limits.UNZIPPED_BYTES >> 20} MiB of text."
            raise InputError("table_too_large", message)
        columns = [(column.name, as_text(column)) for column in frame]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("bad_file", "The Parquet file is damaged or cut short.") from None
    named = (("row" if name == _PANDAS_INDEX else name, cells) for name, cells in columns)
    return Sheet(under_header(named), typed=True, framed=True)


def as_text(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Duration, pl.Object):
        message = f"Column {column.name!r} is of type {kind.base_type()}. Store numbers or text."
        raise InputError("unreadable_cell", message, column=column.name)
    texts = column.cast(pl.String).fill_null("").str.strip_chars()
    if kind == pl.Datetime:
        return texts.str.replace(r"\.0+$", "").str.strip_suffix(" 00:00:00")
    if kind == pl.Boolean:
        return texts.str.to_uppercase()
    return texts.str.strip_suffix(".0") if kind.is_float() else texts
