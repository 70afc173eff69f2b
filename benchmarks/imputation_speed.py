"""sublod beside R's mice with survreg, at m = 10 and 10 iterations, on one core each.

Usage: python -m benchmarks.imputation_speed. It needs Linux, and R with mice and survival.
"""

from functools import partial

import httpx
import numpy as np

from benchmarks.designs import Columns, as_csv, bivariate, gaussian_table
from benchmarks.direct import impute_here
from benchmarks.timing import job, one_core_service, peer, seconds
from sublod.schemas.jobs import ImputeOptions
from sublod.tables.reading import table_from_file

EQUAL_WORK = {"kind": "impute", "m": 10, "iterations": 10, "seed": 1}


def upload(client: httpx.Client, data: bytes) -> str:
    return client.post("/v1/datasets", files={"file": data}).raise_for_status().json()["id"]


def compare(client: httpx.Client, columns: Columns, mice_repeats: int) -> None:
    data, (first, second, *_) = as_csv(columns), columns
    table, dataset = table_from_file(data), upload(client, data)
    default = {"kind": "impute", "seed": 1, "analyses": [{"formula": f"{second} ~ {first}"}]}
    mice, _ = peer(data, "mice_tobit.R", 10, 10, mice_repeats)
    actions = (
        partial(impute_here, ImputeOptions.model_validate(EQUAL_WORK), table),
        partial(job, client, EQUAL_WORK | {"dataset": dataset}),
        lambda: job(client, default | EQUAL_WORK | {"dataset": upload(client, data)}),
    )
    times = [seconds(action, 9) for action in actions]
    ours = " | ".join(f"{own:.3f} s ({mice / own:.0f}x)" for own in times)
    adaptive = seconds(lambda: job(client, default | {"dataset": upload(client, data)}), 3)
    size = f"{table.n_rows:,} x {len(columns)}"
    print(f"| {size} | {mice:.2f} s | {ours} | {adaptive:.2f} s |", flush=True)


if __name__ == "__main__":
    rng = np.random.default_rng(2027)
    print(
        "| table | mice | in Python | POST to result | plus upload, analysis | that, by default |"
    )
    print("|---" * 6 + "|")
    with one_core_service() as http_client:
        compare(http_client, bivariate(rng, (0.3, 0.5)), mice_repeats=5)
        compare(http_client, gaussian_table(rng, 1000, 10), mice_repeats=3)
        compare(http_client, gaussian_table(rng, 2000, 30), mice_repeats=1)
