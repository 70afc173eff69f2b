"""Pieces that several requests and results share."""

from http import HTTPStatus
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from sublod import limits
from sublod.errors import InputError

Number = Annotated[
    float, Field(strict=True, allow_inf_nan=False, ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)
]
Confidence = Annotated[float, Field(ge=0.5, le=0.9999, description="Level of the intervals.")]
T = TypeVar("T")
ID_PATTERN = r"^[0-9a-f]{32}$"


class Request(BaseModel):
    """A misspelt option is refused: to ignore it would change the numbers in silence."""

    model_config = ConfigDict(extra="forbid")


class Notice(BaseModel):
    """Something that the reader of a result should know."""

    code: str = Field(description="Stable, for programs.")
    message: str
    columns: list[str] = []


class Page(BaseModel, Generic[T]):
    items: list[T] = Field(description="The newest first.")
    next_cursor: str | None = Field(description="Send it as `cursor` for more. Null at the end.")


class Cause(BaseModel):
    detail: str
    field: str | None = Field(None, description="The path of the request field, joined by dots.")
    column: str | None = None
    row: int | None = Field(None, description="Counts data rows from 1.")


class Problem(Cause):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    errors: list[Cause] | None = Field(None, description="Each fault, if the schema was broken.")

    @classmethod
    def of(cls, status: int, code: str, detail: str, **more: Any) -> Self:
        return cls(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, **more)

    @classmethod
    def refusing(cls, error: InputError) -> Self:
        where = {"field": error.field, "column": error.column, "row": error.row}
        return cls.of(422, error.code, str(error), **where)
