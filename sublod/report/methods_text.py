"""A paragraph for a paper's methods section, from what the job really did."""

from collections.abc import Iterator, Mapping

from sublod.report.story import Story
from sublod.report.words import counted
from sublod.schemas.jobs import SELECTIVE_METHODS
from sublod.schemas.learning import PredictResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import ImputeResult, PooledResult

_MODELS = {
    "chained": "chained censored normal (tobit) regressions",
    "joint": "a joint, skew- and tail-adaptive Bayesian model",
    "joint_normal": "a joint Bayesian normal model",
}
_FAMILIES = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson", "cox": "Cox"}


def methods_paragraph(story: Story) -> str:
    used = story.result.provenance
    software = f"Computations used sublod {used.versions['sublod']}, with seed {used.seed}."
    return " ".join([*_data(story), *_method(story), software])


def _data(story: Story) -> Iterator[str]:
    if story.table and (results := sum(int((~c.missing).sum()) for c in story.analytes)):
        censored = sum(int(each.censored.sum()) for each in story.analytes)
        counts = (
            f"{counted(len(story.analytes), 'analyte')} in {counted(story.table.n_rows, 'sample')}"
        )
        yield (
            f"Of {counted(results, 'result')} for {counts}, {censored:,} "
            f"({censored / results:.0%}) lay beyond a limit of detection or quantitation"
            f"{', and were treated as censored at their own limits' * bool(censored)}."
        )
    notices = (each for each in story.result.notices if each.code == "not_estimable")
    if left_out := {name for each in notices for name in each.columns}:
        yield f"No model could be fitted to {counted(len(left_out), 'column')} of the table."


def _method(story: Story) -> Iterator[str]:
    result, settings = story.result, story.result.provenance.settings
    match result:
        case PooledResult() if result.method in SELECTIVE_METHODS:
            yield (
                f"The random-forest method {result.method} of Svahn and Sysoev made "
                f"{counted(result.m, 'imputation')}, in which any cells that it did not choose "
                "stayed at a constant. Estimates from them have no standard errors."
            )
        case PooledResult():
            yield from _imputation(result)
        case FitResult():
            how = "profile-likelihood" if result.intervals == "profile" else "Wald"
            yield (
                f"The linear model {result.formula} was fitted by maximum likelihood, with normal "
                f"errors and a normal model for any incomplete predictors, and with {how} "
                "intervals."
            )
        case CorrelateResult():
            adjusted = (
                f", adjusted for {', '.join(settings['adjust'])}" if settings.get("adjust") else ""
            )
            yield (
                "Correlations were estimated by censored bivariate normal "
                f"likelihood{_scales(result.scales)}{adjusted}."
            )
        case DescribeResult():
            yield (
                "Summaries were estimated by censored maximum likelihood, by Kaplan-Meier, and "
                "by robust regression on order statistics."
            )
        case TrainResult():
            yield (
                f"A model ({result.method}) to predict {result.response} was trained on them, and "
                f"judged by cross-validation on {result.held_out_rows:,} held-out rows."
            )
        case PredictResult():
            yield (
                f"{result.response} was predicted by a stored model, with {result.confidence:.0%} "
                "conformal prediction intervals or sets."
            )


def _scales(scales: Mapping[str, str]) -> str:
    logged = [*scales.values()].count("log")
    share = "all" if logged == len(scales) else f"{logged} of {len(scales)}"
    return f", with {share} columns on the log scale" if logged else ""


def _imputation(result: PooledResult) -> Iterator[str]:
    has_fills = all(each.code != "nothing_imputed" for each in result.notices)
    yield from _imputation_model(result) if has_fills else ["No value was imputed."]
    fitted = [each for each in result.analyses if not each.error]
    for each in fitted:
        used, where = each.imputation, " to each imputation" * has_fills
        if used and used.compatible:
            where = f" to each of {used.m} imputations that were drawn to be compatible with it"
        yield f"The {_FAMILIES[each.family]} regression {each.formula} was fitted{where}."
    if result.panels:
        yield "Analyses that were repeated over analytes have Benjamini-Hochberg q-values."
    if has_fills and (fitted or result.panels or any(each.pooled for each in result.derived)):
        yield "Estimates were pooled by Rubin's rules, with Barnard-Rubin degrees of freedom."
    verdict = result.verdict if isinstance(result, ImputeResult) else None
    if verdict and any(each.back_test for each in verdict.analytes):
        yield "The imputation was back-tested by hiding detects behind raised limits."


def _imputation_model(result: PooledResult) -> Iterator[str]:
    settings = result.provenance.settings
    yield (
        f"Censored and missing values were imputed {counted(result.m, 'time')} within their "
        f"limits, by {_MODELS[result.method]} of {counted(len(settings['columns']), 'column')}"
        f"{_scales(settings['scales'])}. The parameters were drawn anew for each imputation."
    )
    if any(each.code == "tail_in_doubt" for each in result.notices):
        yield (
            "As the data were clearly not normal, each imputation multiplied an analyte's "
            "distances from its limits by a random factor with a mean of 1."
        )
    if batch := settings.get("batch"):
        how = "Fixed" if result.method == "chained" else "Random"
        yield (
            f"{how} effects allowed for {batch if isinstance(batch, str) else ' and '.join(batch)}."
        )
    if settings.get("remove_batch"):
        yield "Batch effects were removed within that model."
    if isinstance(result, ImputeResult) and (own := result.diagnostics).r_hat:
        mixed = "" if own.converged else ", which did not show them to have mixed"
        yield f"The largest R-hat of {counted(own.chains, 'chain')} was {own.r_hat:.2f}{mixed}."
