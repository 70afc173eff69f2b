import numpy as np
import pytest

from benchmarks.designs import below_quantile
from benchmarks.literal import algorithm_3
from sublod.codec import pack
from sublod.errors import InputError
from sublod.examples.simulators import bumps, radio
from sublod.schemas.datasets import DatasetIn
from sublod.tables.reading import table_from_json
from tests.helpers import impute, make_table, notices

QUICK = {"response": "y", "burn_in": 1, "m": 2, "trees": 5}
DATA = bumps(np.random.default_rng(0), 120)
TABLE = table_from_json(DatasetIn(**DATA.dataset()))


@pytest.mark.parametrize("method", ["smi_knn", "smi_ld", "nmi"])
def test_chosen_cells_are_drawn_under_their_limits_and_the_rest_stay_at_s(method):
    result, imputations = impute(TABLE, "y ~ x1 + x2", method=method, **QUICK)
    selected = ~np.isnan(algorithm_3(np.where(DATA.censored, np.nan, DATA.x), 5, 0.2))
    chosen = DATA.censored if method == "nmi" else selected
    assert result.chosen_share == chosen.sum() / DATA.censored.sum()
    for j, fills in enumerate(imputations.columns):
        rows = DATA.censored[:, j]
        assert result.chosen[fills.name] == (np.flatnonzero(chosen[:, j]) + 1).tolist()
        drawn = chosen[rows, j]
        assert (fills.draws[:, drawn] < DATA.limits[rows][drawn]).all()
        assert (fills.draws[0, drawn] != fills.draws[1, drawn]).all()
        assert (fills.draws[:, ~drawn] == 0).all()

    (analysis,) = result.analyses
    each = [rows[1].estimate for rows in analysis.per_imputation]
    pooled = analysis.pooled[1]
    assert (pooled.estimate, pooled.spread) == pytest.approx((np.mean(each), np.std(each, ddof=1)))
    assert {pooled.std_error, pooled.ci_low, pooled.ci_high, pooled.p_value} == {None}
    assert "'auto'" in next(n.message for n in result.notices if n.code == "improper_imputation")
    assert 0 < result.diagnostics.acceptance_rate < 1
    assert len(result.diagnostics.iterations) == 3


def test_the_same_seed_gives_the_same_bytes():
    first, again, other = (pack(impute(TABLE, method="nmi", seed=s, **QUICK)) for s in (1, 1, 2))
    assert first == again != other


def test_the_fixed_value_can_be_set_and_no_choice_is_reported():
    result, imputations = impute(TABLE, method="smi_knn", o_min=1, fixed_value=-0.5, **QUICK)
    assert {value for fills in imputations.columns for value in fills.draws.flat} == {-0.5}
    assert "none_chosen" in notices(result)


def test_a_censored_or_categorical_response_is_filled_too():
    x = np.random.default_rng(0).lognormal(size=(2, 80))
    columns = {"a": below_quantile(x[0], 0.3), "b": below_quantile(x[1], 0.3)}
    table = make_table(columns | {"y": below_quantile(x.prod(axis=0), 0.4)})
    draws = impute(table, method="nmi", **QUICK)[1].by_name["y"].draws
    assert ((draws > 0) & (draws < table.by_name["y"].upper.min())).all()

    table = make_table(columns | {"y": ["", *np.where(x[0] > 1, "high", "low")[1:]]})
    assert set(impute(table, method="nmi", **QUICK)[1].by_name["y"].draws.flat) <= {0, 1}


def test_delta_is_estimated_from_the_detects():
    data = radio(np.random.default_rng(0), 300)
    dataset = data.dataset()
    del dataset["interference"]["delta"]
    table = table_from_json(DatasetIn(**dataset))
    assert table.reading.interference.delta == pytest.approx(data.delta, abs=0.05)
    assert "delta_estimated" in notices(table)
    assert (data.censored == np.array([c.unknown for c in table.columns[:-1]]).T).all()


def test_requests_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="needs a response"):
        impute(TABLE, method="nmi")
    with pytest.raises(ValueError, match="k is a setting of"):
        impute(TABLE, k=3)
    with pytest.raises(InputError, match="no column 'z'"):
        impute(TABLE, method="nmi", response="z")
