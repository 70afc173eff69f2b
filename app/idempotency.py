"""The `Idempotency-Key` header, with which a POST can be repeated safely."""

from typing import Annotated

from fastapi import Header

from sublod.store.records import Once, digest

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same key with the same request gets what the first one created.",
    ),
]
REPLAYED = {"Idempotent-Replayed": "true"}


def once_for(owner: str, key: str | None, *request: bytes) -> Once:
    """The IETF draft puts the key in quotes, and most clients do not."""
    return (
        Once(digest(owner.encode(), key.strip('"').encode()), digest(*request)) if key else Once()
    )
