"""lifelines on a table of lab_tables.py, called as peers.R is, in any Python that has it."""

import sys
import time

import lifelines
import pandas as pd

table = pd.read_csv(sys.argv[4], dtype=str)
analytes = [table[name].dropna() for name in table.filter(regex=r"^a\d")]
pairs = [(cells.str.lstrip("<").astype(float), ~cells.str.startswith("<")) for cells in analytes]
start = time.perf_counter()
if sys.argv[1].endswith("AFT"):
    frame = table[["plate"]].assign(
        dose=table["dose"].astype(float), x=pairs[0][0], seen=pairs[0][1]
    )
    lifelines.LogNormalAFTFitter().fit_left_censoring(frame, "x", "seen", formula="dose + plate")
else:
    for pair in pairs:
        lifelines.LogNormalFitter().fit_left_censoring(*pair)
        lifelines.KaplanMeierFitter().fit_left_censoring(*pair)
print(time.perf_counter() - start)
