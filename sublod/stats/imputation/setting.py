"""What a study adds to a table: groups of rows, and an outcome with a model of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from sublod.stats.arrays import Floats, Ints
from sublod.stats.formula.design import FollowUp, Values, codings, layout, term_value
from sublod.stats.formula.evaluate import Factor, take_rows, unchecked
from sublod.stats.formula.syntax import Name, Node
from sublod.stats.formula.terms import Formula
from sublod.stats.groups import Groups
from sublod.stats.regression.fits import Family

Reader = Callable[[Floats], Floats | Factor]  # from working values, or level codes, to the input's


class Curves:
    """The terms of an analysis that are no straight lines in the working columns."""

    def __init__(
        self, formula: Formula, fixed: Values, readers: Mapping[Node, tuple[int, Reader]]
    ) -> None:
        """`fixed` has the parts, and the columns within other parts, that no chain changes.
        `readers` have the other columns and factors, each with its variable."""
        self._formula, self._fixed, self._readers = formula, fixed, readers
        self.variables = {v for v, _ in readers.values()}
        self._parts = formula.parts[1:]
        self._knots = [formula.knots.get(part) for part in self._parts]
        with np.errstate(all="ignore"):
            values = self._values(dict.fromkeys(self.variables, np.zeros((1, 1))), slice(1))
        self._products = [
            list(zip(map(self._parts.index, term), places, strict=True))
            for term, own in layout(formula, dict(zip(self._parts, values, strict=True)))
            for _, places in own
        ]

    def _values(self, working: Mapping[int, Floats], rows: Ints | slice) -> list[Floats | Factor]:
        given = {node: read(working[v]) for node, (v, read) in self._readers.items()}
        given |= {node: take_rows(value, rows) for node, value in self._fixed.items()}
        data = {node.name: value for node, value in given.items() if isinstance(node, Name)}
        return [
            given[part] if part in given else term_value(part, self._formula, data, unchecked)
            for part in self._parts
        ]

    def columns(self, working: Mapping[int, Floats], rows: Ints | slice) -> Floats:
        """Their design (c, K, rows), where each variable has `working` values (K or 1, rows)."""
        out = np.ones((len(self._products), *max(each.shape for each in working.values())))
        with np.errstate(all="ignore"):
            coded = list(map(codings, self._values(working, rows), self._knots))
            for column, factors in zip(out, self._products, strict=True):
                for part, place in factors:
                    np.multiply(column, coded[part][place], out=column)
        return out


@dataclass(frozen=True)
class Outcome:
    """The imputation's model of one analysis: linear in all variables before it, plus `curves`."""

    family: Family
    variables: list[int]  # those of a gaussian response, or that of another if it has gaps
    counts: Floats  # (n,) any other response; what its gaps hold is of no account
    later: frozenset[int]  # variables that repeat the response, and so predict only what follows it
    curves: Curves | None
    groups: list[Groups]  # with a random intercept, where the family is not gaussian
    follow_up: FollowUp | None


@dataclass(frozen=True)
class Setting:
    groups: list[Groups] = field(default_factory=list)  # each is a random effect
    removed: int = 0  # the first so many are taken out of the `corrected` variables
    corrected: list[int] = field(default_factory=list)
    modelled: frozenset[int] = frozenset()  # measurements that are modelled even if complete
    protected: frozenset[int] = frozenset()  # variables that stay covariates even if incomplete
    outcome: Outcome | None = None
