"""Real files, through HTTP, with default settings."""

import math

import pytest

from tests.helpers import codes, csv_rows


def flagged(*names):
    return {name: {"flag": {"column": f"{name}Cen", "nondetect": [True]}} for name in names}


TISSUES = flagged("Liver", "Bone", "Brain", "Feather", "Blood", "Kidney")
VIRAL = {"RNA": {"flag": {"column": "RNAcens", "nondetect": [1], "over_range": [2]}}}


@pytest.mark.parametrize("formulas", [["y ~ x"], []], ids=["with the job", "pooled later"])
def test_the_bivariate_slope_is_that_of_the_likelihood(api, public_data, formulas):
    dataset = api.upload((public_data / "bivariate_500.csv").read_bytes())
    job = api.submit(dataset=dataset["id"], seed=1, analyses=[{"formula": f} for f in formulas])
    job = api.submit(kind="pool", imputation=job["id"], analyses=[{"formula": "y ~ x"}])
    assert api.result(job)["analyses"][0]["pooled"][1]["estimate"] == pytest.approx(1.977, abs=0.03)


@pytest.mark.parametrize(
    ("name", "analytes", "formula", "counts"),
    [
        ("nada_golden", TISSUES, "log(Liver) ~ log(Kidney) + DosageGroup", {"Liver": (4, 0, 0)}),
        ("nada_cuzn", flagged("Cu", "Zn"), "log(Zn) ~ log(Cu) + Zone", {"Cu": (31, 0, 4)}),
        ("uti_viral_load", VIRAL, "log10(RNA) ~ factor(Fup)", {"RNA": (26, 7, 11)}),
    ],
)
def test_a_real_table(api, public_data, name, analytes, formula, counts):
    text = (public_data / f"{name}.csv").read_text()
    dataset = api.upload(text.encode(), analytes=analytes)
    found = {c["name"]: (c["n_left"], c["n_right"], c["n_missing"]) for c in dataset["columns"]}
    assert counts.items() <= found.items()
    job = api.submit(dataset=dataset["id"], analyses=[{"formula": formula}], seed=1)
    result = api.result(job)
    assert result["diagnostics"]["converged"]
    assert all(
        row["ci_low"] < row["estimate"] < row["ci_high"] for row in result["analyses"][0]["pooled"]
    )

    original = csv_rows(text)
    for row in csv_rows(api.get(job["links"]["imputations"]).text):
        source = original[int(row[".id"]) - 1]
        for analyte, spec in analytes.items():
            value, given = float(row[analyte]), float(source[analyte] or "nan")
            side = {"TRUE": -1, "1": -1, "2": 1}.get(source[spec["flag"]["column"]], 0)
            assert 0 < value < math.inf
            assert math.isnan(given) or (value > given) - (value < given) == side


def test_a_wide_table_of_cycle_counts_that_stop_at_40(api, public_data):
    text = (public_data / "mkmep_qpcr.csv").read_text()
    genes = {name: {"uloq": 40} for name in csv_rows(text)[0]}
    job = api.submit(dataset=api.upload(text.encode(), analytes=genes)["id"], seed=1)
    result, left = api.result(job), set()
    for notice in result["notices"]:
        left |= set(notice["columns"] if notice["code"] == "not_estimable" else ())
    assert (result["method"], "shrinkage" in codes(result)) == ("joint", True)
    filled = csv_rows(api.get(job["links"]["completed"]).text)
    for given, row in zip(csv_rows(text), filled, strict=True):
        for name in genes.keys() - left:
            assert 40 < float(row[name]) < 1000 if given[name] == "40" else row[name] == given[name]


@pytest.mark.parametrize("method", ["auto", "joint"])
def test_markers_that_are_known_only_as_intervals(api, public_data, method):
    rows = csv_rows((public_data / "nada2_markers.csv").read_text())
    names = [name.removesuffix("_lo") for name in rows[0] if name.endswith("_lo")]
    columns = {name: [f"[{r[name + '_lo']}; {r[name + '_hi']}]" for r in rows] for name in names}
    job = api.submit(dataset={"columns": columns}, seed=1, method=method, verdict=True)
    assert len(api.result(job)["verdict"]["analytes"]) == len(names)
    for row in csv_rows(api.get(job["links"]["imputations"]).text):
        given = rows[int(row[".id"]) - 1]
        for name in names:
            low, high = float(given[f"{name}_lo"] or 0), float(given[f"{name}_hi"] or "inf")
            assert low <= float(row[name]) <= high


def test_viral_loads_agree_with_mcmcglmm(api, public_data):
    """Its posterior means and SDs are those of benchmarks/random_intercept.R."""
    dataset = api.upload((public_data / "uti_viral_load.csv").read_bytes(), analytes=VIRAL)["id"]
    analyses = [{"formula": "log10(RNA) ~ factor(Fup) + (1 | Patid)"}]
    job = api.submit(dataset=dataset, analyses=analyses, columns=["RNA"], m=400, seed=1)
    rows = api.result(job)["analyses"][0]["pooled"]
    means = [3.616, 0.568, 0.647, 0.765, 0.992, 0.979, 1.080, 1.194]
    sds = [0.130, 0.108, 0.111, 0.111, 0.124, 0.135, 0.155, 0.195]
    assert [row["estimate"] for row in rows] == pytest.approx(means, abs=0.008)
    assert [row["std_error"] for row in rows] == pytest.approx(sds, rel=0.03)
