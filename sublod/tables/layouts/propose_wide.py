"""The rows and columns of a wide table that hold flags, limits and units, and not samples."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sublod.errors import InputError
from sublod.schemas.arrangement import Place
from sublod.schemas.cells import ColumnReference
from sublod.schemas.datasets import Mapping
from sublod.tables.files.header import is_result
from sublod.tables.flags import is_yes_or_no
from sublod.tables.grid import LIMITS
from sublod.tables.layouts.labels import meaning, without_bracket
from sublod.tables.layouts.survey import Survey
from sublod.tables.layouts.wide import stems, with_stem
from sublod.tables.units import is_unit

_Found = Iterator[tuple[str, Place]]
_BOUNDARY = re.compile(r"[\s_.-]+|(?<=[a-z0-9])(?=[A-Z])")
_ENDS = [("lo", "hi"), ("low", "high"), ("lower", "upper"), ("left", "right")]
_SURELY_A_LIMIT = r"(?i-u)lo[dq]|mdl|limit|gren[sz]"  # and no sample's name, wherever it stands


def propose(survey: Survey, given: Mapping) -> dict[str, Any]:
    declared = {name.casefold() for name in given.roles} | {
        value.column.casefold()
        for spec in given.analytes.values()
        for _, value in spec
        if isinstance(value, ColumnReference)
    }
    free = {place for place, name in enumerate(survey.names) if name.casefold() not in declared}
    proposed: dict[str, Any] = defaultdict(list)
    found = [*(_rows(survey) if 0 in free else ()), *_named(survey, free), *_ends(survey, free)]
    neighbours = _neighbours(survey, free)
    found += [(key, survey.names[place]) for place, key in neighbours.items()]
    for key, place in dict.fromkeys(found):
        proposed[key].append(place)
    wanted = [place for place, key in neighbours.items() if key not in given.model_fields_set]
    if wanted and not given.side:
        proposed["side"] = _side(survey, neighbours)
    return proposed | {"drop": survey.quality_control()}


def _rows(survey: Survey) -> _Found:
    """Rows of limits, units and totals, which stand next to the header or at the end."""
    body, sheet = survey.body, survey.body.sheet
    # In a first column of results, `LOD` would be a nondetect.
    has_labels = not survey.numeric[0] > 0.5 or survey.meanings[0] or not survey.names[0]
    above = [row for row in sheet.head if body.header - 6 < row < body.header]
    for rows, is_end in ((above, False), (body.rows[:8], False), (body.rows[:-13:-1], True)):
        for row in map(int, rows):
            cells, label = sheet.frame.row(row), sheet.labels[row]
            key = row_meaning(cells, label)
            if key in ("summary", "about_analyte"):
                key = "skip" if (is_end or key != "summary") and rows is not above else None
            if key and (has_labels or not cells[0] or rows is above or key == "unit"):
                yield key, label if meaning(label) and "*" not in label else row + 1
            elif row > body.header and sheet.counts[row] > 1 and any(map(is_result, cells)):
                break
    elsewhere = sheet.labels.str.contains(_SURELY_A_LIMIT).to_numpy() & body.kept
    for row in np.flatnonzero(elsewhere & bool(has_labels))[:200].tolist():
        if (key := row_meaning(sheet.frame.row(row), sheet.labels[row])) in LIMITS:
            yield key, sheet.labels[row]


def row_meaning(cells: Sequence[str], label: str) -> str | None:
    """For a row that is no sample. One of units may have no label."""
    filled, key = [cell for cell in cells if cell], meaning(label)
    key = "summary" if label == "n" or (key == "detected" and "%" in label) else key
    if key in (*LIMITS, "summary"):
        return key if any(map(is_result, filled[1:])) else None
    if key in ("unit", "about_analyte"):
        return key if len(filled) > 1 else None
    if any(map(is_result, filled)):
        return None
    units = [cell for cell in filled if is_unit(cell)]
    is_clear = any("/" in unit or "pp" in unit or "%" in unit for unit in units)
    return "unit" if is_clear and 2 * len(units) >= len(filled) else None


def _named(survey: Survey, free: set[int]) -> _Found:
    """Columns such as `lead_flag` and `LOD lead`. They are taken out of `free`."""
    known, patterns = stems(survey.names), defaultdict(list)
    for place in sorted(free):
        name = without_bracket(survey.names[place])[:200]
        for cut in _BOUNDARY.finditer(name):
            start, end = name[: cut.start()], name[cut.end() :]
            for stem, word, pattern in (
                (start, end, "{}" + name[cut.start() :]),
                (end, start, name[: cut.end()] + "{}"),
            ):
                target = known.get(stem.casefold(), place)
                if target != place and (key := meaning(word)) and survey.numeric[target] != 0:
                    patterns[key, pattern].append(place)
    for (key, pattern), places in patterns.items():
        if _serve_as(key, places, survey):
            free -= {*places}
            yield "flag" if key == "remark" else key, pattern


def _serve_as(key: str, places: list[int], survey: Survey) -> bool:
    if key in LIMITS:  # unless it says whether a result is under one
        return all(survey.numeric[p] != 0 and {*survey.levels(p)} != {"0", "1"} for p in places)
    if key == "unit":
        return any(survey.share(place, "unit") > 0.5 for place in places)
    if key == "detected":
        return all(is_yes_or_no(survey.levels(p)) and not survey.numeric[p] > 0 for p in places)
    read = [survey.flags_in(place) for place in places] if key in ("flag", "remark") else []
    if (
        any(is_yes_or_no(survey.levels(place)) for place in places)
        and not survey.given.flags.nondetect
    ):
        return False
    return any(marks for marks, _ in read) or (key == "flag" and all(known for _, known in read))


def _ends(survey: Survey, free: set[int]) -> _Found:
    """Pairs such as `x_lo` and `x_hi`, if their ends are sometimes equal, as a detect's are."""
    names = {name.casefold(): place for place, name in enumerate(survey.names)}
    for low, high in ((f"{{}}{gap}{a}", f"{{}}{gap}{b}") for a, b in _ENDS for gap in "_. "):
        if not any(name.endswith(low[2:]) for name in names):
            continue
        pairs = {
            place: names.get(high.format(stem).casefold())
            for place, stem in with_stem(survey.names, low).items()
            if stem.casefold() not in names and place in free
        }
        if len(pairs) == len(with_stem(survey.names, high)) and None not in pairs.values():
            columns = [
                (survey.body.column(a), survey.body.column(b or 0)) for a, b in pairs.items()
            ]
            if any(((a == b) & (a != "")).sum() > len(a) / 10 for a, b in columns):
                yield from (("lower", low), ("upper", high))


