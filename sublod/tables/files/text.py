"""Bytes as text."""

import math

import charset_normalizer

from sublod.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(data: bytes) -> str:
    # Its ranking by language takes short UTF-8 tables for Windows-1252, so our order decides.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        message = "The file is not xlsx, Parquet, or text in UTF-8, UTF-16 or Windows-1252."
        raise InputError("not_text", message)
    return str(match)
