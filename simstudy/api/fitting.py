"""This module has `fit`, which finds the MLE of real data and simulates it at that n."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from simstudy import models
from simstudy.api import fit_statements
from simstudy.api.fit_input import read_observations
from simstudy.api.fit_params import mle_options, read_known, stand_ins
from simstudy.api.fit_regression import RegressionInput, is_regression, read_regression
from simstudy.api.fit_simulation import USUAL_REPLICATIONS, Simulation
from simstudy.api.fit_table import fit_remarks, fit_table
from simstudy.api.table_input import DescribedTable, read_described
from simstudy.caching import cached_property
from simstudy.config.document import read_document
from simstudy.config.keys import CONFIG
from simstudy.config.reader import read_study
from simstudy.config.scipy_objects import model_name
from simstudy.core.model import Cell, Estimate, Model, Params, flatten_params
from simstudy.core.params import Number, Scope, read_all
from simstudy.datafiles import Table
from simstudy.distributions.numerical.member import known_support
from simstudy.errors import InputError, SimstudyError, listed
from simstudy.estimators.plug_in import PlugIn
from simstudy.likelihood.densities import log_density

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from simstudy.api.results import Results
    from simstudy.report.outputs import Figure

NAMES_FOR_ROLLS = dict.fromkeys(("die", "dice", "multinomial"), "categorical")


@dataclass(frozen=True, repr=False)
class Fit:
    """This is a model that has been fitted to real data, with a simulation of that fit.

    `table` has a row for each fitted param, as in fit.csv. `simulation` is the study behind its
    bias and coverage, in which the truth is the fit; `cell` is that model at those params.
    """

    table: "pd.DataFrame"
    log_likelihood: float
    simulation: "Results | None"
    """This is None where the fit is on a bound from which the model draws nothing."""
    cell: Cell
    data: ndarray
    column: str
    remarks: list[str]
    faces: list[str] = field(default_factory=list)
    """For a die, this has the face that each of 0, 1, ... stands for."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """These are the options of `mle`, with its `interval`."""
    described: DescribedTable | None = None
    """For statements, this has all the columns that they describe. `data` is the last drawn."""
    resamples_rows: bool = False
    """This is True for a regression on a table, which has no figures and no `log_likelihood`."""
    title: str = ""
    """This is given only where there is no `simulation`, which has its own."""

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Return each param's profile as "likelihood", and the model against the data as "fit"."""
        from simstudy.report import fit_faces
        from simstudy.report.fit_figures import figures, table_figures

        if self.resamples_rows:
            return {}
        if real := self.described:
            cell = Cell(real.model, real.params, real.n, self.cell.level, has_truth=False)
            return table_figures(cell, real.data, self.table, self.options)
        if self.faces:
            return fit_faces.figures(self.table, self.faces, self.column, self.cell.level)
        return figures(self.cell, self.data, self.column, self.table, self.options)

    def __repr__(self) -> str:
        from simstudy.report.fit_text import described

        title, replications = self.title, 0
        if self.simulation is not None:
            index = self.simulation.findings.index
            title, replications = index.title, index.cells[0].replications
        is_profile = self.options.get("interval") == "profile"
        return described(
            self.table,
            self.log_likelihood,
            title,
            self.cell,
            replications,
            self.remarks,
            is_profile,
            self.resamples_rows,
        )


