"""The interval of a term such as `log(x)`, from the interval of its one incomplete column."""

import numpy as np

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.evaluate import FUNCTIONS, LOGS, OPERATORS, Data, as_numbers, evaluate
from sublod.stats.formula.syntax import Call, Chain, Name, Node, children, names_in

_EDGES = {**dict.fromkeys(LOGS, 0.0), "sqrt": 0.0, "log1p": -1.0}  # where each function starts
_MONOTONE = {name: FUNCTIONS[name] for name in (*_EDGES, "-")}


def transform_bounds(
    node: Node, name: str, lower: Floats, upper: Floats, data: Data
) -> tuple[Floats, Floats]:
    """An open end stays open. `data` holds the complete columns that `node` uses."""
    known = lower == upper
    with np.errstate(all="ignore"):
        ends = _ends(node, name, np.stack([lower, upper]), data)
    lower, upper = ends.min(axis=0), ends.max(axis=0)
    if (bad := np.where(known, ~np.isfinite(lower), ~(lower < upper))).any():
        raise ModelError(f"{node} has no finite value in row {bad.argmax() + 1}.")
    return lower, upper


def _ends(node: Node, name: str, ends: Floats, data: Data) -> Floats:
    match node:
        case Name():
            return ends
        case Call("I" | "(", argument):
            return _ends(argument, name, ends, data)
        case Call(function, argument) if function in _MONOTONE:
            inner = _ends(argument, name, ends, data)
            under = (inner <= _EDGES.get(function, -np.inf)) & (inner < inner.max(axis=0))
            mapped: Floats = _MONOTONE[function](inner)
            return np.where(under, -np.inf, mapped) if function in _EDGES else mapped
        case Chain(first, rest) if _is_linear(node, name):

            def value(part: Node) -> Floats:
                if name in names_in(part):
                    return _ends(part, name, ends, data)
                return as_numbers(part, evaluate(part, data))

            result = value(first)
            for operator, operand in rest:
                result = OPERATORS[operator](result, value(operand))
            return result
    raise ModelError(
        f"{node} is not a log, a root or a rescaling of {name}, which is incomplete, so it has no "
        "interval. Use an impute job."
    )


def _is_linear(chain: Chain, name: str) -> bool:
    divides = any(operator == "/" and name in names_in(part) for operator, part in chain.rest)
    once = sum(name in names_in(part) for part in children(chain)) == 1
    return once and not divides and chain.rest[0][0] in ("+", "-", "*", "/")
