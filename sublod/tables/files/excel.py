"""The sheets of an xlsx workbook, with each cell as a reader would see it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import numpy as np
import openpyxl
import polars as pl
from openpyxl.utils.cell import range_boundaries

from sublod import limits
from sublod.errors import InputError
from sublod.tables.files.number_formats import shown
from sublod.tables.files.sheet import Sheet, frame_of_rows

# openpyxl's streaming reader reports neither of these.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_CELL = re.compile(rb'<c r="(\w+)"([^>]*)>')
_UNZIPPED = f"{limits.UNZIPPED_BYTES >> 20} MiB when unzipped"

warnings.filterwarnings("ignore", module="openpyxl")  # about parts of a file that we do not read


def read_workbook(data: bytes) -> list[Sheet]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.UNZIPPED_BYTES:
                raise _too_large(_UNZIPPED)
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
            reader = _Reader(archive)
            return [reader.sheet(each) for each in book.worksheets]
    except InputError:
        raise
    except Exception:  # a damaged part can fail in any way, deep inside the library
        message = "The file is a zip archive, but no xlsx workbook that can be read."
        raise InputError("bad_file", message) from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.cells, self.characters = archive, 0, 0

    def sheet(self, source: Any) -> Sheet:
        xml = self.archive.read(source._worksheet_path)
        self.count(xml.count(b"</c>"))
        source.reset_dimensions()  # some programs write wrong ones
        frame, _ = frame_of_rows(self.rows(source))
        return Sheet(
            self.unmerged(frame, xml),
            source.title,
            typed=True,
            hidden=source.sheet_state != "visible",
            fault=_uncalculated(xml),
        )

    def count(self, cells: float) -> None:
        self.cells += int(cells)
        if self.cells > limits.WORKBOOK_CELLS:
            raise _too_large(f"{limits.WORKBOOK_CELLS:,} cells")

    def rows(self, source: Any) -> Iterator[list[str]]:
        for cells in source.iter_rows():
            texts = ["" if cell.value is None else _text(cell) for cell in cells]
            self.count(1 + texts.count("") / 20)  # blanks cost time too, though far less
            self.characters += sum(map(len, texts))  # one stored text may fill any number of cells
            if self.characters > limits.UNZIPPED_BYTES:
                raise _too_large(_UNZIPPED)
            while texts and not texts[-1]:
                texts.pop()
            yield texts

    def unmerged(self, frame: pl.DataFrame, xml: bytes) -> pl.DataFrame:
        """A cell that is merged downwards, as a sample's name may be, holds for all its rows."""
        sources: dict[int, np.ndarray] = {}
        for reference in _MERGED.findall(xml):
            left, top, _, bottom = range_boundaries(reference.decode())
            if 0 < top < bottom and left <= frame.width:
                self.count((bottom - top) / 20)
                if left not in sources:
                    sources[left] = np.arange(frame.height)
                sources[left][top:bottom] = top - 1
        return frame.with_columns(frame[:, left - 1].gather(rows) for left, rows in sources.items())


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return shown(value, cell.number_format or "General")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def _uncalculated(xml: bytes) -> str | None:
    for found in _UNCALCULATED.finditer(xml):
        cell = _CELL.match(xml, xml.rfind(b"<c ", 0, found.start()))
        if cell and b't="str"' not in cell[2]:  # there the result is an empty text
            return (
                f"The formula in cell {cell[1].decode()} has never been calculated. "
                "Open the workbook in a spreadsheet program, and save it."
            )
    return None


def _too_large(limit: str) -> InputError:
    return InputError("table_too_large", f"A workbook may hold {limit}. Send CSV or Parquet.")
