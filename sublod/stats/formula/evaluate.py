"""The values of one part of a formula, such as `log(x)`, in all imputations at once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import COMPARISONS, Call, Chain, Name, Node, Number, Text


@dataclass(frozen=True)
class Factor:
    codes: Ints  # (m, n), or (1, n) where the imputations agree
    levels: list[str]  # the first is the reference


Data = Mapping[str, Floats | Factor]

LOGS = ("log", "log2", "log10")
FACTORS = ("factor", "as.factor")
FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "-": np.negative,
}
OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def evaluate(node: Node, data: Data) -> Floats | Factor:
    """Numbers are (m, n), or (1, n) where the imputations agree, and are all finite."""
    with np.errstate(all="ignore"):
        value = unchecked(node, data)
    if not isinstance(value, Factor) and not np.isfinite(value).all():
        row = np.argwhere(~np.isfinite(value.T))[0, 0]
        raise ModelError(f"{node} has no finite value in row {row + 1}.")
    return value


def as_numbers(node: Node, value: Floats | Factor) -> Floats:
    if not isinstance(value, Factor):
        return value
    if value.levels == ["FALSE", "TRUE"]:
        return value.codes.astype(np.float64)
    raise ModelError(f"{node} holds categories, where the formula needs numbers.")


def take_rows(value: Floats | Factor, rows: Ints | slice) -> Floats | Factor:
    return (
        Factor(value.codes[:, rows], value.levels) if isinstance(value, Factor) else value[:, rows]
    )


def unchecked(node: Node, data: Data) -> Floats | Factor:
    """Numbers that may not be finite."""
    match node:
        case Number(number):
            return np.array([[number]])
        case Name(name) if name in data:
            return data[name]
        case Call("I" | "(", inside):
            return unchecked(inside, data)
        case Call(function, Name() as inside) if function in FACTORS:
            return _as_factor(unchecked(inside, data))
        case Call(function, inside) if function in FUNCTIONS:
            return FUNCTIONS[function](as_numbers(inside, unchecked(inside, data)))
        case Chain(first, [("==" | "!=" as test, Text(text))]):
            value = unchecked(first, data)
            if not isinstance(value, Factor) or text not in value.levels:
                raise ModelError(f"{first} has no category {text!r}.")
            hits = (value.codes == value.levels.index(text)) == (test == "==")
            return Factor(hits.astype(np.int64), ["FALSE", "TRUE"])
        case Chain(first, rest) if rest[0][0] in OPERATORS:
            result = as_numbers(first, unchecked(first, data))
            for operator, operand in rest:
                right = as_numbers(operand, unchecked(operand, data))
                undefined = np.isnan(result) | np.isnan(right)
                result = OPERATORS[operator](result, right)
            if operator in COMPARISONS and not undefined.any():
                return Factor(result.astype(np.int64), ["FALSE", "TRUE"])
            return np.where(undefined, np.nan, result)
    known = ", ".join(name for name in FUNCTIONS if name != "-")
    raise ModelError(
        f"{node} is not understood. Formulas know {known}, I, offset and factor, each of one "
        "argument, and as terms of their own ns, strata and (1 | g)."
    )


def group_codes(values: Iterable[Floats | Factor]) -> Ints:
    """Numbers (n,) from 0 for the groups of rows that agree in all of some complete `values`."""
    codes = np.zeros(1, np.int64)
    for value in values:
        own = _as_factor(value).codes[0]
        codes = np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1]
    return codes


def _as_factor(value: Floats | Factor) -> Factor:
    if isinstance(value, Factor):
        return value
    levels, codes = np.unique(value, return_inverse=True)
    return Factor(codes.reshape(value.shape), [f"{level:.15g}" for level in levels])
