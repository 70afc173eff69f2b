"""A separate table of limits. It binds by the analytes' names, never by position."""

from dataclasses import replace

import numpy as np
import polars as pl

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.schemas.datasets import Mapping
from sublod.tables.files.header import is_result
from sublod.tables.files.sheet import Sheet
from sublod.tables.grid import LIMITS, Field, Grid
from sublod.tables.layouts.labels import meaning, without_bracket
from sublod.tables.table import match_name, name_list, resolve_name
from sublod.tables.units import unit_in

_Records = dict[str, dict[str, dict[str, str]]]  # by column, then by group, then by key


def with_limits(grid: Grid, sheet: Sheet, mapping: Mapping) -> Grid:
    """Limits that the data file holds itself come first."""
    rows = sheet.frame.filter(sheet.counts > 1 if sheet.frame.width > 1 else True).rows()
    by = mapping.limits_by and resolve_name(mapping.limits_by, grid.names, "limits_by")
    names = _Names(grid.names)
    records, unknown = _records(_with_analytes_in_rows(rows, names), names, by)
    groups = grid.fields[grid.names.index(by)].text if by else pl.Series([""])
    fields = [
        _limited(each, records[each.name], groups) if each.name in records else each
        for each in grid.fields
    ]
    notices = []
    if unknown:
        message = f"The table of limits names {name_list(unknown)}, and the data do not."
        notices.append(Notice(code="limits_unused", message=message))
    lacking = [
        each.name
        for each in fields
        if each.name not in records and each.name != by and not meaning(each.name)
        if any(map(is_result, each.text.drop_nulls().head(20)))
    ]
    if lacking:
        message = f"The table of limits has none for {name_list(lacking)}."
        notices.append(Notice(code="limits_lacking", message=message, columns=lacking))
    return replace(grid, fields=fields, notices=[*grid.notices, *notices])


class _Names:
    def __init__(self, names: list[str]) -> None:
        self.names = set(names)
        self.bare: dict[str, str | None] = {}
        for name in names:
            for spelling in {name.casefold(), without_bracket(name).casefold()}:
                self.bare[spelling] = None if spelling in self.bare else name

    def find(self, label: str) -> str | None:
        return label if label in self.names else self.bare.get(label.casefold())


def _with_analytes_in_rows(rows: list[tuple[str, ...]], names: _Names) -> list[tuple[str, ...]]:
    if not rows:
        raise _unreadable("it is empty")
    across = sum(bool(names.find(cell)) for cell in rows[0])
    down = max(sum(bool(names.find(cell)) for cell in column) for column in zip(*rows, strict=True))
    if not across and not down:
        raise _unreadable("it names none of the data's columns")
    if across <= down:
        return rows
    if len(rows) == 2 and is_result(rows[1][0]):  # names, and one row of limits under them
        rows = [("analyte", *rows[0]), ("lod", *rows[1])]
    return list(zip(*rows, strict=True))


def _records(
    rows: list[tuple[str, ...]], names: _Names, by: str | None
) -> tuple[_Records, list[str]]:
    header, *body = rows
    if len(header) == 2 and is_result(header[1]):
        header, body = ("analyte", "lod"), rows
    named = [sum(bool(names.find(row[place])) for row in body) for place in range(len(header))]
    analyte = int(np.argmax(named))
    keys = {
        place: key
        for place, label in enumerate(header)
        if (key := meaning(label)) in (*LIMITS, "unit", "limit_unit")
    }
    if len(header) == 2 and not keys:
        keys = {1 - analyte: "lod"}
    if not {*keys.values()} & {*LIMITS} or len({*keys.values()}) < len(keys):
        raise _unreadable("it needs one column named lod, loq or uloq for each kind of limit")
    if by and not (match := match_name(by, header)):
        raise _unreadable(f"it has no column {by!r}")
    records: _Records = {}
    for row in body:
        own = {key: row[place] for place, key in keys.items()}
        unit = own.pop("limit_unit", "") or own.get("unit", "")
        own.pop("unit", None)
        own |= {
            f"{key}_unit": unit_in(header[place]) or unit
            for place, key in keys.items()
            if key in LIMITS
        }
        group = row[header.index(match)] if by and match else ""
        if (name := names.find(row[analyte])) and records.setdefault(name, {}).setdefault(
            group, own
        ) != own:
            raise _unreadable(f"it has different limits for {name!r}. Set limits_by")
    return records, [row[analyte] for row in body if not names.find(row[analyte])]


def _limited(field: Field, by_group: dict[str, dict[str, str]], groups: pl.Series) -> Field:
    beside = dict(field.beside)
    for key in next(iter(by_group.values())):
        given = groups.replace_strict(
            {group: own[key] for group, own in by_group.items()}, default=""
        )
        limit = field.beside.get(key.removesuffix("_unit"))
        if limit is None:
            beside[key] = given
        else:
            own = field.beside.get(key, pl.Series([""]))
            beside[key] = pl.select(pl.when(limit != "").then(own).otherwise(given)).to_series()
    return replace(field, beside=beside)


def _unreadable(problem: str) -> InputError:
    return InputError(
        "bad_limits", f"The table of limits cannot be used: {problem}.", field="limits"
    )
