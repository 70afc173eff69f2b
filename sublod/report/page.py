"""The report: one HTML file, with no script and nothing to fetch."""

import base64
import json
from collections import Counter, defaultdict
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from sublod.report import plots, tabular, words
from sublod.report.comparisons import forests
from sublod.report.finished import Finished, confidence_of
from sublod.report.methods_text import methods_paragraph
from sublod.report.story import Story
from sublod.schemas.results import ImputeResult

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_TITLES = {
    "impute": "Multiple imputation",
    "pool": "Analyses of an imputation",
    "fit": "Censored regression",
    "correlate": "Censored correlations",
    "describe": "Summaries of censored results",
    "train": "A prediction model",
    "predict": "Predictions",
}


@cache
def _template() -> Template:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return pages.get_template("report.html")


def render(job: Finished) -> str:
    story, result = Story(job), job.result
    figures = {
        name: (plot, base64.b64encode(plots.as_image(plot, "svg")).decode())
        for name, plot in plots.available(story).items()
    }
    answer = words.answer(result)
    if isinstance(result, ImputeResult) and not (
        result.analyses or result.panels or result.derived
    ):
        level = confidence_of(result)
        answer += [each for own in forests(story) for each in words.typical_levels(own, level)]
    notices = defaultdict(list)
    for notice in result.notices:
        notices[notice.code].append(notice.message)
    verdict = result.verdict if isinstance(result, ImputeResult) else None
    settings = {
        key: own for key, own in result.provenance.settings.items() if own not in (None, [], False)
    }
    return _template().render(
        policy=POLICY,
        title=_TITLES[job.kind],
        rows=story.table and story.table.n_rows,
        analytes=len(story.analytes),
        answer=answer,
        cautions=words.cautions(result),
        listings=tabular.listings(result),
        figures=figures,
        grades=verdict and tabular.grades(verdict),
        grade_counts=Counter(each.grade for each in verdict.analytes) if verdict else {},
        could_have_verdict=isinstance(result, ImputeResult) and not verdict,
        notices=notices,
        methods=methods_paragraph(story),
        provenance=result.provenance,
        settings={key: json.dumps(own, ensure_ascii=False) for key, own in settings.items()},
    )
