"""The working table: every variable on its model scale and standardised, factors as indicators.

Standardising first is what makes priors and tolerances blind to the units of the input.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.imputation.variables import Categorical, Measured, Variable
from sublod.stats.likelihood.marginal import NARROWEST, fit_marginal, log_bounds
from sublod.stats.normal import draw_truncated

_LOG_RANGE = 300.0  # keeps a fill, and its square, inside the range of a float


@dataclass(frozen=True)
class Block:
    """One variable's part of the working table."""

    variable: Variable
    columns: Ints  # one for a measurement; one per level for a factor
    rows: Ints  # of the unknown cells
    cells: slice  # their place among the unknown cells of all variables
    mean: float = 0.0
    sd: float = 1.0

    def unscaled(self, working: Floats) -> Floats:
        """A measurement's working values in the input's units."""
        assert isinstance(self.variable, Measured)
        values = self.mean + self.sd * working
        return (
            np.exp(values.clip(-_LOG_RANGE, _LOG_RANGE)) if self.variable.scale == "log" else values
        )


@dataclass(frozen=True)
class WorkingTable:
    values: Floats  # (q, n); column 0 is the intercept, and unknown cells hold a crude stand-in
    blocks: list[Block]
    lower: Floats  # (cells,)
    upper: Floats  # (cells,)

    def filled(self, fills: Floats) -> Floats:
        """A copy of `values` with `fills` (cells,) in place."""
        values = self.values.copy()
        for block in (block for block in self.blocks if len(block.rows)):
            new = fills[block.cells]
            if isinstance(block.variable, Categorical):
                new = 1.0 * (new == np.arange(len(block.columns))[:, None])
            values[block.columns[:, None], block.rows] = new
        return values

    def draw_marginals(self, rng: np.random.Generator) -> Floats:
        """Fills (cells,) from each variable's own distribution."""
        fills = draw_truncated(self.lower, self.upper, rng)
        for block in self.blocks:
            if isinstance(block.variable, Categorical):
                seen = block.variable.codes[~block.variable.unknown]
                fills[block.cells] = rng.choice(seen, len(block.rows))
        return fills

    def to_input_units(self, fills: Floats) -> Floats:
        """Working fills (..., cells) as values strictly inside their intervals, or level codes."""
        out = fills.copy()
        for block in self.blocks:
            if isinstance(block.variable, Measured) and len(block.rows):
                values = block.unscaled(fills[..., block.cells])
                if block.variable.match_gaps:
                    values = _snap(values, block.variable, 1e-9 * block.sd)
                lower, upper = block.variable.lower[block.rows], block.variable.upper[block.rows]
                out[..., block.cells] = values.clip(
                    np.nextafter(lower, upper), np.nextafter(upper, lower)
                )
        return out


def _snap(values: Floats, variable: Measured, tolerance: float) -> Floats:
    """A borrowed value exactly as its donor has it, without the rounding of the way back."""
    known = np.unique(variable.lower[~variable.unknown])
    nearest = known[np.searchsorted(known, values - tolerance).clip(max=len(known) - 1)]
    gaps = (np.isinf(variable.lower) & np.isinf(variable.upper))[variable.unknown]
    return np.where(gaps & (np.abs(values - nearest) < tolerance), nearest, values)


def working_table(variables: Sequence[Variable]) -> WorkingTable:
    n = len(variables[0].unknown)
    values, lowers, uppers, blocks = [np.ones((1, n))], [], [], []
    width, cells = 1, 0
    for variable in variables:
        rows = np.flatnonzero(variable.unknown)
        if isinstance(variable, Categorical):
            mean, sd = 0.0, 1.0
            lower, upper = np.full(n, -np.inf), np.full(n, np.inf)
            values.append(1.0 * (variable.codes == np.arange(variable.codes.max() + 1)[:, None]))
        else:
            lower, upper, mean, sd = _standardise(variable)
            values.append(np.clip(0.0, lower, upper)[None])
        columns = width + np.arange(len(values[-1]))
        blocks.append(Block(variable, columns, rows, slice(cells, cells + len(rows)), mean, sd))
        lowers.append(lower[rows])
        uppers.append(np.maximum(upper[rows], lower[rows] + NARROWEST))
        width, cells = width + len(columns), cells + len(rows)
    return WorkingTable(
        np.concatenate(values), blocks, np.concatenate(lowers), np.concatenate(uppers)
    )


def _standardise(variable: Measured) -> tuple[Floats, Floats, float, float]:
    lower, upper = variable.lower, variable.upper
    if variable.scale == "log":
        lower, upper = log_bounds(lower), log_bounds(upper)
    fit = fit_marginal(lower, upper)
    return (lower - fit.mean) / fit.sd, (upper - fit.mean) / fit.sd, fit.mean, fit.sd