def _neighbours(survey: Survey, free: set[int]) -> dict[int, str]:
    """Columns of flags, limits and units that only their place ties to a result."""
    found = {}
    for place in (place for place in survey.texts if place in free):
        own = survey.meanings[place]
        if (own == "unit" and survey.share(place, "unit") > 0.5) or (
            not own and place > 0 and survey.holds_units(place) and survey.numeric[place - 1] > 0
        ):
            found[place] = "unit"
        elif survey.flags_in(place)[0] if own == "flag" else survey.holds_flags(place):
            found[place] = "flag"
    limits = [
        place for place in survey.meaning(*LIMITS) if place in free and survey.numeric[place] > 0
    ]
    if "flag" not in found.values():  # two letters may as well be blood glucose
        limits = [p for p in limits if len(survey.names[p]) > 2 or _follows_marks(survey, p)]
    results = [place for place in _results(survey) if place not in limits]
    if len(results) == 1 or len({survey.meanings[place] for place in limits}) < len(limits):
        found |= {place: str(survey.meanings[place]) for place in limits}
    alike = {survey.names[place]: key for place, key in found.items()}
    found |= {place: alike[name] for place, name in enumerate(survey.names) if name in alike}
    return found if results else {}


def _follows_marks(survey: Survey, place: int) -> bool:
    marked = survey.body.column(place - 1).str.contains(r"(?i)^(?:nd|bdl|<)").any()
    return place > 0 and survey.names[place].upper() in ("DL", "RL", "QL") and bool(marked)


def _results(survey: Survey) -> list[int]:
    numbers = np.flatnonzero(survey.numeric > 0).tolist()
    results = [place for place in numbers if survey.meanings[place] not in ("sample", "occasion")]
    return [p for p in results if survey.meanings[p] == "value"] or results


def _side(survey: Survey, neighbours: dict[int, str]) -> str:
    results = {*_results(survey)} - neighbours.keys()

    def reaches(place: int, step: int) -> bool:
        while place in neighbours:
            place += step
        return place in results

    sides = [
        side
        for side, step in (("after", -1), ("before", 1))
        if all(reaches(place, step) for place in neighbours)
    ]
    signs = any(survey.holds_signs(place) for place in neighbours)
    if len(sides) == 1 or (sides and not signs and "flag" not in neighbours.values()):
        return sides[0]
    name = survey.names[next(iter(neighbours))]
    message = (
        f"It is not clear which results {name!r} belongs to. Set side to before or after, "
        "or name the column under analytes or roles."
    )
    raise InputError("mapping_needed", message, field="side", column=name)