def fit(
    data: "str | os.PathLike[str] | pd.DataFrame | ArrayLike",
    model: Any,
    column: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    drop_missing: bool = False,
    replications: float | None = None,
    seed: int = 0,
    level: float = 0.95,
    jobs: int | None = None,
    figures: bool = True,
    progress: Callable[[float, float], None] | None = None,
) -> Fit:
    """Fit a model to real data by maximum likelihood, and simulate the fit's bias and coverage.

    Parameters
    ----------
    data : path, DataFrame or array
        The observations. A coin's may be H and T, and a die's any names of its faces.
    model : str, list, dict or SciPy distribution
        A model of single numbers, a dict with a `log_density`, or statements about the columns.
        Or the entry of `ols`, `ridge`, `firth` or `cox`, with its `response` and `covariates`.
        A frozen SciPy distribution names its family alone.
    column : str, optional
        The column that has the observations. An array needs none, nor do statements.
    out : path, optional
        The results folder. Without it, nothing is written.
    fixed : dict, optional
        The params that are known, with their values.
    drop_missing : bool
        Whether to leave out missing values, which are otherwise an error.
    replications : int, optional
        The data sets to draw from the fit: 10,000 by default, or as many as take about 30 s if
        that is fewer.
    seed : int
        Decides every random draw.
    level : float
        The level of the intervals.
    jobs : int, optional
        The number of workers; by default one for each core.
    figures : bool
        Whether to write figures into `out`.
    progress : callable, optional
        Called with the share of the work that is done and the seconds that are left.

    Returns
    -------
    Fit
        It has `table`, `log_likelihood`, `figures`, `simulation` and `remarks`.

    Raises
    ------
    InputError
        For bad input.
    SimstudyError
        If the likelihood has no maximum.

    Examples
    --------
    >>> simstudy.fit(list("HTHHTHHH"), "bernoulli", replications=100).table.estimate.tolist()
    [0.75]
    """
    given = {"seed": seed, "level": level, "replications": replications}
    read_all(CONFIG, {key: value for key, value in given.items() if value is not None}, Scope())
    run = Simulation(out, jobs, progress, is_length_given=replications is not None)
    if is_regression(model) or models.are_statements(model):
        if not is_regression(model):
            fitted = _fit_statements(data, model, column, fixed, drop_missing, given, run)
        elif fixed or column:
            raise InputError("a regression names its own columns, and has no param to fix")
        else:
            fitted = _fit_regression(read_regression(data, model, drop_missing), given, run)
        if out is not None:
            _write(fitted, Path(out), figures)
        return fitted
    was_frozen, model = hasattr(model, "dist"), model_name(model)
    if isinstance(model, str):
        model = NAMES_FOR_ROLLS.get(model.lower(), model)
    family = _family(model)
    known = read_known(family, fixed or {})
    sampled = read_observations(data, column, family, drop_missing)
    x, column = sampled.x, sampled.column
    example = stand_ins(family, known, x.size) | sampled.shapes
    _check_support(
        models.resolve(model, example, Scope()), example, known, x, sampled.table, column
    )
    free = [name for name in example if name not in known]
    if not free:
        raise InputError(f"every param of {family.name} is fixed, so there is nothing to fit")
    options = mle_options(family, known, free)
    options |= _interval(model, example, options, x.size)

    from simstudy.api.direct import estimate

    try:
        found = estimate("mle", x, model=model, params=example, level=level, **options)
    except SimstudyError as error:
        raise type(error)(f"{family.name} cannot be fitted to {column}: {error}") from None
    estimates = found if isinstance(found, dict) else {free[0]: found}
    if sampled.faces:
        values = {free[0]: [each.value for each in estimates.values()]}
    else:
        estimates = {name: estimates[name] for name in free}
        values = {name: each.value for name, each in estimates.items()}
    config = {
        "title": f"{family.name} fitted to {sampled.description}",
        "model": model,
        "params": known | values,
        "sample_sizes": x.size,
        "estimators": [{"use": "mle", "target": free, **options}],
        "replications": replications or USUAL_REPLICATIONS,
        "seed": seed,
        "level": level,
        "control_variates": True,
    }
    results: Results | None = None
    if ends := _at_open_ends(family, estimates):
        cell = Cell(
            models.resolve(model, example, Scope()), example | known | values, x.size, level
        )
        cost = [f"There is no bias or coverage: {family.name} draws nothing at {listed(ends)}."]
    else:
        cell = _fitted_cell(config, estimates)
        results, cost = run(config)
    maximum_value = float(log_density(cell.model, cell.params, x).sum())
    table = fit_table(family, estimates, results)
    if sampled.faces:
        table["param"] = [f"P({face})" for face in sampled.faces]
    remarks = sampled.remarks + fit_remarks(estimates, table, results) + cost
    if was_frozen:
        remarks.append("The frozen distribution's values are not used; `fixed` holds a param.")
    fitted = Fit(table, maximum_value, results, cell, x, column, remarks, sampled.faces, options)
    if results is None:
        fitted = replace(fitted, title=str(config["title"]))
    if out is not None:
        _write(fitted, Path(out), figures)
    return fitted


