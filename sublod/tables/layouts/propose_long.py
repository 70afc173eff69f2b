"""The columns of a table with a single result in each row."""

from typing import Any

import polars as pl

from sublod.errors import InputError
from sublod.schemas.datasets import Mapping
from sublod.tables.layouts.long import groups, occurrences
from sublod.tables.layouts.survey import Survey
from sublod.tables.table import name_list

_MARKED = r"(?i)^(?:[<>]|nd|bdl)"


def propose(survey: Survey, given: Mapping) -> dict[str, Any]:
    analyte, filled = survey.analyte_column(), survey.body.has_cells
    if analyte is None:
        return {}
    places = {
        key: [place for place in survey.meaning(key) if filled[place]]
        for key in ("unit", "limit_unit", "lod", "loq", "uloq", "detected", "flag", "fraction")
    }
    unknown = [place for place in survey.texts if not survey.meanings[place] and place != analyte]
    places["flag"] += filter(survey.holds_flags, [*survey.meaning("remark"), *unknown])
    places["unit"] = places["unit"] or [*filter(survey.holds_units, unknown)][:1]
    fractions = places.pop("fraction") + [p for p in unknown if survey.share(p, "fraction") == 1]
    places["analyte"] = [analyte, *fractions]
    places["value"] = [] if given.value or given.lower else _value(survey, places)
    if "sample" not in given.model_fields_set:
        places["sample"] = _sample(survey, places)
    proposed: dict[str, Any] = {key: survey.labels(own) for key, own in places.items()}
    return proposed | {"drop": survey.quality_control()}


def _value(survey: Survey, taken: dict[str, list[int]]) -> list[int]:
    """Of a column of numbers and one with the lab's marks too, the second."""
    used = {place for places in taken.values() for place in places}
    named = [place for place in survey.meaning("value") if survey.body.has_cells[place]]
    unknown = [
        p
        for p, own in enumerate(survey.meanings)
        if not own and p not in used and survey.numeric[p] > 0
    ]
    candidates = named or unknown
    marked = [p for p in candidates if survey.body.column(p).str.contains(_MARKED).any()]
    chosen = marked or candidates
    if len(chosen) > 1:
        names = name_list([survey.names[place] for place in chosen])
        message = f"Each of {names} may hold the results. Name one under value, or set layout."
        raise InputError("mapping_needed", message, field="value")
    return chosen + [
        p
        for p in named
        if p not in chosen and len(named) == 2 and marked and _complements(survey, chosen[0], p)
    ]


def _complements(survey: Survey, first: int, second: int) -> bool:
    """As where one column holds the numbers, and the other only the results that are text."""
    filled = survey.body.sheet.filled[:, survey.body.rows]
    return bool((filled[second] & ~filled[first]).any())


def _sample(survey: Survey, taken: dict[str, list[int]]) -> list[int]:
    """Those named as samples and dates are, and any other that tells repeated results apart."""
    body, n = survey.body, len(survey.body.rows)
    filled = body.sheet.filled[:, body.rows].sum(axis=1)
    named = sorted(survey.meaning("sample"), key=lambda place: -filled[place])
    if len(named) > 1:  # an id in each row is the result's, if another column groups them
        named = [place for place in named if body.column(place).n_unique() < n] or named
    keys = [place for place in (*named, *survey.meaning("occasion", "kind")) if filled[place]]
    used = {place for places in taken.values() for place in places}
    free = [p for p, own in enumerate(survey.meanings) if not own and p not in used and filled[p]]
    if not n or (keys and not free):
        return keys
    analytes = groups([body.column(place) for place in taken["analyte"]], n)[0]

    def outcome(places: list[int]) -> tuple[int, int]:
        """The repeated results, and the rows of the grid."""
        samples = groups([body.column(place) for place in places], n)[0]
        repeats = occurrences(samples * (analytes.max() + 1) + analytes)
        return int((repeats > 0).sum()), pl.Series(samples * n + repeats).n_unique()

    repeated, rows = outcome(keys)
    while repeated:
        tried = {place: outcome([*keys, place]) for place in free[:40] if place not in keys}
        # A column such as a result's own number would put each in a row of its own.
        most = 1.5 * rows if keys else max(rows, 0.75 * n)
        better = [
            place for place, (left, size) in tried.items() if left < repeated and size <= most
        ]
        if not better:
            break
        keys.append(min(better, key=lambda place: tried[place]))
        repeated, rows = tried[keys[-1]]
    if repeated and not keys and analytes.max():
        message = (
            f"No column seems to name the samples. List those of {name_list(survey.names)} that do."
        )
        raise InputError("mapping_needed", message, field="sample")
    return keys
