import json
import shlex
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import psutil
import pytest
from typer.testing import CliRunner

from benchmarks.designs import as_csv, gaussian_table
from benchmarks.services import SUBLOD, free_port
from sublod.cli.main import cli
from tests.helpers import WELLS, csv_rows, eventually, examples_of

FORMULA = "log(lead) ~ log(zinc)"


def sublod(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    "words",
    [
        ("impute", "-f", FORMULA),
        ("fit", "-f", FORMULA),
        ("correlate",),
        ("describe", "--by", "land_use"),
    ],
)
def test_here_and_on_a_server_a_seed_gives_the_same(api, tmp_path, words):
    outputs = []
    for where in ((), ("--server", api.url)):
        ended = sublod(*words, WELLS, "--seed", 1, "--json", "-o", tmp_path / "out.csv", *where)
        outputs.append(
            (ended.exit_code, json.loads(ended.stdout), (tmp_path / "out.csv").read_text())
        )
    assert outputs[0] == outputs[1]
    assert outputs[0][0] == 0


def test_the_command_line_page_runs_as_it_is_written(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("wells.csv", "new.csv"):
        (tmp_path / name).write_bytes(WELLS.read_bytes())
    for line in (
        examples_of("command-line.md", "sh").replace("http://127.0.0.1:8000", api.url).splitlines()
    ):
        assert sublod(*shlex.split(line, comments=True)[1:]).exit_code == 0, line
    assert openpyxl.load_workbook("out.xlsx").sheetnames == [
        "estimates",
        "completed",
        "cells",
        "notices",
    ]
    assert len(csv_rows((tmp_path / "predictions.csv").read_text())) == 240


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (("impute", WELLS, "-f", "led ~ zinc"), 2, "'led'"),
        (("impute", WELLS, "--set", "iteration=3"), 2, "iteration"),
        (("impute", WELLS, "-o", "out.pdf"), 2, ".html"),
        (("impute", WELLS, "-o", WELLS), 2, "is the input"),
        (("impute", WELLS, "--set", "analyses=3"), 2, "list"),
        (("impute", WELLS, "--server", "127.0.0.1:abc"), 2, "address"),
        (("preview", WELLS, "--set", "decimall=,"), 2, "decimall"),
        (("impute", WELLS, "--server", "127.0.0.1", "-o", "job.SUBLOD"), 2, "stays there"),
        (("predict", WELLS, WELLS), 2, "no job"),
        (("impute", WELLS, "--server", f"127.0.0.1:{free_port()}"), 3, "No answer"),
        (
            (
                "impute",
                WELLS,
                "-f",
                "I(depth_m > 20) ~ depth_m + log(lead)",
                "--family",
                "binomial",
                "-m",
                2,
                "--method",
                "chained",
            ),
            4,
            "",
        ),
    ],
)
def test_exit_codes(words, code, said):
    ended = sublod(*words)
    assert (ended.exit_code, said in ended.stderr) == (code, True), ended.output


def test_a_name_is_neither_markup_nor_a_control_code(tmp_path):
    (tmp_path / "a.csv").write_text("[bold]x\x1b[2J\n1\n<1\n2\n3\n")
    said = sublod("describe", tmp_path / "a.csv").stdout
    assert ("[bold]x" in said, "\x1b" in said) == (True, False)


@pytest.mark.parametrize("is_remote", [False, True])
def test_ctrl_c_ends_the_job_and_leaves_no_file(api, tmp_path, is_remote):
    (tmp_path / "a.csv").write_bytes(as_csv(gaussian_table(np.random.default_rng(0), 1500, 12)))
    words = [
        "impute",
        "a.csv",
        "-m",
        "40",
        "--set",
        "iterations=10000",
        "-o",
        "out.csv",
        *["--server", api.url] * is_remote,
    ]
    with psutil.Popen(
        [*SUBLOD, *words], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        if is_remote:
            id = process.stderr.readline().split()[1]
            eventually(lambda: api.get(f"/v1/jobs/{id}").json()["status"] == "running")
        else:
            eventually(lambda: process.cpu_times().user > 3, 60)
        process.send_signal(signal.SIGINT)
        alive = psutil.wait_procs([process], 5)[1]
        for each in alive:
            each.kill()
        assert (process.returncode, process.stderr.read()) == (130, "sublod: Interrupted.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
    assert not is_remote or api.get(f"/v1/jobs/{id}").json()["status"] == "dismissed"


def test_help_loads_no_numerics():
    script = (
        "import sys, sublod.cli.main; sys.exit(bool({'numpy', 'pydantic'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
