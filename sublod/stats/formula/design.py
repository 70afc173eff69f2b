"""Design matrices with R's treatment contrasts and R's column names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.errors import ModelError
from sublod.stats.formula.evaluate import Data, Factor, as_numbers, evaluate, group_codes
from sublod.stats.formula.splines import natural_basis, spline_argument
from sublod.stats.formula.syntax import Name, Node
from sublod.stats.formula.terms import MOST_TERMS, Formula, Term, is_special

Values = Mapping[Node, Floats | Factor]


@dataclass(frozen=True)
class FollowUp:
    times: Floats  # (n,)
    strata: Ints  # (n,)


@dataclass(frozen=True)
class Design:
    """Leading axes have length m, or 1 where the imputations agree."""

    response: Floats | Factor  # (m, n); of a survival model, 1 for an event
    x: Floats  # (m, k, n)
    offset: Floats  # (m, n)
    names: list[str]  # (k,)
    spans: dict[Term, slice]  # each term's columns
    tested: list[Term]  # those with a factor or a spline, whose coefficients belong together
    groups: list[Ints]  # (n,) for each random intercept
    follow_up: FollowUp | None
    levels: dict[str, list[str]]  # of each factor, the response too


def build_design(formula: Formula, data: Data, n: int | None = None) -> Design:
    """`n` is the number of rows, for a formula whose response does not show it."""
    values = {part: term_value(part, formula, data) for part in formula.parts[1:]}
    response, follow_up = read_response(formula, data)
    n = n or (response.codes if isinstance(response, Factor) else response).shape[1]
    columns = [("(Intercept)", np.ones((1, n)))] if formula.intercept and not follow_up else []
    spans = {}
    laid_out = list(layout(formula, values, len(columns)))
    atoms = {atom for term in formula.terms for atom in term}
    coded = {atom: codings(values[atom], formula.knots.get(atom)) for atom in atoms}
    for term, own in laid_out:
        spans[term] = slice(len(columns), len(columns) + len(own))
        columns += [
            (name, reduce(np.multiply, (coded[a][k] for a, k in zip(term, places, strict=True))))
            for name, places in own
        ]
    offsets = (as_numbers(part, values[part]) for part in formula.offsets)
    wide = {p for p, value in values.items() if isinstance(value, Factor) or p in formula.knots}
    return Design(
        response=response,
        x=np.stack(np.broadcast_arrays(*(array for _, array in columns)), axis=1, dtype=np.float64),
        offset=sum(offsets, start=np.zeros((1, n))),
        names=[name for name, _ in columns],
        spans=spans,
        tested=[term for term in formula.terms if wide.intersection(term)],
        groups=[group_codes(data[name] for name in names) for names in formula.groupings],
        follow_up=follow_up,
        levels={
            str(part): value.levels
            for part, value in (values | {formula.response: response}).items()
            if isinstance(value, Factor)
        },
    )


def term_value(
    part: Node, formula: Formula, data: Data, by: Callable[[Node, Data], Floats | Factor] = evaluate
) -> Floats | Factor:
    """For a spline, the value of its argument."""
    if part in formula.knots:
        return as_numbers(part, by(spline_argument(part), data))
    return by(part, data)


def read_response(formula: Formula, data: Data) -> tuple[Floats | Factor, FollowUp | None]:
    if not is_special(formula.response, "Surv"):
        if formula.strata:
            raise ModelError("strata() belongs to a survival model. Use the column as a term.")
        return evaluate(formula.response, data), None
    given = formula.response.bind("time", "event")
    times = as_numbers(given["time"], evaluate(given["time"], data))[0]
    if (times < 0).any():
        raise ModelError(f"{given['time']} is negative in row {(times < 0).argmax() + 1}.")
    strata = group_codes([0 * times[None], *(evaluate(node, data) for node in formula.strata)])
    events = _events(given["event"], data) if "event" in given else np.ones((1, len(times)))
    return events, FollowUp(times, strata)


def _events(node: Node, data: Data) -> Floats:
    """R's codings: 0 and 1, FALSE and TRUE, or 1 and 2, where the larger is the event."""
    value = evaluate(node, data)
    if not isinstance(value, Factor) or value.levels == ["FALSE", "TRUE"]:
        codes = as_numbers(node, value)
        codes = codes - 1 if codes.max() == 2 else codes
        if np.isin(codes, (0, 1)).all():
            return codes
    example = f'"{value.levels[-1]}"' if isinstance(value, Factor) else "1"
    shown = node if isinstance(node, Name) else "status"
    raise ModelError(f"Say which value of {node} is the event, as in {shown} == {example}.")


def layout(
    formula: Formula, values: Values, width: int = 0
) -> Iterator[tuple[Term, list[tuple[str, tuple[int, ...]]]]]:
    """Each term with its columns' names, and which of its parts' `codings` each is the product of.

    `width` columns come before.
    """
    factors = [part for part, value in values.items() if isinstance(value, Factor)]
    for term, contrasted in _contrasts(formula, factors):
        named = [list(enumerate(_names(a, values[a], formula)))[a in contrasted :] for a in term]
        if (width := width + prod(map(len, named))) > MOST_TERMS:
            raise ModelError(f"The formula has more than {MOST_TERMS} coefficients.")
        columns = []
        for combination in product(*reversed(named)):  # the first variable varies fastest
            places, labels = zip(*reversed(combination), strict=True)
            columns.append((":".join(labels), places))
        yield term, columns


def codings(value: Floats | Factor, knots: Floats | None) -> list[np.ndarray]:
    """A factor's indicators, a spline's basis, or a number itself."""
    if isinstance(value, Factor):
        return [value.codes == code for code in range(len(value.levels))]
    return [value] if knots is None else natural_basis(value, knots)


def _contrasts(formula: Formula, factors: list[Node]) -> Iterator[tuple[Term, set[Node]]]:
    """Each term, with the factors that lose their first level in it.

    R's rule: those for which the rest of the term lies within an earlier term. Without an
    intercept, the first factor takes its place.
    """
    earlier: list[set[Node]] = [set()]
    needs_intercept = not formula.intercept
    for term in formula.terms:
        own = [atom for atom in term if atom in factors]
        contrasted = {atom for atom in own if any(set(term) - {atom} <= e for e in earlier)}
        if needs_intercept and own:
            contrasted.discard(own[0])
            needs_intercept = False
        earlier.append(set(term))
        yield term, contrasted


def _names(atom: Node, value: Floats | Factor, formula: Formula) -> list[str]:
    if not isinstance(value, Factor):
        df = len(formula.knots[atom]) - 1 if atom in formula.knots else 1
        return [f"{atom}{k + 1 if df > 1 else ''}" for k in range(df)]
    if not 2 <= len(value.levels) <= MOST_TERMS:
        raise ModelError(
            f"{atom} has {len(value.levels)} levels, and a factor needs 2 to {MOST_TERMS}."
        )
    return [f"{atom}{level}" for level in value.levels]
