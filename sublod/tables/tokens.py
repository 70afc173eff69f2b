"""What one cell of a lab's table says."""

import math
import re
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    NUMBER = 0
    BELOW = 1  # <0.5, or <RL: under a reporting limit, detected or not
    ABOVE = 2  # >100
    INTERVAL = 3  # [0.5; 2]
    NONDETECT = 4  # ND, or 0.5 U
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
    "nondetected undetected nonedetected belowlod belowdetection belowdetectionlimit "
    "belowdetectionrange belowfitcurverange <detectionlimit <ld <ng <nwg nn oor< <oor",
    Kind.BELOW: "<rl <mrl <lor <pql <rdl <ldr brl belowreportinglimit",
    Kind.UNQUANTIFIED: "<loq <lloq <ql blq bloq bql dnq <lq <bg belowloq",
    Kind.OVER_RANGE: ">uloq >loq >ql >ul alq aloq oor> >oor overrange tntc "
    "abovedetectionrange abovefitcurverange",
    Kind.MISSING: "na #na nan null missing nt ns nm nottested notsampled notmeasured "
    "notanalysed notanalyzed notreported",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_DASHES = ("-", "--", "---", ".", "\N{EN DASH}", "\N{EM DASH}")
_IGNORED_IN_WORDS = re.compile(r"[\s./_-]")
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_SPELLINGS = _FULL_WIDTH | str.maketrans("\u2212\u2264\u2265\u00a0\u202f\u2009\u2019", "-<>   '")
_NUMBER = r"([-+.,\d][-+.,\d e']*?)"
_MARKS = [
    (kind, re.compile(pattern.replace("#", _NUMBER)))
    for kind, pattern in (
        (Kind.BELOW, r"(?:n\.?d\.? ?)?<=? *#(?: ?u[jb]?)?"),
        (Kind.BELOW, r"(?:n\.?d\.?|bdl|<lod|<mdl) ?[(\[] ?<? ?# ?[)\]]"),
        (Kind.ABOVE, r">=? *#"),
        (Kind.NONDETECT, r"# *(?:u[jb]?|nd)"),
        (Kind.NUMBER, r"#(?: *j[bdh+-]?| +[bdeh]j?)"),
        (Kind.NUMBER, r"= *#"),
    )
]
# Surely no token: names such as S-12, dates and times. A test of this is quick on many cells.
LABEL = r"^(?:[AC-MO-Zac-mo-z]|[BNbn][^.Dd]).*[0-9]|^[0-9]+[-/:][0-9]"
_LONGEST = 100  # of a cell that is more than text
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
    if len(text) > _LONGEST:
        return Token(Kind.TEXT)
    plain = text.translate(_SPELLINGS).lower()
    if token := _numbered(Kind.NUMBER, plain):
        return token
    for kind, pattern in _MARKS:
        if (marked := pattern.fullmatch(plain)) and (token := _numbered(kind, marked[1].strip())):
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
    if text.strip() in ("", "na", "nan", "n/a", "null", "-", str(open_end)):
        return open_end
    token = _numbered(Kind.NUMBER, text.strip().replace(",", "."))
    return token.by_point if token else math.nan
