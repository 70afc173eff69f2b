"""The formats of a download."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import IO, Any, Literal

import polars as pl
import xlsxwriter
from polars.io.plugins import register_io_source

from sublod import limits
from sublod.errors import InputError
from sublod.tables.as_text import number_texts
from sublod.tables.export.frames import Download

Format = Literal["csv", "xlsx", "parquet", "json"]
MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}
_SHEET_ROWS = 2**20 - 1  # under the header
_CHUNK = 2**20
# A spreadsheet runs a cell that starts with one of these. Signs and plain numbers do no harm.
_FORMULA, _HARMLESS = r"^[=+\-@\t\r]", r"^(?:[-+]+|[-+][\d.,]+(?:e[-+]?\d+)?)$"


def write(format: Format, downloads: Mapping[str, Download]) -> Iterator[bytes]:
    """A workbook has a sheet for each download that fits. Other formats hold the first alone."""
    if format == "xlsx":
        return _through_a_file(lambda file: _xlsx(downloads, file))
    first = next(iter(downloads.values()))
    if format == "parquet":
        return _through_a_file(lambda file: _parquet(first, file))
    return _csv(first) if format == "csv" else _json(first)


def _typed(cells: pl.Series) -> pl.Series:
    return cells


def _for_csv(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return number_texts(cells)
    runs = cells.str.contains(_FORMULA).fill_null(False)
    if not runs.any():
        return cells
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_HARMLESS).fill_null(False), cells)


def _csv(download: Download) -> Iterator[bytes]:
    for index, frame in enumerate(download.pieces(_for_csv)):
        if not index:
            names = _for_csv(pl.Series(frame.columns)).to_frame().transpose()
            yield names.write_csv(include_header=False).encode()
        yield frame.write_csv(include_header=False).encode()


def _json(download: Download) -> Iterator[bytes]:
    """A list with an object for each row."""
    for index, frame in enumerate(download.pieces(_typed)):
        yield (b"," if index else b"[") + frame.write_json()[1:-1].encode()
    yield b"]"


def _parquet(download: Download, file: IO[bytes]) -> None:
    pieces = download.pieces(_typed)
    first = next(pieces)
    source = register_io_source(lambda *_: chain([first], pieces), schema=first.schema)
    source.sink_parquet(file, row_group_size=max(1000, 2_000_000 // first.width))


def _xlsx(downloads: Mapping[str, Download], file: IO[bytes]) -> None:
    # These options keep text as text, whatever it starts with.
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, options) as book:
        for name, download in downloads.items():
            pieces = download.pieces(_typed)
            first = next(pieces)
            if download.rows <= min(_SHEET_ROWS, limits.WORKBOOK_CELLS // first.width):
                _sheet(book, name, first.columns, chain([first], pieces))
            elif not book.worksheets():
                message = (
                    f"The table has {download.rows:,} rows and {first.width:,} columns. "
                    f"A sheet holds {_SHEET_ROWS:,} rows and {limits.WORKBOOK_CELLS:,} cells. "
                    "Take csv or parquet."
                )
                raise InputError("too_large_for_xlsx", message, field="format")


def _sheet(book: Any, name: str, header: list[str], pieces: Iterator[pl.DataFrame]) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for place, label in enumerate(header):
        sheet.set_column(place, place, min(40, max(12, len(label) + 2)))
        sheet.write_string(0, place, label, bold)
    writers = {str: sheet.write_string, bool: sheet.write_boolean}  # `write` would run {=...}
    for row, cells in enumerate(chain.from_iterable(each.iter_rows() for each in pieces), 1):
        for place, cell in enumerate(cells):
            if cell is not None:
                writers.get(type(cell), sheet.write_number)(row, place, cell)


def _through_a_file(fill: Callable[[IO[bytes]], None]) -> Iterator[bytes]:
    """These formats end with an index. The file has no name, and goes when it is closed."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  closed by the generator
    fill(file)
    file.seek(0)

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    return chunks()
