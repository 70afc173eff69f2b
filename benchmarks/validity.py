"""Bias and coverage with default settings: python -m benchmarks.validity [RUNS [DESIGN...]]

A design may name its method, as in near-copy:joint, or the substitute, as in curved:half-lod.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial, reduce
from multiprocessing import get_context
from operator import getitem
from typing import Any

import numpy as np

from benchmarks.designs import DESIGNS, Columns, as_csv
from benchmarks.direct import run_here
from benchmarks.studies import STUDIES
from sublod.schemas.jobs import OPTIONS
from sublod.tables.reading import table_from_file

ALL = DESIGNS | STUDIES


def half_lod(columns: Columns) -> Columns:
    """Values that may be negative are taken as logs, so there it is the limit less log 2."""

    def halved(cells: list[str]) -> list[str]:
        if not any(cell.startswith("<") for cell in cells):
            return cells
        logs = any("-" in cell[:2] for cell in cells)
        half = (lambda limit: limit - np.log(2)) if logs else (lambda limit: limit / 2)
        return [str(half(float(cell[1:]))) if cell.startswith("<") else cell for cell in cells]

    return {name: halved(cells) for name, cells in columns.items()}


def simulate(name: str, run: int) -> tuple[dict[str, Any], bool]:
    """One data set's rows of estimates by term, and whether its job converged."""
    name, _, method = name.partition(":")
    design = ALL[name]
    columns = design.make(np.random.default_rng([2027, run]))
    data, method = (
        (as_csv(half_lod(columns)), "") if method == "half-lod" else (as_csv(columns), method)
    )
    request = {
        "impute": {
            "analyses": [{"formula": design.formula, "family": design.family}]
            * bool(design.formula),
            "method": method or "auto",
            **design.request,
        },
        "fit": {"formula": design.formula},
    }.get(design.kind, {})
    options = OPTIONS[design.kind].model_validate(request | {"kind": design.kind, "seed": run})
    result = json.loads(run_here(options, table_from_file(data))["result"])
    if design.kind == "correlate":
        pairs = result["pairs"]
        return {f"{p['x']}, {p['y']}": p for p in pairs}, not any(p["error"] for p in pairs)
    if design.kind == "describe":
        (summary,) = result["summaries"]
        return {term: reduce(getitem, term.split(), summary) for term in design.truth}, True
    if design.kind == "fit":
        return {row["term"]: row for row in result["coefficients"]}, result["converged"]
    rows = {row["term"]: row for each in result["analyses"] for row in each["pooled"]}
    rows |= {each["name"]: each["pooled"][0] for each in result["derived"]}
    return rows, result["diagnostics"]["converged"]


def report(name: str, results: list[tuple[dict[str, Any], bool]]) -> None:
    converged = np.mean([converged for _, converged in results])
    for term, truth in ALL[name.partition(":")[0]].truth.items():
        rows = [by_term[term] for by_term, _ in results]
        errors = np.array([row["estimate"] / truth - 1 for row in rows])
        covered = np.mean([row["ci_low"] <= truth <= row["ci_high"] for row in rows])
        bias = f"{errors.mean():+.1%} ({errors.std() / len(rows) ** 0.5:.1%})"
        print(f"| {name} | `{term}` | {bias} | {covered:.1%} | {converged:.1%} |", flush=True)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| design | term | bias (its SE) | coverage | converged |\n" + "|---" * 5 + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in sys.argv[2:] or ALL:
            report(name, list(pool.map(partial(simulate, name), range(runs), chunksize=10)))
