"""The `predict` job: a stored model on new rows. Nothing is fitted, and nothing is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sublod.analyses.encoding import Axis, Encoder
from sublod.analyses.notices import about
from sublod.analyses.provenance import provenance
from sublod.analyses.stages import Done, Items
from sublod.codec import pack, unpack
from sublod.schemas.common import Notice
from sublod.schemas.jobs import PredictOptions
from sublod.schemas.learning import PredictResult
from sublod.stats.arrays import Floats
from sublod.stats.prediction.intervals import ClassSets, Intervals
from sublod.stats.prediction.predictor import Part, member_predictions, plausible
from sublod.stats.samples import Covariates
from sublod.tables.filled import Fills, Imputations
from sublod.tables.table import NumberColumn, Table

_BLOCK_ROWS = 2000
_BEYOND = 0.2  # of the training range: farther out, a value gets a notice


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    parts: list[Part]
    weights: list[float]  # of the parts' members, in their order
    bands: Intervals | ClassSets
    floor: float  # of the response, in working units
    seed: int

    def predict(self, x: Covariates) -> list[Floats]:
        """The response (n, d), and the covariates (n, q) as the first member fills them."""
        members = [each for part in self.parts for each in member_predictions(part, x)]
        pairs = zip(self.weights, members, strict=True)
        blend = sum(weight * plausible(predicted, self.floor) for weight, (predicted, _) in pairs)
        return [np.asarray(blend), members[0][1]]


class Predict(Items[list[Floats], Done]):
    item_type = list[Floats]

    def __init__(self, options: PredictOptions, table: Table, model: bytes) -> None:
        self.options, self.table, self.model = options, table, unpack(Model, model)
        self.n_items = -(-table.n_rows // _BLOCK_ROWS)
        self.item_seconds = 1e-4 * min(table.n_rows, _BLOCK_ROWS)

    @cached_property
    def x(self) -> Covariates:
        return self.model.encoder.encode(self.table)

    def item(self, index: int) -> list[Floats]:
        rows = np.arange(index * _BLOCK_ROWS, min((index + 1) * _BLOCK_ROWS, self.table.n_rows))
        return self.model.predict(self.x.take(rows))

    def finish(self, items: list[list[Floats]]) -> Done:
        predicted, filled = map(np.concatenate, zip(*items, strict=True))
        encoder, options = self.model.encoder, self.options
        result = PredictResult(
            response=encoder.response.name,
            confidence=options.confidence,
            **self._answers(predicted),
            notices=[*self.table.notices, *self._cautions()],
            provenance=provenance(options.model_copy(update={"seed": self.model.seed}), self.table),
        )
        fills = encoder.covariate_fills(self.table, filled, ~np.isclose(filled, self.x.fixed))
        columns = [Fills(name, own[None], own) for name, own in fills.items() if len(own)]
        return Done.of(result, imputations=pack(Imputations(1, columns)))

    def _answers(self, predicted: Floats) -> dict[str, Any]:
        coding, bands, level = (
            self.model.encoder.response,
            self.model.bands,
            self.options.confidence,
        )
        if isinstance(coding, Axis) and isinstance(bands, Intervals):
            ends = bands.around(predicted, self.x.fixed, level).clip(min=self.model.floor)
            lower, upper = coding.decode(ends).tolist()
            values = coding.decode(predicted[:, 0]).tolist()
            return {"predictions": values, "lower": lower, "upper": upper}
        assert not isinstance(coding, Axis)
        assert isinstance(bands, ClassSets)
        labels, predicted = np.array(coding.labels, dtype=object), predicted.clip(0, 1)
        return {
            "predictions": (predicted[:, 1] if len(labels) == 2 else predicted.max(1)).tolist(),
            "labels": labels[predicted.argmax(axis=1)].tolist(),
            "probabilities": dict(zip(labels, predicted.T.tolist(), strict=True)),
            "sets": [labels[members].tolist() for members in bands.members(predicted, level)],
        }

    def _cautions(self) -> Iterator[Notice]:
        names = []
        for axis in self.model.encoder.axes:
            column, ends = self.table.by_name[axis.name], axis.quantiles[[0, -1]]
            assert isinstance(column, NumberColumn)
            ends = np.log(ends) if axis.logged else ends
            ends = ends + _BEYOND * np.ptp(ends) * np.array([-1, 1])
            low, high = np.exp(ends) if axis.logged else ends
            beyond = (column.lower > high) | (column.upper < low)
            vaguer = column.censored & np.isinf(column.lower) & (column.upper > axis.usual_limit)
            if (beyond | vaguer).any():
                names.append(axis.name)
        message = "some values or limits are unlike the training rows', so intervals need not hold."
        return about("outside_training_range", names, message)
