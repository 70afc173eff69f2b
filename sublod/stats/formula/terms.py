"""R's algebra of terms: what `+`, `-`, `:`, `*`, `/` and `^` mean on the right of a formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import Call, Chain, Name, Node, Number, names_in, parse, walk

MOST_TERMS = 300

Term = tuple[Node, ...]
_Terms = list[frozenset[Node]]


@dataclass(frozen=True)
class Formula:
    response: Node
    terms: list[Term]  # main effects first
    intercept: bool
    offsets: list[Node]

    @property
    def parts(self) -> list[Node]:
        atoms = (atom for term in self.terms for atom in term)
        return list(dict.fromkeys([self.response, *atoms, *self.offsets]))

    @property
    def variables(self) -> list[str]:
        return names_in(*self.parts)


def read_formula(text: str, resolve: Callable[[str], str], others: Sequence[str]) -> Formula:
    """`resolve` gives the column that a name stands for, and `.` stands for `others`."""
    response, right = (_rename(side, resolve) for side in parse(text))
    expander = _Expander([Name(name) for name in others if name not in names_in(response)])
    sets = expander.expand(right, keep=True)
    if not names_in(response):
        raise ModelError("The left of the formula must name a column.")
    if any(response in term for term in sets):
        raise ModelError(f"{response} is on both sides of the formula.")
    if not sets and not expander.intercept:
        raise ModelError("The formula has no terms.")
    order = {atom: place for place, atom in enumerate(expander.atoms)}
    terms = sorted((tuple(sorted(term, key=order.__getitem__)) for term in sets), key=len)
    return Formula(response, terms, expander.intercept, expander.offsets)


def _rename(node: Node, resolve: Callable[[str], str]) -> Node:
    if isinstance(node, Name) and node.name != ".":
        return Name(resolve(node.name))
    if isinstance(node, Call):
        return replace(node, argument=_rename(node.argument, resolve))
    if isinstance(node, Chain):
        rest = tuple((operator, _rename(operand, resolve)) for operator, operand in node.rest)
        return Chain(_rename(node.first, resolve), rest)
    return node


class _Expander:
    def __init__(self, dot: Sequence[Node]) -> None:
        self.dot = dot
        self.intercept = True
        self.atoms: dict[Node, None] = {}
        self.offsets: list[Node] = []

    def expand(self, node: Node, keep: bool) -> _Terms:
        """The terms of `node`. `keep` is false where they are being taken away."""
        match node:
            case Number(0 | 1 as value):
                self.intercept = (value == 1) == keep
                return []
            case Call("(", inside):
                return self.expand(inside, keep)
            case Call("-", inside):
                self.expand(inside, not keep)
                return []
            case Call("offset", inside):
                self.offsets.append(inside)
                return []
            case Chain(first, rest):
                terms = self.expand(first, keep)
                for operator, operand in rest:
                    terms = _unique(self.apply(terms, operator, operand, keep))
                return terms
        if not any(isinstance(part, Name) for part in walk(node)):
            raise ModelError(f"{node} is no term. Put arithmetic inside I(), as in I(2 * x).")
        atoms = self.dot if node == Name(".") else [node]
        self.atoms.update(dict.fromkeys(atoms))
        return _unique([frozenset([atom]) for atom in atoms])

    def apply(self, left: _Terms, operator: str, operand: Node, keep: bool) -> _Terms:
        if operator == "^":
            return _power(left, operand)
        right = self.expand(operand, keep != (operator == "-"))
        match operator:
            case "+":
                return left + right
            case "-":
                return [term for term in left if term not in right]
            case ":":
                return _cross(left, right)
            case "*":
                return left + right + _cross(left, right)
            case "/":
                return left + _cross([frozenset().union(*left)], right)
        raise ModelError(f"A comparison must be inside I(), as in I(x {operator} {operand}).")


def _power(terms: _Terms, exponent: Node) -> _Terms:
    if len(terms) == 1:  # R would drop the power in silence
        base = ":".join(sorted(map(str, terms[0])))
        raise ModelError(f"For a power of {base}, write I({base}^{exponent}).")
    if not (isinstance(exponent, Number) and exponent.value in range(1, 10)):
        raise ModelError("Outside I(), a power must be a whole number from 1 to 9.")
    crossed = terms
    for _ in range(int(exponent.value) - 1):
        crossed = _unique(_cross(terms, crossed))
    return crossed


def _cross(left: _Terms, right: _Terms) -> _Terms:
    return [a | b for a in left for b in right]


def _unique(terms: _Terms) -> _Terms:
    terms = list(dict.fromkeys(terms))
    if len(terms) > MOST_TERMS:
        raise ModelError(f"The formula has more than {MOST_TERMS} terms.")
    return terms
