"""Fills for nondetects as a step of a scikit-learn pipeline."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sublod.analyses.encoding import encode_axes, fit_axes
from sublod.analyses.usable import require_declared
from sublod.errors import InputError
from sublod.python.frames import is_pandas, text_columns
from sublod.python.jobs import as_input_errors
from sublod.schemas.datasets import DatasetOptions, Mapping
from sublod.stats.prediction.normal_fills import fit_normal_fills
from sublod.tables.build import build_table
from sublod.tables.filled import complete
from sublod.tables.grid import Field, Grid
from sublod.tables.new_rows import rows_like
from sublod.tables.table import NumberColumn, TrainedColumns


class CensoredImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replaces each censored or missing number by its mean, given its interval and its row.

    The model is a multivariate normal, on the log scale where that fits, learnt from the training
    rows and never from the response. It is for prediction: intervals need `sublod.impute`.
    Columns of text pass through. `analytes` and `options` are those of a dataset.
    """

    def __init__(
        self, analytes: dict[str, Any] | None = None, options: dict[str, Any] | None = None
    ) -> None:
        self.analytes, self.options = analytes, options

    def fit(self, X: Any, y: object = None) -> Self:
        with as_input_errors():
            given = DatasetOptions(analytes=self.analytes or {}, **self.options or {})
        grid = self._grid(X, reset=True)
        table = build_table(grid, Mapping(**dict(given)))
        # Here a column such as `id` is a feature too, and the next step would fail on its gaps.
        gappy = [
            field.name
            for field, column in zip(grid.fields, table.columns, strict=True)
            if column.role == "identifier"
            and column.unknown.any()
            and field.name not in given.roles
            if field.text.cast(pl.Float64, strict=False).null_count() == column.unknown.sum()
        ]
        if gappy:
            given.roles |= dict.fromkeys(gappy, "covariate")
            table = build_table(grid, Mapping(**dict(given)))
        columns = [each for each in table.columns if isinstance(each, NumberColumn)]
        for column in columns:
            require_declared(column, "analytes")
            if column.missing.all():
                raise InputError(
                    "not_estimable", f"{column.name} has no values.", column=column.name
                )
        if not columns or table.n_rows < 2:
            raise InputError(
                "too_few_rows", "It needs a column of numbers, and more than 1 sample."
            )
        units, habits = {c.name: c.unit for c in columns}, {c.name: c.habits for c in columns}
        self.trained_columns_, self.axes_ = (
            TrainedColumns(table.reading, "", units, habits, {}, 0),
            fit_axes(columns),
        )
        self.fills_ = fit_normal_fills(encode_axes(self.axes_, table))
        return self

    def transform(self, X: Any) -> Any:
        """A frame gives a frame of its kind, and an array an array."""
        check_is_fitted(self)
        table = rows_like(self._grid(X, reset=False), DatasetOptions(), self.trained_columns_)
        working, filled = self.fills_.fill(encode_axes(self.axes_, table)), {}
        for axis, values in zip(self.axes_, working.T, strict=True):
            column = table.by_name[axis.name]
            assert isinstance(column, NumberColumn)
            filled[axis.name] = complete(column, axis.fills(column, values, column.unknown)[None])[
                0
            ]
        places = {name: place for place, name in enumerate(table.by_name)}
        if isinstance(X, pl.DataFrame):
            return X.with_columns(pl.Series(X.columns[places[n]], own) for n, own in filled.items())
        if is_pandas(X):
            result = X.copy()
            for name, own in filled.items():
                result.isetitem(places[name], own)
            return result
        cells = np.asarray(X, dtype=object).T
        return np.array([filled.get(name, cells[place]) for name, place in places.items()]).T

    def _grid(self, X: Any, reset: bool) -> Grid:
        if not (is_pandas(X) or isinstance(X, pl.DataFrame)):
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")
            names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
            X = dict(zip(names, X.T, strict=True))
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
        grid = Grid([Field(*column) for column in text_columns(X)], typed=True)
        grid.require_sound()
        return grid

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
