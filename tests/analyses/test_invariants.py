"""What holds for every method, on random tables with every kind of cell."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.designs import reported
from sublod.analyses.methods import METHODS
from sublod.codec import pack
from sublod.tables.table import NumberColumn
from tests.helpers import completed_csv, csv_rows, impute, make_table, stacked_csv

pytestmark = pytest.mark.parametrize("method", METHODS)
QUICK = {"m": 4, "iterations": 6}
shapes = st.tuples(
    st.integers(0, 2**32),
    st.integers(4, 60),
    st.integers(1, 8),
    st.floats(0, 0.9),
    st.floats(0, 0.999),
)


def random_table(shape, unit=1.0):
    seed, n, width, censored, correlation = shape
    rng = np.random.default_rng(seed)
    common = rng.normal(size=n)
    columns = {"id": [f"s{i}" for i in range(n)], "site": rng.choice(["a", "b", "c", ""], n)}
    for j in range(width):
        values = correlation**0.5 * common + (1 - correlation) ** 0.5 * rng.normal(size=n)
        values = unit * (np.exp(values) if rng.random() < 0.7 else values)
        lod = np.quantile(values, rng.choice([0.5, 1], n) * censored) - unit * 1e-6
        cells = reported(values, lod, np.quantile(values, 0.95) + unit * 1e-6)
        for row in rng.choice(n, n // 8):
            interval = {"lower": values[row] - unit * 0.01, "upper": values[row] + unit * 0.2}
            cells[row] = interval if rng.random() < 0.5 else None
        columns[f"v{j}"] = cells
    return make_table(columns)


@given(shapes)
def test_fills_are_finite_inside_their_intervals_and_all_different(method, shape):
    table = random_table(shape)
    result, imputations = impute(table, method=method, **QUICK)
    left = {name for n in result.notices if n.code == "not_estimable" for name in n.columns}
    for column in table.columns:
        if not isinstance(column, NumberColumn) or not column.unknown.any() or column.name in left:
            continue
        fills = imputations.by_name[column.name]
        values = np.vstack([fills.draws, fills.best])
        assert (column.lower[column.unknown] < values).all()
        assert (values < column.upper[column.unknown]).all()
        censored = fills.draws[:, column.censored[column.unknown]]
        assert len(np.unique(censored)) == censored.size
        if (column.upper > 0).all() and not (column.lower[np.isfinite(column.lower)] < 0).any():
            assert (values > 0).all()


@settings(max_examples=30)
@given(shapes)
def test_known_cells_rows_and_columns_are_untouched(method, shape):
    table = random_table(shape)
    _, imputations = impute(table, method=method, **QUICK)
    for file in (stacked_csv(table, imputations, False), completed_csv(table, imputations)):
        rows = csv_rows(file.decode())
        assert [name for name in rows[0] if name[0] != "."] == list(table.by_name)
        for column in table.columns:
            written = np.array([row[column.name] for row in rows]).reshape(-1, table.n_rows)
            known = written[:, ~column.unknown]
            if isinstance(column, NumberColumn):
                assert (known.astype(float) == column.detected).all()
            else:
                assert (known == np.array(column.levels, str)[column.codes[~column.unknown]]).all()


@settings(max_examples=50)
@given(shapes, st.sampled_from([1e-9, 1e-3, 1e6]))
def test_a_change_of_units_changes_only_the_units(method, shape, unit):
    _, plain = impute(random_table(shape), method=method, **QUICK)
    _, scaled = impute(random_table(shape, unit), method=method, **QUICK)
    for before, after in zip(plain.columns, scaled.columns, strict=True):
        factor = 1 if before.name == "site" else unit
        np.testing.assert_allclose(after.draws / factor, before.draws, rtol=1e-4, atol=1e-6)


@settings(max_examples=15)
@given(shapes)
def test_the_same_seed_gives_the_same_bytes(method, shape):
    table = random_table(shape)
    first, again, other = (impute(table, method=method, seed=seed, **QUICK) for seed in (1, 1, 2))
    assert pack(first) == pack(again)
    assert not first[1].columns or pack(first[1]) != pack(other[1])
