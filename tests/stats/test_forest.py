import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor

from sublod.codec import pack, unpack
from sublod.stats.forest import Forest, grow, random_forest


@pytest.mark.parametrize(
    ("model", "outputs"),
    [
        (RandomForestRegressor(10), 1),
        (RandomForestRegressor(10), 3),
        (ExtraTreesRegressor(10), 1),
        (GradientBoostingRegressor(n_estimators=10, init="zero"), 1),
    ],
)
def test_stored_arrays_predict_as_the_library_does(model, outputs):
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 200, 5)).round(1)  # with ties, and values on the thresholds
    y, columns = 100 + x[:, :outputs] ** 2 + x[:, [4]], np.array([4, 0, 2])
    forest = unpack(Forest, pack(grow(model, x, y, rng, columns)))
    for rows in (x, new, new + 0.05):
        expected = y.mean(axis=0) + model.predict(rows[:, columns]).reshape(200, -1)
        np.testing.assert_allclose(forest.predict(rows), expected, atol=1e-5)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_random_forest_agrees_with_the_library_s_own(outputs, rng):
    x, new = rng.normal(size=(2, 150, 6))
    y = 100 + x[:, :outputs] ** 2 + x[:, [4]]
    theirs = RandomForestRegressor(300, max_features=1 / 3, min_samples_split=5)
    difference = random_forest(x, y, 300, rng).predict(new) - grow(theirs, x, y, rng).predict(new)
    assert np.sqrt(np.mean(difference**2)) < 0.08 * y.std()
