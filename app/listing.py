"""Filters and pages of a listing."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field

from sublod.schemas.common import Page, Request
from sublod.schemas.datasets import DatasetEntry
from sublod.schemas.jobs import Job, Kind, Status

T = TypeVar("T", Job, DatasetEntry)
Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]


class Filters(Request):
    limit: int = Field(50, ge=1, le=500)
    cursor: Annotated[str, Field(pattern=r"^[0-9]{16}-[0-9a-f]{32}$")] | None = None
    created_after: Moment | None = None
    created_before: Moment | None = None

    def admits(self, item: Any) -> bool:
        return not self.created_before or bool(item.created < self.created_before)

    def page(self, newest_first: Iterable[tuple[str, T]]) -> Page[T]:
        after = self.created_after
        recent = takewhile(lambda each: not after or each[1].created > after, newest_first)
        found = list(islice((each for each in recent if self.admits(each[1])), self.limit + 1))
        return Page(
            items=[item for _, item in found[: self.limit]],
            next_cursor=found[-2][0] if len(found) > self.limit else None,
        )


class JobFilters(Filters):
    status: list[Status] = Field([], description="Any of them.")
    kind: list[Kind] = []
    reference: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    label: list[str] = Field([], description="`name` or `name=value`. All must hold.")

    def admits(self, item: Any) -> bool:
        wanted = (each.partition("=") for each in self.label)
        return (
            super().admits(item)
            and item.status in (self.status or [item.status])
            and item.kind in (self.kind or [item.kind])
            and all(
                item.labels.get(name) == value if equals else name in item.labels
                for name, equals, value in wanted
            )
        )
