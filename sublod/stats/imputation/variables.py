"""What an imputation method is given, and what a stretch of one chain gives back."""

from dataclasses import dataclass
from typing import Literal

from sublod.stats.arrays import Bools, Floats, Ints

Scale = Literal["log", "identity"]


@dataclass(frozen=True)
class Measured:
    """A numeric variable in the input's units. A known cell has equal ends."""

    lower: Floats  # (n,)
    upper: Floats  # (n,)
    scale: Scale
    match_gaps: bool = False  # fill missing cells with the values of similar rows

    @property
    def unknown(self) -> Bools:
        return self.lower < self.upper


@dataclass(frozen=True)
class Categorical:
    """A factor with codes from 0, each of which occurs. A gap is -1."""

    codes: Ints  # (n,)

    @property
    def unknown(self) -> Bools:
        return self.codes < 0


Variable = Measured | Categorical


@dataclass(frozen=True)
class Stretch:
    """Sweeps for one chain: `burn_in` to discard, then `keep` imputations `spacing` apart."""

    burn_in: int
    spacing: int
    keep: int

    @property
    def sweeps(self) -> int:
        return self.burn_in + self.spacing * self.keep


@dataclass(frozen=True)
class Run:
    """The outcome of a stretch. Cells are ordered by variable, then by row, in working units.

    Any effects that are removed follow them: by grouping, then by variable, then by group. The
    trace may go on after the incomplete variables, too.
    """

    state: Floats  # all that the method needs to continue the chain
    kept: Floats  # (keep, cells)
    mean: Floats  # (cells,) over the sweeps after the burn-in
    trace: Floats  # (sweeps after the burn-in, incomplete variables, statistics)
