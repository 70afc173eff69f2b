"""The columns of a table with an analyte in each row that are no samples."""

from typing import Any

from sublod.schemas.datasets import Mapping
from sublod.tables.layouts.labels import meaning
from sublod.tables.layouts.survey import Survey
from sublod.tables.layouts.transposed import column_labels


def propose(survey: Survey, given: Mapping) -> dict[str, Any]:
    first = survey.analyte_column(list(given.analytes)) or 0
    survey.names = column_labels(survey.body)
    survey.meanings = [meaning(name) for name in survey.names]
    keys = ("unit", "limit_unit", "lod", "loq", "uloq", "flag")
    places = {key: [place for place in survey.meaning(key) if place != first] for key in keys}
    places["analyte"] = [first, *survey.meaning("fraction")]
    places["skip"] = [
        p
        for p in survey.meaning("about_analyte", "analyte_code", "analyte", "remark", "summary")
        if p != first
    ]
    for place in (place for place in survey.texts if place != first and not survey.meanings[place]):
        marks, known = survey.flags_in(place)
        if not places["unit"] and survey.share(place, "unit") > 0.7:
            places["unit"].append(place)
        elif marks and known and (not survey.names[place] or survey.holds_signs(place)):
            places["flag"].append(place)
        elif not marks and not known:
            places["skip"].append(place)
    # What stands between the names and their units describes the analytes, if samples follow.
    taken = {place for own in places.values() for place in own}
    free = [
        p for p in range(first, len(survey.names)) if p not in taken and survey.body.has_cells[p]
    ]
    if len(places["unit"]) == 1 and free and free[-1] > places["unit"][0]:
        places["skip"] += [place for place in free if place < places["unit"][0]]
    return {key: survey.labels(own) for key, own in places.items()}
