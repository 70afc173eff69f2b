"""The units that convert into each other: those that differ by a power of ten, and no others."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sublod.stats.arrays import Floats, Ints

_PREFIXES = {"k": 3, "": 0, "m": -3, "u": -6, "n": -9, "p": -12, "f": -15}
_AMOUNTS = ("g", "mol", "eq", "bq", "ci", "iu", "u", "s", "cfu", "mpn", "copies")
_PER = {
    "m3": ("l", 3), "l": ("l", 0), "dl": ("l", -1), "100ml": ("l", -1), "ml": ("l", -3),
    "ul": ("l", -6), "kg": ("g", 3), "100g": ("g", 2), "g": ("g", 0), "mg": ("g", -3),
    "m": ("m", 0), "cm": ("m", -2),
}  # fmt: skip
# Parts per million may be by mass or by volume, and ppt may be per thousand or per trillion.
_TABLE = {"ppm": ("parts", -6), "ppb": ("parts", -9)} | {
    f"{prefix}{amount}/{per}": (f"{amount}/{base}", power - size)
    for prefix, power in _PREFIXES.items()
    for amount in _AMOUNTS
    for per, (base, size) in _PER.items()
}
_MOLAR = re.compile(r"[munpf]M|[UNP]M|[unp]m(?=ol$)")  # mm and um are lengths
_PARTS = re.compile(r"([^\s/]+(?: ?/ ?(?:100 ?)?[^\s/,(]+)?)(.*)")
_LOOKS_LIKE_ONE = re.compile(
    r"%.*|pp[mbt].*|[a-z#]{1,6} ?/ ?(\d+ ?)?[a-z]{1,4}\d?( .*)?|(°|deg) ?[cf]|ntu|fnu|s\.?u\.?"
    r"|ph units?|[munc]m|m|ft|[munk]?g|mv|years?|days?"
)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$")


class Unit(NamedTuple):
    family: str
    power: int  # of ten


def _ascii(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\[\]{}]", "", text.replace("\N{GREEK CAPITAL LETTER MU}", "U")).strip()


@lru_cache(maxsize=4096)
def read_unit(text: str) -> Unit:
    """What follows a unit, as in `mg/L as N` or `mg/kg dry`, belongs to its family."""
    plain = _ascii(text)
    plain = f"{plain[0]}mol/l" if _MOLAR.fullmatch(plain) else plain
    plain = plain.lower().replace("mcg", "ug")
    if (parts := _PARTS.fullmatch(plain)) and (known := _TABLE.get(parts[1].replace(" ", ""))):
        return Unit(known[0] + "".join(parts[2].split()), known[1])
    return Unit("?" + "".join(plain.split()), 0)


def unwrapped(text: str) -> str:
    """`(mg/L)` as `mg/L`."""
    return whole[1] if (whole := _BRACKETED.match(text)) else text


def is_unit(text: str) -> bool:
    plain = _ascii(unwrapped(text[:40])).lower()
    return plain != "n/a" and _LOOKS_LIKE_ONE.fullmatch(plain) is not None


def unit_in(label: str) -> str:
    """The unit that ends a label such as `Lead (µg/L)`, if one does."""
    found = _BRACKETED.search(label[-60:])
    return found[1] if found and not read_unit(found[1]).family.startswith("?") else ""


def shifted(values: Floats, powers: Ints) -> Floats:
    """Times ten to the powers, so that 0.3 µg/L is the very number that 0.0003 mg/L is read as."""
    values, powers = (each.copy() for each in np.broadcast_arrays(values, powers))
    for power in np.unique(powers[powers != 0]).tolist():
        places = (powers == power) & np.isfinite(values)
        distinct, back = np.unique(values[places], return_inverse=True)
        rounded = [float(f"{each * 10.0**power:.15g}") for each in distinct.tolist()]
        values[places] = np.array(rounded)[back]
    return values
