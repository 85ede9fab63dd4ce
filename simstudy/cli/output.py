"""This module prints the commands' output, and chooses their exit status."""

import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import typer

from simstudy.report.encoding import printable

if TYPE_CHECKING:
    from simstudy.api.results import Results


def say(text: str, err: bool = False) -> None:
    """Print text in what the stream can encode. Users' text must not steer the terminal."""
    harmless = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
    typer.echo(printable(harmless, sys.stderr if err else sys.stdout), err=err)


def show(results: "Results", check: bool = False, quiet: bool = False) -> None:
    """Print the results.

    Exits with 1 if an estimator never succeeded, and with 3 if `check` does not pass.
    """
    from simstudy.report.terminal import overview

    if not quiet:
        width = shutil.get_terminal_size().columns
        say(overview(results.findings, width, results.folder) + "\n")
        for remark in results.remarks:
            say(remark)
        if results.folder:
            names = (
                "report.html",
                "summary.csv",
                "contrasts.csv",
                "claims.csv",
                "figures",
                "tables",
            )
            present = [name for name in names if (results.folder / name).exists()]
            say(f"Results are in {results.folder}: {', '.join(present)}")
    counts = results.summary[results.summary.measure == "failure_rate"].groupby("estimator")
    totals = counts[["used", "failed"]].sum()
    if hopeless := list(totals.index[(totals.failed == totals.used) & (totals.used > 0)]):
        say(f"{', '.join(hopeless)} failed in every replication of every cell.", err=True)
        raise typer.Exit(1)
    if check and not len(results.claims):
        say("--check has nothing to check: no claims were given.", err=True)
        raise typer.Exit(3)
    if check:
        surprises = results.claims[results.claims.verdict != results.claims.expected]
        for at, each in zip(surprises.index, surprises.itertuples(), strict=True):
            if results.findings.index.claims[at].get("expect"):
                say(f"{each.claim} is {each.verdict}, but {each.expected} was expected.", err=True)
            else:
                rule = (
                    "--check passes a claim that is supported, or whose `expect` gives its verdict"
                )
                say(f"{each.claim} is {each.verdict}; {rule}.", err=True)
        if len(surprises):
            raise typer.Exit(3)


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float, float], None] | None]:
    """Give a function that shows progress, or None unless the output is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def advance(share: float, seconds: float) -> None:
            left = f"{timedelta(seconds=round(seconds))} left" if share < 0.9999 else "analysing"
            bar.update(task, total=1.0001, completed=share, description=left)

        yield advance
