"""This module makes each cell's job, with the fingerprints that decide what can be reused."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.analysis.controls import MOST_COLUMNS
from simstudy.config.binding import BoundEntry
from simstudy.config.drawn_truths import DrawnTruth
from simstudy.config.jobs import Job, Source
from simstudy.config.scenarios import Setting
from simstudy.config.series import add_theory
from simstudy.core.model import Cell, Estimate, Estimator
from simstudy.core.params import Drawn
from simstudy.core.streams import Stream
from simstudy.provenance.identity import digest
from simstudy.store.index import Index
from simstudy.user.functions import Function


def make_jobs(
    settings: list[Setting], bound: list[list[BoundEntry]], index: Index, keys: Mapping[str, Any]
) -> dict[str, Job]:
    """Return the job of each cell, by key, and add each series' source and theory to the index."""
    jobs: dict[str, Job] = {}
    for setting, fits, record in zip(settings, bound, index.cells, strict=True):
        cell, truths = setting.cell, setting.cell.truths
        common = digest(sorted(cell.params.items()))
        with np.errstate(all="ignore"):
            bounds = cell.bounds
        sources = list(jobs[record.key].sources) if record.key in jobs else []
        recipes = dict(jobs[record.key].recipes) if record.key in jobs else {}
        for fit in fits:
            sources.append(_fit_source(fit, cell, record.key, common, sources))
            recipes[sources[-1].fingerprint] = fit.recipe
            for series in fit.series:
                series.source = sources[-1].fingerprint
            if not cell.drawn:  # theory is that of fixed params
                with np.errstate(all="ignore"):
                    add_theory(fit.series, fit.estimator, truths, bounds)
            about = index.estimators[fit.entry.name]
            about["about"] = about["about"] or fit.entry.about(fit.recipe.method)
        for series in record.series:
            if isinstance(series.truth, Drawn):
                sources.append(
                    _truth_source(series.target, series.truth, setting, record.key, common)
                )
                series.truth, series.truth_source = np.nan, sources[-1].fingerprint
        if keys["control_variates"] and (scores := _scores(cell)):
            record.score_count = len(scores.targets)
            if record.score_count <= MOST_COLUMNS:
                sources.append(_source("score", "score", scores, record.key, common))
                record.score_source = sources[-1].fingerprint
        distinct = {each.fingerprint: each for each in sources}
        jobs[record.key] = Job(record.key, cell, tuple(distinct.values()), recipes)
    return jobs


def _fit_source(
    fit: BoundEntry, cell: Cell, key: str, common: str, earlier: list[Source]
) -> Source:
    """Return the source of an entry's estimates.

    `common` is the digest of the cell's params, and `earlier` has the cell's sources so far.
    """
    is_users_function = isinstance(fit.recipe.what, Function)
    takes_level = not is_users_function or "level" in getattr(fit.estimator.fit, "options", ())
    common = digest(common, cell.level if takes_level else None)
    source = _source(fit.entry.name, digest(fit.recipe.identity), fit.estimator, key, common)
    fingerprint, timeout = source.fingerprint, fit.entry.keys["timeout"]
    # A timeout changes no estimate, but entries that differ only in it fail differently.
    if any(each.fingerprint == fingerprint and each.timeout != timeout for each in earlier):
        fingerprint = digest(fingerprint, timeout)
    return replace(
        source, fingerprint=fingerprint, timeout=timeout, is_users_function=is_users_function
    )


def _source(name: str, what: str, estimator: Estimator, key: str, common: str) -> Source:
    """Return a source. `what` decides its stream, and with the params its fingerprint."""
    fingerprint = digest(what, common, "\n".join(estimator.targets))
    return Source(name, fingerprint, f"{key} {what}", estimator)


def _truth_source(target: str, truth: Drawn, setting: Setting, key: str, common: str) -> Source:
    """Return a source that computes a truth in each replication, as if it were an estimate."""
    fit = DrawnTruth(truth.formula, setting.cell, setting.variables, setting.truths)
    stated = {name: getattr(each, "formula", each) for name, each in setting.stated.items()}
    estimator = Estimator((target,), fit, rowwise=setting.cell.model.execution.rowwise)
    return _source("truths", digest("truths", truth.formula, stated), estimator, key, common)


def _scores(cell: Cell) -> Estimator | None:
    """Return the score at the true params as an estimator, for use as control variates.

    There is none if the model has no score, or if its params are drawn.
    """
    if (score := cell.model.score) is None or cell.drawn:
        return None
    with np.errstate(all="ignore"):
        count = score(cell.draw(Stream(""), 1), cell.params).shape[1]
    if count == 0:
        return None
    return Estimator(
        tuple(map(str, range(count))), lambda block, rng: Estimate(score(block, cell.params))
    )