def _fit_statements(
    data: Any,
    written: Any,
    column: str | None,
    fixed: Mapping[str, Any] | None,
    drop_missing: bool,
    given: Mapping[str, Any],
    run: Simulation,
) -> Fit:
    """Fit statements to a table. `given` has the seed, the level and the replications."""
    from simstudy.api.direct import of_described, read_fixed

    known = read_fixed(fixed)
    described = read_described(data, written, known, drop_missing)
    drawn = [draw.name for draw in described.written.program.draws]
    if column is not None and column not in drawn:
        raise InputError(f"statements name their own columns, so leave out the column {column}")
    model, n = described.model, described.n
    options: dict[str, Any] = {"fixed": {k: np.asarray(v).tolist() for k, v in known.items()}}
    options = options if known else {}
    options |= _interval(model, described.written_params, options, n)
    estimates = of_described({"use": "mle", **options}, described, given["level"], given["seed"])
    params = fit_statements.fitted_params(described, estimates, flatten_params(known))
    simulated = fit_statements.simulated(described, params, given["seed"])
    config = {
        **given,
        "title": f"{model.about} fitted to {Path(described.source.source).name}",
        "model": simulated.model,
        "params": simulated.params,
        "sample_sizes": n,
        "estimators": [{"use": "mle", "target": list(estimates), **options}],
        "replications": given["replications"] or USUAL_REPLICATIONS,
        "control_variates": True,
    }
    cell, (results, cost) = _fitted_cell(config, estimates), run(config)
    table = fit_table(model, estimates, results)
    remarks = simulated.remarks + fit_remarks(estimates, table, results) + cost
    if dropped := described.source.dropped:
        remarks.insert(0, f"Rows left out for a missing value: {dropped:,}.")
    maximum_value = float(next(iter(estimates.values())).log_likelihood or 0.0)
    values = described.data.columns[drawn[-1]][0]
    return Fit(
        table, maximum_value, results, cell, values, drawn[-1], remarks, [], options, described
    )


def _fit_regression(real: RegressionInput, given: Mapping[str, Any], run: Simulation) -> Fit:
    """Fit a regression to a table. `given` has the seed, the level and the replications."""
    from simstudy.api.direct import of_columns

    entry = real.entry
    estimates = of_columns(entry, real.columns, given["level"], given["seed"])
    config = {
        **given,
        **real.resampling(),
        "title": f"{entry['use']} fitted to {entry['response']} in {Path(real.source.source).name}",
        "estimators": [{**entry, "truth": {name: each.value for name, each in estimates.items()}}],
        "replications": given["replications"] or USUAL_REPLICATIONS,
    }
    cell, (results, cost) = _fitted_cell(config, estimates), run(config)
    table = fit_table(cell.model, estimates, results)
    remarks = fit_remarks(estimates, table, results) + cost
    if dropped := real.source.dropped:
        remarks.insert(0, f"Rows left out for a missing value: {dropped:,}.")
    values = real.columns.get(entry["response"], np.empty(0))
    return Fit(
        table,
        math.nan,
        results,
        cell,
        values,
        entry["response"],
        remarks,
        options=entry,
        resamples_rows=True,
    )


def _interval(model: Any, params: Params, options: Params, n: int) -> dict[str, str]:
    """Return the option for profile intervals, unless the model has none or has exact ones.

    Exact ones come with an end of the support, where the likelihood ratio is not chi-squared.
    """
    config = {"model": model, "params": params, "sample_sizes": n}
    entry = {"use": "mle", "truth": 0, "interval": "profile", **options}
    try:
        (job,) = read_study({**config, "estimators": [entry]}, has_truth=False).jobs.values()
    except InputError:  # which the fit itself reports, if the interval is not its cause
        return {}
    plug_in = job.sources[0].estimator.fit
    if not (isinstance(plug_in, PlugIn) and plug_in.likelihood):
        return {}
    problem = plug_in.likelihood.problem
    if problem.is_slow_to_profile:
        return {}
    moves = problem.density.has_moving_support
    return {} if moves and "interval" in plug_in.estimator.gives else {"interval": "profile"}


