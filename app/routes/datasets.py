"""Uploading, reading and deleting datasets."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.backend import UsesBackend
from app.bodies import JsonBody, describe, media_type
from app.problems import ProblemError
from sublod.errors import InputError
from sublod.schemas.datasets import Dataset, DatasetIn, DatasetOptions
from sublod.tables.build import table_from_csv, table_from_json
from sublod.tables.table import Table

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])

_DATASET, _OPTIONS = JsonBody[DatasetIn](DatasetIn), JsonBody[DatasetOptions](DatasetOptions)
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "string", "format": "binary", "description": "A CSV, a sample a row."},
        "options": _OPTIONS.schema | {"examples": [{}]},
    },
}
_CONTENT = {
    "application/json": {"schema": _DATASET.schema},
    "multipart/form-data": {
        "schema": _FORM,
        "encoding": {"options": {"contentType": "application/json"}},
    },
    "text/csv": {"schema": {"type": "string"}, "example": "lead,zinc\n1.2,3\n<0.5,0.4\n2.6,<0.1\n"},
}


@router.post("", status_code=201, openapi_extra=describe(_CONTENT))
async def add_dataset(request: Request, response: Response, backend: UsesBackend) -> Dataset:
    """Store a table, and report how it was read. A file with `<0.5` cells needs no options."""
    dataset = await run_in_threadpool(backend.datasets.add, await _read_table(request))
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return dataset


@router.get("/{id}")
def get_dataset(id: str, backend: UsesBackend) -> Dataset:
    return backend.datasets.summary(id)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, backend: UsesBackend) -> None:
    """Jobs that were made from it keep their own copy of the table, until they are deleted."""
    backend.datasets.delete(id)


async def _read_table(request: Request) -> Table:
    match media_type(request):
        case "application/json":
            body = await request.body()
            return await run_in_threadpool(lambda: table_from_json(_DATASET.parse(body)))
        case "multipart/form-data":
            file, options = await _read_form(request)
        case "text/csv":
            file, options = await request.body(), b"{}"
        case _:
            wanted = ", ".join(_CONTENT)
            raise ProblemError(415, "unsupported_media_type", f"Send one of: {wanted}.")
    return await run_in_threadpool(lambda: table_from_csv(file, _OPTIONS.parse(options)))


async def _read_form(request: Request) -> tuple[bytes, bytes]:
    parts: dict[str, bytes] = {}
    async with request.form(max_part_size=2**26) as form:
        for name, part in form.multi_items():
            if name not in ("file", "options") or name in parts:
                message = f"The form takes one file and one options, and has a further {name!r}."
                raise InputError("invalid_request", message, field=name)
            parts[name] = await part.read() if isinstance(part, UploadFile) else part.encode()
    if "file" not in parts:
        raise InputError("invalid_request", "The form has no part named file.", field="file")
    return parts["file"], parts.get("options") or b"{}"
