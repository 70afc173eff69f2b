import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sublod.errors import InputError
from sublod.schemas.datasets import DatasetOptions
from sublod.tables.new_rows import new_rows
from sublod.tables.table import TrainedColumns
from tests.helpers import cells, notices, read, refusal

EXPECTED = {"Pb": ["<0.5", "1.2"], "Zn": ["7", "<2"]}
HEADER = "Sample,Analyte,Result,Unit,Flag,MDL\n"


@pytest.mark.parametrize(
    "text",
    [
        "Sample ID,Parameter,Result\n007,Pb,<0.5\n007,Zn,7\nNA,Zn,<2\nNA,Pb,1.2",
        HEADER + "007,Pb,,mg/L,U,0.5\n007,Zn,7,mg/L,,2\nNA,Pb,1.2,mg/L,J,2\nNA,Zn,<2,mg/L,U,5",
        HEADER + "007,Pb,,ug/L,U,500\n007,Zn,7,mg/L,,2\nNA,Pb,1.2,MG/L,,1\nNA,Zn,2,mg/L,<,5",
        "Probe;Parameter;Messwert;Einheit\n007;Pb;< 0,5;µg/l\n007;Zn;7;µg/l\nNA;Pb;1,2;µg/l\n"
        "NA;Zn;<2;µg/l",
        "Sample,Analyte,Result,Code\n007,Pb,0.5,U\n007,Zn,7,\nNA,Pb,1.2,\nNA,Zn,2,U",
        "id,Sample,Analyte,Result\n1,007,Pb,<0.5\n2,007,Zn,7\n3,NA,Pb,1.2\n4,NA,Zn,<2",
        "Sample,Sample Type,Analyte,Result,Reportable\n"
        "007,N,Pb,<0.5,Y\n007,N,Zn,5,N\n007,N,Zn,7,Y\n"
        "x,MS,Pb,50,Y\nNA,N,Pb,1.2,Y\nNA,N,Zn,<2,Y",
        "#USGS\nsite_no\tparm_cd\tremark_cd\tresult_va\n15s\t5s\t1s\t12s\n007\tPb\t<\t0.5\n"
        "007\tZn\t\t7\nNA\tPb\t\t1.2\nNA\tZn\t<\t2",
        "who,what,much\n007,Pb,<0.5\n007,Zn,7\nNA,Pb,1.2\nNA,Zn,<2",
        "sys_sample_code,chemical_name,result_value,detect_flag,reporting_detection_limit\n"
        "007,Pb,,N,0.5\n007,Zn,7,Y,2\nNA,Pb,1.2,Y,0.5\nNA,Zn,,N,2",
        "Sample,Test,Result,Result text\n007,Pb,0.25,<0.5\n007,Zn,7,7\nNA,Pb,1.2,\nNA,Zn,1,<2",
        "Sample,Analyte,Result (mg/L),LOD (ug/L)\n007,Pb,ND,500\n007,Zn,7,1\nNA,Pb,1.2,1\n"
        "NA,Zn,ND,2000",
        json.dumps(
            [
                {"sample": s, "analyte": a, "value": v}
                for s, a, v in [
                    ("007", "Pb", "<0.5"),
                    ("007", "Zn", 7),
                    ("NA", "Pb", 1.2),
                    ("NA", "Zn", "<2"),
                ]
            ]
        ),
    ],
)
def test_long_tables_need_no_mapping(text):
    table = read(text, analytes={"Pb": {"unit": "mg/L"}} if "500\n007,Zn,7,mg" in text else {})
    assert cells(table, "Pb", "Zn") == EXPECTED
    assert cells(table, table.columns[0].name) == ["007", "NA"]


def test_mixed_units_are_converted_with_their_limits_or_refused_by_name():
    text = HEADER + "a,Pb,0.3,ug/L,,\nb,Pb,,ug/L,U,0.7\nc,Pb,2,mg/L,,\n"
    table = read(text, analytes={"Pb": {"unit": "mg/L"}})
    assert (cells(table, "Pb"), notices(table)["units_converted"]) == (
        ["0.0003", "<0.0007", "2"],
        ["Pb"],
    )
    for other in ("mg/kg", "ppm", "mg/L as N", "umol/L"):
        error = refusal(text + f"d,Pb,1,{other},,")
        assert (error.code, error.row, other in str(error)) == ("mixed_units", 4, True)
    apart = read(text + "d,Pb,1,mg/kg,,", mixed_units="separate")
    assert cells(apart, "Pb (mg/kg)") == [None, None, None, "1"]
    assert refusal(text + "d,Pb,1,,,").code == "mixed_units"


@pytest.mark.parametrize("column", ["Fraction", "Prep"])
def test_fractions_are_analytes_of_their_own(column):
    table = read(f"Sample,Analyte,{column},Result\na,Pb,Total,4\na,Pb,Dissolved,<1")
    assert cells(table) == {"Sample": ["a"], "Pb (Total)": ["4"], "Pb (Dissolved)": ["<1"]}


