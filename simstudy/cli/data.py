"""This module has the commands that work on a data file."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simstudy.cli.output import progress_bar, say, show
from simstudy.cli.study import Check, Jobs, NoFigures, Quiet
from simstudy.errors import InputError, shown

DataFile = Annotated[
    Path, Argument(help="A CSV, .csv.gz, .xlsx, Parquet, .dta or .rds file.", show_default=False)
]
Repeated = list[str] | None
Out = Annotated[Path | None, Option(help="The results folder. [default: results/<file name>]")]
Level = Annotated[float, Option(help="The level of intervals and tests.")]


def _column(about: str) -> Any:
    return Option(metavar="COLUMN", help=about)


def summarize(
    file: DataFile,
    truth: Annotated[
        list[str] | None,
        Option(
            metavar="[TARGET=]NUMBER|COLUMN",
            help="The true value; repeat it to give one for each target.",
        ),
    ] = None,
    estimate: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]COLUMN",
            help="The estimates; a missing one is a failure. For a wide file, repeat it and the "
            "seven options below. [default: estimate]",
        ),
    ] = None,
    se: Annotated[Repeated, _column("Standard errors; alone, they give normal intervals.")] = None,
    lower: Annotated[Repeated, _column("The intervals' lower limits.")] = None,
    upper: Annotated[Repeated, _column("The intervals' upper limits.")] = None,
    p_value: Annotated[Repeated, _column("P-values, for the rejection rate.")] = None,
    df: Annotated[Repeated, _column("Degrees of freedom, for t intervals.")] = None,
    converged: Annotated[
        Repeated, _column("True or 1 where the fit converged; the other rows are failures.")
    ] = None,
    reason: Annotated[Repeated, _column("Why a fit failed; empty where it did not.")] = None,
    estimator: Annotated[Repeated, _column("The method that made each estimate.")] = None,
    target: Annotated[Repeated, _column("What each row estimates, if that differs.")] = None,
    by: Annotated[
        Repeated, _column("A factor of the design; repeatable. n is the sample size.")
    ] = None,
    replication: Annotated[
        Repeated, _column("The data set of each row. Rows are paired by it alone.")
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
        str | None,
        Option(
            metavar="own|common",
            help="Use each method's own successes, or those of all. [default: own]",
        ),
    ] = None,
    level: Annotated[
        float | None, Option(help="The level of intervals and tests. [default: 0.95]")
    ] = None,
    null_value: Annotated[
        float | None, Option(help="The value that rejection tests. [default: 0]")
    ] = None,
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
    """Measures, claims and figures for estimates made elsewhere.

    \b
    Examples, for a row for each estimate, a column for each method, and an export:
      simstudy summarize fits.csv --estimate b --se se --truth 0.5 --estimator method
        --by n --replication rep --claim "unbiased(ols)"
      simstudy summarize wide.csv --truth 0.5 --estimate ols=b_ols --se se_ols
        --estimate ridge=b_ridge --se se_ridge
      simstudy summarize estimates.csv
    """
    from simstudy.api import summarizing
    from simstudy.datafiles import short_name

    is_wide = len(estimate or ()) > 1
    results = summarizing.summarize(
        file,
        estimate=_columns("--estimate", estimate, is_wide) or "estimate",
        truth=_truths(truth or []),
        se=_columns("--se", se, is_wide),
        lower=_columns("--lower", lower, is_wide),
        upper=_columns("--upper", upper, is_wide),
        p_value=_columns("--p-value", p_value, is_wide),
        df=_columns("--df", df, is_wide),
        converged=_columns("--converged", converged, is_wide),
        reason=_columns("--reason", reason, is_wide),
        estimator=_once("--estimator", estimator),
        target=_once("--target", target),
        by=by or (),
        replication=_once("--replication", replication),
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
        out=out or Path("results") / short_name(file),
        figures=not no_figures,
    )
    show(results, check, quiet)


def export(
    folder: Annotated[Path, Argument(help="A results folder.", show_default=False)],
    file: Annotated[
        Path, Argument(help="A .csv, .csv.gz, .parquet or .dta file.", show_default=False)
    ],
    quiet: Quiet = False,
) -> None:
    """Write a row for each replication, estimator and target, for R, Stata or a spreadsheet.

    \b
    Example:
      simstudy export results/gauss estimates.csv
    """
    from simstudy.api import exporting

    written = exporting.export(folder, file)
    if not quiet:
        say(written)


def _once(option: str, values: Repeated) -> str | None:
    """Return the value of an option that may not be repeated, since the rest would be lost."""
    if values and len(values) > 1:
        raise InputError(f"{option} is given {len(values)} times; it takes one column")
    return values[0] if values else None


def _columns(option: str, entries: Repeated, is_wide: bool) -> Any:
    """Return the columns of an option, which in a wide file may each be written as NAME=COLUMN."""
    if not (entries and is_wide and any("=" in each for each in entries)):
        return entries
    if option == "--estimate":
        entries = [each if "=" in each else f"{each}={each}" for each in entries]
    return _named(option, entries, "NAME=COLUMN each time, or as COLUMN each time")


def _truths(entries: list[str]) -> Any:
    if len(entries) == 1 and not re.match(r"[^(]*=", entries[0]):
        return entries[0]
    return _named("--truth", entries, "TARGET=NUMBER or TARGET=COLUMN, for each target") or None


def _named(option: str, entries: list[str], form: str) -> dict[str, str]:
    """Return the values of a repeatable option that is written as NAME=VALUE."""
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
    """Parse a map that is written as in a config."""
    from simstudy.config.document import Document, parsed

    document = parsed(Document(option, Path(), text=text))
    document.raise_problems()
    return document.values


def fit(
    file: DataFile,
    model: Annotated[
        str,
        Option(
            help="A model of single numbers, from `simstudy list`; statements, with ; between "
            "them; a regression, as {use: cox, response: time, covariates: arm}; or a YAML file "
            "whose `model` is one of these, or a log_density."
        ),
    ],
    column: Annotated[
        Repeated, _column("The observations: numbers, H and T, or a die's faces.")
    ] = None,
    fixed: Annotated[
        list[str] | None, Option(metavar="PARAM=VALUE", help="A known param; repeatable.")
    ] = None,
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out empty and NA cells, and say how many.")
    ] = False,
    replications: Annotated[
        float | None,
        Option(metavar="INTEGER", help="Data sets to draw. [default: 10000, or 30 s of them]"),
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
    from simstudy.api import fitting
    from simstudy.datafiles import short_name

    known = _named("--fixed", fixed or [], "PARAM=VALUE, such as df=4")
    written, name = _model_to_fit(model)
    out = out or Path("results") / f"{short_name(file)}_{name}"
    with progress_bar(quiet) as progress:
        found = fitting.fit(
            file,
            written,
            _once("--column", column),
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
        figures = "" if no_figures or found.resamples_rows else "figures, "
        say(f"{found}\n\nResults are in {out}: fit.csv, {figures}simulation")


def _model_to_fit(text: str) -> tuple[Any, str]:
    """Return what --model stands for, and its part in the name of the results folder."""
    from simstudy.config.document import Document, parsed, read_document

    if text.lstrip().startswith("{"):
        document = parsed(Document("--model", Path.cwd(), text=text))
        document.raise_problems()
        return document.values, "regression" if "use" in document.values else "model"
    if text.lower().endswith((".yaml", ".yml")):
        document = read_document(text)
        document.raise_problems()
        if document.values.get("model") is None:
            raise InputError(f"{text}: the key 'model' is missing")
        return document.values["model"], Path(text).stem
    return text, "statements" if "~" in text else text.strip().lower()
