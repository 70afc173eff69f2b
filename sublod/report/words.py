"""A result's answer in sentences."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sublod.report.finished import AnyResult, confidence_of
from sublod.schemas.learning import PredictResult, SelectiveResult, TrainResult
from sublod.schemas.likelihood import CorrelateResult, DescribeResult, FitResult
from sublod.schemas.results import DerivedResult, ImputeResult, PanelResult, PooledResult
from sublod.tables.export.estimates import group_label, operand_label

if TYPE_CHECKING:
    from sublod.report.comparisons import Forest

_MOST = 5  # sentences of one kind
_LOG = re.compile(r"log(10|2)?\(([\w.]+|`[^`]+`)\)")
_QUOTED, _NAME = re.compile(r"`[^`]*`"), re.compile(r"`[^`]*`|[^\W\d][\w.]*(?![\w.(])")
_RATIOS = {"binomial": "the odds of {} are", "poisson": "the rate of {} is", "cox": "the hazard is"}
_GRAVE = (
    "not_mixed",
    "not_converged",
    "analysis_failed",
    "improper_imputation",
    "batch_not_in_analysis",
)


def number(value: float | str | None) -> str:
    """To three significant digits, and whole where it is large."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int) or 1000 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.3g}".removesuffix(".") if value else "0"


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _first_of(n: int, nouns: str) -> Iterator[str]:
    if n > _MOST:
        yield f"Of {n:,} {nouns}, these are the first {_MOST}."


def _with_interval(
    row: Any, level: float, convert: Any = lambda value: value, unit: str = ""
) -> str:
    estimate, low, high = (
        v if v is None else convert(v) for v in (row.estimate, row.ci_low, row.ci_high)
    )
    if low is None and high is None:
        return number(estimate) + unit
    ends = f"{number(low) or 'no lower bound'} to {number(high) or 'no upper bound'}"
    return f"{number(estimate)}{unit} ({100 * level:g}% interval {ends})"


def is_unsound(result: AnyResult) -> bool:
    return any(each.code in ("not_converged", "analysis_failed") for each in result.notices)


def cautions(result: AnyResult) -> list[str]:
    """What a reader must know before trusting the answer."""
    found = [each.message for each in result.notices if each.code in _GRAVE][:_MOST]
    if isinstance(result, ImputeResult) and (verdict := result.verdict):
        if poor := [each.name for each in verdict.analytes if each.grade == "poor"]:
            more = f" and {len(poor) - _MOST} more" if len(poor) > _MOST else ""
            found.append(f"The imputation is graded poor for {'; '.join(poor[:_MOST])}{more}.")
        if moved := [
            r.term for r in verdict.sensitivity if r.conclusion_changes and r.term != "(Intercept)"
        ]:
            found.append(
                f"The conclusion on {', '.join(moved[:_MOST])} depends on how far the values "
                "lie beyond their limits."
            )
    return found


def answer(result: AnyResult) -> list[str]:
    level = confidence_of(result)
    if isinstance(result, FitResult):
        return list(
            _regression(result.formula, "gaussian", result.coefficients, level, result.levels)
        )
    if isinstance(result, CorrelateResult):
        return list(_correlations(result, level))
    if isinstance(result, DescribeResult):
        return list(_summaries(result, level))
    if isinstance(result, PooledResult):
        return list(_pooled(result))
    return list(_training(result) if isinstance(result, TrainResult) else _predictions(result))


def typical_levels(forest: "Forest", level: float) -> Iterator[str]:
    for label, (span, *_) in list(forest.rows.items())[:3]:
        assert span
        what = (
            f"The {'geometric ' * (label in forest.logged)}mean of {label.removesuffix(', mean')}"
        )
        estimate, low, high = map(number, span)
        yield f"{what} is {estimate} ({100 * level:g}% interval {low} to {high})."


def _pooled(result: PooledResult) -> Iterator[str]:
    yield from _first_of(len(result.analyses), "analyses")
    for each in result.analyses[:_MOST]:
        yield from _regression(each.formula, each.family, each.pooled, each.confidence, each.levels)
    yield from map(_panel, result.panels[:_MOST])
    for derived in result.derived[:_MOST]:
        yield from _derived(derived)
    if isinstance(result, SelectiveResult):
        rest = " The others stay at a constant." if result.chosen_share < 1 else ""
        yield (
            f"Forests imputed {result.chosen_share:.0%} of the covariates' unknown cells, "
            f"{counted(result.m, 'time')}.{rest}"
        )
    elif isinstance(result, ImputeResult) and not (
        result.analyses or result.panels or result.derived
    ):
        columns = result.diagnostics.columns
        cells = sum(each.n_imputed for each in columns)
        yield (
            f"{cells:,} censored or missing values in {counted(len(columns), 'column')} were "
            f"each imputed {counted(result.m, 'time')}."
            if cells
            else "No value could be, or had to be, imputed."
        )


