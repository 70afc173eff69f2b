"""JSON bodies that are parsed in a worker thread, and still described in the OpenAPI document."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError

from app.problems import ProblemError
from sublod.tables.files.json_table import require_few_values

T = TypeVar("T")

_DEFINITIONS: dict[str, Any] = {}
_LARGE_BYTES, _LARGE_READS = 2**22, threading.BoundedSemaphore(2)


class JsonBody(Generic[T]):
    """FastAPI would parse on the event loop, where a large table holds up every other request."""

    def __init__(self, model: Any) -> None:
        self._adapter: TypeAdapter[T] = TypeAdapter(model)
        self.schema = self._adapter.json_schema(ref_template="#/components/schemas/{model}")
        _DEFINITIONS.update(self.schema.pop("$defs", {}))

    def parse(self, data: bytes | str) -> T:
        """Pydantic's parser limits nesting, and refuses text that is not Unicode."""
        require_few_values(data)
        try:
            return self._adapter.validate_json(data)
        except ValidationError as error:
            raise RequestValidationError(
                [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
            ) from None


def in_turn(size: int) -> AbstractContextManager[object]:
    """Reading a table takes many times its size, so only a few large ones are read at once."""
    return _LARGE_READS if size > _LARGE_BYTES else nullcontext()


def describe(content: Mapping[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def add_definitions(app: FastAPI) -> None:
    schemas = app.openapi()["components"]["schemas"]  # the application keeps this very object
    schemas.update(_DEFINITIONS | schemas)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def json_bytes(request: Request) -> bytes:
    if media_type(request) != "application/json":
        raise ProblemError(415, "unsupported_media_type", "Send Content-Type: application/json.")
    return await request.body()


JsonBytes = Annotated[bytes, Depends(json_bytes)]
