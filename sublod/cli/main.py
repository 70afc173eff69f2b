"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from sublod import __version__
from sublod.cli import parts
from sublod.cli.analysis_commands import commands

cli = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.add_typer(commands)

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Units computed at once.", show_default="one per core")
]
DataDir = Annotated[
    Path | None,
    typer.Option(help="Where the private Redis keeps its data.", show_default="your data folder"),
]


@cli.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """Valid estimates from lab results below a limit of detection."""
    if version:
        typer.echo(__version__)


@cli.command()
def serve(
    host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None, workers: Workers = None
) -> None:
    """Run the API, the workers and, unless SUBLOD_REDIS_URL is set, a private Redis."""
    from platformdirs import user_data_path

    from sublod.cli.launcher import launch
    from sublod.logs import start_logging

    start_logging("info")
    folder, redis_url = data_dir or user_data_path("sublod"), os.environ.get("SUBLOD_REDIS_URL")
    with _plain_endings(), launch(host, port, folder, workers, redis_url, None) as service:
        place = "the Redis of SUBLOD_REDIS_URL" if redis_url else folder
        typer.echo(f"sublod is ready at {service.url}, with its data in {place}.")
        service.supervise()


@cli.command()
def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, on the Redis of SUBLOD_REDIS_URL."""
    with _plain_endings():
        parts.become(parts.api_command(host, port), host)


@cli.command()
def worker(workers: Workers = None) -> None:
    """Run a worker alone, on the Redis of SUBLOD_REDIS_URL."""
    with _plain_endings():
        parts.become(parts.worker_command(workers))


@cli.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Save all data of a running `sublod serve`, as of one moment, in one file."""
    from platformdirs import user_data_path

    from sublod.cli.private_redis import save_snapshot

    with _plain_endings():
        save_snapshot(data_dir or user_data_path("sublod"), file)


@cli.command()
def demo() -> None:
    """Start the service, send it the example lab file, print the pooled estimates, and stop."""
    from sublod.cli.demo import run_demo

    with _plain_endings():
        run_demo()


@cli.command()
def simulate(
    design: Literal["bumps", "radio"],
    rows: Annotated[int, typer.Option(min=1, max=100_000)] = 500,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Print a JSON dataset in which every covariate is censored. Its response is y."""
    import numpy as np

    from sublod.examples.simulators import SIMULATORS

    typer.echo(json.dumps(SIMULATORS[design](np.random.default_rng(seed), rows).dataset()))


@cli.command("compile")
def compile_kernels() -> None:
    """Compile the kernels now, as when building an image, instead of at the first start."""
    from sublod.analyses.warm_up import warm_up

    warm_up()


@contextmanager
def _plain_endings() -> Iterator[None]:
    """Stop in good order on a signal, and report a failure to start as one line."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: sys.exit(0))
    try:
        yield
    except parts.StartError as error:
        typer.echo(f"sublod: {error}", err=True)
        raise typer.Exit(1) from None
