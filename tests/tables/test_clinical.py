"""HL7 v2 and FHIR R4. The messages are made up, by the rules of the two standards."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sublod.errors import InputError
from tests.helpers import cells, notices, read, refusal


def message(patient, *results, kind="ORU^R01"):
    """A result is (type, value, unit, interpretation, status), or the first of these."""
    segments = [
        f"MSH|^~\\&|LAB|X|EHR|Y|20240105||{kind}|1|P|2.5.1",
        f"PID|1||{patient}^^^^MR",
        f"OBR|1||F{patient}|panel|||202401050830",
    ]
    for result in results:
        type, value, unit, flag, status = (*result, *("", "ng/mL", "", "F")[len(result) - 1 :])
        segments.append(f"OBX|1|{type}|10839-9^Troponin I^LN||{value}|{unit}||{flag}|||{status}")
    return "\r".join(segments) + "\r"


@pytest.mark.parametrize(
    ("result", "cell"),
    [
        (("SN", "<^0.06"), "<0.06"),
        (("SN", "<=^.06"), "<0.06"),
        (("SN", ">^50"), ">50"),
        (("SN", "^1.234"), "1.234"),
        (("SN", "=^+2"), "2"),
        (("SN", "^1^-^2"), "[1; 2]"),
        (("NM", "0.06", "ng/mL", "<"), "<0.06"),
        (("NM", "3", "ng/mL", "H~U"), "3"),
        (("NM", "60", "ng/L^^UCUM"), "0.06"),
        (("ST", "<0.06"), "<0.06"),
        (("CWE", "260415000^Not detected^SCT", ""), "<0.01"),
        (("NM", '""'), None),
    ],
)
def test_an_hl7_result(result, cell):
    text = message("007", result) + message("8", ("SN", "<^9"))
    table = read(text, analytes={"Troponin I": {"lod": 0.01, "unit": "ng/mL"}})
    assert cells(table, "patient", "time", "Troponin I") == {
        "patient": ["007", "8"], "time": ["2024-01-05 08:30:00"] * 2, "Troponin I": [cell, "<9"],
    }  # fmt: skip


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\r", "\n"),
        lambda text: f"\x0b{text}\x1c\r",
        lambda text: f"FHS|^~\\&\rBHS|^~\\&\r{text}BTS|1\rFTS|1\r",
        lambda text: text.replace("|", "!").replace("^", "$"),
        lambda text: text + message("9", ("NM", "1"), kind="ADT^A01"),
    ],
)
def test_hl7_as_it_is_framed(save):
    assert cells(read(save(message("7", ("SN", "<^0.06")))), "Troponin I") == ["<0.06"]


@pytest.mark.parametrize(
    ("statuses", "kept"),
    [
        ("PF", ["2"]),
        ("FC", ["2"]),
        ("FP", ["1"]),
        ("FD", []),
        ("FW", []),
        ("PU", ["1"]),
        ("IF", ["2"]),
    ],
)
def test_a_later_report_supersedes_an_earlier_one(statuses, kept):
    reports = (message("7", ("NM", i, "", "", status)) for i, status in enumerate(statuses, 1))
    assert cells(read("".join(reports) + message("8", ("NM", "9"))), "Troponin I") == [*kept, "9"]


def test_escapes_and_titres():
    table = read(message("A\\T\\B", ("SN", "^1^:^128")))
    assert cells(table, "patient", "Troponin I") == {"patient": ["A&B"], "Troponin I": ["1:128"]}


@pytest.mark.parametrize("value", ["x^1", "<^abc", "^1^^2", "^1~^2"])
def test_a_value_that_breaks_the_standard_is_refused(value):
    error = refusal(message("7", ("SN", value)))
    assert (error.code, "Segment 4" in str(error)) == ("bad_message", True)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(3, 200), st.text("|^~\\&\r<-.1OBXMSHSN", max_size=4)), max_size=4
    )
)
def test_a_garbled_message_is_refused_or_read(edits):
    text = message("7", ("SN", "<^0.06"), ("NM", "2"))
    for at, insert in edits:
        text = text[:at] + insert + text[at + 1 :]
    with suppress(InputError):
        assert read(text).n_rows


def observation(patient, status="final", **more):
    code = {"coding": [{"system": "http://loinc.org", "code": "5671-3", "display": "Lead"}]}
    subject = {"reference": f"Patient/{patient}"}
    return {
        "resourceType": "Observation",
        "status": status,
        "code": code,
        "subject": subject,
    } | more


def quantity(value, unit="ug/dL", **more):
    return {"value": value, "system": "http://unitsofmeasure.org", "code": unit} | more


def bundle(*resources):
    return json.dumps(
        {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
    )


def test_a_fhir_bundle():
    table = read(
        bundle(
            {"resourceType": "Patient", "id": "1"},
            observation(1, valueQuantity=quantity(1.234)),
            observation(2, valueQuantity=quantity(1, comparator="<")),
            observation(3, valueQuantity=quantity(650, "ug/L", comparator=">=")),
            observation(4, valueRange={"low": quantity(1), "high": quantity(2)}),
            observation(5, dataAbsentReason={"coding": [{"code": "error"}]}),
            observation(6, "entered-in-error", valueQuantity=quantity(99)),
        )
    )
    assert cells(table, "Lead") == ["1.234", "<1", ">65", "[1; 2]", None]
    assert (table.by_name["Lead"].unit, "clinical_status" in notices(table)) == ("ug/dL", True)


def test_components_and_codes_that_share_a_name_stay_apart():
    parts = [
        {"code": {"coding": [{"code": code, "display": "Pb"}]}, "valueQuantity": quantity(value)}
        for code, value in (("blood", 1), ("urine", 2))
    ]
    table = read(json.dumps(observation(1, component=parts)))
    assert cells(table) == {"patient": ["Patient/1"], "Pb (blood)": ["1"], "Pb (urine)": ["2"]}


@pytest.mark.parametrize(
    ("more", "word"),
    [
        ({"valueQuantity": quantity(1, comparator="~")}, "comparator"),
        ({"valueQuantity": quantity("1")}, "value"),
        ({"valueQuantity": quantity(1), "modifierExtension": [{"url": "x"}]}, "modifierExtension"),
    ],
)
def test_an_observation_that_cannot_be_trusted_is_refused(more, word):
    assert word in str(refusal(bundle(observation(1, **more))))
