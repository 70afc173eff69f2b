"""New rows for a stored model, read as its training table was, and each as if it came alone."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from sublod.errors import InputError, cell_error
from sublod.schemas.arrangement import Arrangement
from sublod.schemas.cells import ColumnReference
from sublod.schemas.datasets import (
    Analyte,
    DatasetIn,
    DatasetOptions,
    Interference,
    Mapping,
)
from sublod.tables.as_text import as_read
from sublod.tables.build import build_table
from sublod.tables.files.json_table import json_columns
from sublod.tables.grid import Field, Grid
from sublod.tables.levels import find_level
from sublod.tables.reading import table_from_json
from sublod.tables.table import (
    Column,
    NumberColumn,
    Table,
    TextColumn,
    TrainedColumns,
    match_name,
    name_list,
    resolve_name,
)
from sublod.tables.units import read_unit, shifted


def new_rows(rows: Table | DatasetIn, trained: TrainedColumns) -> Table:
    """The columns take the model's names and levels. The rows' own options come before its."""
    own: DatasetOptions
    if isinstance(rows, DatasetIn) and rows.model_fields_set & {*Arrangement.model_fields}:
        rows = table_from_json(rows)
    if isinstance(rows, Table):
        _require_independent(rows, trained)
        rows = _in_trained_units(rows, trained)
        grid, own = _grid_of(rows), rows.reading.model_copy(update={"decimal": "."})
    else:
        own = rows = rows.model_copy(update={"decimal": rows.decimal or trained.reading.decimal})
        grid = Grid([Field(*column) for column in json_columns(rows)])
    table, notices = rows_like(grid, own, trained), rows.notices if isinstance(rows, Table) else []
    return Table(table.columns, notices + [each for each in table.notices if each not in notices])


def rows_like(grid: Grid, own: DatasetOptions, trained: TrainedColumns) -> Table:
    wanted = [*trained.units, *trained.levels]
    found = {match: name for name in reversed(wanted) if (match := match_name(name, grid.names))}
    if absent := [name for name in wanted if name not in found.values()]:
        message = f"The model needs {name_list(absent)}. A cell may be null if it is missing."
        raise InputError("missing_column", message, field="dataset", column=absent[0])
    grid = replace(grid, fields=[replace(f, name=found.get(f.name, f.name)) for f in grid.fields])
    grid.require_sound()
    table = build_table(grid, _options(own, trained, grid.names), trained.habits)
    return Table([_as_trained(column, trained) for column in table.columns], table.notices)


def _require_independent(rows: Table, trained: TrainedColumns) -> None:
    """A stored table's limits were fixed at its upload, and cannot be worked out again."""
    interference = rows.reading.interference
    if any(notice.code == "delta_estimated" for notice in rows.notices):
        before = trained.reading.interference
        message = "Its delta was estimated, so each row depends on the others. Upload it with delta"
        message += f" {before.delta!r}." if before else "."
        raise InputError("delta_not_estimable", message, field="dataset")
    if interference and match_name(trained.response, interference.columns):
        message = f"{trained.response} raised its limits. Upload it without that interference."
        raise InputError("response_interferes", message, field="dataset")


def _in_trained_units(rows: Table, trained: TrainedColumns) -> Table:
    columns, analytes = dict(rows.by_name), dict(rows.reading.analytes)
    for name, unit in trained.units.items():
        column = columns.get(match_name(name, columns) or "")
        if unit and isinstance(column, NumberColumn) and column.unit and column.unit != unit:
            given, wanted = read_unit(column.unit), read_unit(unit)
            if given.family != wanted.family:
                raise _different_unit(column, unit)
            power = np.array([given.power - wanted.power])
            lower, upper = shifted(column.lower, power), shifted(column.upper, power)
            columns[column.name] = replace(column, lower=lower, upper=upper, unit=unit)
            analytes[column.name] = Analyte()  # its limits are in its cells by now
    reading = rows.reading.model_copy(update={"analytes": analytes})
    return Table(list(columns.values()), rows.notices, reading)


