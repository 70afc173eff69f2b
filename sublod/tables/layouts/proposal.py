"""The mapping that a sheet seems to need, wherever the user has not said."""

import re
from collections.abc import Sequence
from typing import Any

from sublod.errors import InputError
from sublod.schemas.datasets import Mapping
from sublod.tables.files.header import header_index, is_result
from sublod.tables.files.sheet import Sheet
from sublod.tables.grid import LIMITS
from sublod.tables.layouts import propose_long, propose_transposed, propose_wide
from sublod.tables.layouts.body import Body
from sublod.tables.layouts.labels import meaning, places_of
from sublod.tables.layouts.presets import PRESETS, find_preset
from sublod.tables.layouts.survey import Survey
from sublod.tables.table import match_name
from sublod.tables.units import is_unit

_PROPOSERS = {
    "long": propose_long.propose,
    "transposed": propose_transposed.propose,
    "wide": propose_wide.propose,
}
_COLUMN_FORMAT = re.compile(r"\d+[sdn]")  # the row under the header of a USGS rdb file
_ABOUT_RESULTS = {"value", "unit", "lod", "loq"}


def propose(sheet: Sheet, given: Mapping) -> tuple[Mapping, int]:
    """The whole mapping, and the header's row."""
    if not sheet.head:
        raise InputError("empty_table", "The file is empty.")
    may_be_preset = given.mapping or not given.model_fields_set & {"layout", "header", "value"}
    found = find_preset(sheet, given.mapping or sheet.preset) if may_be_preset else None
    if found:
        name, row, preset = found
        whole = given.over(preset).model_copy(update={"mapping": name})
        return whole, row if given.header is None else _header(sheet, given)
    if given.mapping:
        wanted = " or ".join(str(form.when) for form in PRESETS[given.mapping])
        message = f"The preset {given.mapping} does not fit: no row has the labels {wanted}."
        raise InputError("preset_does_not_fit", message, field="mapping")

    row = _header(sheet, given)
    survey = Survey(Body(sheet, row, given), given)
    layout = given.layout or _layout(survey, given)
    if not sheet.framed and given.header is None and layout != "transposed":
        _require_names(survey.names)
    proposed: dict[str, Any] = {"layout": layout} | _PROPOSERS[layout](survey, given)
    if all(_COLUMN_FORMAT.fullmatch(cell) for cell in sheet.head.get(row + 1, [""])):
        proposed["skip"] = [*proposed.get("skip", []), row + 2]
    if row != next(iter(sheet.head)):
        proposed["header"] = _label_of(row, sheet)
    shown = Mapping().model_copy(update={key: own for key, own in proposed.items() if own})
    return given.over(shown), row


def _header(sheet: Sheet, given: Mapping) -> int:
    if isinstance(given.header, int) and given.header <= sheet.frame.height:
        return given.header - 1
    if given.header is not None:
        return _row_with(str(given.header), sheet, "header")
    if sheet.framed:
        return 0
    named = [place for place in (*given.value, *given.analyte) if isinstance(place, str)]
    if named and given.layout != "transposed":
        return _row_with(named[0], sheet, "value" if given.value else "analyte")
    # A row of units or limits may be fuller than the header, and stand above or under it.
    rows = [
        row
        for index, (row, cells) in enumerate(sheet.head.items())
        if index > 8 or not _is_beside_the_header(cells, sheet.labels[row])
    ] or list(sheet.head)
    heads = [sheet.head[row] for row in rows]
    guess = header_index(heads)
    for index in range(min(guess + 6, len(rows))):
        wide_enough = 2 * sheet.counts[rows[index]] > sheet.counts[rows[guess]]
        if wide_enough and _names_the_parts_of_results(heads[index]):
            return rows[index]
    return rows[guess]


def _is_beside_the_header(cells: Sequence[str], label: str) -> bool:
    """A header may start with `Unit` or `LOD` too, but it holds neither units nor numbers."""
    key = propose_wide.row_meaning(cells, label)
    return key in LIMITS or (
        key == "unit" and 2 * sum(map(is_unit, cells)) >= sum(map(bool, cells))
    )


def _row_with(label: str, sheet: Sheet, field: str) -> int:
    for row, cells in sheet.head.items():
        if places_of([" ".join(cell.split()) for cell in cells], label):
            return row
    message = f"None of the sheet's first rows is or holds {label!r}."
    raise InputError("unknown_column", message, field=field, column=label)


def _label_of(row: int, sheet: Sheet) -> str | int:
    """A label still holds for the next export, whose title may be longer."""
    above = {cell.casefold() for at, cells in sheet.head.items() if at < row for cell in cells}
    labels = (cell for cell in sheet.head.get(row, ()) if meaning(cell) and "*" not in cell)
    return next(
        (" ".join(cell.split()) for cell in labels if cell.casefold() not in above), row + 1
    )


def _names_the_parts_of_results(cells: Sequence[str]) -> bool:
    meanings = {meaning(cell) for cell in cells[:200] if not cell.endswith(":")}
    has_parts = len(meanings & _ABOUT_RESULTS) + ("analyte" in meanings) > 1
    return has_parts and bool(meanings & {"analyte", "unit"})


def _require_names(names: list[str]) -> None:
    marked = any(name.startswith(("<", ">")) and is_result(name) for name in names)
    if marked or all(is_result(name) for name in names if name):
        raise InputError("no_header", "The first row holds results. Add a row of column names.")


def _is_ordinary(survey: Survey, analyte: int) -> bool:
    """With columns such as `test` and `value`, and yet a sample of its own in each row."""
    samples, n = survey.meaning("sample"), len(survey.body.rows)
    is_named = survey.names[analyte].casefold().startswith(("analyt", "param", "chem", "constit"))
    if is_named or survey.meaning("unit", "flag", *LIMITS) or survey.is_plainly_analytes(analyte):
        return False
    return bool(samples) and n > 2 and all(survey.body.column(p).n_unique() == n for p in samples)


def _layout(survey: Survey, given: Mapping) -> str:
    if given.value or given.sample:
        return "long"
    named = [
        *given.analytes.keys() - {"*"},
        *(given.interference.columns if given.interference else ()),
    ]
    if any(match_name(name, survey.names) for name in named[:20]):
        return "wide"
    analyte = survey.analyte_column(named)
    if analyte is None:
        return "long" if given.analyte else "wide"
    values = [survey.names[place] for place in survey.meaning("value")]
    if (values and len(set(values)) == len(values)) or given.lower:
        return "wide" if _is_ordinary(survey, analyte) and not given.analyte else "long"
    if survey.repeats(analyte):
        return "long" if given.analyte or survey.is_plainly_analytes(analyte) else "wide"
    has_sides = survey.meaning("unit", "lod", "loq") or values
    leads = not any(place < analyte for place in survey.meaning("sample", "occasion"))
    return (
        "transposed"
        if leads
        and (has_sides or analyte == 0 or given.analyte or survey.is_plainly_analytes(analyte))
        else "wide"
    )
