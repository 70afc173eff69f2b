"""The levels of a factor, where people have typed one level in several ways."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import numpy as np

from sublod.schemas.common import Notice
from sublod.tables.table import TextColumn, name_list

_LONGEST_CODE = 2  # in a code this short, case may carry meaning, as in the genotypes Aa and aa
_WORDS_FOR_GAPS = ("NA", "N/A", "NAN", "NULL")
# As a spreadsheet or JSON writes a number. Neither writes 007, 7 B or 1E3, so those are labels.
_NUMBER = re.compile(r"[-+]?(?=\.?\d)(0|[1-9]\d*)?(\.\d*)?([eE][-+]\d{1,3})?", re.ASCII)


def _plain(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split()).removesuffix(".")


def _number(level: str) -> Decimal | None:
    """Exact, as long codes may differ in digits that no float holds."""
    return Decimal(level) if _NUMBER.fullmatch(level) else None


def find_level(text: str, levels: list[str]) -> int | None:
    """The place of the level that `text` spells, by the rule that merges spellings."""
    if text in levels:
        return levels.index(text)
    if (number := _number(text)) is not None:  # 1.0 is 1, unless two levels are
        same = [place for place, level in enumerate(levels) if _number(level) == number]
        return same[0] if len(same) == 1 else None
    alike = [place for place, level in enumerate(levels) if _plain(level) == _plain(text)]
    return alike[0] if alike and len(_plain(text)) > _LONGEST_CODE else None


def tidy_levels(column: TextColumn) -> tuple[TextColumn, list[Notice]]:
    """Merge spellings that differ in case, spaces or a closing full stop into the commonest."""
    spellings = defaultdict(list)
    for code, level in enumerate(column.levels):
        spellings[_plain(level)].append(code)
    counts = np.bincount(column.codes[~column.unknown])
    labels, findings = list(column.levels), []
    for plain, codes in spellings.items():
        listed = name_list([column.levels[code] for code in codes])
        if len(codes) > 1 and len(plain) <= _LONGEST_CODE:
            findings.append(("levels_differ_in_case", f"{listed} are kept as different levels."))
        elif len(codes) > 1:
            commonest = column.levels[max(codes, key=lambda code: counts[code])]
            findings.append(("levels_merged", f"{listed} were all read as {commonest!r}."))
            for code in codes:
                labels[code] = commonest
        if plain.upper() in _WORDS_FOR_GAPS:
            advice = "If it marks gaps, list it under missing_codes."
            findings.append(("na_is_a_level", f"{listed} is kept as a level. {advice}"))
    levels = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    recoded = np.array([*(levels[label] for label in labels), -1])[column.codes]
    return replace(column, codes=recoded, levels=list(levels)), [
        Notice(code=code, message=f"{column.name}: {message}", columns=[column.name])
        for code, message in findings
    ]
