"""Errors that a user can act on."""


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


def cell_error(code: str, column: str, index: int, problem: str) -> InputError:
    row = int(index) + 1
    return InputError(code, f"Row {row} of {column!r}: {problem}", column=column, row=row)
