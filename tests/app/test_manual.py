"""The examples of the manual, run as written. Some pages are run beside their feature tests."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, WELLS, cells, examples_of, read


def requests_on(page):
    return [
        json.loads(block) for block in examples_of(page, "json").replace("}\n{", "}\0{").split("\0")
    ]


def shell(script, api, folder):
    script = script.replace("http://127.0.0.1:8000", api.url.rstrip("/"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    words = ["bash", "-euo", "pipefail", "-c", script.replace(".venv/bin/", "")]
    return subprocess.check_output(words, cwd=folder, env=os.environ | {"PATH": path}, text=True)


def study(rng, n=150):
    logs = rng.normal(1, 1, (3, n)) + rng.normal(size=n) / 2
    return {
        name: [f"{value:.3f}" if value > 1 else "<1" for value in np.exp(own)]
        for name, own in zip(("lead", "PCB126", "PCB169"), logs, strict=True)
    } | {
        "y": (10 + logs[0] + rng.normal(size=n)).tolist(),
        "age": rng.normal(50, 10, n).tolist(),
        "years": rng.exponential(5, n).tolist(),
        "case": rng.integers(2, size=n).tolist(),
        "died": rng.integers(2, size=n).tolist(),
        "sex": rng.choice(["f", "m"], n).tolist(),
        "clinic": rng.choice(["east", "west"], n).tolist(),
    }


@pytest.mark.parametrize("page", ["analyses.md", "likelihood.md", "selective.md"])
def test_the_requests_on_a_page_succeed(api, rng, page):
    if page == "likelihood.md":
        dataset = api.upload(WELLS.read_bytes())
    else:
        dataset = api.post("/v1/datasets", json={"columns": study(rng)}).json()
    for request in requests_on(page):
        result = api.result(api.submit(**request | {"dataset": dataset["id"], "seed": 1}))
        assert "analysis_failed" not in [notice["code"] for notice in result["notices"]]
        assert len(result.get("derived", [])) == len(request.get("derived", []))


@pytest.mark.parametrize(("page", "path"), [("input.md", "datasets"), ("api.md", "pool")])
def test_the_bodies_on_a_page_are_accepted(api, page, path):
    (body,) = requests_on(page)
    assert api.post(f"/v1/{path}", json=body).is_success


def test_the_long_mapping_reads_a_long_file():
    (mapping,) = requests_on("mappings.md")
    rows = ["Well,Date,Parameter,Fraction,Result,Qualifier,MDL", "A,2020-01-05,Lead,Total,,U,0.5"]
    table = read("\n".join([*rows, "B,2020-01-05,Lead,Total,2.5,,0.5"]), **mapping)
    assert ["<0.5", "2.5"] in cells(table).values()


def test_the_readme_s_first_analysis_runs(api, tmp_path):
    shutil.copytree(WELLS.parent, tmp_path / "sublod" / "examples")
    script = examples_of("../README.md", "sh")
    said = shell(re.sub(r"(?m)^make .*", "", script), api, tmp_path)
    assert "land_use" in said.splitlines()[-1]
    assert "log(zinc)" in (tmp_path / "report.html").read_text()


def test_the_prediction_page_runs(api, tmp_path):
    script = examples_of("prediction.md", "sh")
    assert len(json.loads(shell(script, api, tmp_path))["predictions"]) == 3


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_mice_reads_the_stacked_imputations(api, tmp_path):
    job = api.submit(dataset=api.upload(WELLS.read_bytes())["id"], m=3)
    stacked = api.get(job["links"]["imputations"], params={"include_original": True})
    (tmp_path / "imputations.csv").write_bytes(stacked.content)
    (tmp_path / "page.R").write_text(examples_of("api.md", "r") + "cat(imputed$m)")
    assert shell("Rscript page.R", api, tmp_path) == "3"


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, (page.name, name, anchor)
