"""Which plots a job has, and each as an image."""

import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from sublod.errors import InputError, NotFoundError
from sublod.report.comparisons import forests
from sublod.report.story import Story
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult
from sublod.schemas.results import ImputeResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ImageFormat = Literal["svg", "png"]
_STYLE_IN_USE = threading.Lock()  # matplotlib's settings are global

warnings.filterwarnings("ignore", "Glyph .* missing")  # which would quote a name in the log


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    make: "Callable[[], Figure]"


def available(story: Story) -> dict[str, Plot]:
    from sublod.report import data_plots, result_plots  # matplotlib takes half a second

    result, found = story.result, {}
    for index, each in enumerate(forests(story), 1):
        caption = "Estimates with their intervals, beside two shortcuts that censoring biases."
        caption += _some_of(len(each.rows), each.of)
        found[f"forest-{index}"] = Plot(each.title, caption, partial(result_plots.forest, each))
    if isinstance(result, TrainResult):
        caption = (
            "Each was judged on rows that it had not seen. The model blends the pale blue ones."
        )
        found["candidates"] = Plot("Candidates", caption, partial(result_plots.candidates, result))
    if isinstance(result, PredictResult):
        caption = (
            f"With {result.confidence:.0%} prediction intervals, where the response is a number."
        )
        found["predictions"] = Plot(
            "Predictions", caption, partial(result_plots.predictions, result)
        )

    if story.analytes:
        caption = "A row for each analyte, the most censored first."
        found["pattern"] = Plot("Nondetect pattern", caption, partial(data_plots.pattern, story))
    if shown := len(story.featured):
        caption = "Dashed lines are the commonest limits." + _some_of(data_plots.MOST_PANELS, shown)
        found["values"] = Plot("Values and limits", caption, partial(data_plots.values, story))
    if shown > 1:
        where = (
            "in one imputation"
            if any(map(story.is_filled, story.featured[:2]))
            else "on their limits"
        )
        caption = f"The limits cut the plane into four. Censored values are shown {where}."
        found["pair"] = Plot("A pair", caption, partial(data_plots.pair, story))
    if isinstance(result, CorrelateResult) or len(data_plots.mappable(story)) > 1:
        how = (
            "By censored likelihood"
            if isinstance(result, CorrelateResult)
            else "Of the columns that are complete or imputed"
        )
        caption = f"{how}, on each column's scale. Analytes that go together stand together."
        found["correlations"] = Plot(
            "Correlation map", caption, partial(data_plots.correlations, story)
        )

    if isinstance(result, ImputeResult) and (chains := story.job.traces):
        caption = "The columns that mixed worst. Chains that have mixed overlap, with no trend."
        found["traces"] = Plot(
            "Chains", caption, partial(result_plots.traces, chains, result.diagnostics)
        )
    if (
        isinstance(result, SelectiveResult | TrainResult)
        and result.diagnostics
        and result.diagnostics.iterations
    ):
        caption = "Of the fills that the forests proposed, in each iteration."
        found["traces"] = Plot(
            "Acceptance", caption, partial(result_plots.acceptance, result.diagnostics)
        )
    if (
        isinstance(result, ImputeResult)
        and (verdict := result.verdict)
        and any(a.back_test for a in verdict.analytes)
    ):
        caption = (
            "The lowest detects were hidden behind a raised limit, and imputed. A dot is an "
            "analyte. "
            "Under the diagonal, sublod came closer to them than LOD/2."
        )
        found["back-test"] = Plot("Back-test", caption, partial(result_plots.back_test, verdict))
    return found


def _some_of(shown: int, total: int) -> str:
    return f" {shown} of {total} are shown." if shown < total else ""


def draw(story: Story, name: str, format: ImageFormat) -> bytes:
    if format not in get_args(ImageFormat):
        raise InputError("bad_output", "A plot is svg or png.", field="format")
    if name not in (found := available(story)):
        raise NotFoundError(f"The job has these plots: {', '.join(found) or 'none'}.")
    return as_image(found[name], format)


def as_image(plot: Plot, format: ImageFormat) -> bytes:
    import matplotlib.style

    from sublod.report.drawing import STYLE

    file, undated = io.BytesIO(), {"Date": None} if format == "svg" else {}
    with _STYLE_IN_USE, matplotlib.style.context(["default", STYLE]):
        plot.make().savefig(file, format=format, dpi=160, metadata=undated)
    return file.getvalue()
