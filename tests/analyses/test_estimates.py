import json

import pytest

from sublod.analyses.estimates import analyse
from sublod.analyses.formulas import read_formulas
from sublod.schemas.jobs import Analysis
from tests.reference.compare import assert_agrees_with_r, saved_imputations
from tests.reference.generate import HERE


@pytest.mark.parametrize(
    "r", json.loads((HERE / "pooling.json").read_text()), ids=lambda r: r["formula"]
)
def test_fits_pooling_and_d1_agree_with_mice(r):
    table, imputations = saved_imputations()
    analyses = [Analysis(formula=r["formula"], family=r["family"])]
    (ours,) = analyse(analyses, read_formulas(analyses, table, []), table, imputations)
    assert_agrees_with_r(ours.model_dump(), r)
