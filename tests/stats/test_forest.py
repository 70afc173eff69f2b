import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor

from sublod.codec import pack, unpack
from sublod.stats.forest import Forest, grow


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
