"""Clinical results, from HL7 or FHIR, as a long sheet that the preset `clinical` reads."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sublod.errors import InputError
from sublod.schemas.common import Notice
from sublod.tables.files.sheet import Sheet, frame_of_rows

# Of the interpretation codes, which both standards share. `U` there means "significant change up".
_CENSORING = ("<", ">", "ND")


class Observation(NamedTuple):
    patient: str
    specimen: str
    time: str
    code: str
    analyte: str
    value: str
    unit: str
    flag: str


def censoring_flag(interpretations: Iterable[str]) -> str:
    return next((code for code in interpretations if code in _CENSORING), "")


def observation_sheet(observations: list[Observation], remarks: Counter[str]) -> Sheet:
    """`remarks` counts what was passed over, or deserves a look."""
    if not observations:
        raise InputError("empty_table", "The file holds no observation with a result.")
    names: dict[str, str] = {}  # the code identifies a test, however each sender spells its name
    for each in observations:
        names[each.code] = names.get(each.code) or each.analyte
    rows = (each._replace(analyte=names[each.code] or each.code) for each in observations)
    notices = [
        Notice(code="clinical_status", message=f"{what}: {count}.")
        for what, count in remarks.items()
        if count
    ]
    frame, _ = frame_of_rows([Observation._fields, *rows])
    return Sheet(frame, typed=True, framed=True, preset="clinical", notices=notices)
