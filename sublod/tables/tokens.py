"""What one cell of a lab's table says."""

import math
import re
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    NUMBER = 0
    BELOW = 1  # <0.5
    ABOVE = 2  # >100
    INTERVAL = 3  # [0.5; 2]
    NONDETECT = 4  # ND, with no number
    UNQUANTIFIED = 5  # <LOQ
    OVER_RANGE = 6  # >ULOQ
    BLANK = 7
    MISSING = 8  # NA
    TEXT = 9


class Token(NamedTuple):
    """A number is read twice, with a decimal point and with a decimal comma. NaN: it cannot be."""

    kind: Kind
    by_point: float = math.nan
    by_comma: float = math.nan
    upper: float = math.nan  # of an interval


_WORDS = {
    Kind.NONDETECT: "nd bdl bld blod <lod <llod <dl <mdl <nd notdetected nondetect "
    "nondetected undetected belowlod belowdetectionlimit",
    Kind.UNQUANTIFIED: "<loq <lloq <ql blq bloq bql dnq",
    Kind.OVER_RANGE: ">uloq >loq >ql alq aloq",
    Kind.MISSING: "na #na nan null missing",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_DASHES = ("-", "--", ".", "\N{EN DASH}", "\N{EM DASH}")
_IGNORED_IN_WORDS = re.compile(r"[\s./_-]")
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_SPELLINGS = _FULL_WIDTH | str.maketrans("\u2212\u2264\u2265\u00a0\u202f\u2009\u2019", "-<>   '")
_MARKED = re.compile(r"(?:(?:nd ?)?(<)|(>))=? *(.+)")
_INTERVAL = re.compile(r"\[([^;]*);([^;]*)\]")


def _number_pattern(point: str, other: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{point}]\d*)?|[{point}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:e[-+]?\d+)?", re.ASCII)


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")
_FROM_POINT, _FROM_COMMA = str.maketrans("", "", ", '"), str.maketrans(",", ".", ". '")


def read_token(text: str) -> Token:
    if not text:
        return Token(Kind.BLANK)
    plain = text.translate(_SPELLINGS).lower()
    if token := _numbered(Kind.NUMBER, plain):
        return token
    if (marked := _MARKED.fullmatch(plain)) and (
        token := _numbered(Kind.BELOW if marked[1] else Kind.ABOVE, marked[3])
    ):
        return token
    if ends := _INTERVAL.fullmatch(plain):
        lower, upper = _end(ends[1], -math.inf), _end(ends[2], math.inf)
        if not math.isnan(lower) and not math.isnan(upper):
            return Token(Kind.INTERVAL, lower, lower, upper)
    if plain in _DASHES:
        return Token(Kind.MISSING)
    return Token(_KIND_OF_WORD.get(_IGNORED_IN_WORDS.sub("", plain), Kind.TEXT))


def _numbered(kind: Kind, text: str) -> Token | None:
    by_point = float(text.translate(_FROM_POINT)) if _WITH_POINT.fullmatch(text) else math.nan
    by_comma = float(text.translate(_FROM_COMMA)) if _WITH_COMMA.fullmatch(text) else math.nan
    return (
        Token(kind, by_point, by_comma)
        if math.isfinite(by_point) or math.isfinite(by_comma)
        else None
    )


def _end(text: str, open_end: float) -> float:
    """The ends of an interval have no thousands separators, so either mark is the decimal one."""
    if not text.strip():
        return open_end
    token = _numbered(Kind.NUMBER, text.strip().replace(",", "."))
    return token.by_point if token else math.nan
