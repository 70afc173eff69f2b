"""Every public lab file, through HTTP. Each count is made here, without the service's readers."""

import csv
import io
from collections import Counter

import openpyxl
import pytest

KINDS = ("n_detected", "n_left", "n_interval", "n_right")
DETECT, LEFT, BETWEEN, RIGHT = KINDS


def rows_of(path, sheet=0, **dialect):
    if path.suffix == ".xlsx":
        sheet = openpyxl.load_workbook(path, read_only=True).worksheets[sheet]
        return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
    return list(csv.reader(io.StringIO(path.read_text("latin-1")), **dialect))


def records(path, **dialect):
    header, *rows = rows_of(path, **dialect)
    return [dict(zip(header, row, strict=False)) for row in rows]


def long(is_left, kind=None):
    def count(path):
        kept = (row for row in records(path) if not row.get(kind, "").startswith("Quality Control"))
        return Counter(LEFT if is_left(row) else DETECT for row in kept)

    return count


def marked(cells):
    return Counter(LEFT if "<" in cell else DETECT for cell in cells if cell not in ("", "N/A"))


def flagged(path):
    """A NADA file: X and XCen."""
    pairs = (
        (row[name[:-3]], flag)
        for row in records(path)
        for name, flag in row.items()
        if name[-3:] == "Cen"
    )
    return Counter(LEFT if flag == "TRUE" else DETECT for value, flag in pairs if value)


def under_limit(rows, limits):
    pairs = ((row[j], float(limit)) for row in rows for j, limit in enumerate(limits) if limit)
    return Counter(LEFT if float(cell) <= limit else DETECT for cell, limit in pairs if cell)


def biocrates(path):
    kinds = {"Valid": DETECT, "< LOD": LEFT, "< LLOQ": BETWEEN, "> ULOQ": RIGHT}
    rows = [row for row in rows_of(path, delimiter="\t")[:29] if row[2] == "Sample"]
    return Counter(kinds[status] for row in rows for status in row[20::2] if status in kinds)


def maxxam(path):
    cells = []
    for rows in (rows_of(path, 0), rows_of(path, 1)):
        samples = [j for j, cell in enumerate(rows[7]) if cell.startswith("CU")]
        cells += [row[j] for row in rows[12:] for j in samples if j < len(row)]
    return marked(cells)


def olink(path):
    rows = rows_of(path)
    return under_limit(rows[7:167], ["", *next(row for row in rows if row[:1] == ["LOD"])[1:185]])


def kwr(path):
    rows = rows_of(path)
    return under_limit(rows[4:], [cell if 9 < j < 62 else "" for j, cell in enumerate(rows[1])])


def markers(path):
    pairs = ((row[j], row[j + 1]) for row in rows_of(path)[1:] for j in range(0, 14, 2))
    return Counter(DETECT if lo == hi else LEFT if lo == "0" else BETWEEN for lo, hi in pairs if hi)


def column(name, flag, kinds):
    def count(path):
        return Counter(kinds.get(row[flag], DETECT) for row in records(path) if row[name])

    codes = {"nondetect": [k for k in kinds if kinds[k] == LEFT], "over_range": [2]}
    return {"include": [name, flag], "analytes": {name: {"flag": {"column": flag} | codes}}}, count


def cells_of(path, first=0, **dialect):
    return [cell for row in rows_of(path, **dialect)[1:] for cell in row[first:]]