def _different_unit(column: NumberColumn, unit: str) -> InputError:
    message = f"{column.name} is in {column.unit}, and the model was trained on {unit}."
    return InputError("different_unit", message, column=column.name)


def _grid_of(table: Table) -> Grid:
    cells = [
        as_read(column).fill_null("NA")  # a blank might be read as a nondetect
        if isinstance(column, NumberColumn)
        else pl.Series([*column.levels, ""]).gather(column.codes)
        for column in table.columns
    ]
    return Grid([Field(*column) for column in zip(table.by_name, cells, strict=True)])


def _options(own: DatasetOptions, trained: TrainedColumns, names: list[str]) -> Mapping:
    reading, response = trained.reading, match_name(trained.response, names)
    analytes = {
        name: _within(reading.analytes[name], names)
        for name in trained.units
        if name in reading.analytes
    }
    given_for = dict.fromkeys(trained.units, own.analytes["*"]) if "*" in own.analytes else {}
    given_for |= {
        resolve_name(n, names, "analytes"): s for n, s in own.analytes.items() if n != "*"
    }
    for name in analytes.keys() - given_for.keys():
        if (flag := reading.analytes[name].flag) and not analytes[name].flag:
            message = (
                f"The model needs {flag.column!r}, which flags {name!r}. If the cells carry their "
                "own marks instead, list that column under analytes."
            )
            raise InputError("missing_column", message, field="dataset", column=flag.column)
    for name, spec in given_for.items():
        analytes[name] = spec.over(analytes.get(name, Analyte()))
    # As text, the response and the columns that the model does not use cannot fail the request.
    roles = dict.fromkeys(names, "identifier") | dict.fromkeys(trained.units, "covariate")
    roles |= dict.fromkeys(trained.levels, "factor")
    analytes.pop(response or "", None)
    interference = _interference(own.interference, reading.interference, set(names) - {response})
    limited = {*analytes, *(interference.columns if interference else [])}
    return Mapping(
        analytes=analytes,
        interference=interference,
        blank=own.blank or reading.blank or "missing",
        missing_codes=[*own.missing_codes, *reading.missing_codes],
        negatives=own.negatives if "negatives" in own.model_fields_set else reading.negatives,
        decimal=own.decimal,
        roles={name: role for name, role in roles.items() if name not in limited},
    )


def _within(spec: Analyte, names: Collection[str]) -> Analyte:
    """Without the limits and the flag that stood in columns which the new rows lack."""
    references = ((key, value) for key, value in spec if isinstance(value, ColumnReference))
    lost = [key for key, reference in references if not match_name(reference.column, names)]
    return spec.model_copy(update=dict.fromkeys(lost))


def _interference(
    own: Interference | None, trained: Interference | None, names: Collection[str]
) -> Interference | None:
    given = own or trained
    columns = (
        [match for name in given.columns if (match := match_name(name, names))] if given else []
    )
    if not given or not columns:
        return None
    delta = given.delta or (trained and trained.delta)
    if not delta:
        message = "Give delta: an estimate from these rows would make each depend on the others."
        raise InputError("delta_not_estimable", message, field="dataset.interference.delta")
    return Interference(delta=delta, columns=columns)


def _as_trained(column: Column, trained: TrainedColumns) -> Column:
    name = column.name
    if isinstance(column, TextColumn) and name in trained.levels:
        levels = trained.levels[name]
        places = [find_level(level, levels) for level in column.levels]
        if None in places:
            code = places.index(None)
            problem = f"the model knows {name_list(levels)}, and not {column.levels[code]!r}."
            raise cell_error("unknown_level", name, int((column.codes == code).argmax()), problem)
        return replace(column, codes=np.array([*places, -1])[column.codes], levels=levels)
    unit = trained.units.get(name)
    if isinstance(column, NumberColumn) and unit and (column.unit or unit) != unit:
        raise _different_unit(column, unit)
    return column
