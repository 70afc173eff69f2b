"""Tables as labs have them, and unlike those that the methods were developed on."""

import numpy as np
from scipy.special import expit

from benchmarks.designs import Columns

SIZES = {"small": (60, 5), "usual": (500, 20), "tall": (5000, 20), "wide": (500, 200)}


def lab_table(rows: int, analytes: int, seed: int = 11) -> Columns:
    """Three latent sources, 10% to 80% censoring at limits that differ by plate, and gaps."""
    rng = np.random.default_rng([seed, rows, analytes])
    plate, dose, age = np.arange(rows) % 6, rng.standard_normal(rows), rng.normal(50, 10, rows)
    site, sources = rng.integers(3, size=rows), rng.standard_normal((3, rows))
    logs = 0.5 * rng.standard_normal((analytes, 3)) @ sources + 0.3 * dose + 0.2 * site
    logs += 0.7 * rng.standard_t(12, (analytes, rows)) + rng.normal(0, 2, (analytes, 1))
    shares = np.append([0.3, 0.4], rng.permutation(np.linspace(0.1, 0.8, analytes - 2)))

    def with_gaps(cells: list[str], share: float) -> list[str]:
        return [
            cell * bool(kept) for cell, kept in zip(cells, rng.random(rows) > share, strict=True)
        ]

    columns = {
        "sample_id": [f"S{row:05}" for row in range(rows)],
        "plate": [f"P{each}" for each in plate],
        "site": with_gaps([("north", "east", "south")[each] for each in site], 0.05),
        "age": with_gaps([f"{each:.0f}" for each in age], 0.05),
        "dose": [f"{each:.3f}" for each in dose],
        "score": [f"{each:.3f}" for each in np.sin(logs[0]) + logs[1] + rng.normal(0, 0.5, rows)],
        "case": [
            str(int(each)) for each in rng.random(rows) < expit(0.6 * (logs[0] - logs[0].mean()))
        ],
    }
    for index, (own, share) in enumerate(zip(logs, shares, strict=True)):
        limits = np.exp(np.quantile(own, share) + rng.normal(0, 0.2, 6))[plate]
        cells = [
            f"<{c:.3g}" if x < c else f"{x:.4g}" for x, c in zip(np.exp(own), limits, strict=True)
        ]
        columns[f"a{index}"] = with_gaps(cells, 0.02 * (index > 1))
    return columns
