"""This module joins a fit of real data and its simulation in one table, and remarks on them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from simstudy.core.model import Estimate, Model
from simstudy.core.params import Number, Scope
from simstudy.errors import Invalid

if TYPE_CHECKING:
    import pandas as pd

    from simstudy.api.results import Results


def fit_table(
    model: Model, estimates: Mapping[str, Estimate], results: "Results | None"
) -> "pd.DataFrame":
    """Return a row for each param, with its estimate and what the simulation found of it."""
    import pandas as pd

    measures, rows = ["bias", "empirical_se", "coverage", "failure_rate"], []
    for name, each in estimates.items():
        row = {"param": name, "estimate": each.value}
        for part in ("se", "lower", "upper"):
            row[part] = math.nan if getattr(each, part) is None else getattr(each, part)
        if results is None:
            own = pd.DataFrame({"value": math.nan, "mcse": math.nan, "note": ""}, index=measures)
        else:
            summary = results.summary
            own = summary[summary.target == name].set_index("measure").reindex(measures)
        for measure, value, mcse in own[["value", "mcse"]].itertuples():
            row |= {measure: value, f"{measure}_mcse": mcse}
        try:
            domain = getattr(model.params.get(name.partition("[")[0]), "domain", Number())
            if isinstance(domain, Number):  # a whole number less its bias need not be whole
                domain = replace(domain, whole=False)
            corrected = domain.read(each.value - row["bias"], name, Scope())
        except Invalid:  # a correction that leaves the param's range is no estimate
            corrected = math.nan
        rows.append(row | {"corrected": corrected, "note": own.note["bias"]})
    return pd.DataFrame(rows)


def fit_remarks(
    estimates: Mapping[str, Estimate], table: "pd.DataFrame", results: "Results | None"
) -> list[str]:
    """Return a sentence for each warning, failure or note that casts doubt on the table."""
    remarks = [f"Warning: {text}." for each in estimates.values() for text in each.warnings]
    if results is not None and (share := table.failure_rate.max()) > 0:
        failures = results.failures[results.failures.kind == "failure"]
        reason = failures.message[failures["count"].idxmax()]
        remarks.append(
            f"{100 * share:.3g}% of the simulated fits failed and are left out: {reason}."
        )
    if (table.se == 0).any():
        remarks.append("An estimate with se 0 is on the edge of its range; do not trust that se.")
    routine = set() if results is None else _control_notes(results)
    for each in table.itertuples():
        notes = [note for note in each.note.split("; ") if note and note not in routine]
        if notes:
            remarks.append(f"The bias of {each.param}: {'; '.join(notes)}.")
    return list(dict.fromkeys(remarks))


def _control_notes(results: "Results") -> set[str]:
    """Return the notes on control variates, which the user of `fit` never asked for."""
    from simstudy.analysis.cells import samples_of

    index, store = results.findings.index, results.findings.store
    (cell,) = index.cells
    samples = samples_of(index, store, cell)
    return {samples[each.estimator, each.target].successes.control_note for each in cell.series}
