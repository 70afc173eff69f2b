"""Uploading, previewing, reading and deleting datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.backend import UsesBackend
from app.bodies import in_turn
from app.idempotency import REPLAYED, IdempotencyKey, once_for
from app.listing import Filters
from app.uploads import BODY, Uploaded
from sublod.schemas.common import Page
from sublod.schemas.datasets import Dataset, DatasetEntry, Preview
from sublod.tables.preview import preview

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post("", status_code=201, openapi_extra=BODY)
def add_dataset(
    upload: Uploaded, response: Response, backend: UsesBackend, key: IdempotencyKey = None
) -> Dataset:
    """Store a table, and report how it was read. Most exports need no options."""
    once = once_for(backend.owner, key, *upload.parts)
    if dataset := backend.datasets.earlier(once):
        response.headers.update(REPLAYED)
    else:
        with in_turn(len(upload.file)):
            dataset = backend.datasets.add(upload.reading(backend).table(), once)
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return dataset


@router.post("/preview", openapi_extra=BODY)
def preview_dataset(upload: Uploaded, backend: UsesBackend) -> Preview:
    """Show how a table would be read, and propose its mapping. Nothing is stored."""
    with in_turn(len(upload.file)):
        return preview(upload.reading(backend))


@router.get("")
def list_datasets(filters: Annotated[Filters, Query()], backend: UsesBackend) -> Page[DatasetEntry]:
    return filters.page(backend.datasets.newest_first(filters.cursor))


@router.get("/{id}")
def get_dataset(id: str, backend: UsesBackend) -> Dataset:
    return backend.datasets.summary(id)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, backend: UsesBackend) -> None:
    """Jobs that were made from it keep their own copy of the table, until they are deleted."""
    backend.datasets.delete(id)
