"""HL7 v2 ORU messages, alone, one after another, or in a batch."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from sublod.errors import InputError
from sublod.tables.files.observations import Observation, censoring_flag, observation_sheet
from sublod.tables.files.sheet import Sheet

START = re.compile(r"\s*(MSH|FHS|BHS)[^\w\s][^\w\s]{4}")
_SEGMENT = re.compile(r"[^\r\n\x0b\x1c]+")  # the last two frame a message on the wire
_NM = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)?(\d\d)?(?:\.\d+)?)?([-+]\d{4})?")
_CODED, _PLAIN = ("CE", "CWE", "CNE"), ("ST", "TX", "FT", "IS", "ID", "")
# Table 0085, the status of a result
_WITHDRAWN, _WITHOUT_RESULT, _PROVISIONAL = ("D", "W"), ("I", "N", "O", "X"), ("P", "R", "S")


@dataclass(frozen=True)
class _Segment:
    number: int
    fields: list[str]  # by their number in the standard
    delimiters: str  # of fields, components, repetitions, escapes and subcomponents

    def repetitions(self, index: int) -> list[list[str]]:
        """Each as its components, of which only the first subcomponent is kept."""
        _, component, repetition, _, subcomponent = tuple(self.delimiters)
        text = self.fields[index] if index < len(self.fields) else ""
        return [
            [self._unescaped(part.partition(subcomponent)[0]) for part in each.split(component)]
            for each in text.split(repetition)
        ]

    def get(self, index: int, component: int = 1) -> str:
        parts = self.repetitions(index)[0]
        return parts[component - 1] if component <= len(parts) else ""

    def _unescaped(self, text: str) -> str:
        pieces = text.split(self.delimiters[3])
        if len(pieces) > 2:
            meant = dict(zip("FSRET", self.delimiters, strict=True))
            pieces[1::2] = (meant.get(code, " ") for code in pieces[1::2])
        return "" if text == '""' else "".join(pieces).strip()  # "" is the standard's null

    def fault(self, problem: str) -> InputError:
        return InputError("bad_message", f"Segment {self.number}, {self.fields[0][:3]}: {problem}")


@dataclass
class _Order:
    patient: str
    request: _Segment
    results: list[_Segment] = field(default_factory=list)
    specimens: list[_Segment] = field(default_factory=list)


def read_hl7(text: str) -> Sheet:
    """A later report of an order's result replaces the earlier, as a correction does."""
    remarks: Counter[str] = Counter()
    current: dict[tuple[str, ...], list[tuple[str, Observation]]] = {}
    for order in _orders(_segments(text), remarks):
        number, seen = order.request.get(3) or order.request.get(2), set()
        for result in order.results:
            status, observation = result.get(11).upper(), _observation(order, result)
            sample = number or observation.specimen
            key = (order.patient, sample, observation.time, observation.code, result.get(4))
            earlier = current.setdefault(key, [])
            if status == "U":  # now final, and not sent again
                earlier[:] = [("F", each) for _, each in earlier]
            elif status in _WITHDRAWN:
                remarks["Results that were withdrawn were left out"] += len(earlier) or 1
                earlier.clear()
            elif status in _WITHOUT_RESULT:
                remarks["Tests without a result were left out"] += 1
            elif key in seen:
                earlier.append((status, observation))
            else:
                remarks["Results that another report supersedes were left out"] += len(earlier)
                if not (status in _PROVISIONAL and earlier and earlier[0][0] not in _PROVISIONAL):
                    earlier[:] = [(status, observation)]
            seen.add(key)
    kept = [each for results in current.values() for each in results]
    remarks["Results that are not final were read"] = sum(s in _PROVISIONAL for s, _ in kept)
    return observation_sheet([observation for _, observation in kept], remarks)


def _segments(text: str) -> Iterator[_Segment]:
    delimiters = "|^~\\&"
    for number, line in enumerate(filter(str.strip, _SEGMENT.findall(text)), 1):
        if line.lstrip().startswith("MSH"):
            delimiters = line.lstrip()[3:8]
            if len(set(delimiters)) < 5 or any(map(str.isalnum, delimiters)):
                raise InputError("bad_message", f"Segment {number}, MSH: its delimiters are wrong.")
        fields = line.lstrip().split(delimiters[0])
        # MSH-1 is the field separator itself.
        yield _Segment(number, [fields[0], *[""] * (fields[0] == "MSH"), *fields[1:]], delimiters)


def _orders(segments: Iterator[_Segment], remarks: Counter[str]) -> list[_Order]:
    orders: list[_Order] = []
    patient, order, is_report = "", None, False
    for segment in segments:
        kind = segment.fields[0]
        if kind == "MSH":
            patient, order, is_report = "", None, segment.get(9) == "ORU"
            remarks["Messages other than ORU were left out"] += not is_report
        elif not is_report:
            continue
        elif kind == "PID":
            identifier = segment.get(3) or segment.get(2)
            patient, order = " ".join(filter(None, [identifier, segment.get(3, 4)])), None
        elif kind == "OBR":
            orders.append(order := _Order(patient, segment))
        elif kind == "SPM" and order:
            order.specimens.append(segment)
        elif kind == "OBX":
            if order and segment.get(2) in ("NM", "SN", *_CODED, *_PLAIN):
                order.results.append(segment)
            else:
                remarks["Observations of other types, or outside an order, were left out"] += 1
    return orders


def _observation(order: _Order, result: _Segment) -> Observation:
    if not (code := result.get(3) or result.get(3, 4) or result.get(3, 2)):
        raise result.fault("OBX-3 does not name the test.")
    specimen = " ".join(each.get(2) or each.get(2, 2) for each in order.specimens)
    collected = order.specimens[0].get(17) if order.specimens else ""
    time = _readable(order.request.get(7) or collected or result.get(14))
    return Observation(
        patient=order.patient,
        specimen=specimen or ("" if time and order.patient else order.request.get(3)),
        time=time,
        code=code,
        analyte=result.get(3, 2),
        value=_value(result),
        unit=result.get(6) or result.get(6, 2),
        flag=censoring_flag(each[0] for each in result.repetitions(8)),
    )


def _value(result: _Segment) -> str:
    kind, (parts, *more) = result.get(2), result.repetitions(5)
    if more and kind in ("NM", "SN"):
        raise result.fault("OBX-5 repeats, and a result can have one number only.")
    if kind in _CODED:
        return result.get(5, 2) or parts[0]
    if kind != "SN":
        return " ".join(filter(None, parts))
    comparator, first, separator, second = [*parts, "", "", ""][:4]
    if not any(parts[1:]):  # against the standard, but plain enough: <0.06 in one component
        return comparator
    if comparator not in ("", "=", "<", ">", "<=", ">=", "<>"):
        raise result.fault("the first component of an SN value must be a comparator.")
    if not _NM.fullmatch(first) or (second and not (separator and _NM.fullmatch(second))):
        raise result.fault("an SN value is comparator^number^separator^number.")
    comparator = comparator.removeprefix("=")
    if separator == "-" and second and not comparator:
        return f"[{first}; {second}]"
    return f"{comparator}{first}{separator}{second}"  # a titre or a grade stays text


def _readable(time: str) -> str:
    if not (parts := _TIME.fullmatch(time)):
        return time
    clock = f" {parts[4]}:{parts[5] or '00'}:{parts[6] or '00'}" if parts[4] else ""
    return f"{parts[1]}-{parts[2]}-{parts[3]}{clock}{parts[7] or ''}"
