"""The names of a grid's columns, and the choice among them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from sublod.errors import InputError
from sublod.schemas.datasets import Mapping
from sublod.stats.arrays import Bools
from sublod.tables.layouts.labels import matching
from sublod.tables.table import name_list


def qualified(name: str, *qualifiers: str) -> str:
    given = [each for each in qualifiers if each.casefold() not in ("", "none", "na", "n/a")]
    return f"{name} ({', '.join(given)})" if given and name else name


def told_apart(names: Sequence[str], hints: Iterable[Sequence[str]]) -> list[str]:
    """Names that are shared get each hint in turn, where it differs among them."""
    names = list(names)
    for hint in hints:
        kinds = Counter(name for name, _ in set(zip(names, hint, strict=True)))
        names = [
            qualified(name, own) if kinds[name] > 1 else name
            for name, own in zip(names, hint, strict=True)
        ]
    return names


def chosen(mapping: Mapping, *spellings: Sequence[str]) -> Bools:
    """By `include` and `exclude`, which may know a column by any of its spellings."""

    def hits(patterns: list[str]) -> Bools:
        hit: Bools = np.logical_or.reduce([matching(names, patterns) for names in spellings])
        return hit

    for field in ("include", "exclude"):
        for pattern in getattr(mapping, field):
            if "*" not in pattern and not hits([pattern]).any():
                message = f"There is no {pattern!r}. The names are {name_list(spellings[0])}."
                raise InputError("unknown_column", message, field=field, column=pattern)
    return (hits(mapping.include) | (not mapping.include)) & ~hits(mapping.exclude)


def renamed(names: Sequence[str], mapping: Mapping) -> list[str]:
    new = {old.casefold(): name.strip() for old, name in mapping.rename.items()}
    return [new.get(name.casefold(), name) for name in names]
