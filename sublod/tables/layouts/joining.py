"""The grids of several sheets as one."""

from dataclasses import replace

import numpy as np
import polars as pl

from sublod.schemas.common import Notice
from sublod.stats.arrays import Ints
from sublod.tables.files.header import RESULT
from sublod.tables.grid import Field, Grid, require_size
from sublod.tables.layouts.labels import meaning
from sublod.tables.layouts.long import groups, occurrences
from sublod.tables.table import name_list


def join(grids: dict[str, Grid]) -> Grid:
    """Sheets with different analytes are joined by their samples. Others are stacked."""
    parts = [{each.name: each for each in grid.fields} for grid in grids.values()]
    names = list(dict.fromkeys(name for part in parts for name in part))
    shared = [name for name in names if sum(name in part for part in parts) > 1]
    keys = [
        name
        for name in shared
        if all(name in part for part in parts) and not _is_result(parts[0][name])
    ]
    sizes = [grid.n_rows for grid in grids.values()]
    sheets, total = np.repeat(np.arange(len(parts)), sizes), sum(sizes)
    if keys and keys == shared and len(keys) < min(map(len, parts)):
        columns = [pl.concat([part[name].text for part in parts]) for name in keys]
        repeats = occurrences(groups(columns, total)[0] * len(parts) + sheets)
        places, how = (
            groups([*columns, pl.Series(repeats)], total)[0],
            f"joined by {name_list(keys)}",
        )
    else:
        places, how = np.arange(total), "stacked"
        for part, (sheet, grid) in zip(parts, grids.items(), strict=True):
            part.setdefault("sheet", Field("sheet", pl.repeat(sheet, grid.n_rows, eager=True)))
        names = list(dict.fromkeys([*names, "sheet"]))
    require_size(int(places.max()) + 1, len(names))
    targets = np.split(places, np.cumsum(sizes)[:-1])
    fields = [
        _merged(
            [(part[name], own) for part, own in zip(parts, targets, strict=True) if name in part],
            int(places.max()) + 1,
        )
        for name in names
    ]
    notices = [
        each.model_copy(update={"message": f"{sheet}: {each.message}"})
        for sheet, grid in grids.items()
        for each in grid.notices
    ]
    message = f"The sheets {name_list(grids)} were {how}."
    return Grid(fields, [*notices, Notice(code="sheets_joined", message=message)], typed=True)


def _is_result(field: Field) -> bool:
    if field.role == "analyte" or field.beside:
        return True
    is_label = field.role or meaning(field.name) in ("sample", "occasion")
    return not is_label and bool(field.text.str.contains(f"^(?:{RESULT})$").any())


def _merged(pieces: list[tuple[Field, Ints]], n: int) -> Field:
    source, targets = np.full(n, -1), np.concatenate([own for _, own in pieces])
    source[targets] = np.arange(len(targets))
    index = pl.Series(source).set(pl.Series(source < 0), None)

    def gathered(texts: list[pl.Series]) -> pl.Series:
        whole = (
            text.new_from_index(0, len(own)) if len(text) == 1 else text
            for text, (_, own) in zip(texts, pieces, strict=True)
        )
        return pl.concat(whole).gather(index)

    fields = [field for field, _ in pieces]
    beside = {
        key: gathered([each.beside.get(key, pl.Series([""])) for each in fields]).fill_null("")
        for key in dict.fromkeys(key for each in fields for key in each.beside)
    }
    rows = np.concatenate([np.arange(len(own)) if f.rows is None else f.rows for f, own in pieces])
    return replace(
        fields[0], text=gathered([f.text for f in fields]), rows=rows[source], beside=beside
    )
