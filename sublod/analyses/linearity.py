"""Which terms are straight lines in the columns of an imputation model."""

from collections.abc import Mapping

from sublod.stats.formula.evaluate import FACTORS, LOGS
from sublod.stats.formula.syntax import Call, Chain, Name, Node, Number, children, names_in
from sublod.stats.formula.terms import Formula, Term
from sublod.stats.imputation.variables import Scale


def is_linear(term: Term, scales: Mapping[str, str]) -> bool:
    """Whether a term is a straight line in the working columns of the imputation model."""
    if len(term) > 1:
        return False
    return _linear(term[0], scales, "identity")


def _linear(node: Node, scales: Mapping[str, str], inside: Scale) -> bool:
    match node:
        case Name(name):
            return scales.get(name, inside) in (inside, "categorical")  # a constant has no scale
        case Call(function, Name(name)) if function in FACTORS:
            return scales.get(name) == "categorical"
        case Call(function, argument) if function in LOGS and inside == "identity":
            return _linear(argument, scales, "log")
        case Call(function, argument):
            return function in ("I", "(", "-") and _linear(argument, scales, inside)
        case Chain(first, rest):
            varying = [child for child in children(node) if names_in(child)]
            operator = rest[0][0]
            if inside == "log":
                allowed = operator in "*/" or (operator == "^" and varying == [first])
            else:
                divides = any(op == "/" and names_in(operand) for op, operand in rest)
                allowed = operator in "+-" or (
                    operator in "*/" and len(varying) == 1 and not divides
                )
            return allowed and all(_linear(child, scales, inside) for child in varying)
    return isinstance(node, Number)


def right_terms(formula: Formula) -> list[Term]:
    return [*formula.terms, *((node,) for node in (*formula.offsets, *formula.large_strata))]


def model_terms(formula: Formula) -> list[Term]:
    return [(formula.response,), *right_terms(formula)]
