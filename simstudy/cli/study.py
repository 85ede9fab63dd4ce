"""This module has the commands that work on a config or on its results."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from simstudy.catalogue import examples
from simstudy.cli.output import progress_bar, say, show

ConfigFile = Annotated[Path, Argument(help="The study's YAML file.", show_default=False)]
ResultsFolder = Annotated[Path, Argument(help="A folder that `run` wrote.", show_default=False)]
Out = Annotated[Path | None, Option(help="The results folder. [default: results/<config name>]")]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Workers. [default: one for each core]")]
ReplicationsOption = Annotated[
    float | None, Option(metavar="INTEGER", help="Override the config's.")
]
Seed = Annotated[int | None, Option(help="Override the config's.")]
NoFigures = Annotated[bool, Option("--no-figures", help="Write no figures and no report.")]
Check = Annotated[bool, Option("--check", help="Exit with 3 if a verdict is not the expected one.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors.")]


def run(
    config: ConfigFile,
    out: Out = None,
    jobs: Jobs = None,
    replications: ReplicationsOption = None,
    seed: Seed = None,
    no_figures: NoFigures = False,
    check: Check = False,
    fresh: Annotated[
        bool, Option("--fresh", help="Delete these cells' stored estimates, and start anew.")
    ] = False,
    prune: Annotated[
        bool, Option("--prune", help="Delete stored estimates that this run does not use.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only forecast cells, time, disk and memory.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    patience: Annotated[
        float, Option(min=1, metavar="SECONDS", help="How long the cluster may give no result.")
    ] = 600,
    quiet: Quiet = False,
) -> None:
    """Run a study. The same command again computes only what is missing.

    \b
    Example:
      simstudy run gauss.yaml --replications 1e6 --out results/long
    """
    from simstudy.api import studies

    out = out or studies.default_folder(config)
    shared: dict = {"jobs": jobs, "replications": replications, "seed": seed, "fresh": fresh}
    if dry_run:
        say(str(studies.dry_run(config, out, **shared)))
        return
    said: list[str] = []

    def notify(remark: str) -> None:
        said.append(remark)
        say(remark)

    try:
        with progress_bar(quiet) as progress:
            results = studies.run(
                config,
                out,
                figures=not no_figures,
                prune=prune,
                scheduler=scheduler,
                patience=patience,
                progress=progress,
                notify=None if quiet else notify,
                **shared,
            )
    except KeyboardInterrupt:
        again = "the same command without --fresh" if fresh else "the same command"
        say(
            f"Interrupted. The work so far is kept: {again} goes on, "
            f"and `simstudy report {out}` shows it.",
            err=True,
        )
        raise typer.Exit(130) from None
    results.remarks[:] = [each for each in results.remarks if each not in said]
    show(results, check, quiet)


def init(
    example: Annotated[str, Argument(help="One of those in `simstudy list`.")] = examples.STARTER,
) -> None:
    """Write a starter config, or an example with its files, into this folder.

    \b
    Example:
      simstudy init coin
    """
    written = examples.copy(example, Path())
    say(f"Wrote {', '.join(map(str, written))}. Next: simstudy run {written[0]}")


def catalogue(
    name: Annotated[str | None, Argument(help="A model, to see it in full.")] = None,
) -> None:
    """Show the models, estimators and examples.

    \b
    Example:
      simstudy list gamma
    """
    from simstudy.catalogue.listing import listing

    say(listing(name))


def report(folder: ResultsFolder, no_figures: NoFigures = False, quiet: Quiet = False) -> None:
    """Write tables, figures and the report again from stored estimates, even partial ones.

    \b
    Example:
      simstudy report results/gauss
    """
    from simstudy.api import studies

    show(studies.redraw(folder, figures=not no_figures), quiet=quiet)


def replay(
    folder: ResultsFolder,
    replication: Annotated[int, Option(help="Counted from 0.")] = 0,
    n: Annotated[int | None, Option("--n", help="The cell's sample size.")] = None,
    scenario: Annotated[str | None, Option(help="The cell's scenario.")] = None,
    estimator: Annotated[str | None, Option(help="Fit only this one.")] = None,
) -> None:
    """Rebuild one replication's data and fit them again, with a traceback if that fails.

    \b
    Example:
      simstudy replay results/gauss --n 5 --replication 17
    """
    from simstudy.api.replaying import replay

    say(str(replay(folder, replication, n=n, scenario=scenario, estimator=estimator)))


def solve(
    config: ConfigFile,
    condition: Annotated[str, Argument(help="An inequality, written as a claim is.")],
    out: Out = None,
    jobs: Jobs = None,
    replications: ReplicationsOption = None,
    seed: Seed = None,
    given: Annotated[
        str | None, Option(metavar="success", help="Judge only the fits that succeeded.")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Find the smallest n at which a condition holds, within the config's range of sizes.

    \b
    Example:
      simstudy solve power.yaml "rejection(mean) >= 0.8"
    """
    from simstudy.api import solving, studies

    out = out or studies.default_folder(config)
    shared: dict = {"jobs": jobs, "replications": replications, "seed": seed}
    with progress_bar(quiet) as progress:
        table = solving.solve(config, condition, out, given=given, progress=progress, **shared)
    if not quiet:
        for each in table.head(40).itertuples():
            say(f"{each.scenario}: {each.finding}")
        say(f"\nAll {len(table)} scenario(s) are in {out / solving.NAME}")


def schema() -> None:
    """Print the JSON Schema of configs, with which an editor completes and checks keys.

    \b
    Example:
      simstudy schema > simstudy.schema.json
    """
    from simstudy.config.schema import config_schema

    typer.echo(json.dumps(config_schema(), indent=1))
