"""A paragraph for a paper's methods section, from what the job really did."""

from collections.abc import Iterator, Mapping

from sublod.report.story import Story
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
        k = len(story.analytes)
        yield (
            f"Of {results:,} results for {k} analyte{'s' * (k > 1)} in {story.table.n_rows:,} "
            "samples, "
            f"{censored:,} ({censored / results:.0%}) lay beyond a limit of detection or "
            "quantitation, "
            "and were treated as censored at their own limits."
        )


def _method(story: Story) -> Iterator[str]:
    result, settings = story.result, story.result.provenance.settings
    match result:
        case PooledResult() if result.method in _MODELS:
            yield from _imputation(result)
        case PooledResult():
            yield (
                f"They were imputed {result.m} times by the random-forest method "
                f"{result.method} of Svahn "
                "and Sysoev. Estimates are means over the imputations, with no standard errors."
            )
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
    logged, numeric = (
        sum(own in kinds for own in scales.values()) for kinds in (["log"], ["log", "identity"])
    )
    return (
        ""
        if not logged
        else ", on the log scale"
        if logged == numeric
        else f", with {logged} of {numeric} numeric columns on the log scale"
    )


def _imputation(result: PooledResult) -> Iterator[str]:
    settings = result.provenance.settings
    yield (
        f"Censored and missing values were imputed {result.m} times within their limits, by "
        f"{_MODELS[result.method]} of {len(settings['columns'])} "
        f"columns{_scales(settings['scales'])}. "
        "The model's parameters were drawn anew for each imputation."
    )
    if batch := settings.get("batch"):
        removed = " Batch effects were removed within that model." * bool(
            settings.get("remove_batch")
        )
        yield (
            "Random effects allowed for "
            f"{batch if isinstance(batch, str) else ' and '.join(batch)}.{removed}"
        )
    if isinstance(result, ImputeResult) and (own := result.diagnostics).r_hat:
        mixed = "" if own.converged else "; they were not shown to have mixed"
        yield f"{own.chains} chains were run (largest R-hat {own.r_hat:.2f}{mixed})."
    for each in result.analyses:
        used, kind = each.imputation, _FAMILIES[each.family]
        compatible = (
            f", of {used.m} that were drawn to be compatible with it"
            if used and used.compatible
            else ""
        )
        yield f"The {kind} regression {each.formula} was fitted to each imputation{compatible}."
    if result.panels:
        yield "Analyses that were repeated over analytes have Benjamini-Hochberg q-values."
    if result.analyses or result.panels or result.derived:
        yield "Estimates were pooled by Rubin's rules, with Barnard-Rubin degrees of freedom."
    if isinstance(result, ImputeResult) and result.verdict:
        yield "The imputation was back-tested by hiding the lowest detects behind raised limits."
