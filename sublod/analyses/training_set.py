"""The rows that a `train` job learns from, in working units."""

from dataclasses import dataclass, replace

import numpy as np

from sublod.analyses.encoding import Axis, Encoder, fit_encoder
from sublod.analyses.learning import Learning
from sublod.stats.samples import Covariates, Response
from sublod.tables.table import NumberColumn, Table


@dataclass(frozen=True)
class TrainingSet:
    encoder: Encoder
    x: Covariates
    y: Response
    skewed: bool  # the response is nearer to normal on the log scale
    floor: float  # of the response, in working units
    unit: float  # one working unit of the response, in the input's units


def training_set(learning: Learning, table: Table, fixed_value: float | None) -> TrainingSet:
    """The rows that have a response. Errors count in the input's units, so it is never logged."""
    encoder, column = fit_encoder(learning, table, fixed_value), learning.response
    skewed, floored, unit = False, False, 1.0
    if isinstance(axis := encoder.response, Axis) and isinstance(column, NumberColumn):
        skewed, floored = axis.logged, axis.floored or axis.logged
        unit = float(axis.stand_ins(column).std()) or axis.highest
        centre = 0.0 if floored else axis.typical
        plain = replace(axis, logged=False, floored=floored, centre=centre, spread=unit)
        encoder = replace(encoder, response=plain)
    rows = np.flatnonzero(learning.answered)
    x, y = encoder.encode(table).take(rows), encoder.encode_response(table).take(rows)
    return TrainingSet(encoder, x, y, skewed, 0.0 if floored else -np.inf, unit)
