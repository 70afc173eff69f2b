"""Files of a job, whether it ran here or on a server."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, cast

from sublod.errors import InputError
from sublod.tables.export.writers import Format

_BY_ENDING = {".html": "report", ".xlsx": "workbook", ".json": "result", ".sublod": "job"}
_TABLES = {".csv": "csv", ".parquet": "parquet"}


class Job(Protocol):
    @property
    def result(self) -> Any: ...

    def chunks(self, name: str, format: Format = "csv") -> Iterator[bytes]: ...


def require_savable(path: Path, remote: bool = False) -> None:
    if remote and path.suffix.lower() == ".sublod":
        raise InputError("bad_output", "A job on a server stays there. Use its id.")
    if path.suffix.lower() not in (*_BY_ENDING, *_TABLES):
        raise InputError(
            "bad_output", f"{path} must end in one of {', '.join([*_BY_ENDING, *_TABLES])}."
        )
    if not os.access(path.parent, os.W_OK) or path.is_dir():
        raise InputError("bad_output", f"{path} cannot be written. Does its folder exist?")


def save(job: Job, path: Path, table: str | None = None) -> None:
    """An older file is replaced only by a whole one."""
    require_savable(path)
    ending = path.suffix.lower()
    if ending in _TABLES or (table and ending in (".xlsx", ".json")):
        usual = "imputations" if job.result.kind == "impute" else "estimates"
        chunks = job.chunks(table or usual, cast(Format, ending[1:]))
    else:
        chunks = job.chunks(_BY_ENDING[ending])
    part = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with part.open("wb") as file:
            file.writelines(chunks)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
