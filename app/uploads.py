"""A table as it arrives: JSON, a form with a file, or the file alone."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import UploadFile

from app.backend import Backend
from app.bodies import JsonBody, describe, media_type
from app.problems import ProblemError
from sublod.errors import InputError, NotFoundError
from sublod.schemas.arrangement import NAME_PATTERN
from sublod.schemas.datasets import DatasetIn, Mapping
from sublod.tables.export.writers import MEDIA_TYPES
from sublod.tables.files.formats import Source, open_dataset, open_file
from sublod.tables.files.text import decode
from sublod.tables.layouts.presets import PRESETS
from sublod.tables.reading import Reading

M = TypeVar("M", bound=Mapping)

MAPPING, _DATASET = JsonBody[Mapping](Mapping), JsonBody[DatasetIn](DatasetIn)
_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": _BINARY | {"description": "CSV, TSV, xlsx, Parquet, JSON, FHIR or HL7 v2."},
        "options": MAPPING.schema | {"examples": [{}]},
        "limits": _BINARY | {"description": "A table of limits, by analyte."},
    },
}
_OF_FILES = (
    "text/tab-separated-values",
    MEDIA_TYPES["xlsx"],
    MEDIA_TYPES["parquet"],
    "application/fhir+json",
    "x-application/hl7-v2+er7",
    "application/hl7-v2",
    "application/octet-stream",
)
_CONTENT: dict[str, Any] = {
    "application/json": {"schema": _DATASET.schema},
    "multipart/form-data": {
        "schema": _FORM,
        "encoding": {"options": {"contentType": "application/json"}},
    },
    "text/csv": {"schema": {"type": "string"}, "example": "lead,zinc\n1.2,3\n<0.5,0.4\n2.6,<0.1\n"},
} | {kind: {"schema": _BINARY} for kind in _OF_FILES}
BODY = describe(_CONTENT)


@dataclass(frozen=True)
class Upload:
    file: bytes
    options: bytes = b""
    limits: bytes = b""
    mapping: str = ""
    is_json: bool = False

    @property
    def parts(self) -> tuple[bytes, ...]:
        """What makes two requests the same, whatever boundary their forms have."""
        return self.file, self.options, self.limits, self.mapping.encode()

    def reading(self, backend: Backend) -> Reading:
        given = MAPPING.parse(decode(self.options)) if self.options else Mapping()
        if self.mapping:
            given = given.over(Mapping(mapping=self.mapping))
        source = self._source()
        whole = with_saved(given.over(source.own), backend)
        return Reading(
            Source(source.format, source.sheets),
            whole,
            open_file(self.limits) if self.limits else None,
        )

    def _source(self) -> Source:
        if self.is_json:
            try:
                return open_dataset(_DATASET.parse(decode(self.file)))
            except RequestValidationError as error:
                if all(fault["loc"] != ("body", "resourceType") for fault in error.errors()):
                    raise
        return open_file(self.file)


def with_saved(given: M, backend: Backend) -> M:
    """With the fields of the saved mapping that it names, which may in turn name a preset."""
    if not given.mapping or given.mapping in PRESETS:
        return given
    try:
        saved = backend.mappings.get(given.mapping)
    except NotFoundError as error:
        raise InputError("unknown_mapping", str(error), field="mapping") from None
    whole = given.over(saved)
    fields = {key: getattr(whole, key) for key in whole.model_fields_set}
    return given.model_copy(update=fields | {"mapping": saved.mapping})


async def _upload(
    request: Request,
    mapping: Annotated[
        str | None, Query(pattern=NAME_PATTERN, description="A preset or a saved mapping.")
    ] = None,
) -> Upload:
    kind = media_type(request)
    if kind not in _CONTENT:
        raise ProblemError(415, "unsupported_media_type", f"Send one of: {', '.join(_CONTENT)}.")
    if kind != "multipart/form-data":
        return Upload(
            await request.body(), mapping=mapping or "", is_json=kind == "application/json"
        )
    parts: dict[str, bytes] = {}
    async with request.form(max_part_size=2**26) as form:
        for name, part in form.multi_items():
            if name not in _FORM["properties"] or name in parts:
                message = f"The form takes a file, options and limits, and has a further {name!r}."
                raise InputError("invalid_request", message, field=name)
            parts[name] = await part.read() if isinstance(part, UploadFile) else part.encode()
    if "file" not in parts:
        raise InputError("invalid_request", "The form has no part named file.", field="file")
    return Upload(parts["file"], parts.get("options", b""), parts.get("limits", b""), mapping or "")


Uploaded = Annotated[Upload, Depends(_upload)]
