"""A request just past each limit, with the API's memory capped: python -m benchmarks.limits"""

import io
import json
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import services
from sublod import limits

_CAP_BYTES, _CAP_SECONDS = 2 * 2**30, 5
_JSON, _FILE = "application/json", "application/octet-stream"


def zipped(size: int) -> bytes:
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/a.xml", "w") as part,
    ):
        for _ in range(size // 2**20 + 1):
            part.write(bytes(2**20))
    return file.getvalue()


def parquet(column: pl.Series) -> bytes:
    file = io.BytesIO()
    column.to_frame("x").write_parquet(file)
    return file.getvalue()


def tables() -> Iterator[tuple[str, str, bytes]]:
    yield "upload size", _FILE, bytes(257 * 2**20)
    yield "unzipped size", _FILE, zipped(limits.UNZIPPED_BYTES)
    yield "cells, CSV", _FILE, b"a,b\n" + b"1,2\n" * (limits.CELLS // 2 + 1)
    yield "cells, CSV of commas", _FILE, b"a,b\n" + b"," * 2**27
    yield "cells, CSV of empty lines", _FILE, b"a\n" + b"\n" * 2**27 + b"1"
    yield "cells, Parquet", _FILE, parquet(pl.zeros(limits.CELLS + 1, eager=True))
    yield (
        "text, Parquet",
        _FILE,
        parquet(pl.repeat("x" * 2**16, 2**15, dtype=pl.Categorical, eager=True)),
    )
    yield (
        "columns",
        _FILE,
        ",".join(f"x{i}" for i in range(5001)).encode() + b"\n" + b"1," * 5000 + b"1",
    )
    rows = b"".join(b"s%d,a%d,1\n" % (i, i % 4500) for i in range(4500))
    yield "cells, from a long table", _FILE, b"sample,analyte,result,unit\n" + rows
    yield "JSON values", _JSON, b'{"columns": {"x": [' + b"1," * (limits.JSON_VALUES + 1) + b"1]}}"
    yield "JSON depth", _JSON, b'{"columns": ' + b"[" * 10**7


def jobs() -> Iterator[tuple[str, dict[str, Any]]]:
    rng, n = np.random.default_rng(0), 2000
    columns = {f"x{i}": rng.random(n).round(3).tolist() for i in range(30)}
    columns |= {"y": ["<1", 2, 3, 4] * (n // 4), "g": [f"g{i % 400}" for i in range(n)]}
    for name, formula in {
        "formula length": "y ~ " + "x1 + " * limits.FORMULA_LENGTH,
        "formula depth": "y ~ " + "(" * 2000 + "x1" + ")" * 2000,
        "formula terms": "y ~ " + " * ".join(f"x{i}" for i in range(30)),
        "factor levels": "y ~ g",
    }.items():
        yield name, {"dataset": {"columns": columns}, "analyses": [{"formula": formula}]}
    yield (
        "m times censored cells",
        {"dataset": {"columns": {"y": ["<1", 2, "<1", 4] * 50_001}}, "m": 1000},
    )
    yield (
        "m times iterations times columns",
        {
            "dataset": {"columns": columns | {"z": columns["y"], "w": columns["y"]}},
            "m": 1000,
            "iterations": 10_000,
        },
    )


if __name__ == "__main__":
    requests = [("/v1/datasets", *each) for each in tables()]
    requests += [
        ("/v1/jobs", name, _JSON, json.dumps({"kind": "impute"} | job).encode())
        for name, job in jobs()
    ]
    print("| limit | answer | seconds |\n|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        services.serve(Path(folder), 1) as service,
        service.client() as client,
    ):
        api, failed = service.part("app"), False
        api.rlimit(resource.RLIMIT_DATA, (api.memory_info().data + _CAP_BYTES,) * 2)
        for path, name, media, body in requests:
            start = time.perf_counter()
            reply = client.post(path, content=body, headers={"Content-Type": media})
            seconds = time.perf_counter() - start
            print(
                f"| {name} | {reply.status_code} `{reply.json().get('code')}` | {seconds:.2f} |",
                flush=True,
            )
            failed |= reply.status_code not in (413, 422) or seconds > _CAP_SECONDS
        peak = Path(f"/proc/{api.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        print(f"The API's peak memory was {int(peak) / 2**20:.2f} GB.")
    sys.exit(failed)
