"""Errors that a user can act on."""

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
        """Pydantic's first fault, without the names that it gives to the branches of unions."""
        fault = error.errors()[0]
        path = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("<"))
        return cls(code, f"{path or 'The request'}: {fault['msg']}.", field=path or None)


class NotFoundError(LookupError):
    """The message names what was asked for."""

    def __init__(self, message: str, code: str = "not_found") -> None:
        super().__init__(message)
        self.code = code


def cell_error(code: str, column: str, index: int, problem: str) -> InputError:
    row = int(index) + 1
    return InputError(code, f"Row {row} of {column!r}: {problem}", column=column, row=row)
