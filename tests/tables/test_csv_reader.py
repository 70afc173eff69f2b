import pytest

from sublod.analyses.provenance import input_hash
from sublod.errors import InputError
from tests.helpers import make_table, notices, read

CLEAN = "id,Pb µg/L,zinc,site\n007,1.25,3,a\n008,<0.5,1200.5,b\n009,,0.1,a\n010,>10,ND<2,b\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def test_a_file_reads_as_the_same_table_in_json():
    columns = {
        "id": ["007", "008", "009", "010"],
        "Pb µg/L": [1.25, {"upper": 0.5}, None, {"lower": 10}],
        "zinc": [3, 1200.5, 0.1, "<2"],
        "site": list("abab"),
    }
    assert input_hash(read(CLEAN)) == input_hash(make_table(columns))
    assert read(CLEAN).by_name["id"].levels[0] == "007"


@pytest.mark.parametrize(
    "saved",
    [
        SEMICOLONS,
        SEMICOLONS.replace("1200,5", "1.200,5"),
        SEMICOLONS.replace("1200,5", "1\u00a0200,5"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("<0.5", "< 0.5").replace("ND<2", "nd <2").replace(",,", ",N/A,"),
        "sep=;\n" + SEMICOLONS,
        "Metals in wells, 2024\n\n" + CLEAN,
        "Report;;;\nLab:;North;;\n" + SEMICOLONS,
        CLEAN + "\nResults in ug/L,,,\nChecked by the lab\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("1.25", "１．２５"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    assert input_hash(read(saved)) == input_hash(read(CLEAN))


def test_a_short_utf_8_file_is_never_taken_for_windows_1252():
    table = read(
        "Sample ID,Date,Pb (µg/L),pH\nS-001,2024-01-05,1.25,7.1\nS-002,2024-02-11,<0.5,−0.5\n"
    )
    assert (table.columns[2].name, table.columns[3].lower[1]) == ("Pb (µg/L)", -0.5)


def test_what_is_left_out_is_reported():
    table = read("A title\n" + CLEAN.replace("\n009", "\n\n009") + "\nA closing remark\n")
    assert set(notices(table)) == {"title_skipped", "empty_rows", "footer_skipped"}


@pytest.mark.parametrize("text", ["lead\n1.5\n\n<0.25\n2\n", "lead\n1,5\n\n<0,25\n2\n"])
def test_a_single_column_keeps_its_blank(text):
    assert read(text).columns[0].upper.tolist() == [1.5, float("inf"), 0.25, 2]


@pytest.mark.parametrize(
    ("text", "code", "row"),
    [
        ("", "empty_table", None),
        ("a,b\n", "empty_table", None),
        ("a,a\n1,2\n", "duplicate_column", None),
        ("1.5,<2\n3,4\n", "no_header", None),
        ("a,b\n1,2\n0,5,3\n4,5\n", "ragged_table", 2),
        ('a,b\n1,2\n"3,4\n5,6\n', "bad_quoting", 2),
        ("a,b\n1,2\n3,4x\n5,6\n", "unreadable_cell", 2),
        ("a,b\n1,2\n3,inf\n5,6\n", "unreadable_cell", 2),
        ("a\n" + "".join(f"{i}.5 mg/L\n" for i in range(12)), "unreadable_cell", 1),
        ("a;b\n1,234;2\n3;4\n", "ambiguous_number", 1),
        ("a;b\n0,5;2\n1.234;4\n", "ambiguous_number", 2),
        ("a,b\nLOD,0.1\n3,4\n5,6\n", "unreadable_cell", 1),
        (b"\x00\x00\x81\x8d\x00", "not_text", None),
        (b"PK\x03\x04\x00\x00\x81\x8d\x00", "bad_file", None),
        (b"PAR1\x00\x00PAR1", "bad_file", None),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "unsupported_format", None),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, code, row):
    with pytest.raises(InputError) as caught:
        read(text)
    assert (caught.value.code, caught.value.row) == (code, row)


@pytest.mark.parametrize(("decimal", "values"), [(",", [1.234, 2500]), (".", [1234, 2.5])])
def test_the_decimal_option_settles_an_ambiguous_file(decimal, values):
    assert read("a;b\n1,234;1\n2.500;2\n", decimal=decimal).columns[0].lower.tolist() == values
