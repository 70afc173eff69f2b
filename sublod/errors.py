"""Errors that a user can act on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """A request that cannot work. `row` counts data rows from 1."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        field: str | None = None,
        column: str | None = None,
        row: int | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.field, self.column, self.row = code, field, column, row

    @classmethod
    def of(cls, error: "ValidationError", code: str = "invalid_request") -> "InputError":
        """Pydantic's first fault."""
        fault = error.errors()[0]
        path = ".".join(map(str, without_union_tags(fault["loc"])))
        return cls(code, f"{path or 'The request'}: {fault['msg']}.", field=path or None)


class NotFoundError(LookupError):
    """The message names what was asked for."""

    def __init__(self, message: str, code: str = "not_found") -> None:
        super().__init__(message)
        self.code = code


def without_union_tags(location: Sequence[str | int]) -> list[str | int]:
    """A fault's location, less the names that Pydantic gives to the branches of unions."""
    return [
        part
        for part in location
        if isinstance(part, int) or not ((part[:1], part[-1:]) == ("<", ">") or part[:5] == "list[")
    ]


def cell_error(code: str, column: str, index: int, problem: str) -> InputError:
    row = int(index) + 1
    return InputError(code, f"Row {row} of {column!r}: {problem}", column=column, row=row)
