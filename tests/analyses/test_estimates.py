import json

import pytest

from sublod.analyses.estimates import analyse
from sublod.analyses.models import read_model
from sublod.schemas.analyses import Analysis
from sublod.tables.reading import table_from_file
from tests.helpers import impute
from tests.reference.compare import assert_agrees_with_r, saved_imputations
from tests.reference.generate import HERE


@pytest.mark.parametrize(
    "r", json.loads((HERE / "pooling.json").read_text()), ids=lambda r: r["formula"]
)
def test_fits_pooling_and_d1_agree_with_mice(r):
    table, imputations = saved_imputations()
    model = read_model(Analysis(formula=r["formula"], family=r["family"]), 0, table, [])
    assert_agrees_with_r(analyse(model, table, imputations).model_dump(), r)


@pytest.mark.parametrize(
    "r", json.loads((HERE / "models.json").read_text()), ids=lambda r: r["formula"]
)
def test_complete_data_fits_agree_with_glm_coxph_lmer_and_glmer(r):
    table = table_from_file((HERE / "models.csv").read_bytes())
    (ours,) = impute(table, r["formula"], family=r["family"], m=2)[0].analyses
    rel = 1e-8 if not r["sds"] else 1e-5 if r["df"] else 1e-4
    assert [row.term for row in ours.pooled] == r["terms"]
    for key in ("estimate", "std_error"):
        assert [getattr(row, key) for row in ours.pooled] == pytest.approx(r[key], rel=rel)
    if r["df"]:
        adjusted = [v * (v + 1) / (v + 3) for v in r["df"]]
        assert [row.df for row in ours.pooled] == pytest.approx(adjusted, rel=1e-3)
    if r["sds"]:
        sds = [each.sd for each in ours.random] + [ours.sigma] * bool(r["df"])
        assert sorted(sds) == pytest.approx(r["sds"], rel=rel, abs=1e-5)
