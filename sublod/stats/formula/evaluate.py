"""The values of one part of a formula, such as `log(x)`, in all imputations at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import COMPARISONS, Call, Chain, Name, Node, Number


@dataclass(frozen=True)
class Factor:
    codes: Ints  # (m, n), or (1, n) where the imputations agree
    levels: list[str]  # the first is the reference


Data = Mapping[str, Floats | Factor]

LOGS = ("log", "log2", "log10")
FACTORS = ("factor", "as.factor")
_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "-": np.negative,
}
_OPERATORS: dict[str, np.ufunc] = {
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
        value = _value(node, data)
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


def _value(node: Node, data: Data) -> Floats | Factor:
    match node:
        case Number(value):
            return np.array([[value]])
        case Name(name) if name in data:
            return data[name]
        case Call("I" | "(", inside):
            return _value(inside, data)
        case Call(function, Name() as inside) if function in FACTORS:
            return _as_factor(_value(inside, data))
        case Call(function, inside) if function in _FUNCTIONS:
            return _FUNCTIONS[function](as_numbers(inside, _value(inside, data)))
        case Chain(first, rest) if rest[0][0] in _OPERATORS:
            result = as_numbers(first, _value(first, data))
            for operator, operand in rest:
                right = as_numbers(operand, _value(operand, data))
                undefined = np.isnan(result) | np.isnan(right)
                result = _OPERATORS[operator](result, right)
            if operator in COMPARISONS and not undefined.any():
                return Factor(result.astype(np.int64), ["FALSE", "TRUE"])
            return np.where(undefined, np.nan, result)
    known = ", ".join(name for name in _FUNCTIONS if name != "-")
    raise ModelError(
        f"{node} is not understood. Formulas know {known}, I, offset, and factor of a column."
    )


def _as_factor(value: Floats | Factor) -> Factor:
    if isinstance(value, Factor):
        return value
    levels, codes = np.unique(value, return_inverse=True)
    return Factor(codes.reshape(value.shape), [f"{level:.15g}" for level in levels])
