"""This package has the commands. Each imports the API only when it runs, calls it, and prints."""

import io
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from simstudy.cli import data, overhead, study
from simstudy.cli.output import say
from simstudy.errors import InputError, SimstudyError
from simstudy.report.encoding import READABLE

app = typer.Typer(
    name="simstudy",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: list[tuple[str, Callable[..., None], str]] = [
    ("run", study.run, "Run a study."),
    ("init", study.init, "Write a starter config or an example."),
    ("list", study.catalogue, "Show the models, estimators and examples."),
    ("report", study.report, "Redraw tables, figures and the report."),
    ("replay", study.replay, "Draw and fit one replication again."),
    ("solve", study.solve, "Find the smallest n that meets a condition."),
    ("summarize", data.summarize, "Analyse estimates made elsewhere."),
    ("export", data.export, "Write every estimate to one file."),
    ("fit", data.fit, "Fit real data, and simulate the fit's bias."),
    ("schema", study.schema, "Print the JSON Schema of configs."),
]
for name, command, line in COMMANDS:
    app.command(name, short_help=line)(command)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"simstudy {version('simstudy')}")
        raise typer.Exit


@app.callback()
def simstudy(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Monte Carlo studies of estimators: bias, variance, consistency, and verdicts on claims.

    \b
    Example:
      simstudy init gauss
      simstudy run gauss.yaml
    """


def main() -> None:
    """Run the command that the arguments name, as the one job of this process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=READABLE)  # for consoles that lack ± or σ
    with overhead.reduced():
        try:
            app(prog_name="simstudy")
        except SimstudyError as error:
            say(str(error), err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
