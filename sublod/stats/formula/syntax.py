"""From the text of a formula to a tree, and from a tree back to the name that R would give it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sublod.stats.errors import ModelError

DEEPEST = 40

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>(?:[^\W\d]|\.)[\w.]*)"
    r"|`(?P<quoted>[^`]+)`|(?P<text>\"[^\"]*\"|'[^']*')"
    r"|(?P<symbol>[<>=!]=|[-+*/:^()~<>|,=])|(?P<other>\S))",
)
_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"|": 1, **dict.fromkeys(COMPARISONS, 2), "+": 3, "-": 3, "*": 4, "/": 4, ":": 5, "^": 7}
_SIGN_BINDING = 6
_SPECIAL = ("ns", "Surv", "strata", "c")  # functions that may take several arguments


@dataclass(frozen=True)
class Name:
    name: str

    def __str__(self) -> str:
        return self.name if _PLAIN_NAME.fullmatch(self.name) else f"`{self.name}`"


@dataclass(frozen=True)
class Number:
    value: float

    def __str__(self) -> str:
        return f"{self.value:.15g}"


@dataclass(frozen=True)
class Text:
    text: str

    def __str__(self) -> str:
        return f'"{self.text}"'


@dataclass(frozen=True)
class Call:
    """A function of one argument. As in R, brackets and a minus sign count as functions."""

    function: str
    argument: "Node"

    def __str__(self) -> str:
        if self.function == "-":
            return f"-{self.argument}"
        return f"{self.function.rstrip('(')}({self.argument})"


@dataclass(frozen=True)
class Special:
    """A function that is no transformation of one column. An argument's name may be empty."""

    function: str
    arguments: tuple[tuple[str, "Node"], ...]

    def __str__(self) -> str:
        listed = (f"{name} = {node}" if name else str(node) for name, node in self.arguments)
        return f"{self.function}({', '.join(listed)})"

    def bind(self, *names: str) -> dict[str, "Node"]:
        """The arguments by name. Those without one take the free `names` in turn, as in R."""
        bound = {name: node for name, node in self.arguments if name}
        free = [name for name in names if name not in bound]
        bound |= dict(zip(free, (node for name, node in self.arguments if not name), strict=False))
        if len(bound) < len(self.arguments) or bound.keys() - names or names[0] not in bound:
            raise ModelError(f"{self} is not understood. {self.function} takes {', '.join(names)}.")
        return bound


@dataclass(frozen=True)
class Chain:
    """Operands joined, left to right, by operators that bind equally."""

    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]

    def __str__(self) -> str:
        tail = (f"{op}{node}" if op in "/^:" else f" {op} {node}" for op, node in self.rest)
        return f"{self.first}{''.join(tail)}"


Node = Name | Number | Text | Call | Special | Chain


def children(node: Node) -> list[Node]:
    if isinstance(node, Chain):
        return [node.first, *(operand for _, operand in node.rest)]
    if isinstance(node, Special):
        return [argument for _, argument in node.arguments]
    return [node.argument] if isinstance(node, Call) else []


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def names_in(*nodes: Node) -> list[str]:
    found = (part.name for node in nodes for part in walk(node) if isinstance(part, Name))
    return list(dict.fromkeys(found))


def parse(text: str) -> tuple[Node, Node]:
    """The two sides of `response ~ terms`."""
    parser = _Parser(text)
    response = parser.expression(0, 0)
    parser.expect("~")
    terms = parser.expression(0, 0)
    parser.expect("")
    return response, terms


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression(0, 0)
    parser.expect("")
    return node


class _Parser:
    """Precedence climbing, with R's precedences."""

    def __init__(self, text: str) -> None:
        matches = list(_TOKEN.finditer(text.rstrip()))
        self.tokens = [(str(m.lastgroup), m[str(m.lastgroup)]) for m in matches] + [("symbol", "")]
        self.ends = [m.end() for m in matches]
        self.at = 0

    def symbol(self) -> str | None:
        kind, text = self.tokens[self.at]
        return text if kind == "symbol" else None

    def surprise(self, wanted: str) -> ModelError:
        if self.at >= len(self.ends):
            return ModelError(f"The formula ends where {wanted} should follow.")
        return ModelError(
            f"The formula has {self.tokens[self.at][1]!r} at character {self.ends[self.at]}, where "
            f"{wanted} should be. A name with spaces or signs needs backticks: `Pb (ug/L)`."
        )

    def expect(self, symbol: str) -> None:
        if self.symbol() != symbol:
            raise self.surprise(repr(symbol) if symbol else "an operator or the end")
        self.at += 1

    def expression(self, weakest: int, depth: int) -> Node:
        if depth > DEEPEST:
            raise ModelError(f"The formula is nested more than {DEEPEST} deep.")
        node = self.operand(depth)
        while (binding := _BINDING.get(self.symbol() or "", 0)) > weakest:
            rest = []
            while _BINDING.get(operator := self.symbol() or "") == binding:
                self.at += 1
                # A power groups to the right, so its operand may hold further powers.
                rest.append((operator, self.expression(binding - (operator == "^"), depth + 1)))
            node = Chain(node, tuple(rest))
        return node

    def operand(self, depth: int) -> Node:
        kind, text = self.tokens[self.at]
        if kind == "other" or (kind == "symbol" and text not in ("(", "-", "+")):
            raise self.surprise("a name or a number")
        self.at += 1
        if kind == "number":
            return Number(float(text))
        if kind == "text":
            return Text(text[1:-1])
        if kind == "symbol" and text != "(":
            signed = self.expression(_SIGN_BINDING, depth + 1)
            return Call("-", signed) if text == "-" else signed
        if kind == "quoted" or (kind == "name" and self.symbol() != "("):
            return Name(text)
        self.at += kind == "name"
        arguments = [self.argument(depth)]
        while kind == "name" and self.symbol() == ",":
            self.at += 1
            arguments.append(self.argument(depth))
        self.expect(")")
        if text in _SPECIAL or len(arguments) > 1 or arguments[0][0]:
            return Special(text, tuple(arguments))
        return Call(text, arguments[0][1])

    def argument(self, depth: int) -> tuple[str, Node]:
        kind, name = self.tokens[self.at]
        named = kind == "name" and self.tokens[self.at + 1] == ("symbol", "=")
        self.at += 2 * named
        return name if named else "", self.expression(0, depth + 1)
