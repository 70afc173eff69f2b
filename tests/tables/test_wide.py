import pytest

from tests.helpers import cells, notices, read, refusal

EXPECTED = {"Pb": ["<0.5", "1.2", "3"], "Zn": ["7", "<2", "9"]}
UNMARKED = "A,0.25,7\nB,1.2,1\nC,3,9\n"


@pytest.mark.parametrize(
    "text",
    [
        "id,Pb,Zn\nLOD,0.5,2\nA,ND,7\nB,1.2,ND\nC,3,9",
        "id,Pb,Zn\n,mg/L,mg/L\nDetection limit,0.5,2\n" + UNMARKED,
        "id,Pb,Zn\n" + UNMARKED + "\nMDL,0.5,2\nMean,1.5,5.7",
        "A title\nLOD:,0.5,2\nid,Pb,Zn\n" + UNMARKED,
        "id,Pb,Zn\nUnits,mg/L,mg/L\nLOD (ug/L),500,2000\n" + UNMARKED,
        "id,Pb,Zn\nLOD,0.5,1\nA,ND,7\nLOD,0.1,2\nB,1.2,ND\nC,3,9",
        "id,Pb,Pb_flag,Zn,Zn_flag\nA,0.5,U,7,\nB,1.2,J,2,U\nC,3,,9,",
        "id,Pb,Zn,LOD Pb,LOD Zn\nA,ND,7,0.5,1\nB,1.2,ND,0.1,2\nC,3,9,0.5,1",
        "id,Pb,Q,Zn,Q\nA,0.5,U,7,\nB,1.2,J,2,U\nC,3,,9,",
        "id,,Pb,,Zn\nA,<,0.5,,7\nB,,1.2,<,2\nC,,3,,9",
        "id,Pb,,Zn,\nA,0.5,U,7,\nB,1.2,,2,U\nC,3,,9,",
        "id,Pb,,Zn,\n,Result,Qual,Result,Qual\nA,0.5,U,7,\nB,1.2,J,2,UF1\nC,3,,9,",
        "id,Pb,Zn\nLower Limit,0.5,2\nA,<0.5,7\nB,1.2,<2\nC,3,9\nEPA MCL,15,50\nn,3,3",
        "id,Pb,Q,MDL,Zn,Q,MDL\nA,,U,0.5,7,,2\nB,1.2,,0.5,,U,2\nC,3,,0.5,9,,2",
        "id,Pb,Unit,Zn,Unit\nA,<500,ug/L,7,mg/L\nB,1.2,mg/L,<2,mg/L\nC,3,mg/l,9,mg/L",
        "id,Pb_lo,Pb_hi,Zn_lo,Zn_hi\nA,0,0.5,7,7\nB,1.2,1.2,,2\nC,3,3,9,9",
        "id,Pb,Zn\nA,<0.5,7\nid,Pb,Zn\nB,1.2,<2\nC,3,9\n\nChecked by:,the lab",
        "id,Sample type,Pb,Zn\nA,Sample,<0.5,7\nX,Blank,<9,<9\nB,Sample,1.2,<2\nC,Sample,3,9",
    ],
)
def test_layouts_that_need_no_mapping(text):
    assert cells(read(text), "Pb", "Zn") == EXPECTED


@pytest.mark.parametrize(
    ("text", "mapping"),
    [
        (
            "Pb,PbX,Zn,ZnX\n0.5,1,7,0\n1.2,0,2,1\n3,0,9,0",
            {"flag": "{}X", "flags": {"nondetect": [1]}},
        ),
        ("Pb,Zn\n-0.5,7\n1.2,-2\n3,9", {"negatives": "nondetect"}),
        ("id,Pb,Zn\ngrens,0.5,2\n" + UNMARKED, {"lod": "grens"}),
        ("id,Pb,Zn\n,0.5,2\n" + UNMARKED, {"lod": 2}),
        ("n,r,Pb,r,Zn,x\n1,<,0.5,,7,1\n2,,1.2,<,2,1\n3,,3,,9,1", {"side": "before"}),
        (
            "id,lead,Zn,x\nA,<0.5,7,?\nB,1.2,<2,3\nC,3,9,4",
            {"exclude": "x", "rename": {"Lead": "Pb"}},
        ),
        (
            "p,Pb,Zn\nLOD 10,0.1,2\nLOD 1,0.5,1\n1,ND,7\n10,1.2,ND\n1,3,9",
            {"lod": "LOD*", "limits_by": "p"},
        ),
    ],
)
def test_layouts_with_a_mapping(text, mapping):
    assert cells(read(text, **mapping), "Pb", "Zn") == EXPECTED


@pytest.mark.parametrize(
    "limits",
    ["analyte,lod\nZn,2\npb,0.5", "Zn,Pb\n2,0.5", ",Zn,Pb\nLOD,2,0.5", "Zn;2\nPb;0,5"],
)
@pytest.mark.parametrize("text", ["id,Pb,Zn\n" + UNMARKED, "name,A,B,C\nPb,0,1.2,3\nZn,7,0,9"])
def test_a_table_of_limits_binds_by_name(text, limits):
    assert cells(read(text, limits), "Pb", "Zn") == EXPECTED


def test_a_table_of_limits_by_plate_and_in_other_units():
    limits = "plate,analyte,LOD,unit\np1,Pb (mg/L),500,ug/L\np2,Pb (mg/L),100,ug/L"
    table = read("plate,Pb (mg/L)\np2,ND\np1,ND\np1,3", limits, limits_by="plate")
    assert cells(table, "Pb (mg/L)") == ["<0.1", "<0.5", "3"]
    assert refusal("plate,Pb (mg/L)\np2,ND\np1,3", limits).code == "bad_limits"


