"""Flags and the two ends of results, which every layout turns into the same kinds of text."""

from collections.abc import Sequence

import polars as pl

from sublod.errors import InputError
from sublod.schemas.arrangement import FlagCodes
from sublod.schemas.datasets import Mapping
from sublod.tables.flags import NO, YES, is_yes_or_no


def joined_flags(flags: Sequence[tuple[str, pl.Series]], mapping: Mapping) -> pl.Series:
    for name, cells in flags:
        if mapping.flags == FlagCodes() and is_yes_or_no(cells.unique().head(8)):
            message = (
                f"{name!r} does not say which of its values marks a nondetect. "
                'List it, as in "flags": {"nondetect": [1]}.'
            )
            raise InputError("mapping_needed", message, field="flags", column=name)
    joined = flags[0][1]
    for _, cells in flags[1:]:
        joined = (joined + ";" + cells).str.strip_chars(";")
    return joined


def detection_flags(cells: pl.Series) -> pl.Series:
    """From answers to "detected?". Any other text is read as a flag."""
    meant = dict.fromkeys(NO, "ND") | dict.fromkeys(YES, "")
    return cells.str.to_lowercase().replace(meant)


def intervals(lower: pl.Series, upper: pl.Series) -> pl.Series:
    return "[" + lower + "; " + upper + "]"
