"""What a spreadsheet shows for a number, where its format adds a lab's mark or leading zeros."""

import operator
import re
from dataclasses import dataclass
from functools import lru_cache

from sublod.tables.tokens import Kind, read_token

_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[([^\]]*)\]|[_*].|(general|e[-+]|.)', re.IGNORECASE)
_CONDITION = re.compile(r"(<=|>=|<>|<|>|=) *(-?\d*\.?\d+)")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "=": operator.eq, "<>": operator.ne,
}  # fmt: skip
_NO_MARKS = (Kind.NUMBER, Kind.INTERVAL, Kind.BLANK, Kind.MISSING, Kind.TEXT)


@dataclass
class _Section:
    """One of a format's parts between semicolons (ECMA-376, part 1, 18.8.31)."""

    condition: tuple[str, float] | None = None
    before: str = ""
    digits: str = ""
    after: str = ""

    def applies(self, number: float) -> bool:
        return not self.condition or bool(
            _COMPARISONS[self.condition[0]](number, self.condition[1])
        )


def shown(number: float, code: str) -> str:
    """The number keeps all its digits. Only marks such as `<` and `U` are taken from the format."""
    text = repr(number).removesuffix(".0")
    sections = _sections(code)
    section = next((each for each in sections if each.applies(number)), None)
    if section is None:
        return text
    if section.before or section.after:
        # A section for negative numbers shows no minus sign of its own accord.
        digits = text.removeprefix("-") if section.condition == ("<", 0) else text
        marked = " ".join(
            f"{section.before} {digits * bool(section.digits)} {section.after}".split()
        )
        if read_token(marked).kind not in _NO_MARKS or marked.startswith(("<", ">")):
            return marked
    return (
        text.zfill(len(section.digits))
        if text.isdigit() and not section.digits.strip("0")
        else text
    )


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    sections = [_Section()]
    for quoted, escaped, bracketed, bare in _PIECE.findall(code[:255]):
        section = sections[-1]
        if bare == ";":
            sections.append(_Section())
        elif condition := _CONDITION.fullmatch(bracketed):
            section.condition = condition[1], float(condition[2])
        elif bare and (len(bare) > 1 or bare in "0#?@" or (bare in ".," and section.digits)):
            section.digits += bare
        elif section.digits:
            section.after += quoted + escaped + bare
        else:
            section.before += quoted + escaped + bare
    sections = [each for each in sections[:3] if each.digits != "@" or len(sections) == 1]
    if len(sections) > 1 and not any(each.condition for each in sections):
        sections[0].condition = (">" if len(sections) > 2 else ">=", 0)
        sections[1].condition = ("<", 0)
    return sections
