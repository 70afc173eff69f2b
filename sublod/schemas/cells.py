"""The values that may stand for a cell, a code or a limit."""

from typing import Annotated, Any

from pydantic import BaseModel, Discriminator, StrictBool, Tag

from sublod.schemas.common import Number, Request


class Interval(Request):
    """A value known to lie between two ends. A null end is open."""

    lower: Number | None = None
    upper: Number | None = None


class ColumnReference(Request):
    column: str


def _shape(value: Any) -> str:
    """The branch of a union to check, so that an error speaks of that branch alone."""
    for kind, tag in ((str, "<text>"), (bool, "<boolean>"), (list, "<list>")):
        if isinstance(value, kind):
            return tag
    if isinstance(value, int) and abs(value) > 2**53:  # an identifier that no float holds
        return "<integer>"
    return "<object>" if isinstance(value, dict | BaseModel) else "<number>"


def _one_of(wanted: str) -> Discriminator:
    return Discriminator(_shape, custom_error_type="shape", custom_error_message=f"Give {wanted}")


_Number = Annotated[Number, Tag("<number>")]
_Text = Annotated[str, Tag("<text>")]
_Boolean = Annotated[StrictBool, Tag("<boolean>")]
Code = Annotated[_Number | _Text | _Boolean, _one_of("a number, text or a boolean")]
Cell = Annotated[
    _Number
    | _Text
    | _Boolean
    | Annotated[int, Tag("<integer>")]
    | Annotated[Interval, Tag("<object>")],
    _one_of("a number, text, null, or an object with lower and upper"),
]
Limit = Annotated[
    _Number
    | Annotated[list[Number | None], Tag("<list>")]
    | Annotated[ColumnReference, Tag("<object>")],
    _one_of('a number, a list with one per row, or {"column": name}'),
]
