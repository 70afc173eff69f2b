import numpy as np
import pytest

from sublod.tables.filled import Fills, Imputations
from sublod.tables.table import TextColumn
from tests.helpers import csv_rows, make_table
from tests.reference.generate import HERE


def saved_imputations():
    rows = csv_rows((HERE / "stacked.csv").read_text())
    cells = {
        name: np.array([row[name] for row in rows]).reshape(6, -1) for name in list(rows[0])[2:]
    }
    table = make_table({name: values[0] for name, values in cells.items()}, missing_codes=["NA"])
    fills = []
    for column in table.columns:
        texts = cells[column.name][1:, column.unknown]
        if texts.size:
            read = column.levels.index if isinstance(column, TextColumn) else float
            draws = np.vectorize(read, otypes=[float])(texts)
            fills.append(Fills(column.name, draws, draws[0]))
    return table, Imputations(5, fills)


def assert_agrees_with_r(ours, theirs):
    """`ours` is one analysis of a result, and `theirs` one entry of pooling.R's output."""
    for row, expected in zip(ours["pooled"], theirs["pooled"], strict=True):
        assert row["term"] == expected["term"]
        for key in expected.keys() - {"term"}:
            assert row[key] == pytest.approx(expected[key], rel=1e-8, abs=1e-12), key
    first = [
        [row["estimate"], row["std_error"], row["p_value"]] for row in ours["per_imputation"][0]
    ]
    np.testing.assert_allclose(first, theirs["first"], rtol=1e-8, atol=1e-12)
    if theirs["d1"]:
        test = [ours["tests"][-1][key] for key in ("statistic", "df1", "df2", "p_value", "riv")]
        np.testing.assert_allclose(test, theirs["d1"], rtol=1e-8, atol=1e-12)
