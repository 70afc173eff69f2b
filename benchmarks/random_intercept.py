"""A censored random-intercept model beside MCMCglmm: python -m benchmarks.random_intercept FILE

FILE is uti_viral_load.csv (Saitoh et al. 2008, from the R package lmec). It needs Linux, and R with
MCMCglmm and jsonlite.
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.direct import impute_here
from benchmarks.timing import peer, seconds
from sublod.analyses.impute import Impute
from sublod.analyses.model import ImputationModel
from sublod.schemas.datasets import Mapping
from sublod.schemas.jobs import ImputeOptions
from sublod.stats.arrays import Floats
from sublod.stats.imputation.mixing import judge_mixing
from sublod.stats.imputation.one_analyte import (
    COEFFICIENTS,
    LOG_GROUP_VARIANCE,
    LOG_RESIDUAL_VARIANCE,
)
from sublod.stats.imputation.variables import Stretch
from sublod.tables.reading import table_from_file

SWEEPS, BURN_IN = 100_000, 500
READING = {
    "analytes": {"RNA": {"flag": {"column": "RNAcens", "nondetect": [1], "over_range": [2]}}}
}
REQUEST = {
    "kind": "impute",
    "seed": 1,
    "columns": ["RNA"],
    "analyses": [{"formula": "log10(RNA) ~ factor(Fup) + (1 | Patid)"}],
}


def parameters(trace: Floats, model: ImputationModel) -> Floats:
    """From indicators of all visits in working units, to contrasts with the first in log10."""
    block = model.working.blocks[model.place["RNA"]]
    centre, sd = block.mean / np.log(10), block.sd / np.log(10)
    visits = trace[:, COEFFICIENTS + 1 :][:, np.argsort(model.levels["Fup"])]
    first = centre + sd * (trace[:, [COEFFICIENTS]] + visits[:, :1])
    variances = sd**2 * np.exp(trace[:, [LOG_GROUP_VARIANCE, LOG_RESIDUAL_VARIANCE]])
    return np.hstack([first, sd * (visits[:, 1:] - visits[:, :1]), variances])


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    data, options = Path(sys.argv[1]).read_bytes(), ImputeOptions.model_validate(REQUEST)
    their_seconds, theirs = peer(data, "random_intercept.R", SWEEPS)
    table = table_from_file(data, Mapping.model_validate(READING))
    rounds, rng = Impute(options, table).second, np.random.default_rng(1)
    run = partial(rounds.sampler.run, None, Stretch(BURN_IN, SWEEPS, 1), rng, lambda done: None, 0)
    draws = parameters(run().trace[:, 0], rounds.model)
    mixing = judge_mixing([draws[..., None]])
    assert mixing is not None

    (pooled,) = impute_here(options.model_copy(update={"m": 1000}), table)[0].analyses
    rows = {row.term: f"{row.estimate:.3f} ({row.std_error:.3f})" for row in pooled.pooled}
    rows["variance of patients"] = f"{pooled.random[0].sd ** 2:.3f}"
    rows["residual variance"] = f"{pooled.sigma**2:.3f}"
    errors = np.sqrt(draws.var(axis=0) / mixing.ess + np.square(theirs["sd"]) / theirs["ess"])
    print("| | MCMCglmm | our chain | difference in MC errors | pooled |\n" + "|---" * 5 + "|")
    for k, (term, text) in enumerate(rows.items()):
        both = (theirs["mean"][k], theirs["sd"][k]), (draws[:, k].mean(), draws[:, k].std())
        shown = " | ".join(f"{mean:.3f} ({sd:.3f})" for mean, sd in both)
        print(f"| {term} | {shown} | {(both[1][0] - both[0][0]) / errors[k]:+.1f} | {text} |")
    ours, whole = seconds(run, 5), seconds(partial(impute_here, options, table), 9)
    ratio = mixing.least_ess / ours / (min(theirs["ess"]) / their_seconds)
    print(f"\nMCMCglmm: {their_seconds:.2f} s, least ESS {min(theirs['ess']):.0f}")
    print(f"sublod: {ours:.3f} s, least ESS {mixing.least_ess:.0f}: {ratio:.1f} times as fast")
    print(f"The whole job with default settings: {whole:.3f} s")
