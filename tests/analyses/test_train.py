import json
from functools import cache

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from benchmarks.designs import below_quantile, reported
from benchmarks.direct import predict_here, run_here
from benchmarks.prediction import forest_predictions
from sublod.errors import InputError
from sublod.examples.simulators import bumps, radio
from sublod.schemas.datasets import DatasetIn
from sublod.schemas.jobs import TrainOptions
from sublod.tables.reading import table_from_json
from tests.helpers import codes, make_table

QUICK = {"burn_in": 1, "m": 1, "trees": 3}
NEW = bumps(np.random.default_rng(1), 40).dataset()["columns"]


def train(table, **options):
    outputs = run_here(TrainOptions(kind="train", response="y", seed=1, **QUICK, **options), table)
    return json.loads(outputs["result"]), outputs


def predict(model, columns, **options):
    columns = {name: np.asarray(cells, dtype=object).tolist() for name, cells in columns.items()}
    return json.loads(predict_here(model, DatasetIn(columns=columns), **options)["result"])


@cache
def on_bumps(method):
    data = bumps(np.random.default_rng(0), 100).dataset()
    return train(table_from_json(DatasetIn(**data)), method=method)


def test_auto_beats_a_forest_on_new_rows_and_knows_its_error():
    rng = np.random.default_rng(0)
    old, new = radio(rng, 300), radio(rng, 1500)
    result, model = train(table_from_json(DatasetIn(**old.dataset())))
    answer = predict(model, new.dataset()["columns"])
    ours, *forests = ((answer["predictions"], *forest_predictions(old, new)) - new.y) ** 2
    assert ours.mean() < 0.7 * np.mean(forests, axis=1).min()
    assert 0.5 < result["held_out_mse"] / ours.mean() < 2
    assert 0.86 < np.mean((answer["lower"] <= new.y) & (new.y <= answer["upper"])) < 0.95

    errors = {each["method"]: each["held_out_mse"] for each in result["candidates"]}
    assert errors.keys() >= {"ni", "nmi", "smi_knn", "smi_ld", "extra_trees"}
    assert result["held_out_mse"] < 1.05 * min(errors.values())
    assert sum(each["weight"] for each in result["candidates"]) == pytest.approx(1)


def test_imputing_against_the_response_cannot_flatter_the_error():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": below_quantile(rng.lognormal(size=150), 0.7) for j in range(3)}
    result, _ = train(make_table(columns | {"y": rng.normal(size=150)}), method="nmi")
    assert result["held_out_mse"] > result["baseline_mse"]
    assert "no_predictive_gain" in codes(result)


@pytest.mark.parametrize("method", ["auto", "ni", "nmi", "smi_knn"])
def test_a_row_gets_one_answer_whatever_comes_with_it(method, monkeypatch):
    _, model = on_bumps(method)
    monkeypatch.setattr(RandomForestRegressor, "fit", None)  # nothing is fitted again

    def answers(rows, **changes):
        columns = {name: [cells[row] for row in rows] for name, cells in NEW.items()} | changes
        result = predict(model, {name: cells for name, cells in columns.items() if cells})
        return list(zip(result["predictions"], result["lower"], result["upper"], strict=True))

    together = answers(range(40))
    assert [answers([row])[0] for row in (0, 17, 39)] == [together[row] for row in (0, 17, 39)]
    assert answers(range(39, -1, -1)) == together[::-1]
    assert answers(range(40), y=None) == answers(range(40), y=[1e9] * 39 + ["?"]) == together


def test_new_rows_that_do_not_fit_the_model_are_refused_or_flagged():
    _, model = on_bumps("ni")
    with pytest.raises(InputError, match="needs 'x3'"):
        predict(model, {name: cells for name, cells in NEW.items() if name != "x3"})
    with pytest.raises(InputError, match=r"at most 0\.98"):
        predict(model, NEW, confidence=0.999)
    assert "outside_training_range" in codes(predict(model, NEW | {"x1": [50.0] * 40}))
    shouted = {name.upper(): cells for name, cells in reversed(NEW.items())}
    assert predict(model, shouted)["predictions"] == predict(model, NEW)["predictions"]


def lab(rng, n):
    x, site = rng.normal(size=(2, n)), rng.choice(["north", "south"], n)
    columns = {"a": reported(np.exp(x[0]), 0.5), "b": reported(np.exp(x[1]), 0.5), "site": site}
    return columns, x[0] + (site == "south")


