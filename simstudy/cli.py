"""The commands. Each calls the API and prints."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from simstudy.errors import InputError, SimstudyError

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)


@app.callback()
def simstudy() -> None:
    """Monte Carlo studies of estimators."""


@app.command()
def run(
    config: Path,
    out: Path | None = None,
    jobs: int | None = None,
    replications: int | None = None,
    seed: int | None = None,
    figures: bool = True,
    fresh: Annotated[bool, typer.Option("--fresh")] = False,
) -> None:
    from simstudy import api

    results = api.run(
        config,
        out or Path("results") / config.stem,
        jobs=jobs,
        replications=replications,
        seed=seed,
        figures=figures,
        fresh=fresh,
    )
    from simstudy.report.terminal import overview

    print(
        overview(results.findings, shutil.get_terminal_size((100, 24)).columns),
        *results.remarks,
        sep="\n",
    )


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        app()
    except SimstudyError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