def test_duplicates_are_never_merged_or_dropped_in_silence():
    text = "Sample,Analyte,Result\na,Pb,1\na,Zn,5\na,Pb,2\nb,Pb,3"
    assert cells(read(text)) == {
        "Sample": ["a", "a", "b"], "replicate": ["1", "2", "1"],
        "Pb": ["1", "2", "3"], "Zn": ["5", None, None],
    }  # fmt: skip
    for rule, values in (("keep", "123"), ("first", "13"), ("last", "23")):
        table = read(text, duplicates=rule)
        assert (cells(table, "Pb"), notices(table)["duplicate_results"]) == (list(values), ["Pb"])
    assert refusal(text, duplicates="refuse").row == 3


def test_a_column_of_any_name_may_tell_visits_apart_and_covariates_come_along():
    rows = [f"{p},{v},{age},{a},{i},{i}" for i, (p, v, age, a) in enumerate(
        (p, v, age, a) for p, age in (("p1", 40), ("p2", 51)) for v in ("pre", "post") for a in "xy"
    )]  # fmt: skip
    table = read("Patient,Phase,Age,Test,Result,Serial\n" + "\n".join(rows))
    assert cells(table) == {
        "Patient": ["p1", "p1", "p2", "p2"], "Phase": ["pre", "post"] * 2,
        "Age": ["40", "40", "51", "51"], "x": ["0", "2", "4", "6"], "y": ["1", "3", "5", "7"],
    }  # fmt: skip
    assert "columns_left_out" in notices(table)


def test_quality_control_rows_are_counted_as_they_are_left_out():
    text = "Sample,Sample Type,Analyte,Result\na,Case,Pb,1\nb,Control,Pb,2\nc,Field Blank,Pb,<1"
    table = read(text)
    assert cells(table, "Sample") == ["a", "b"]
    assert any("1 with 'Field Blank'" in notice.message for notice in table.notices)
    assert read(text, drop={}).n_rows == 3


def test_options_for_all_analytes_leave_covariates_alone():
    table = read("Sample,Age,Analyte,Result\na,3,Pb,3\nb,9,Pb,9", analytes={"*": {"lod": 5}})
    assert cells(table, "Age", "Pb") == {"Age": ["3", "9"], "Pb": ["<5", "9"]}


def test_new_rows_for_a_model_are_converted_to_its_units():
    trained = TrainedColumns(DatasetOptions(), "y", {"Pb": "ug/L"}, {}, {}, 10)
    text = "Sample,Analyte,Result,Unit\na,Pb,0.006,{0}\nb,Pb,<0.001,{0}"
    assert cells(new_rows(read(text.format("mg/L")), trained), "Pb") == ["6", "<1"]
    with pytest.raises(InputError, match="nmol/L"):
        new_rows(read(text.format("nmol/L")), trained)


def test_a_result_that_is_absent_is_missing_even_where_blanks_are_nondetects():
    table = read(HEADER + "a,Pb,,,,1\na,Zn,3,,,1\nb,Zn,4,,,1", blank="nondetect")
    assert cells(table, "Pb") == ["<1", None]


@pytest.mark.parametrize(
    ("text", "code", "row"),
    [
        ("Sample,Analyte,Result,Censored\na,Pb,1,1\nb,Pb,2,0", "mapping_needed", None),
        ("Sample,Analyte,Result,Value\na,Pb,1,2\nb,Pb,2,3", "mapping_needed", None),
        ("Sample,Analyte,Result\na,Pb,1\n,Zn,2\nb,Pb,3", "blank_sample", 2),
        ("Sample,Analyte,Result\na,Pb,1\na,Zn,2\nb,Zn,3\nb,Pb,lost", "unreadable_cell", 4),
        ("Sample,Analyte,Result,Flag\na,Pb,1,\na,Zn,,U", "missing_limit", 2),
    ],
)
def test_refusals_name_the_files_own_row(text, code, row):
    error = refusal(text)
    assert (error.code, error.row) == (code, row)


@given(
    st.dictionaries(
        st.tuples(st.sampled_from("abcd"), st.sampled_from(["Pb", "Zn", "Cu"])),
        st.sampled_from(["1.5", "<2", ">30", "0.25"]),
        min_size=1,
    )
)
def test_every_result_lands_in_its_own_cell(results):
    rows = "\n".join(f"{sample},{analyte},{value}" for (sample, analyte), value in results.items())
    found = cells(read("Sample,Analyte,Result\n" + rows))
    samples = found.pop("Sample")
    assert results == {
        (sample, analyte): value
        for analyte, values in found.items()
        for sample, value in zip(samples, values, strict=True)
        if value
    }


def test_a_rejected_result_is_not_taken_for_a_detect():
    text = "Sample,Analyte,Result,Qualifier\nA,Lead,0.5,U\nB,Lead,90,R\nC,Lead,2.5,\n"
    assert refusal(text).code == "doubtful_flag"
    assert read(text, flags={"missing": ["R"]}).by_name["Lead"].detected.tolist() == [2.5]
    assert read(text, flags={"detect": ["R"]}).by_name["Lead"].detected.tolist() == [90, 2.5]
