"""The commands. Each calls the API and prints; heavy imports wait until a command needs them."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from simstudy.cli import data, study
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
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # saves starting threads that would be stopped
    gc.set_threshold(200_000)  # a large grid keeps millions of tuples, none of them garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=READABLE)  # for consoles that lack ± or σ
    try:
        app(prog_name="simstudy")
    except SimstudyError as error:
        say(str(error), err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # collecting on the way out would take a third of a second
