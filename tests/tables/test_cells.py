import polars as pl
import pytest

from sublod.tables.cells import encode

IDS = [f"S{number}" for number in range(60_000)]


@pytest.mark.parametrize("texts", [IDS, [*IDS, "S1"], ["a"] * 3, ["b", "a", "b"], []])
def test_texts_are_coded_in_order_of_first_appearance(texts):
    codes, levels = encode(pl.Series(texts, dtype=pl.String))
    assert levels == list(dict.fromkeys(texts))
    assert [levels[code] for code in codes] == texts
