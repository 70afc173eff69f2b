"""The mappings that come with the service, and the files that they fit."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from sublod.schemas.arrangement import Place
from sublod.schemas.datasets import Mapping
from sublod.tables.files.sheet import Sheet
from sublod.tables.grid import SIDES
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import places_of, squashed
from sublod.tables.layouts.wide import with_stem


@dataclass(frozen=True)
class Form:
    when: list[str]  # labels of its header row
    near: list[str]  # labels of rows around that one
    mapping: Mapping


def _forms(entries: list[dict[str, Any]]) -> list[Form]:
    forms = []
    for entry in entries:
        own = entries[0] | entry if entry.pop("amends_the_first", False) else dict(entry)
        forms.append(Form(own.pop("when"), own.pop("near", []), Mapping.model_validate(own)))
    return forms


_TEXT = files(__package__).joinpath("presets.toml").read_text("utf-8")
PRESETS = {name: _forms(entries) for name, entries in tomllib.loads(_TEXT).items()}


def find_preset(sheet: Sheet, name: str | None) -> tuple[str, int, Mapping] | None:
    """The preset that fits, or that one if it does: its name, the header's row, and its mapping."""
    tops = list(sheet.head.items())[: 1 if sheet.framed else 12]
    labels = {row: {squashed(cell) for cell in cells[:400]} for row, cells in tops}
    firsts = {squashed(cells[0]) for _, cells in tops}
    for own in [name] if name else PRESETS:
        for form in PRESETS[own]:
            for row, found in labels.items():
                if {*map(squashed, form.when)} <= found and {*map(squashed, form.near)} <= firsts:
                    return (
                        own,
                        row,
                        _as_far_as_it_goes(form.mapping, Body(sheet, row, form.mapping)),
                    )
    return None


def _as_far_as_it_goes(mapping: Mapping, body: Body) -> Mapping:
    """Without the rows and columns that this file lacks."""

    def is_column(place: Place) -> bool:
        label = str(place)
        return bool(with_stem(body.names, label) if "{}" in label else places_of(body.names, label))

    def is_there(place: Place) -> bool:
        return is_column(place) or (
            mapping.layout == "wide" and len(body.rows_labelled([place])) > 0
        )

    present: dict[str, Any] = {}
    for key in mapping.model_fields_set:
        value = getattr(mapping, key)
        if key in ("sample", "analyte", "tell_apart", "carry", "exclude", "skip", *SIDES):
            present[key] = [place for place in value if is_there(place)]
        elif key in ("keep", "drop"):
            present[key] = {name: own for name, own in value.items() if is_column(name)}
        elif key == "roles":
            present[key] = {
                body.names[i]: value[n] for n in value for i in places_of(body.names, n)
            }
    return mapping.model_copy(update=present)
