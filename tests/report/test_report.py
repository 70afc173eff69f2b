import math
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import sublod
from benchmarks.designs import gaussian_table
from sublod.analyses.methods import METHODS
from sublod.examples.simulators import SIMULATORS
from sublod.python.outcome import loader
from sublod.report.comparisons import forests
from sublod.report.finished import Finished
from sublod.report.methods_text import methods_paragraph
from sublod.report.story import Story
from sublod.report.words import typical_levels
from sublod.schemas.datasets import EXAMPLE_DATASET
from tests.helpers import WELLS

NAME = "<script>$x$</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.ids, self.text = set(), [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]
        self.ids += [value for key, value in attributes if key == "id"]

    def handle_data(self, data):
        self.text += data


def story(outcome):
    return Story(Finished(outcome.result.kind, outcome.id, loader(outcome.parts)))


def test_the_report_of_an_imputation_is_whole_and_keeps_names_as_text(api):
    dataset = api.upload(WELLS.read_bytes().replace(b"zinc", NAME.encode()))["id"]
    job = api.submit(
        dataset=dataset, seed=1, verdict=True, analyses=[{"formula": f"log(lead) ~ log(`{NAME}`)"}]
    )
    page, plots = (
        Page(api.get(job["links"]["report"]).text),
        ["forest-1", "pattern", "values", "pair", "correlations", "traces", "back-test"],
    )
    assert page.ids == ["answer", *plots, "methods"]
    assert ("script" in page.tags, NAME in page.text) == (False, True)
    assert all(address.startswith("data:") for address in page.addresses)
    assert api.result(job)["provenance"]["input_hash"] in page.text

    path = f"{job['links']['self']}/plots"
    assert api.get(path).json() == plots
    svg = ElementTree.fromstring(
        api.get(f"{path}/pair.svg", params={"column": ["cadmium", NAME]}).content
    )
    assert {"cadmium", NAME} <= {each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert api.get(f"{path}/pattern.png").content.startswith(b"\x89PNG")
    assert api.get(f"{path}/nothing.png").status_code == 404


def test_every_other_kind_of_job_has_a_report():
    bumps = SIMULATORS["bumps"](np.random.default_rng(0), 40).dataset()
    data, quick = bumps.pop("columns"), {"response": "y", "trees": 2, "seed": 1, **bumps}
    model = sublod.train(data, method="ni", **quick)
    imputed = sublod.impute(EXAMPLE_DATASET["columns"], m=3)
    for outcome, plot in (
        (sublod.fit(WELLS, "log(lead) ~ log(zinc)"), "forest-1"),
        (sublod.correlate(WELLS), "correlations"),
        (sublod.describe(WELLS, ["lead"]), "forest-1"),
        (sublod.describe({"x": ["<1"] * 3}), "pattern"),
        (
            sublod.pool(imputed, derived=[{"of": "lead"}], panels=[{"formula": "analyte ~ site"}]),
            "forest-1",
        ),
        (
            sublod.impute(data, method="smi_knn", m=1, burn_in=0, columns=list(data)[:2], **quick),
            "traces",
        ),
        (model, "candidates"),
        (
            sublod.predict(model, {name: cells for name, cells in data.items() if name != "y"}),
            "predictions",
        ),
    ):
        ids = Page(outcome.report()).ids
        assert (ids[0], plot in ids, ids[-1]) == ("answer", True, "methods")


def test_the_shortcuts_and_the_words_are_what_they_claim():
    outcome = sublod.impute(WELLS, "log10(lead) ~ log(zinc)", seed=1)
    cells = np.array([line.split(",")[3:5] for line in WELLS.read_text().splitlines()[1:]])
    cells = cells[(cells != "").all(axis=1)]
    below, known = np.char.startswith(cells, "<"), np.char.isdigit(cells.astype("U1"))
    zinc, lead = (np.char.lstrip(cells, "<>").astype(float) / (1 + below)).T
    both = known.all(axis=1)
    slopes = [
        np.polyfit(np.log(zinc[rows]), np.log10(lead[rows]), 1)[0] for rows in (slice(None), both)
    ]
    ours, *shortcuts = forests(story(outcome))[0].rows["log(zinc)"]
    assert [each[0] for each in shortcuts] == pytest.approx(slopes)
    said = re.search(r"zinc twice as high, lead is ([\d.]+) times", repr(outcome))[1]
    assert float(said) == pytest.approx(10 ** (ours[0] * math.log(2)), abs=0.005)


def test_a_report_of_many_analytes_stays_small():
    outcome = sublod.impute(
        gaussian_table(np.random.default_rng(0), 30, 500), m=2, iterations=1, method="joint_normal"
    )
    html = outcome.report()
    assert (len(html) < 2_000_000, "12 of 500 are shown" in html) == (True, True)


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("case ~ log(x)", "With x twice as high, the odds of case being control are 0."),
        ("x ~ g + g2", "Where g is b rather than a, x differs"),
        ("x ~ 0 + g", "the coefficient of ga is"),
        ("g2 ~ x + log(x)", "the coefficient of log(x) is"),
        (
            "x ~ u0 + u1 + u2 + u3 + u4 + case",
            "the 5 clearest.\nWhere case is control rather than case",
        ),
    ],
)
def test_a_sentence_claims_only_what_its_term_means(rng, formula, said):
    x = rng.lognormal(size=120)
    columns = {
        "x": x,
        "case": np.where(x > rng.lognormal(size=120), "case", "control"),
        "g": ["a", "b"] * 60,
    }
    columns |= {name: rng.standard_normal(120) for name in ("g2", "u0", "u1", "u2", "u3", "u4")}
    assert said in repr(sublod.impute(columns, formula, "binomial" if formula[0] == "c" else None))


def test_the_methods_claim_no_work_that_was_not_done():
    text = methods_paragraph(story(sublod.impute({"x": [1, 2, 3], "y": ["<1"] * 3}, verdict=True)))
    assert ("No value was imputed" in text, "back-tested" in text, "1 column" in text) == (
        True,
        False,
        True,
    )


def test_intervals_are_named_by_the_confidence_of_the_job():
    described = sublod.describe(WELLS, ["lead"], confidence=0.8)
    for outcome in (
        described,
        sublod.correlate(WELLS, ["lead", "zinc"], confidence=0.8),
        sublod.fit(WELLS, "log(lead) ~ log(zinc)", confidence=0.8),
        sublod.impute(WELLS, "log(lead) ~ log(zinc)", m=3, confidence=0.8),
    ):
        assert set(re.findall(r"(\d+)% interval", Page(outcome.report()).text)) == {"80"}
    (sentence,) = typical_levels(forests(story(described))[0], 0.8)
    assert "(80% interval" in sentence


@pytest.mark.parametrize("method", METHODS)
def test_every_imputation_method_has_its_own_description(method):
    text = methods_paragraph(story(sublod.impute(WELLS, m=2, iterations=1, method=method)))
    assert ("within their limits, by" in text, "forest" in text) == (True, False)
