"""The commands that work on a data file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simstudy.cli.output import progress_bar, say, show
from simstudy.cli.study import Check, Jobs, NoFigures, Quiet
from simstudy.errors import InputError, shown

DataFile = Annotated[Path, Argument(help="A CSV, Parquet or .dta file.", show_default=False)]
Out = Annotated[Path | None, Option(help="The results folder. [default: results/<file name>]")]
Level = Annotated[float, Option(help="The level of intervals and tests.")]


def _column(about: str) -> Any:
    return Option(metavar="COLUMN", help=about)


def summarize(
    file: DataFile,
    truth: Annotated[str, Option(metavar="NUMBER|COLUMN", help="The true value.")],
    estimate: Annotated[str, _column("The estimates; a missing one is a failure.")] = "estimate",
    se: Annotated[
        str | None, _column("Standard errors; alone, they give normal intervals.")
    ] = None,
    lower: Annotated[str | None, _column("The intervals' lower limits.")] = None,
    upper: Annotated[str | None, _column("The intervals' upper limits.")] = None,
    p_value: Annotated[str | None, _column("P-values, for the rejection rate.")] = None,
    df: Annotated[str | None, _column("Degrees of freedom, for t intervals.")] = None,
    converged: Annotated[
        str | None, _column("True or 1 where the fit converged; the other rows are failures.")
    ] = None,
    estimator: Annotated[str | None, _column("The method that made each estimate.")] = None,
    target: Annotated[str | None, _column("What each row estimates, if that differs.")] = None,
    by: Annotated[
        list[str] | None, _column("A factor of the design; repeatable. n is the sample size.")
    ] = None,
    replication: Annotated[
        str | None, _column("The data set of each row. Estimators are paired by it alone.")
    ] = None,
    claim: Annotated[
        list[str] | None, Option(help="A claim to test, as a config has it; repeatable.")
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="NAME=FORMULA", help="A measure of your own; repeatable."),
    ] = None,
    contrast: Annotated[
        list[str] | None,
        Option(metavar="MEASURE", help="Give each method minus the reference; repeatable."),
    ] = None,
    failures: Annotated[
        str,
        Option(metavar="own|common", help="Use each method's own successes, or those of all."),
    ] = "own",
    level: Level = 0.95,
    null_value: Annotated[float, Option(help="The value that rejection tests.")] = 0.0,
    epsilon: Annotated[float | None, Option(help="The distance in miss_rate.")] = None,
    reference: Annotated[
        str | None, Option(help="The method to compare with. [default: the first]")
    ] = None,
    title: Annotated[str | None, Option(help="The title of the report.")] = None,
    out: Out = None,
    no_figures: NoFigures = False,
    check: Check = False,
    quiet: Quiet = False,
) -> None:
    """Measures, claims and figures for estimates made elsewhere, one in each row of a file.

    \b
    Example:
      simstudy summarize fits.csv --estimate b --se se --truth 0.5 --estimator method
        --by n --replication rep --claim "unbiased(ols)"
    """
    from simstudy.workflows import summarizing

    results = summarizing.summarize(
        file,
        estimate=estimate,
        truth=truth,
        se=se,
        lower=lower,
        upper=upper,
        p_value=p_value,
        df=df,
        converged=converged,
        estimator=estimator,
        target=target,
        by=by or (),
        replication=replication,
        claims=[
            _written("--claim", each) if each.startswith("{") else each for each in claim or ()
        ],
        measures=_named(
            "--measure", measure or [], "NAME=FORMULA, such as 'low=mean(upper < truth)'"
        ),
        contrasts=contrast or (),
        failures=failures,
        level=level,
        null_value=null_value,
        epsilon=epsilon,
        reference=reference,
        title=title,
        out=out or Path("results") / file.stem,
        figures=not no_figures,
    )
    show(results, check, quiet)


def _named(option: str, entries: list[str], form: str) -> dict[str, str]:
    """The values of a repeatable option that is written as NAME=VALUE."""
    named = {}
    for each in entries:
        name, equals, value = (part.strip() for part in each.partition("="))
        if not equals or "(" in name:
            raise InputError(f"{option} is {shown(each)}; write it as {form}")
        if name in named:
            raise InputError(f"{option} gives {name} twice")
        named[name] = value
    return named


def _written(option: str, text: str) -> Any:
    """A map, written as in a config."""
    from simstudy.study.document import Document, parsed

    document = parsed(Document(option, Path(), text=text))
    document.raise_problems()
    return document.values


def fit(
    file: DataFile,
    model: Annotated[str, Option(help="A model of single numbers, from `simstudy list`.")],
    column: Annotated[str, _column("The observations.")],
    fixed: Annotated[
        list[str] | None, Option(metavar="PARAM=VALUE", help="A known param; repeatable.")
    ] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out empty and NA cells, and say how many.")
    ] = False,
    replications: Annotated[
        float | None,
        Option(metavar="INTEGER", help="Data sets to draw. [default: 10000; fewer for large n]"),
    ] = None,
    seed: Annotated[int, Option(help="Decides every random draw.")] = 0,
    level: Level = 0.95,
    out: Annotated[
        Path | None, Option(help="The results folder. [default: results/<file name>_<model>]")
    ] = None,
    jobs: Jobs = None,
    no_figures: NoFigures = False,
    quiet: Quiet = False,
) -> None:
    """Fit a model to real data by maximum likelihood, and simulate its bias and coverage at this n.

    \b
    Example:
      simstudy init real_data
      simstudy fit clinic_waits.csv --model gamma --column minutes
    """
    from simstudy.workflows import fitting

    known = _named("--fixed", fixed or [], "PARAM=VALUE, such as df=4")
    out = out or Path("results") / f"{file.stem}_{model.strip().lower()}"
    with progress_bar(quiet) as progress:
        found = fitting.fit(
            file,
            model,
            column,
            out,
            fixed=known,
            drop_missing=drop_missing,
            replications=replications,
            seed=seed,
            level=level,
            jobs=jobs,
            figures=not no_figures,
            progress=progress,
        )
    if not quiet:
        say(f"{found}\n\nResults are in {out}: fit.csv, {'figures, ' * (not no_figures)}simulation")
