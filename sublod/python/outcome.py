"""A job that ran in this process."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import polars as pl

from sublod.analyses.stages import Load
from sublod.errors import InputError, NotFoundError
from sublod.python.frames import Data, is_pandas, like
from sublod.python.saving import save
from sublod.report import words
from sublod.report.finished import AnyResult, Finished, read_result
from sublod.report.story import Story
from sublod.tables.export.frames import Download
from sublod.tables.export.writers import Format, write

R = TypeVar("R", bound=AnyResult)
Parts = dict[str, dict[str, bytes]]  # by job, then by name


def loader(parts: Parts) -> Load:
    def load(job: str, name: str) -> bytes:
        if name not in parts.get(job, {}):
            raise NotFoundError(f"The job has no {name}.")
        return parts[job][name]

    return load


class Outcome(Generic[R]):
    """`result` has the fields of the HTTP result. Tables are of the same kind as the data."""

    def __init__(
        self, own: dict[str, bytes], sources: Parts | None = None, data: Data = None
    ) -> None:
        self.id, self.data = hashlib.sha256(own["result"]).hexdigest()[:32], data
        self.parts = (sources or {}) | {self.id: own}
        self.result = cast(R, read_result(own["result"]))
        self._job = Finished(self.result.kind, self.id, loader(self.parts))

    def estimates(self) -> Any:
        return self._frame(self._job.estimates())

    def completed(self, long: bool = False) -> Any:
        """Each cell's best single estimate: for plots, as analyses of it are too certain."""
        frame, data = self._frame(self._job.completed(long)), self.data
        if is_pandas(data) and not long and frame.shape == data.shape:
            frame.index, filled = data.index, self._job.imputations()
            for place, name in enumerate(frame.columns):  # with their own types, such as dates
                if name == data.columns[place] and not filled.changes(name):
                    frame[name] = data[name]
        return frame

    def imputations(self, long: bool = False, analysis: int = 0) -> Any:
        """All of them, stacked, with `.imp` and `.id` counted from 1."""
        return self._frame(self._job.stacked(long, analysis=analysis))

    def report(self) -> str:
        """A whole HTML page."""
        from sublod.report.page import render  # Jinja and matplotlib, which few calls need

        return render(self._job)

    def plot(self, name: str, format: str = "svg", columns: list[str] | None = None) -> bytes:
        from sublod.report.plots import ImageFormat, draw

        return draw(Story(self._job, columns), name, cast(ImageFormat, format))

    def save(self, path: str | Path, table: str | None = None) -> None:
        """By its ending: html, xlsx, json, a `table` as csv or parquet, or the job as sublod."""
        save(self, Path(path), table)

    def chunks(self, name: str, format: Format = "csv") -> Iterator[bytes]:
        """What the service would send for the job's link of that name."""
        job = self._job
        match name:
            case "result" | "report":
                return iter([job.json if name == "result" else self.report().encode()])
            case "workbook":
                return write("xlsx", job.sheets())
            case "job":
                return iter([self._archive()])
        tables = {
            "estimates": job.estimates,
            "completed": job.completed,
            "imputations": job.stacked,
        }
        if name not in tables:
            raise InputError("bad_output", f"The tables are {', '.join(tables)}.", field="table")
        return write(format, {name: tables[name]()})

    def __repr__(self) -> str:
        notices = (f"Notice: {each.message}" for each in self.result.notices[:10])
        return "\n".join([*words.answer(self.result), *words.cautions(self.result), *notices])

    def _frame(self, table: Download) -> Any:
        return like(self.data, pl.concat(table.pieces(lambda cells: cells)))

    def _archive(self) -> bytes:
        """The job's own parts come last."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for job, own in self.parts.items():
                for name, content in own.items():
                    archive.writestr(f"{job}/{name}", content)
        return file.getvalue()


def load(path: str | Path) -> Outcome[Any]:
    """A job that was saved with the ending sublod. The file holds only data, and runs no code."""
    parts: Parts = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.namelist():
                job, name = entry.split("/")
                parts.setdefault(job, {})[name] = archive.read(entry)
        return Outcome(parts.popitem()[1], parts)
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise InputError("bad_file", f"{path} is no job that sublod saved.") from None
