"""Labels of rows and columns: matching them to a mapping's patterns, and telling what they mean."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

import numpy as np
import polars as pl

from sublod.stats.arrays import Bools

_WORDS = tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
_LABELS = re.compile(
    "|".join(f"(?P<{name}>{'|'.join(words)})" for name, words in _WORDS["labels"].items())
)
_CELLS = {name: re.compile("|".join(words)) for name, words in _WORDS["cells"].items()}
_BRACKET = re.compile(r"(?<=.)\s*[(\[][^()\[\]]*[)\]]\s*$")
_GAP = r"[\s_./-]"


def without_bracket(label: str) -> str:
    return _BRACKET.sub("", label) if label[-1:] in (")", "]") and len(label) < 300 else label


def squashed(label: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", label[:80].casefold()))


@lru_cache(maxsize=2**14)
def meaning(label: str) -> str | None:
    """A key of `labels` in words.toml."""
    found = _LABELS.fullmatch(squashed(without_bracket(label)))
    return found.lastgroup if found and "<" not in label and ">" not in label else None


def is_word(kind: str, cell: str) -> bool:
    """`kind` is a key of `cells` in words.toml."""
    return _CELLS[kind].match(squashed(without_bracket(cell))) is not None


def matching(texts: pl.Series | Sequence[str], patterns: Sequence[str]) -> Bools:
    """Letter case is ignored, and so are spaces, `_`, `.`, `/` and `-` between words."""
    if not patterns:
        return np.zeros(len(texts), dtype=bool)
    series = texts if isinstance(texts, pl.Series) else pl.Series(texts, dtype=pl.String)
    lowered = series.str.to_lowercase()
    found = (lowered.str.contains(_expression(each)).to_numpy() for each in patterns)
    matched: Bools = np.logical_or.reduce(list(found))
    return matched


def _expression(pattern: str) -> str:
    pieces = re.split(rf"(\*|(?<=[^\W\d_]){_GAP}+(?=[^\W\d_])|\s+)", pattern.strip().lower())
    pieces[::2] = map(pl.escape_regex, pieces[::2])
    pieces[1::2] = (".*" if each == "*" else f"{_GAP}*" for each in pieces[1::2])
    return f"(?s)^{''.join(pieces)}$"


def places_of(names: Sequence[str], pattern: str) -> list[int]:
    """A label that stands there exactly means nothing else."""
    exact = [place for place, name in enumerate(names) if name == pattern]
    return exact or np.flatnonzero(matching(names, [pattern])).tolist()