def _family(name: str) -> Model:
    """Return the model to fit. Raises `InputError` unless it has a density of single numbers."""
    family = models.resolve(name, None, Scope())
    if not (family.likelihood and family.population and "mle" in family.estimators):
        others = [models.find(each) for each in models.names()]
        usable = [each.name for each in others if each.likelihood and each.population]
        raise InputError(
            f"fit takes a model of single numbers with a density, which {family.name} is not; "
            f"choose from {listed(usable)}, or scipy.NAME"
        )
    return family


def _check_support(
    family: Model, example: Params, known: Params, x: ndarray, table: Table, column: str
) -> None:
    """Name the line of a value that the model cannot give, whatever its free params."""
    assert family.likelihood
    if family.likelihood.circular:
        return
    low, high = known_support(family.likelihood, known)
    wrong = (x < low) | (x > high) | (family.likelihood.discrete & (x % 1 != 0))
    if not family.likelihood.discrete and (ends := (x == low) | (x == high)).any():
        wrong[ends] |= ~np.isfinite(log_density(family, {**example, **known}, x[ends]))
    if wrong.any():
        kind = "whole numbers" if family.likelihood.discrete else "numbers"
        words = ("from", "up to") if family.likelihood.discrete else ("above", "below")
        limits = [
            f"{w} {end:g}" for w, end in zip(words, (low, high), strict=True) if math.isfinite(end)
        ]
        cause = " ".join([f"{family.name} is a model of {kind}", " and ".join(limits)]).strip()
        raise table.fault(column, int(wrong.argmax()), cause)


def _at_open_ends(model: Model, estimates: Mapping[str, Estimate]) -> list[str]:
    """Return each estimate on a bound that a true value cannot have, written as "rate = 0"."""
    if any(each.failures for each in estimates.values()):
        return []
    return [
        f"{name} = {each.value:g}"
        for name, each in estimates.items()
        if each.se == 0
        and isinstance(domain := getattr(model.params.get(name), "domain", None), Number)
        and not domain.contains(np.array(each.value))
    ]


def _fitted_cell(config: Mapping[str, Any], estimates: Mapping[str, Estimate]) -> Cell:
    """Return the cell to simulate. Raises `SimstudyError` if the fit gives nothing to draw from."""
    for name, each in estimates.items():
        if each.failures:
            reason = next(iter(each.failures))
            raise SimstudyError(f"{config['title']}: {name} has no estimate: {reason}")
    document = read_document(config)
    try:
        (job,) = read_study(document).jobs.values()
    except InputError as error:
        cause = "; ".join(document.problems.values()) or error
        raise SimstudyError(
            f"{config['title']}: nothing can be drawn from the fit, in which {cause}"
        ) from None
    return job.cell


def _write(fitted: Fit, out: Path, figures: bool) -> None:
    """Write fit.csv and the figures beside the simulation's folder, which `report` redraws."""
    from simstudy.report.data_files import csv
    from simstudy.store.folder import Folder

    folder = Folder(out)
    folder.estimates = out / ".fit"
    files = {"fit.csv": csv(fitted.table)}
    for kind, figure in fitted.figures.items() if figures else ():
        from simstudy.report.figures.style import rendered
        from simstudy.report.figures.text import FONT_REMARK, missing_characters

        drawn = rendered(figure, ("png", "pdf"))
        if missing_characters(figure) and FONT_REMARK not in fitted.remarks:
            fitted.remarks.append(FONT_REMARK)
        files |= {f"figures/{kind}.{name}": content for name, content in drawn.items()}
    with folder.locked():
        fitted.remarks.extend(folder.replace_outputs(files))