def test_a_censored_response_is_predicted_below_its_limit():
    rng = np.random.default_rng(0)
    (columns, signal), (new, truth) = lab(rng, 200), lab(rng, 1000)
    result, model = train(make_table(columns | {"y": reported(rng.normal(signal, 0.3) + 5, 5.3)}))
    predicted, low = np.array(predict(model, new)["predictions"]) - 5, truth < 0.3
    assert "censored_response" in codes(result)
    assert np.mean((predicted - truth)[low] ** 2) < 0.35 * np.mean((0.3 - truth[low]) ** 2)


def test_classes_get_probabilities_and_sets():
    rng = np.random.default_rng(0)
    (columns, signal), (new, truth) = lab(rng, 200), lab(rng, 1000)
    seen, unseen = (np.where(rng.normal(s, 0.5) > 0.5, "high", "low") for s in (signal, truth))
    result, model = train(make_table(columns | {"y": seen}))
    answer = predict(model, new)
    assert result["classes"] == ["high", "low"]
    assert np.mean(answer["labels"] == unseen) > 0.8
    np.testing.assert_allclose(np.sum(list(answer["probabilities"].values()), axis=0), 1)
    assert np.mean([y in each for y, each in zip(unseen, answer["sets"], strict=True)]) > 0.86
    with pytest.raises(InputError, match="not 'west'"):
        predict(model, new | {"site": ["west"] * 1000})


def test_other_limits_in_new_rows_do_no_harm():
    rng = np.random.default_rng(3)
    old, new = np.exp(rng.normal(size=(2, 2, 150)))
    columns = {"a": reported(old[0], 0.7), "b": old[1], "y": np.log(old).sum(axis=0) ** 2}
    _, model = train(make_table(columns))

    def error(limit):
        answer = predict(model, {"a": reported(new[0], limit), "b": new[1]})
        return np.mean((answer["predictions"] - np.log(new).sum(axis=0) ** 2) ** 2)

    assert error(0.1) < 1.1 * error(0.7)
    for limit, found in ((0.7, []), (3, ["outside_training_range"])):
        assert codes(predict(model, {"a": [f"<{limit}"], "b": [1]})) == found


def test_new_cells_are_read_as_the_training_table_was():
    x = np.random.default_rng(0).lognormal(size=60)
    cells = np.where(x < 0.5, "<0,5", np.where(x < 2, "<2", x.round(1).astype(str)))
    columns = {"a": cells, "b": x.round(2), "f": 1 * (x > 3), "g": ["1.0", "2.50"] * 30, "y": x}
    analytes = {"a": {"lod": 0.5, "loq": 2}, "b": {"flag": {"column": "f", "nondetect": [1]}}}
    table = make_table(columns, analytes=analytes, decimal=",", roles={"g": "factor"})
    _, model = train(table, method="ni")

    def one(a, **changes):
        row = {"a": [a], "b": [1], "f": [0], "g": ["1"], "unused": ["ND"]} | changes
        return predict(model, {name: cells for name, cells in row.items() if cells})

    assert one("<2")["predictions"] == one("<LOQ")["predictions"] != one("<0,5")["predictions"]
    assert one("5.200")["predictions"] == one(5200)["predictions"] != one(5.2)["predictions"]
    assert "values_at_limit" not in codes(one(0.3))
    with pytest.raises(InputError, match="'f', which flags 'b'"):
        one(3, f=None)


def test_limits_that_depend_on_the_response_or_on_other_rows_are_refused():
    data = bumps(np.random.default_rng(0), 50).dataset()
    with pytest.raises(InputError, match="would give it away"):
        train(table_from_json(DatasetIn(**data | {"interference": {"columns": ["x1", "y"]}})))
    for columns, delta in ((["x1", "y"], 0.15), (["x1", "x2"], None)):
        rows = DatasetIn(**data | {"interference": {"columns": columns, "delta": delta}})
        with pytest.raises(InputError, match="Upload it with"):
            predict_here(on_bumps("ni")[1], table_from_json(rows))


def test_too_few_rows_are_refused():
    columns, signal = lab(np.random.default_rng(0), 30)
    with pytest.raises(InputError, match="needs 20 rows"):
        train(make_table(columns | {"y": [*signal[:19], *[None] * 11]}))