@pytest.mark.parametrize(
    "text",
    [
        "Analyte,A,B,C\nPb,<0.5,1.2,3\nZn,7,<2,9",
        ",A,B,C\nPb,<0.5,1.2,3\nZn,7,<2,9",
        "Report 7\nParameter,1,2,3\nPb,<0.5,1.2,3\nZn,7,<2,9",
        "Parameter,CAS,Units,RL,Guideline,A,B,C\nMetals\nPb,7439-92-1,mg/L,0.5,10,ND,1.2,3\n"
        "Zn,7440-66-6,mg/L,2,50,7,ND,9\n\nND = not detected",
        "Sample ID,,A,,B,,C,\nAnalyte,Unit,Result,Q,Result,Q,Result,Q\n"
        "Pb,mg/L,0.5,U,1.2,J,3,\nZn,mg/L,7,,2,U,9,",
        "Parameter,RI,Whatever,Units,Rep. Limit,A,B,C\n"
        "Pb,1,5,mg/L,0.5,ND,1.2,3\nZn,2,5,mg/L,2,7,ND,9",
        "Analyte,A,RDL,B,C,RDL\nPb,ND,0.5,1.2,3,0.1\nZn,7,1,ND,9,2",
        "Sample,,,A,B,C\nDate,,,2024-01-05,2024-01-06,2024-01-07\nAnalyte,Unit,LOR,,,\n"
        "Pb,mg/L,0.5,ND,1.2,3\nZn,mg/L,2,7,ND,9",
    ],
)
def test_samples_in_columns(text):
    table = read(text)
    assert cells(table, "Pb", "Zn") == EXPECTED
    assert cells(table, table.columns[0].name) in (list("ABC"), list("123"))


def test_limits_that_are_given_by_name_show_that_samples_are_in_columns():
    limits = {"m2": {"lod": 2}, "m1": {"lod": 0.5}}
    table = read("x,A,B,C\nm1,0.25,1.2,3\nm2,7,1,9", analytes=limits)
    assert list(cells(table, "m1", "m2").values()) == list(EXPECTED.values())


@pytest.mark.parametrize(
    "text",
    [
        "patient,hba1c,BG\n1,5.5,90\n2,7.1,140\n3,6.2,110",
        "id,age,status,lead\n1,30,U,1.5\n2,41,M,2\n3,52,U,3",
        "id,test,value,age\n1,pre,3.2,40\n2,post,4.1,50\n3,pre,2.2,33",
    ],
)
def test_an_ordinary_table_stays_as_it_is(text):
    header, *rows = (line.split(",") for line in text.splitlines())
    assert cells(read(text)) == dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_total_and_dissolved_sections_stay_apart():
    table = read("Analyte,Unit,A,B\nTotal\nPb,mg/L,4,5\nDissolved\nPb,mg/L,<1,2")
    assert cells(table) == {
        "sample": ["A", "B"],
        "Pb (Total)": ["4", "5"],
        "Pb (Dissolved)": ["<1", "2"],
    }


def test_a_value_at_the_limit_is_a_detect_where_the_lab_marks_its_nondetects():
    assert cells(read("id,Pb,Zn\nLOD,1,2\nA,<1,2\nB,4,5"), "Zn") == ["2", "5"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("n,r,Pb,r,Zn,x\n1,<,0.5,,7,1\n2,,1.2,<,2,1", "mapping_needed"),
        ("p,Pb\nLOD plate 1,0.1\nLOD plate 2,0.5\na,ND\nb,3", "mapping_needed"),
        ("who,what,much,in\n1,CRP,<0.3,mg/L\n1,ALT,20,U/L", "mixed_units"),
        ("Analyte,A,B\nPb,1,2\nAnalyte,C,D\nZn,3,4", "second_table"),
        ("id,Pb,Zn\nUnit,mg/kg,mg/kg\nLOD (mg/L),1,1\nA,ND,3", "mixed_units"),
    ],
)
def test_what_is_not_clear_is_refused(text, code):
    assert refusal(text).code == code


def test_a_nondetect_without_a_limit_names_every_analyte_that_needs_one():
    error = refusal("id,Pb,Cu,Zn\nA,1,2,ND\nB,BDL,3,4")
    assert (error.code, error.column, error.row) == ("missing_limit", "Pb", 2)
    assert all(word in str(error) for word in ("'Zn'", "lod"))


@pytest.mark.parametrize(
    ("values", "noticed"),
    [
        ([0.25] * 5 + [0.6, 0.8, 1.3, 2.2, 4], True),
        ([0] * 5 + [0.6, 0.8, 1.3, 2.2, 4], True),
        ([0] * 9 + [1, 1, 2, 3, 5], False),
        ([5, 10, 20, 40] * 5, False),
    ],
)
def test_a_column_that_looks_substituted(values, noticed):
    assert ("looks_substituted" in notices(read("x\n" + "\n".join(map(str, values))))) == noticed


def test_samples_that_are_named_like_controls_are_kept_and_pointed_out():
    text = "id,Pb\nS1,3\nBlank 1,<1\nS1 dup,4"
    assert (read(text).n_rows, notices(read(text))["looks_like_qc"]) == (3, ["id"])
    assert cells(read(text, drop={"id": ["blank*", "* dup"]}), "id") == ["S1"]
