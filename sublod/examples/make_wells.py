"""Writes wells.csv: simulated metals in groundwater, in ug/L, as a lab would report them."""

from pathlib import Path

import numpy as np

N = 240
rng = np.random.default_rng(11)
use = rng.choice(["farm", "forest", "urban"], N)
depth = rng.lognormal(3.2, 0.5, N)
zinc = 2.2 + 0.7 * (use == "urban") - 0.4 * np.log(depth / 25) + rng.normal(0, 0.9, N)
lead = -2.2 + 0.8 * zinc + 0.5 * (use == "urban") - 0.3 * (use == "forest") + rng.normal(0, 0.6, N)
cadmium = -3.4 + 0.5 * zinc + 0.3 * lead + rng.normal(0, 0.5, N)
old_method = np.arange(N) < N // 3


def reported(logs: np.ndarray, lod: np.ndarray | float, uloq: float = np.inf) -> list[str]:
    return [
        f"<{limit:g}" if value < limit else f">{uloq:g}" if value > uloq else f"{value:.3g}"
        for value, limit in np.broadcast(np.exp(logs), lod)
    ]


columns = {
    "well": [f"W{number + 1:03}" for number in range(N)],
    "land_use": np.where(rng.random(N) < 0.03, "", use),
    "depth_m": np.where(rng.random(N) < 0.05, "", [f"{value:.1f}" for value in depth]),
    "zinc": reported(zinc, 5, uloq=100),
    "lead": reported(lead, np.where(old_method, 1, 0.5)),
    "cadmium": reported(cadmium, 0.1),
}
rows = [list(columns), *zip(*columns.values(), strict=True)]
Path(__file__).with_name("wells.csv").write_text("".join(",".join(row) + "\n" for row in rows))
