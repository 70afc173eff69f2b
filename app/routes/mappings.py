"""The presets, and the mappings that a lab saves under a name."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from app.backend import UsesBackend
from app.bodies import JsonBytes, describe
from app.problems import ProblemError
from app.uploads import MAPPING
from sublod import limits
from sublod.errors import InputError
from sublod.schemas.arrangement import NAME_PATTERN
from sublod.schemas.datasets import SavedMapping
from sublod.tables.layouts.presets import PRESETS
from sublod.tables.table import name_list

router = APIRouter(prefix="/v1/mappings", tags=["mappings"])

Name = Annotated[str, Path(pattern=NAME_PATTERN)]


@router.get("")
def list_mappings(backend: UsesBackend) -> dict[str, list[str]]:
    return {"presets": list(PRESETS), "saved": backend.mappings.names()}


@router.get("/{name}")
def get_mapping(name: Name, backend: UsesBackend) -> SavedMapping:
    """Of a preset with several forms, the first."""
    mapping = PRESETS[name][0].mapping if name in PRESETS else backend.mappings.get(name)
    return SavedMapping(name=name, preset=name in PRESETS, mapping=mapping.as_given())


@router.put(
    "/{name}",
    responses={201: {"model": SavedMapping, "description": "The name is new."}},
    openapi_extra=describe({"application/json": {"schema": MAPPING.schema}}),
)
def save_mapping(
    name: Name, body: JsonBytes, response: Response, backend: UsesBackend
) -> SavedMapping:
    """Save or replace a mapping. Datasets that were read with it do not change."""
    _require_no_preset(name)
    if len(body) > limits.MAPPING_BYTES:
        raise ProblemError(413, "too_large", f"A mapping may hold {limits.MAPPING_BYTES:,} bytes.")
    mapping = MAPPING.parse(body)
    if mapping.mapping and mapping.mapping not in PRESETS:
        message = f"A saved mapping can only amend a preset: {name_list(PRESETS)}."
        raise InputError("unknown_mapping", message, field="mapping")
    response.status_code = 201 if backend.mappings.save(name, mapping) else 200
    return SavedMapping(name=name, preset=False, mapping=mapping.as_given())


@router.delete("/{name}", status_code=204)
def delete_mapping(name: Name, backend: UsesBackend) -> None:
    _require_no_preset(name)
    backend.mappings.delete(name)


def _require_no_preset(name: str) -> None:
    if name in PRESETS:
        raise ProblemError(409, "preset_is_fixed", f"{name} is a preset. Choose another name.")
