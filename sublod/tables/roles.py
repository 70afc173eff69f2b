"""What a column is for, where the user has not said."""

import re

import numpy as np

from sublod.schemas.datasets import Role
from sublod.tables.cells import Cells
from sublod.tables.tokens import Kind

MOST_LEVELS = 50
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])id$|^id[\W_]|barcode|(sample|pat|patient|subject)id)|[a-z]I[dD]$"
)
_COUNTER_NAME = re.compile(
    r"(sample|specimen|subject|patient|index|row|column \d+)([\W_]*(no|nr|number))?\W*", re.I
)
_FLAG_NAME = r"[\W_]*(cen|cens|censored|censor|flag|qual|qualifier|nd|bdl|remark|status)"
_SUMMARY_ROW = r"(?i)^(l?lo[dq]|uloq|mdl|dl|detection limit|total|sum|mean|average):?$"
_NUMBER_AND_UNIT = r"^[<>]?\s*-?(\d*[.,]\d+\s*|\d+\s+)[\pL%°][^\s\d-]*\d?$"
_NUMBERED = (Kind.NUMBER, Kind.BELOW, Kind.ABOVE, Kind.INTERVAL)


def holds_numbers(cells: Cells) -> bool:
    """Whether a column is numeric. One that is partly numeric counts, and is then refused."""
    numbered, text = cells.of(*_NUMBERED), cells.of(Kind.TEXT)
    if not text.any():
        return not _numbers_are_labels(cells)
    if _ID_NAME.search(cells.name) or _COUNTER_NAME.fullmatch(cells.name):
        return False
    texts = cells.text.filter(text).unique()
    with_units = len(texts) > 10 and texts.str.contains(_NUMBER_AND_UNIT).sum() > len(texts) / 2
    return bool(cells.text.filter(numbered).n_unique() >= len(texts) or with_units)


def _numbers_are_labels(cells: Cells) -> bool:
    present = ~cells.of(Kind.BLANK, Kind.MISSING)
    values = cells.value[present]
    if not len(values) or cells.kind[present].any() or (values % 1).any():
        return False
    return bool(
        _ID_NAME.search(cells.name)
        or (_COUNTER_NAME.fullmatch(cells.name) and len(np.unique(values)) == len(values))
        or cells.text.str.contains(r"^(0\d+|\d{16,})$").any()  # 007, or too long for a float
    )


def text_role(levels: int, present: int) -> Role:
    """Text in which few values repeat names the rows, and predicts nothing."""
    mostly_unique = (levels > 5 and 2 * levels > present) or (2 < levels == present)
    return "identifier" if levels > MOST_LEVELS or mostly_unique else "factor"


def refuse_summary_rows(first: Cells) -> None:
    """A row of limits or totals, at the top or bottom of a table, would pass for a sample."""
    labelled = first.text.str.contains(_SUMMARY_ROW).to_numpy() & first.text.is_unique().to_numpy()
    labelled[3:-3] = False
    first.refuse(
        labelled,
        "summary_row",
        "{} looks like a row of limits or totals. Remove it and give limits under analytes. "
        "If it is a sample, give this column a role under roles.",
    )


def flagged_name(name: str) -> str | None:
    """For `LiverCen`, the name `liver` whose nondetects it seems to mark."""
    found = re.fullmatch(f"(.+?){_FLAG_NAME}", name, re.IGNORECASE)
    return found[1].casefold() if found else None
