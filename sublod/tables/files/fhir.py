"""FHIR R4 Observations, in JSON: alone, in a Bundle, or contained in another resource."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Tag, TypeAdapter
from pydantic.alias_generators import to_camel

from sublod.errors import InputError
from sublod.schemas.common import Number
from sublod.tables.as_text import cell_text
from sublod.tables.files.observations import Observation, censoring_flag, observation_sheet
from sublod.tables.files.sheet import Sheet

_UCUM = "http://unitsofmeasure.org"
_OFF_SCALE = {"negative-infinity": "ND", "positive-infinity": ">ULOQ"}  # of dataAbsentReason


class _Element(BaseModel):
    """The parts of the standard that we read, under its names."""

    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class _Coding(_Element):
    system: str = ""
    code: str = ""
    display: str = ""


class _Concept(_Element):
    coding: list[_Coding] = []
    text: str = ""

    @property
    def main(self) -> _Coding:
        loinc = (each for each in self.coding if each.system == "http://loinc.org")
        return next(loinc, self.coding[0] if self.coding else _Coding())

    @property
    def label(self) -> str:
        return self.main.display or self.text


class _Quantity(_Element):
    value: Number | None = None
    comparator: Literal["", "<", "<=", ">=", ">"] = ""
    unit: str = ""
    system: str = ""
    code: str = ""

    @property
    def text(self) -> str:
        return self.comparator + cell_text(self.value)

    @property
    def unit_code(self) -> str:
        return (self.code if self.system == _UCUM else "") or self.unit or self.code


class _Range(_Element):
    low: _Quantity = _Quantity()
    high: _Quantity = _Quantity()


class _Ratio(_Element):
    numerator: _Quantity = _Quantity()
    denominator: _Quantity = _Quantity()


class _Identifier(_Element):
    value: str = ""


class _Reference(_Element):
    reference: str = ""
    identifier: _Identifier = _Identifier()
    display: str = ""

    @property
    def name(self) -> str:
        return self.reference.partition("/_history/")[0] or self.identifier.value or self.display


class _Period(_Element):
    start: str = ""


class _Meta(_Element):
    last_updated: str = ""


class _Component(_Element):
    code: _Concept
    value_quantity: _Quantity | None = None
    value_range: _Range | None = None
    value_ratio: _Ratio | None = None
    value_codeable_concept: _Concept | None = None
    value_string: str | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    data_absent_reason: _Concept | None = None
    interpretation: list[_Concept] = []
    modifier_extension: list[Any] = []


class _Observation(_Component):
    id: str = ""
    meta: _Meta = _Meta()
    status: Literal[
        "registered", "preliminary", "final", "amended", "corrected", "cancelled",
        "entered-in-error", "unknown",
    ]  # fmt: skip
    subject: _Reference = _Reference()
    specimen: _Reference = _Reference()
    effective_date_time: str = ""
    effective_instant: str = ""
    effective_period: _Period = _Period()
    component: list[_Component] = []


class _Entry(_Element):
    resource: "_Resource | None" = None


class _Link(_Element):
    relation: str = ""


class _Holder(_Element):
    contained: "list[_Resource]" = []


class _Bundle(_Element):
    entry: list[_Entry] = []
    link: list[_Link] = []


def _kind(resource: Any) -> str:
    kind = resource.get("resourceType") if isinstance(resource, dict) else None
    return f"<{kind}>" if kind in ("Observation", "Bundle") else "<other>"


_Resource = Annotated[
    Annotated[_Observation, Tag("<Observation>")]
    | Annotated[_Bundle, Tag("<Bundle>")]
    | Annotated[_Holder, Tag("<other>")],
    Discriminator(_kind),
]
_RESOURCE: TypeAdapter[_Resource] = TypeAdapter(_Resource)


def read_fhir(document: Any) -> Sheet:
    remarks: Counter[str] = Counter()
    latest: dict[object, _Observation] = {}
    for place, each in enumerate(_observations(_RESOURCE.validate_python(document), remarks)):
        key = (each.id, each.subject.name) if each.id else place
        remarks["Earlier versions and copies of observations were left out"] += key in latest
        if key not in latest or each.meta.last_updated > latest[key].meta.last_updated:
            latest[key] = each
    rows: list[Observation] = []
    for each in latest.values():
        if each.status in ("cancelled", "entered-in-error", "registered"):
            remarks[f"Observations with the status {each.status} were left out"] += 1
            continue
        remarks["Results that are not final were read"] += each.status == "preliminary"
        own = [row for part in (each, *each.component) if (row := _row(each, part))]
        remarks["Observations with no result of a type that is read were left out"] += not own
        rows += own
    return observation_sheet(rows, remarks)


def _observations(resource: _Resource | None, remarks: Counter[str]) -> Iterator[_Observation]:
    if isinstance(resource, _Observation):
        yield resource
    elif isinstance(resource, _Bundle):
        remarks["Pages of a search that link to a next one, which was not fetched"] += any(
            link.relation == "next" for link in resource.link
        )
        for entry in resource.entry:
            yield from _observations(entry.resource, remarks)
    elif resource:
        for contained in resource.contained:  # whose ids hold only inside their container
            for each in _observations(contained, remarks):
                yield each.model_copy(update={"id": ""})


def _row(whole: _Observation, part: _Component) -> Observation | None:
    code = part.code.main.code or part.code.label
    if part.modifier_extension or not code:
        problem = "a modifierExtension, which may change its meaning" if code else "an empty code"
        raise InputError("bad_message", f"Observation {whole.id[:64]!r} has {problem}.")
    flag = censoring_flag(coding.code for each in part.interpretation for coding in each.coding)
    value, unit = _result(part)
    if not value and not flag and not part.data_absent_reason:
        return None
    time = whole.effective_date_time or whole.effective_instant or whole.effective_period.start
    sample = whole.subject.name, whole.specimen.name, time
    return Observation(*sample, code, part.code.label, value, unit, flag)


def _result(part: _Component) -> tuple[str, str]:
    """The value as a lab's cell, and its unit."""
    if quantity := part.value_quantity:
        return quantity.text, quantity.unit_code
    if ends := part.value_range:
        units = {ends.low.unit_code, ends.high.unit_code} - {""}
        if len(units) > 1:
            raise InputError("bad_message", "The ends of a valueRange differ in their units.")
        return f"[{ends.low.text}; {ends.high.text}]", "".join(units)
    if ratio := part.value_ratio:
        return f"{ratio.numerator.text}:{ratio.denominator.text}", ""
    if concept := part.value_codeable_concept:
        return concept.label or concept.main.code, ""
    if reason := part.data_absent_reason:
        return _OFF_SCALE.get(reason.main.code, ""), ""
    given = (part.value_string, part.value_integer, part.value_boolean)
    return cell_text(next((each for each in given if each is not None), None)), ""