WQP = (
    {},
    long(
        lambda row: (
            row["ResultDetectionConditionText"] == "Not Detected"
            or "<" in row["ResultMeasureValue"]
        ),
        "ActivityTypeCode",
    ),
)
NADA = {"flag": "{}Cen", "flags": {"nondetect": [True]}}, flagged
FILES = {
    "bc_ems.csv": ({}, long(lambda row: row["RESULT_LETTER"] == "<")),
    "biocrates_metidq_status.tsv": ({}, biocrates),
    "egret_choptank.csv": (
        {},
        lambda path: marked(
            a + b for row in rows_of(path, delimiter=";")[1:] for a, b in (row[1:3], row[3:5])
        ),
    ),
    "gwsdat_wells.csv": ({}, long(lambda row: "ND<" in row["Result"])),
    "kwr_lod_row.csv": (
        {"header": 3, "lod": 2, "unit": 4, "exclude": ["column *", "check *"]},
        kwr,
    ),
    "masswater_results.xlsx": (
        {"analytes": {"Ammonia": {"lod": 0.1}}},
        long(lambda row: row["Result Value"] == "BDL", "Activity Type"),
    ),
    "maxxam_certificate.xlsx": ({"sheet": "Result*"}, maxxam),
    "olink_npx_wide.xlsx": ({}, olink),
    "rgr_negative_codes.csv": (
        {"negatives": "nondetect", "missing_codes": [-9999]},
        lambda path: marked(c.replace("-", "<") for c in cells_of(path, 3) if c != "-9999"),
    ),
    "usgs_samples_wqx3.csv": ({}, long(lambda row: row["Result_ResultDetectionCondition"])),
    "wadi_decimal_comma.xlsx": ({}, long(lambda row: "<" in row["Reported value"])),
    "wqp_shepherdstown_inline.csv": WQP,
    "wqp_utah_nutrients.csv": WQP,
    "bivariate_500.csv": ({}, lambda path: marked(cells_of(path))),
    "envstats_beal_lead.csv": column("Pb", "Censored", {"TRUE": LEFT}),
    "envstats_epa_manganese.csv": column("Manganese.ppb", "Censored", {"TRUE": LEFT}),
    "lpdata.csv": (
        {"analytes": {"*": {"nondetect_codes": [0]}}},
        lambda path: Counter(DETECT if float(cell) else LEFT for cell in cells_of(path)),
    ),
    "mkmep_qpcr.csv": (
        {"analytes": {"*": {"uloq": 40}}},
        lambda path: Counter(DETECT if float(cell) < 40 else RIGHT for cell in cells_of(path)),
    ),
    "nada2_markers.csv": ({}, markers),
    **{
        f"nada_{name}.csv": NADA
        for name in ("atra", "cuzn", "dfe", "golden", "hgfish", "shepyrene")
    },
    "nada_tcereg.csv": column("TCEConc", "TCECen", {"TRUE": LEFT}),
    "uti_viral_load.csv": column("RNA", "RNAcens", {"1": LEFT, "2": RIGHT}),
}


@pytest.fixture(scope="module")
def paths(public_data):
    return {
        path.name: path
        for own in ("censored", "labfiles")
        for path in (public_data.parent / own).iterdir()
    }


def test_no_file_is_left_out(paths):
    assert paths.keys() == {*FILES, "lpdata_limits.csv"}


@pytest.mark.filterwarnings("ignore:::openpyxl")
@pytest.mark.parametrize("name", FILES)
def test_a_file_loads_with_the_right_counts_and_runs_a_job(api, paths, name):
    (mapping, count), data = FILES[name], paths[name].read_bytes()
    limits = paths["lpdata_limits.csv"].read_bytes() if name == "lpdata.csv" else b""
    dataset = api.upload(data, limits, **mapping)
    analytes = [each for each in dataset["columns"] if each["role"] == "analyte"]
    found = Counter({kind: sum(each[kind] for each in analytes) for kind in KINDS})
    expected = count(paths[name])
    if "biocrates" in name:  # under the LLOQ, a result has a lower end only if the LOD is lower
        for counts in (found, expected):
            counts[LEFT] += counts.pop(BETWEEN)
    assert +found == expected
    names = [each["name"] for each in analytes[:8]]
    assert api.result(api.submit(kind="describe", dataset=dataset["id"], columns=names))[
        "summaries"
    ]
