"""The variants of the method and what can be set. The API reads this, so it loads no kernel."""

from dataclasses import dataclass
from typing import Literal

Variant = Literal["smi_knn", "smi_ld", "nmi", "ni"]
Order = Literal["random", "most_censored_first", "least_censored_first"]
LastColumn = Literal["normal", "mean", "empirical", "uniform"]

IMPUTATIONS = 5  # with the burn-in, the paper's M = 8
RESPONSE_TREES = 100


@dataclass(frozen=True)
class Settings:
    variant: Variant
    k: int = 5
    o_min: float = 0.2
    order: Order = "random"
    last_column: LastColumn = "normal"
    burn_in: int = 3
    trees: int = 30  # of each covariate's forest
    max_proposals: int = 128  # for one row in one iteration

    def iteration_seconds(self, rows: int, columns: int) -> float:
        """A rough cost, from sizes alone."""
        trees = RESPONSE_TREES + (self.variant != "ni") * self.trees * columns * 0.6
        return trees * tree_seconds(rows, columns)


def tree_seconds(rows: int, columns: int) -> float:
    return float(5e-4 + 6e-8 * rows**1.15 * (6 + columns))
