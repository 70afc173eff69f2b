"""Loading 5 million cells, beside polars: python -m benchmarks.loading_speed

polars reads the file as text, and casts every cell to a number, or to null where it is none.
"""

import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.timing import seconds
from sublod.cli.launcher import launch
from sublod.tables.reading import table_from_file

_CELLS = 5_000_000


def results(rng: np.random.Generator, n: int, censored: float) -> pl.Series:
    values = rng.lognormal(size=n).round(4)
    limit = np.quantile(values, censored).round(3)
    return pl.select(
        pl.when(pl.Series(values) < limit)
        .then(pl.lit(f"<{limit}"))
        .otherwise(pl.Series(values).cast(pl.String))
    ).to_series()


def wide(rng: np.random.Generator, columns: int, censored: float = 0.3) -> pl.DataFrame:
    n = _CELLS // columns
    analytes = {f"x{i}": results(rng, n, censored) for i in range(columns - 1)}
    return pl.DataFrame({"id": "S" + pl.Series(np.arange(n)).cast(pl.String)} | analytes)


def files(rng: np.random.Generator) -> Iterator[tuple[str, str, str]]:
    usual = wide(rng, 50)
    yield "100,000 x 50", usual.write_csv(), ","
    yield "the same, 80% censored", wide(rng, 50, 0.8).write_csv(), ","
    quoted = usual.with_columns(id='"' + pl.col("id") + '"').write_csv(quote_style="never")
    yield (
        "the same, with a title, quotes and CRLF",
        f"Metals in wells\n{quoted}".replace("\n", "\r\n"),
        ",",
    )
    yield "the same, with decimal commas", usual.write_csv(separator=";").replace(".", ","), ";"
    yield "1,000,000 x 5", wide(rng, 5).write_csv(), ","
    yield "2,500 x 2,000", wide(rng, 2000).write_csv(), ","
    long = usual[:25_000, :41].unpivot(index="id", variable_name="analyte", value_name="result")
    yield "long, 1,000,000 x 5", long.with_columns(unit=pl.lit("mg/L"), lod=0.1).write_csv(), ","


def with_polars(data: bytes, separator: str) -> None:
    title = int(data.startswith(b"Metals"))
    frame = pl.read_csv(data, separator=separator, infer_schema=False, skip_lines=title)
    cells = pl.all().str.replace(",", ".", literal=True) if separator == ";" else pl.all()
    frame.select(cells.cast(pl.Float64, strict=False))


def upload(client: httpx.Client, data: bytes) -> tuple[float, float]:
    """Its seconds, and those of the slowest other request that is answered meanwhile."""
    send = partial(client.post, "/v1/datasets", content=data, headers={"Content-Type": "text/csv"})
    thread, waits = threading.Thread(target=lambda: send().raise_for_status()), []
    start = time.perf_counter()
    thread.start()
    while thread.is_alive():
        waits.append(client.get("/v1/jobs").raise_for_status().elapsed.total_seconds())
        time.sleep(0.01)
    return time.perf_counter() - start, max(waits)


if __name__ == "__main__":
    print("| file | polars | sublod | through HTTP | slowest other request |\n" + "|---" * 5 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=1) as service,
        service.client() as client,
    ):
        for name, text, separator in files(np.random.default_rng(7)):
            data = text.encode()
            theirs = seconds(partial(with_polars, data, separator), 7)
            ours = seconds(partial(table_from_file, data), 7)
            total, wait = np.median([upload(client, data) for _ in range(3)], axis=0)
            times = f"{theirs:.2f} s | {ours:.2f} s ({ours / theirs:.1f}x) | {total:.2f} s"
            print(f"| {name} | {times} | {1000 * wait:.0f} ms |", flush=True)
