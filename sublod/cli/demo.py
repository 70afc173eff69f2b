"""The example lab file, sent through a service that is started for the purpose."""

import os
import tempfile
from importlib.resources import files
from pathlib import Path

from sublod.cli.launcher import launch
from sublod.cli.showing import show_columns, show_result
from sublod.python.client import Client

_FORMULA = "log(lead) ~ log(zinc) + land_use"


def run_demo() -> None:
    os.environ.pop("SUBLOD_API_KEYS", None)  # its service is its own, on loopback
    with (
        tempfile.TemporaryDirectory() as folder,
        launch("127.0.0.1", 0, Path(folder), workers=1) as service,
        Client(service.url) as client,
    ):
        dataset = client.upload(files("sublod.examples").joinpath("wells.csv").read_bytes())
        job = client.submit("impute", dataset=dataset.id, analyses=[{"formula": _FORMULA}], seed=1)
        result = client.wait(job.id).result
    show_columns(f"wells.csv: {dataset.n_rows} samples", dataset.columns)
    print()
    show_result(result)
    print("The file is simulated, with a true slope of 0.8 on log(zinc).")
