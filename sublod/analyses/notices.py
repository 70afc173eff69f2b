"""Notices about columns."""

from collections.abc import Iterator, Sequence

from sublod.schemas.common import Notice
from sublod.tables.table import name_list


def about(code: str, names: Sequence[str], message: str) -> Iterator[Notice]:
    """One notice for all of `names`, if there are any."""
    if names:
        yield Notice(code=code, message=f"{name_list(names)}: {message}", columns=list(names))
