"""A quick pass over delimited text, for what polars does not tell: how wide each row is."""

from dataclasses import dataclass

import numpy as np

from sublod import limits
from sublod.errors import InputError
from sublod.stats.arrays import Ints

_QUOTE, _LINE_END, _RETURN = b'"\n\r'
_BLOCK = 2**18  # bytes, which stay in the processor's cache


@dataclass(frozen=True)
class Scan:
    widths: Ints
    padded: bool  # some cell may start or end with a space of any kind


def scan_delimited(data: memoryview, separator: str) -> Scan | None:
    """None for quotes or line ends that break RFC 4180, which polars may misread in silence."""
    text, mark = np.frombuffer(data, np.uint8), ord(separator)
    if not len(text):
        return None
    bits, special, cells, marks = [], [], 0, 0
    for start in range(0, len(text), _BLOCK):
        block = text[start : start + _BLOCK]
        is_separator = block == mark
        bits.append(np.packbits(is_separator, bitorder="little"))
        # As signed bytes, all that is no ASCII is small too.
        special.append(start + np.flatnonzero((block.view(np.int8) <= _QUOTE) & ~is_separator))
        cells += int(np.count_nonzero(is_separator) + (text[special[-1]] == _LINE_END).sum())
        if cells > 2 * limits.CELLS:  # even if half of them stand inside quotes
            raise InputError("table_too_large", f"A table may have {limits.CELLS:,} cells.")
        if (marks := marks + len(special[-1])) > 3 * limits.CELLS:
            return None  # their places would take more memory than reading row by row
    places = np.concatenate(special)
    found = text[places]

    def are_among(where: Ints, *allowed: int) -> np.ndarray:
        return np.isin(text[where.clip(0, len(text) - 1)], allowed)

    quotes, edges = places[found == _QUOTE], (mark, _QUOTE, _LINE_END, _RETURN)
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    returns_end_lines = are_among(places[found == _RETURN] + 1, _LINE_END).all()
    if len(quotes) % 2 or not are_among(outside, *edges).all() or not returns_end_lines:
        return None

    ends = np.append(places[found == _LINE_END], len(text))
    separators, breaks = _count_before(bits, ends), len(ends)
    if len(quotes):
        quoted = np.diff(_count_before(bits, quotes))[::2].cumsum()
        passed = np.searchsorted(quotes, ends)
        separators = (separators - np.append(0, quoted)[passed // 2])[passed % 2 == 0]
    spaces = places[~np.isin(found, edges)]
    padded = are_among(np.concatenate([spaces - 1, spaces + 1]), *edges).any()
    padded |= len(separators) < breaks or bool(np.isin([0, len(text) - 1], spaces).any())
    return Scan(np.diff(separators, prepend=0) + 1, bool(padded))


def _count_before(bits: list[np.ndarray], places: Ints) -> Ints:
    """The bits that are set before each place, counted by whole words."""
    size = sum(map(len, bits))
    words = np.concatenate([*bits, np.zeros(16 - size % 8, np.uint8)]).view("<u8")
    whole = np.append(0, np.bitwise_count(words).cumsum(dtype=np.int64))
    lower = (np.uint64(1) << (places & 63).astype(np.uint64)) - np.uint64(1)
    return np.asarray(whole[places >> 6] + np.bitwise_count(words[places >> 6] & lower))
