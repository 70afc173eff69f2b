"""Results in a terminal. A name from a file is text there too: never markup, or a control code."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Column, Table

from sublod.report import tabular, words
from sublod.report.finished import AnyResult
from sublod.report.words import printable
from sublod.schemas.common import Notice
from sublod.schemas.datasets import ColumnSummary, Preview
from sublod.schemas.results import ImputeResult

_MOST_ROWS, _MOST_NOTICES = 40, 3  # the latter of one code


def _console() -> Console:
    """Into a pipe or a file, lines are not wrapped."""
    width = None if sys.stdout.isatty() else 10_000
    return Console(highlight=False, markup=False, emoji=False, width=width)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), *Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda done: bar.update(task, completed=done)


def show_result(result: AnyResult) -> None:
    console, listings = _console(), tabular.listings(result)
    for sentence in words.answer(result):
        console.print(printable(sentence), style="bold")
    for sentence in (cautions := words.cautions(result)):
        console.print(f"Caution: {printable(sentence)}", style="red")
    if isinstance(result, ImputeResult) and result.verdict and result.verdict.analytes:
        listings.append(tabular.grades(result.verdict))
    for listing in listings:
        _show(console, listing)
    _show_notices(console, [each for each in result.notices if each.message not in cautions])
    console.print(f"Seed {result.provenance.seed}.", style="dim")


def show_columns(title: str, columns: Sequence[ColumnSummary]) -> None:
    header = (
        "column",
        "role",
        "unit",
        "known",
        "nondetect",
        "between limits",
        "over range",
        "missing",
    )
    rows = (
        [c.name, c.role, c.unit, c.n_detected, c.n_left, c.n_interval, c.n_right, c.n_missing]
        for c in columns
    )
    _show(_console(), tabular.listing_of(title, header, rows, 3))


def show_preview(shown: Preview) -> None:
    console = _console()
    if shown.columns:
        show_columns(f"{shown.n_rows} samples", shown.columns)
    _show_notices(console, shown.notices)
    console.print(
        f"Mapping: {printable(json.dumps(shown.mapping, ensure_ascii=False))}", soft_wrap=True
    )
    if shown.error:
        console.print(f"It would be refused. {printable(shown.error.detail)}", style="red")


def _show(console: Console, listing: tabular.Listing) -> None:
    columns = (
        Column(
            printable(name), justify="left" if place < listing.labels else "right", overflow="fold"
        )
        for place, name in enumerate(listing.header)
    )
    table = Table(
        *columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0)
    )
    for row in listing.rows[:_MOST_ROWS]:
        table.add_row(*map(printable, row))
    console.print(f"\n{printable(listing.title)}", style="italic")
    console.print(table)
    if len(listing.rows) > _MOST_ROWS:
        console.print(f"And {len(listing.rows) - _MOST_ROWS} more, which --json or --output gives.")


def _show_notices(console: Console, notices: Sequence[Notice]) -> None:
    console.print()
    for code in dict.fromkeys(each.code for each in notices):
        messages = [each.message for each in notices if each.code == code]
        for message in messages[:_MOST_NOTICES]:
            console.print(f"Notice: {printable(message)}")
        if len(messages) > _MOST_NOTICES:
            console.print(f"Notice: and {len(messages) - _MOST_NOTICES} more with the code {code}.")
