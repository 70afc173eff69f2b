"""Design matrices with R's treatment contrasts and R's column names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.evaluate import Data, Factor, as_numbers, evaluate
from sublod.stats.formula.syntax import Node
from sublod.stats.formula.terms import MOST_TERMS, Formula, Term


@dataclass(frozen=True)
class Design:
    """Leading axes have length m, or 1 where the imputations agree."""

    response: Floats | Factor  # (m, n)
    x: Floats  # (m, k, n)
    offset: Floats  # (m, n)
    names: list[str]  # (k,)
    spans: dict[Term, slice]  # each term's columns
    factor_terms: list[Term]


def build_design(formula: Formula, data: Data, n: int | None = None) -> Design:
    """`n` is the number of rows, for a formula whose response does not show it."""
    values = {part: evaluate(part, data) for part in formula.parts}
    response = values[formula.response]
    n = n or (response.codes if isinstance(response, Factor) else response).shape[1]
    columns = [("(Intercept)", np.ones((1, n)))] if formula.intercept else []
    factors = [part for part, value in values.items() if isinstance(value, Factor)]
    spans = {}
    for term, contrasted in _contrasts(formula, factors):
        codings = [_coding(atom, values[atom], atom in contrasted) for atom in term]
        width = prod(map(len, codings))
        if len(columns) + width > MOST_TERMS:
            raise ModelError(f"The formula has more than {MOST_TERMS} coefficients.")
        spans[term] = slice(len(columns), len(columns) + width)
        for combination in product(*reversed(codings)):  # the first variable varies fastest
            labels, arrays = zip(*reversed(combination), strict=True)
            columns.append((":".join(labels), reduce(np.multiply, arrays)))
    offsets = (as_numbers(part, values[part]) for part in formula.offsets)
    return Design(
        response=response,
        x=np.stack(np.broadcast_arrays(*(array for _, array in columns)), axis=1, dtype=np.float64),
        offset=sum(offsets, start=np.zeros((1, n))),
        names=[name for name, _ in columns],
        spans=spans,
        factor_terms=[term for term in formula.terms if set(term) & set(factors)],
    )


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


def _coding(atom: Node, value: Floats | Factor, contrasted: bool) -> list[tuple[str, np.ndarray]]:
    if not isinstance(value, Factor):
        return [(str(atom), value)]
    if not 2 <= len(value.levels) <= MOST_TERMS:
        raise ModelError(
            f"{atom} has {len(value.levels)} levels, and a factor needs 2 to {MOST_TERMS}."
        )
    levels = list(enumerate(value.levels))[contrasted:]
    return [(f"{atom}{level}", value.codes == code) for code, level in levels]
