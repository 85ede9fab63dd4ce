"""For a `fit` of statements, this module builds the model that draws tables like the real one.

Columns that no statement draws keep their real values in every table.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.api.table_input import DescribedTable
from simstudy.core.model import Block, Estimate, Params
from simstudy.core.streams import Stream
from simstudy.core.table import indicator_name
from simstudy.formula import Call, Keyword, Name, parse
from simstudy.formula.syntax import entry_names, unparse
from simstudy.likelihood.fitter import observations_of
from simstudy.models.statements.syntax import DrawStatement

NEVER = 1e300  # the limit of a row that could not have been censored; a param must be finite


@dataclass(frozen=True)
class Simulated:
    """This has the `model` and the `params` of a config, and remarks on them for the user."""

    model: dict[str, Any]
    params: dict[str, Any]
    remarks: list[str]


def fitted_params(
    described: DescribedTable, estimates: Mapping[str, Estimate], fixed: Mapping[str, float]
) -> dict[str, Any]:
    """Return every param, at its estimate or at its known value. `fixed` has single entries."""
    values, found = {**fixed, **{name: each.value for name, each in estimates.items()}}, {}
    for name in described.written.program.params:
        given = np.asarray(described.params[name])
        entries = zip(entry_names(name, given.shape), given.ravel().tolist(), strict=True)
        found[name] = np.reshape([values.get(*each) for each in entries], given.shape).tolist()
    return found


def simulated(described: DescribedTable, params: Params, seed: int) -> Simulated:
    """Return statements that draw tables like the real one, from the fitted `params`."""
    program, real = described.written.program, described.data.columns
    texts, columns, remarks = list(program.texts), {}, []
    drawn = {name for draw in program.draws for name in (draw.name, indicator_name(draw.name))}
    for draw in (draw for draw in program.draws if draw.is_censored):
        limit = None
        if not draw.censoring.nodes:
            limit = f"{draw.name}_limit"
            columns[limit] = _limits(described, draw, Stream(f"limits {seed} {draw.name}"))
            remarks.append(
                f"In the simulation a row of {draw.name} that was censored has the same limit, and "
                "any other a later one, drawn once from the Kaplan–Meier curve of the limits."
            )
        texts[draw.source.position] = _with_limits(draw, limit)
    needed = program.mentioned - drawn
    columns = {name: values[0] for name, values in real.items() if name in needed} | columns
    lookups = [f"{unparse(Name(k))} = {unparse(Name(f'{k}_data'))}[i]" for k in columns]
    bounds = {k: [str(end) for end in ends] for k, ends in described.written.bounds.items()}
    model = {"statements": [*lookups, *texts], "bounds": bounds}
    return Simulated(
        model, {**params, **{f"{k}_data": v.tolist() for k, v in columns.items()}}, remarks
    )


def _with_limits(draw: DrawStatement, limit: str | None) -> str:
    """Return the statement without `observed=`, and with the column `limit` if it had no limits."""
    call = parse(draw.source.text.replace("∼", "~").partition("~")[2])
    assert isinstance(call, Call)
    kept = [arg for arg in call.args if not (isinstance(arg, Keyword) and arg.name == "observed")]
    added = [Keyword("upper", (Name(limit),))] if limit else []
    return f"{unparse(Name(draw.name))} ~ {unparse(replace(call, args=(*kept, *added)))}"


def _limits(described: DescribedTable, draw: DrawStatement, rng: Stream) -> ndarray:
    """Draw each row's limit, as in Davison and Hinkley's conditional bootstrap (1997, §3.5)."""
    columns = observations_of(described.model, Block(described.data)).columns
    real = {**described.data.columns, **columns}
    times, is_censored = real[draw.name][0], real[indicator_name(draw.name)][0] == 0
    limits, counts = np.unique(times[is_censored], return_counts=True)
    # An event at the time of a limit came first, so it was not at risk of being censored there.
    at_risk = counts + len(times) - np.searchsorted(np.sort(times), limits, "right")
    beyond = np.concatenate([[1.0], np.cumprod(1 - counts / at_risk)])
    levels = rng.random(len(times)) * beyond[np.searchsorted(limits, times, "right")]
    later = np.append(limits, NEVER)[np.searchsorted(-beyond[1:], -levels, "right")]
    return np.where(is_censored, times, later)
