import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sublod
from benchmarks.services import free_port
from tests.helpers import WELLS, examples_of

FORMULA = "log(lead) ~ log(zinc) + land_use"


def test_frames_files_and_the_service_give_one_result(api):
    with sublod.Client(api.url) as client:
        job = client.submit(
            "impute", dataset=client.upload(WELLS).id, seed=1, analyses=[{"formula": FORMULA}]
        )
        expected = client.wait(job.id).result
    for data in (
        WELLS,
        pd.read_csv(WELLS),
        pd.read_csv(WELLS).convert_dtypes(),
        pl.read_csv(WELLS, infer_schema=False),
    ):
        outcome = sublod.impute(data, FORMULA, seed=1)
        assert outcome.result == expected
        assert isinstance(
            outcome.estimates(), pd.DataFrame if isinstance(data, pd.DataFrame) else pl.DataFrame
        )


def test_a_pandas_frame_keeps_its_index_and_is_not_changed():
    frame = pd.DataFrame(
        {"x": [1.5, "<1", None, 2.5, 4, np.float64(3)], "z": [1, 0.2, 3, 2, 5, 4.5]},
        index=list("uvwxyz"),
    )
    before = frame.copy()
    filled = sublod.impute(frame, m=3, analytes={"z": {"lod": 0.5}}).completed()
    assert (0 < filled.loc["v", "x"] < 1, 0 < filled.loc["v", "z"] < 0.5, filled.loc["z", "x"]) == (
        True,
        True,
        3,
    )
    assert frame.equals(before)


def test_a_saved_job_can_be_loaded_and_built_on(tmp_path):
    imputed = sublod.impute(WELLS, FORMULA, seed=1)
    imputed.save(tmp_path / "job.sublod")
    pooled = sublod.pool(sublod.load(tmp_path / "job.sublod"), FORMULA)
    assert pooled.result.analyses[0].pooled == imputed.result.analyses[0].pooled
    with pytest.raises(sublod.InputError, match="no job"):
        sublod.load(WELLS)


@pytest.mark.parametrize(
    ("options", "word"), [({"iteration": 3}, "iteration"), ({"formula": "led ~ zinc"}, "'led'")]
)
def test_mistakes_are_named(options, word):
    with pytest.raises(sublod.InputError, match=word):
        sublod.impute(WELLS, **options)


def test_confidence_holds_for_all_that_a_job_is_asked():
    result = sublod.impute(WELLS, "lead ~ zinc", derived=[{"of": "lead"}], confidence=0.9).result
    assert [each.confidence for each in (*result.analyses, *result.derived)] == [0.9, 0.9]
    with pytest.raises(sublod.InputError, match="confidence belongs to an analysis"):
        sublod.impute(WELLS, confidence=0.9)
    with pytest.raises(sublod.InputError, match="family"):
        sublod.impute(WELLS, family="binomial")


def test_a_later_analysis_is_compatible_only_if_its_response_was_modelled():
    first = sublod.impute(WELLS, "log(lead) ~ I(log(zinc)^2)", m=4, iterations=5)
    later = sublod.pool(first, ["log(lead) ~ I(log(zinc)^2)", "log(cadmium) ~ 1"]).result
    assert "imputed_again" not in [notice.code for notice in later.notices]
    assert [each.imputation.compatible for each in later.analyses] == [True, False]


def test_the_client_tells_a_refusal_from_silence(api):
    with sublod.Client(api.url) as client, pytest.raises(sublod.ServiceError) as refused:
        client.upload(b"x\n1\nND")
    with (
        sublod.Client(f"http://127.0.0.1:{free_port()}") as client,
        pytest.raises(sublod.ServiceError) as silent,
    ):
        client.job("0" * 32)
    assert [each.value.problem.code for each in (refused, silent)] == [
        "missing_limit",
        "unreachable",
    ]


@pytest.fixture
def exposures(rng):
    logs = rng.standard_normal((300, 1)) + 0.4 * rng.standard_normal((300, 4))
    return pd.DataFrame(np.exp(logs).clip(min=1), columns=list("abcd")), logs


def test_the_transformer_beats_half_the_limit_inside_a_pipeline(exposures):
    (frame, logs), imputer = exposures, sublod.CensoredImputer({"*": {"lod": 1}})
    halve = FunctionTransformer(lambda x: x.mask(x <= 1, 0.5))
    ours, theirs = (
        cross_val_score(
            make_pipeline(step, FunctionTransformer(np.log), LinearRegression()),
            frame,
            logs[:, 0],
            cv=3,
        ).mean()
        for step in (imputer, halve)
    )
    assert ours > theirs


def test_new_rows_are_filled_each_on_its_own_and_within_their_limits(exposures):
    frame = exposures[0].assign(site=["north", "south"] * 150)
    imputer = sublod.CensoredImputer({"*": {"lod": 1}}).fit(frame[:200])
    new = pd.DataFrame(
        {"a": ["ND", "<3", ">9"], "b": [1, 2, None], "c": 2.0, "d": 1.5, "site": "west"}
    )
    filled = imputer.transform(new)
    assert filled["a"].between([0, 0, 9], [1, 3, np.inf], inclusive="neither").all()
    assert 0 < filled["b"][0] < 1
    assert (filled["c"].tolist(), filled["site"].tolist()) == ([2] * 3, ["west"] * 3)
    assert imputer.transform(new[1:2]).equals(filled[1:2])
    numbers = exposures[0].to_numpy()
    assert clone(imputer).fit_transform(numbers) == pytest.approx(
        clone(imputer).fit_transform(pl.from_numpy(numbers)).to_numpy()
    )


def test_the_python_page_runs_as_it_is_written(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wells.csv").write_bytes(WELLS.read_bytes())
    (tmp_path / "page.py").write_text(
        examples_of("python.md", "python").replace("http://127.0.0.1:8000", api.url)
    )
    runpy.run_path("page.py")
    assert {"report.html", "results.xlsx"} <= {path.name for path in tmp_path.iterdir()}