def _regression(
    formula: str, family: str, rows: Sequence[Any], level: float, levels: dict[str, list[str]]
) -> Iterator[str]:
    terms = [row for row in rows if row.term != "(Intercept)"]
    factors = {name + each: (name, each) for name, own in levels.items() for each in own}
    shown = terms if len(terms) <= _MOST else sorted(terms, key=lambda row: row.p_value or 0)
    if len(terms) > _MOST:
        which = "first" if terms[0].p_value is None else "clearest"
        yield f"Of the {len(terms)} terms of {formula}, these are the {_MOST} {which}."
    has_baseline = len(terms) < len(rows) or family == "cox"
    atoms = {factors[row.term][0] if row.term in factors else row.term for row in terms}
    if not (terms and has_baseline and _stand_apart(atoms)):
        for row in shown[:_MOST] or rows:
            yield f"In {formula}, the coefficient of {row.term} is {_with_interval(row, level)}."
        return
    response = formula.partition("~")[0].strip()
    events = [own[-1] for name, own in levels.items() if name not in atoms]
    response = f"{response} being {events[0]}" if events and family == "binomial" else response
    for row in shown[:_MOST]:
        cause, step = f"For each unit of {row.term.strip('`')}", 1.0
        if row.term in factors:
            name, own = factors[row.term]
            cause = f"Where {name.strip('`')} is {own} rather than {levels[name][0]}"
        elif logged := _LOG.fullmatch(row.term):
            cause = f"With {logged[2].strip('`')} twice as high"
            step = math.log(2, float(logged[1] or math.e))
        effect = _effect(response, family, row, level, step)
        is_unclear = row.p_value is not None and row.p_value > 1 - level
        yield f"{cause}, {effect}{': the data are compatible with no effect' * is_unclear}."
    if len(atoms) > 1:
        yield f"Each holds with the other terms of {formula} kept the same."


def _stand_apart(atoms: set[str]) -> bool:
    """Where a variable is in several terms, none of them can be read on its own."""
    if any(re.search(r":|^(I|ns)\(", _QUOTED.sub("", each)) for each in atoms):
        return False
    names = [name for each in atoms for name in {*_NAME.findall(each)}]
    return len(names) == len({*names})


def _effect(response: str, family: str, row: Any, level: float, step: float) -> str:
    logged = _LOG.fullmatch(response) if family == "gaussian" else None
    if logged:
        what, step = f"{logged[2].strip('`')} is", step * math.log(float(logged[1] or math.e))
    elif family in _RATIOS:
        what = _RATIOS[family].format(response)
    else:
        return f"{response} differs by {_with_interval(row, level, lambda b: b * step)}"
    ratio = _with_interval(row, level, lambda b: math.exp(min(600, b * step)), " times as high")
    return f"{what} {ratio}"


def _panel(panel: PanelResult) -> str:
    hits = [
        m.name
        for m in panel.analytes
        if any(r.q_value is not None and r.q_value < 0.05 for r in m.pooled)
    ]
    return (
        f"In {panel.formula}, {len(hits)} of {len(panel.analytes)} analytes have a term with a "
        "false discovery rate under 5%."
    )


def _derived(derived: DerivedResult) -> Iterator[str]:
    statistic = {
        "exceedance": f"share above {derived.threshold}",
        "quantile": f"{derived.probability} quantile",
    }.get(derived.statistic, derived.statistic.replace("_", " "))
    against = f" against {operand_label(derived.against)}" if derived.against else ""
    name = derived.name or f"The {statistic} of {operand_label(derived.of)}{against}"
    for row in (each for each in derived.pooled[:_MOST] if each.estimate is not None):
        where = f" where {group_label(row.group)}" if row.group else ""
        yield f"{name}{where} is {_with_interval(row, derived.confidence)}."
    if derived.samples:
        yield (
            f"{derived.name or operand_label(derived.of)} was estimated for each of "
            f"{len(derived.samples):,} samples."
        )


def _correlations(result: CorrelateResult, level: float) -> Iterator[str]:
    pairs = [pair for pair in result.strongest_first if pair.estimate is not None]
    if not pairs:
        yield "No correlation could be estimated."
    if len(pairs) > _MOST:
        yield f"Of {len(pairs):,} pairs, these correlate most strongly."
    for pair in pairs[:_MOST]:
        yield f"{pair.x} and {pair.y} have a correlation of {_with_interval(pair, level)}."


def _summaries(result: DescribeResult, level: float) -> Iterator[str]:
    yield from _first_of(len(result.summaries), "summaries")
    for each in result.summaries[:_MOST]:
        name = f"{each.analyte}{f' where {group_label(each.group)}' if each.group else ''}"
        mean = "no mean can be estimated"
        if each.mle:
            unit = f" {each.unit}" if each.unit else ""
            mean = f"the mean is {_with_interval(each.mle.mean, level, unit=unit)}"
        others = {"between limits": each.n_interval, "over range": each.n_right}
        more = "".join(f", {count} {what}" for what, count in others.items() if count)
        yield f"{name}: {each.n_left} of {each.n} results are nondetects{more}, and {mean}."


def _training(result: TrainResult) -> Iterator[str]:
    saved = 1 - result.held_out_mse / (result.baseline_mse or 1)
    yield (
        f"On {result.held_out_rows:,} rows that it had not seen, the model predicts "
        f"{result.response} with a "
        f"mean squared error of {number(result.held_out_mse)}: {abs(saved):.0%} "
        f"{'less' if saved > 0 else 'more'} than a constant does."
    )


def _predictions(result: PredictResult) -> Iterator[str]:
    values = result.predictions
    if result.labels:
        counts = ", ".join(
            f"{result.labels.count(each)} as {each}" for each in sorted({*result.labels})
        )
        yield f"{result.response} was predicted for {len(values):,} samples: {counts}."
    else:
        yield (
            f"{result.response} was predicted for {len(values):,} samples, from "
            f"{number(min(values))} to {number(max(values))}."
        )
