"""What a lab's flags and qualifiers say about the results beside them."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from sublod.schemas.arrangement import FlagCodes
from sublod.schemas.datasets import Flag
from sublod.tables.as_text import cell_text
from sublod.tables.tokens import Kind, read_token

Meaning = Literal[
    "missing", "below", "above", "nondetect", "over_range", "unquantified", "estimated", "detect"
]
# Of a result's several flags, the earliest in this order counts.
_ORDER: tuple[Meaning, ...] = get_args(Meaning)
CENSORING = _ORDER[1:6]
YES, NO = {"1", "true", "yes", "y", "t", "x"}, {"0", "false", "no", "n", "f"}
REJECTED = {"R", "REJECTED"}  # to a validator; some labs write R for a rerun
_SIGNS: dict[Meaning, str] = {"below": r"<=?|≤|lt|less than", "above": r">=?|≥|gt|greater than"}
_USUAL: dict[Meaning, str] = _SIGNS | {
    "nondetect": r"u[jb]?[a-z]?[*^\d]*|[jbhd]u",
    "estimated": r"j[bhd+\-*\d]*|[bhd]j",
    "detect": r"=|valid|ok|detect|detected|quantified|in detection range",
}
_OF_TOKEN: dict[Kind, Meaning] = {
    Kind.BELOW: "below",
    Kind.NONDETECT: "nondetect",
    Kind.UNQUANTIFIED: "unquantified",
    Kind.OVER_RANGE: "over_range",
}
_BETWEEN_FLAGS = re.compile(r"\s*[;,|]\s*")


def _key(text: str) -> str:
    token = read_token(text)
    is_number = token.kind == Kind.NUMBER and text[-1:].isdigit()
    return repr(token.by_point) if is_number else "".join(text.casefold().split())


class FlagReader:
    """The user's codes come first. The usual ones hold too, except for an analyte's own `flag`."""

    def __init__(self, codes: FlagCodes | Flag) -> None:
        self.usual = isinstance(codes, FlagCodes)
        self.listed = {
            _key(cell_text(code)): meaning
            for meaning in _ORDER
            for code in getattr(codes, meaning, ())
        }

    def read(self, text: str) -> tuple[Meaning | None, list[str]]:
        """What a cell of flags means, and those of its flags that are not known."""
        parts = [text] if _key(text) in self.listed else _BETWEEN_FLAGS.split(text)
        meanings = {part: self._one(part) for part in parts if part or len(parts) == 1}
        unknown = [part for part, meaning in meanings.items() if not meaning and not _is_gap(part)]
        return _first(meanings.values()), unknown

    def _one(self, flag: str) -> Meaning | None:
        listed, usual = self.listed.get(_key(flag)), _usual(flag)
        if (listed, usual) in (("nondetect", "below"), ("over_range", "above")):
            return usual  # the number after a sign is its limit, whatever else is given
        return listed or (usual if self.usual else None)


def _usual(flag: str) -> Meaning | None:
    text = flag.casefold()
    for meaning, pattern in _USUAL.items():
        if re.fullmatch(pattern, text):
            return meaning
    letters = text.split()
    if len(letters) > 1 and all(len(each) <= 2 for each in letters):
        return _first(map(_usual, letters))
    token = read_token(flag)
    return None if any(map(str.isdigit, flag)) else _OF_TOKEN.get(token.kind)


def _first(meanings: Iterable[Meaning | None]) -> Meaning | None:
    return min((each for each in meanings if each), key=_ORDER.index, default=None)


def _is_gap(text: str) -> bool:
    return read_token(text).kind in (Kind.BLANK, Kind.MISSING)


def is_yes_or_no(flags: Iterable[str]) -> bool:
    """Whether flags say only yes and no, and so not which of the two marks a nondetect."""
    said = {flag.casefold().removesuffix(".0") for flag in flags if not _is_gap(flag)}
    return bool(said & YES) and said <= YES | NO | {"2"}
