"""R's algebra of terms: what `+`, `-`, `:`, `*`, `/` and `^` mean on the right of a formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from sublod.stats.arrays import Floats
from sublod.stats.errors import ModelError
from sublod.stats.formula.syntax import (
    Call,
    Chain,
    Name,
    Node,
    Number,
    Special,
    names_in,
    parse,
    walk,
)

MOST_TERMS = 300

Term = tuple[Node, ...]
Grouping = tuple[str, ...]  # the columns whose values, together, name a row's group
_Terms = list[frozenset[Node]]


@dataclass(frozen=True)
class Formula:
    response: Node
    terms: list[Term]  # main effects first
    intercept: bool
    offsets: list[Node]
    groupings: list[Grouping] = field(default_factory=list)  # those with a random intercept
    strata: list[Node] = field(default_factory=list)
    sets: Grouping = ()  # strata so many that they are groups, and no variables
    knots: Mapping[Node, Floats] = field(default_factory=dict)  # of each spline, once they are set

    @property
    def parts(self) -> list[Node]:
        atoms = (atom for term in self.terms for atom in term)
        return list(dict.fromkeys([self.response, *atoms, *self.offsets, *self.large_strata]))

    @property
    def large_strata(self) -> list[Node]:
        return [] if self.sets else self.strata

    @property
    def grouped_by(self) -> list[Grouping]:
        return [*self.groupings, self.sets] if self.sets else self.groupings

    @property
    def variables(self) -> list[str]:
        """The columns that it uses, less those that only form groups."""
        return names_in(*self.parts)

    @property
    def predictors(self) -> list[str]:
        return names_in(*self.parts[1:])

    @property
    def is_survival(self) -> bool:
        return is_special(self.response, "Surv")

    def only(self, *terms: Term, response: Node | None = None) -> "Formula":
        """A plain formula of some of its terms."""
        return Formula(response or Number(0), list(terms), True, [], knots=self.knots)


def is_special(node: Node, function: str) -> TypeGuard[Special]:
    return isinstance(node, Special) and node.function == function


def read_formula(text: str, resolve: Callable[[str], str], others: Sequence[str]) -> Formula:
    """`resolve` gives the column that a name stands for, and `.` stands for `others`."""
    response, right = (rename(side, resolve) for side in parse(text))
    taken = names_in(response, *(n for n in walk(right) if _is_bar(n) or is_special(n, "strata")))
    expander = _Expander([Name(name) for name in others if name not in taken])
    sets = expander.expand(right, keep=True)
    if not names_in(response):
        raise ModelError("The left of the formula must name a column.")
    if any(response in term for term in sets):
        raise ModelError(f"{response} is on both sides of the formula.")
    groupings, strata = _take_groups(sets)
    survival = is_special(response, "Surv")
    if not sets and (survival or not expander.intercept):
        raise ModelError("The formula has no terms.")
    order = {atom: place for place, atom in enumerate(expander.atoms)}
    terms = sorted((tuple(sorted(term, key=order.__getitem__)) for term in sets), key=len)
    intercept = expander.intercept or survival  # the baseline hazard stands for it
    return Formula(response, terms, intercept, expander.offsets, groupings, strata)


def rename(node: Node, resolve: Callable[[str], str]) -> Node:
    if isinstance(node, Name) and node.name != ".":
        return Name(resolve(node.name))
    if isinstance(node, Call):
        return replace(node, argument=rename(node.argument, resolve))
    if isinstance(node, Special):
        return replace(node, arguments=tuple((k, rename(n, resolve)) for k, n in node.arguments))
    if isinstance(node, Chain):
        rest = tuple((operator, rename(operand, resolve)) for operator, operand in node.rest)
        return Chain(rename(node.first, resolve), rest)
    return node


def _is_bar(node: Node) -> bool:
    return isinstance(node, Chain) and node.rest[0][0] == "|"


def _take_groups(terms: _Terms) -> tuple[list[Grouping], list[Node]]:
    """Take `(1 | g)` and `strata(g)` out of `terms`."""
    groupings, strata = list[Grouping](), list[Node]()
    for term in list(terms):
        for atom in (a for a in term if _is_bar(a) or is_special(a, "strata")):
            if len(term) > 1:
                raise ModelError(f"{atom} cannot be part of an interaction.")
            terms.remove(term)
            if isinstance(atom, Special):
                strata += [node for _, node in atom.arguments]
            else:
                groupings += _groupings(atom)
    return list({frozenset(each): each for each in groupings}.values()), strata


def _groupings(bar: Node) -> list[Grouping]:
    match bar:
        case Chain(Number(1), [("|", inside)]):
            expander = _Expander([])
            terms = expander.expand(inside, keep=True)
            if terms and all(isinstance(atom, Name) for atom in expander.atoms):
                return [tuple(names_in(*(a for a in expander.atoms if a in t))) for t in terms]
    raise ModelError(
        f"({bar}) is not understood. A random effect is an intercept for the values of a column: "
        "(1 | subject), or (1 | plate/subject) where one lies within the other."
    )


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
            case Call("(", inside) if _is_bar(inside):
                return [frozenset([inside])]
            case Chain() if _is_bar(node):
                raise ModelError("A random effect needs its brackets, as in x + (1 | subject).")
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
