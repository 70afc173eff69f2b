"""`fit` and `correlate` beside R, on one core each: python -m benchmarks.likelihood_speed"""

import json
from functools import partial
from typing import Any

import httpx
import numpy as np

from benchmarks.designs import (
    Columns,
    as_csv,
    below_quantile,
    bivariate,
    correlated,
    gaussian_table,
    reported,
)
from benchmarks.direct import run_here
from benchmarks.timing import job, one_core_service, peer, seconds
from sublod.analyses.selection import select_fit
from sublod.schemas.jobs import OPTIONS, FitOptions
from sublod.stats.likelihood.linear import LinearFit
from sublod.tables.reading import table_from_file


def tobit_table(rng: np.random.Generator, rows: int, predictors: int) -> Columns:
    x = correlated(rng, rows, predictors)
    y = rng.normal(0, 0.3, predictors) @ x + rng.standard_normal(rows)
    return {f"v{j}": reported(values) for j, values in enumerate(x)} | {"y": below_quantile(y, 0.3)}


def compare(
    client: httpx.Client, name: str, data: bytes, theirs: float, repeats: int, **request: Any
) -> Any:
    table = table_from_file(data)
    options = OPTIONS[request["kind"]](**request)
    dataset = client.post("/v1/datasets", files={"file": data}).json()["id"]
    actions = [
        partial(run_here, options, table),
        partial(job, client, request | {"dataset": dataset}),
    ]
    ours = [seconds(action, repeats) for action in actions]
    if isinstance(options, FitOptions):
        _, model = select_fit(options, table)
        arrays = (model.covariates.values, model.lower, model.upper, np.random.default_rng(0))
        ours.insert(0, seconds(lambda: LinearFit(*arrays).response, repeats))
    cells = [""] * (3 - len(ours)) + [f"{own:.3g} s ({theirs / own:,.1f}x)" for own in ours]
    print(f"| {name} | {theirs:.3g} s | {' | '.join(cells)} |", flush=True)
    return json.loads(run_here(options, table)["result"])


if __name__ == "__main__":
    rng = np.random.default_rng(2027)
    print(
        "| work | R | the fit alone | the whole job, in Python | through HTTP |\n"
        + "|---" * 5
        + "|"
    )
    with one_core_service() as http:
        times = {}
        for name, columns, peer_name, repeats in (
            ("bivariate fit, 500 rows", bivariate(rng, (0.3, 0.5)), "bivariate", 31),
            ("tobit, 100,000 x 20", tobit_table(rng, 100_000, 20), "tobit", 5),
        ):
            data = as_csv(columns)
            times[peer_name], answer = peer(data, "likelihood_peers.R", peer_name, 3)
            result = compare(
                http, name, data, times[peer_name], repeats, kind="fit", formula="y ~ ."
            )
            assert abs(result["coefficients"][1]["estimate"] - answer["slope"]) < 0.01, answer
        panel, name = as_csv(gaussian_table(rng, 1000, 100)), "all pairs of 1,000 x 100"
        compare(
            http,
            f"{name}, against 5 bivariate fits",
            panel,
            5 * times["bivariate"],
            1,
            kind="correlate",
        )
