"""The joint sampler beside MCMCglmm, for 200 sweeps on one core: python -m benchmarks.joint_speed

It needs Linux, and R with MCMCglmm.
"""

from functools import partial

import numpy as np

from benchmarks.designs import as_csv, gaussian_table
from benchmarks.direct import impute_here
from benchmarks.imputation_speed import upload
from benchmarks.timing import job, one_core_service, peer, seconds
from sublod.analyses.impute import Impute
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.imputation.variables import Stretch
from sublod.tables.reading import table_from_file

REQUEST = {"kind": "impute", "method": "joint", "m": 10, "iterations": 20, "seed": 1}

if __name__ == "__main__":
    rng, options = np.random.default_rng(2027), ImputeOptions.model_validate(REQUEST)
    print(
        "| table | MCMCglmm | the sampler | the whole job | POST to result |\n" + "|---" * 5 + "|"
    )
    with one_core_service() as client:
        for rows, columns in ((1000, 10), (2000, 30)):
            data = as_csv(gaussian_table(rng, rows, columns))
            table, theirs = table_from_file(data), peer(data, "mcmcglmm.R", 200)[0]
            sampler = Impute(options, table).second.sampler
            actions = (
                partial(sampler.run, None, Stretch(0, 20, 10), rng, lambda done: None, 0),
                partial(impute_here, options, table),
                partial(job, client, REQUEST | {"dataset": upload(client, data)}),
            )
            times = [seconds(action, 7) for action in actions]
            ours = " | ".join(f"{own:.3f} s ({theirs / own:.0f}x)" for own in times)
            print(f"| {rows:,} x {columns} | {theirs:.1f} s | {ours} |", flush=True)
