"""What a column is for, where the user has not said."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from sublod.schemas.datasets import Role
from sublod.tables.cells import Cells
from sublod.tables.censoring import HIGH_MARKS, LOW_MARKS
from sublod.tables.filled import complete
from sublod.tables.table import Column, NumberColumn, TextColumn
from sublod.tables.tokens import Kind

MOST_LEVELS = 50
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])id$|^id[\W_]|barcode|^seqn$|(sample|pat|patient|subject)id)|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(
    r"((?P<sample>sample|specimen|subject|patient)|index|row|column \d+)([\W_]*(no|nr|number))?\W*",
    re.I,
)
_FLAG_NAME = re.compile(
    r"((?P<stem>.+?)([\W_]+|(?=[A-Z])|(?=cens)))?"
    r"(?i:cen|cens|censored|censor|flag|qual|qualifier|nd|bdl|nondetect|remark(code)?|status)"
)
_COMMENT_CODE = re.compile(r"(LB|UR)D(\w+)LC")  # NHANES: LBDBPBLC flags LBXBPB
_GENERAL_WORD = re.compile(r"(status|remark|flag|qual)$", re.IGNORECASE)
_MARK_OR_QUALIFIER = r"^[<>]|\d\s*(U|J|UJ)$"
_NUMBER_AND_UNIT = r"^[<>]?\s*-?(\d*[.,]\d+\s*|\d+\s+)[\pL%°][^\s\d-]*\d?$"
_MARKS = (*LOW_MARKS, *HIGH_MARKS, Kind.INTERVAL)
_NUMBERED = (Kind.NUMBER, Kind.BELOW, Kind.ABOVE, Kind.INTERVAL)


def holds_numbers(cells: Cells, is_result: bool) -> bool:
    """Whether a column is numeric. One that is partly numeric counts, and is then refused."""
    if not cells.has(Kind.TEXT):
        return is_result or not _numbers_are_labels(cells)
    numbered, text = cells.of(*_NUMBERED), cells.of(Kind.TEXT)
    if is_result and (numbered & ~np.isnan(cells.value)).any():
        return True
    if _ID_NAME.search(cells.name) or _COUNTER_NAME.fullmatch(cells.name):
        return False
    texts = cells.text.filter(text).unique()
    like_results = len(texts) > 10 or texts.str.contains(_MARK_OR_QUALIFIER).any()  # not "10 mg"
    with_units = like_results and texts.str.contains(_NUMBER_AND_UNIT).sum() > len(texts) / 2
    return bool(cells.text.filter(numbered).n_unique() >= len(texts) or with_units)


def _numbers_are_labels(cells: Cells) -> bool:
    if cells.has(*_MARKS) or not cells.has(Kind.NUMBER):
        return False
    present = cells.of(Kind.NUMBER)
    values = cells.value[present]
    whole, counter = (values == np.floor(values)).all(), _COUNTER_NAME.fullmatch(cells.name)
    if counter and (whole or counter["sample"]) and cells.text.filter(present).is_unique().all():
        return True
    # 007, or more digits than a float holds
    return bool(
        _ID_NAME.search(cells.name)
        or (whole and cells.text.str.contains(r"^(0\d+|\d{16,})$").any())
    )


def text_role(levels: int, present: int) -> Role:
    """Text in which few values repeat names the rows, and predicts nothing."""
    mostly_unique = (levels > 5 and 2 * levels > present) or (2 < levels == present)
    return "identifier" if levels > MOST_LEVELS or mostly_unique else "factor"


def undeclared_flags(columns: Sequence[Column], declared: Collection[str]) -> dict[str, str]:
    """Uncensored columns of numbers, each with a column that seems to mark its nondetects."""
    plain = [c.name for c in columns if isinstance(c, NumberColumn) and not c.is_censored]
    place = {column.name: index for index, column in enumerate(columns)}
    found: dict[str, str] = {}
    for flag in columns:
        named = _FLAG_NAME.fullmatch(flag.name)
        if flag.name not in declared and (coded := _COMMENT_CODE.fullmatch(flag.name)):
            found |= dict.fromkeys({f"{coded[1]}X{coded[2]}"} & {*plain}, flag.name)
        has_marks = isinstance(flag, TextColumn) and "<" in flag.levels
        if flag.name in declared or not (named or has_marks):
            continue
        if not 1 < len(np.unique(complete(flag, None))) <= 6:
            continue
        stem = named["stem"].casefold() if named and named["stem"] else ""
        others = [name for name in plain if name != flag.name]
        targets = [name for name in others if name.casefold() == stem]
        if not targets and stem and not _GENERAL_WORD.search(flag.name):
            targets = [name for name in others if name.casefold().startswith(stem)]
        if not targets and (has_marks or not (stem or _GENERAL_WORD.search(flag.name))):
            # A column of signs stands before its values, and any other flag after them.
            beside = place[flag.name] + (0.1 if has_marks else -0.1)
            targets = [name for name in others if abs(place[name] - beside) < 2]
            targets = sorted(targets, key=lambda name: abs(place[name] - beside))[:1]
        found |= dict.fromkeys(targets, flag.name)
    return found
