"""This module computes the likelihoods that a config's figures show.

A run stores them, since the report has no model to compute them from.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.catalogue.methods import methods_of
from simstudy.config.entries import expand_targets
from simstudy.config.figures import figure_entries
from simstudy.config.jobs import Job, Study
from simstudy.core.model import flatten_params
from simstudy.engine.blocks import BlockRunner
from simstudy.errors import Invalid, unknown
from simstudy.likelihood.plotting_grid import FLOOR, peak_grid, profile_at
from simstudy.store.index import CellRecord
from simstudy.store.likelihoods import LikelihoodGrid, Likelihoods, data_sets_shown

MOST_SIZES, MOST_PANELS = 4, 8


def add_likelihoods(study: Study) -> list[str]:
    """Record in the index what each `likelihood` figure shows. Returns remarks on any failure."""
    index = study.index
    remarks: dict[str, None] = {}
    for entry in figure_entries(index.figures):
        if entry["kind"] not in ("likelihood", "all"):
            continue
        options = index.figures | entry
        for cell in _shown(index.cells, options):
            try:
                with np.errstate(all="ignore"):
                    _add(cell, study.jobs[cell.key], options)
            except Invalid as error:
                if entry["kind"] == "likelihood":
                    remarks[f"The likelihood of {cell.model} cannot be drawn: {error}."] = None
    return [*remarks]


def _shown(cells: list[CellRecord], options: Mapping[str, Any]) -> list[CellRecord]:
    """Return a few sizes, spread from the least to the greatest, of as many scenarios as fit."""
    by_scenario: dict[str, list[CellRecord]] = {}
    for cell in sorted(cells, key=lambda cell: cell.n or 0):
        is_chosen = cell.n in options.get("sample_sizes", [cell.n])
        if is_chosen and cell.scenario in options.get("scenarios", [cell.scenario]):
            by_scenario.setdefault(cell.scenario, []).append(cell)
    shown: list[CellRecord] = []
    for scenario in dict.fromkeys(cell.scenario for cell in cells if cell.scenario in by_scenario):
        own = by_scenario[scenario]
        count = len(own) if "sample_sizes" in options else min(len(own), MOST_SIZES)
        if shown and len(shown) + count > (options.get("panels") or MOST_PANELS):
            break
        shown += [own[round(at)] for at in np.linspace(0, len(own) - 1, count)]
    return shown


def _add(record: CellRecord, job: Job, options: Mapping[str, Any]) -> None:
    """Record the likelihoods of the cell's first replications. Raises `Invalid`."""
    cell, asked = job.cell, [*options.get("params", ())]
    if cell.drawn:
        raise Invalid("its params are drawn afresh for each data set")
    mle = methods_of(cell.model).get("mle")
    if not (mle and (likelihood := mle(cell).likelihood)):
        raise Invalid("simstudy has no formula for it")
    fit = likelihood()
    space = fit.problem.density.space
    names = expand_targets(tuple(asked), space.free)
    if unknown_names := [name for name in names if name not in space.free]:
        raise Invalid(unknown("estimated param", unknown_names[0], space.free))
    dimension = len(space.free) - len(fit.problem.constraints.terms)
    names = names[:2] or [*space.free[: 2 if dimension == 2 else 1]]
    truths = flatten_params(
        {name: cell.params[name] for name in {each.partition("[")[0] for each in names}}
    )
    columns = [space.free.index(name) for name in names]
    truth = np.array([truths[name] for name in names])
    bounds = np.take(space.lower, columns), np.take(space.upper, columns)

    runner, grids = BlockRunner(job), []
    for replication in range(min(data_sets_shown(options, len(names)), record.replications)):
        block = runner.draw(replication, replication + 1)
        result, surface = fit.fit_result(block), fit.surface(block)
        estimate = result.params[0, columns]
        is_found = bool(result.has_estimate[0])
        errors = result.standard_errors if is_found else None
        centre = estimate if is_found else truth
        axes, heights = peak_grid(
            partial(profile_at, surface, names),
            centre,
            _units(None if errors is None else errors[0, columns], centre, truth, cell.n),
            bounds,
        )
        if (heights > FLOOR).any():
            maximum = estimate.tolist() if is_found else None
            axes_as_lists = [axis.tolist() for axis in axes]
            grids.append(
                LikelihoodGrid(
                    axes=axes_as_lists, heights=heights.round(3).tolist(), maximum=maximum
                )
            )
    if not grids:
        raise Invalid(f"at n = {cell.n}, it has no upper bound or cannot be computed")
    others = [name for name in space.free if name not in names] if dimension > len(names) else []
    found = Likelihoods(
        asked=asked, params=names, truth=truth.tolist(), profiled=others, grids=grids
    )
    # Of two figures with the same params, the one with more data sets serves both.
    rivals = [each for each in record.likelihoods if each["asked"] == asked]
    record.likelihoods = [each for each in record.likelihoods if each["asked"] != asked]
    record.likelihoods.append(max([*rivals, found], key=lambda each: len(each["grids"])))


def _units(errors: ndarray | None, centre: ndarray, truth: ndarray, n: int) -> ndarray:
    """Return about a standard error of each param, which a peak on a bound does not give."""
    size = np.maximum(np.abs(centre), np.abs(truth))
    guess = np.maximum(np.where(size > 0, size, 1) / np.sqrt(n), np.abs(centre - truth))
    return guess if errors is None else np.where(np.isfinite(errors) & (errors > 0), errors, guess)
