"""This module tries each fitter against the truth before a run, and notes what that finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from simstudy.config.jobs import Job, Source
from simstudy.core.model import Audit
from simstudy.errors import InputError, Invalid
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord


@dataclass
class Auditor:
    """The auditor makes each audit of one study at most once. Messages call the study `name`."""

    name: str
    outcomes: dict[str, list[str]] = field(default_factory=dict)
    """This has each audit's remark and unreliable reason. At first they are the last run's."""
    _made: dict[int, Audit] = field(default_factory=dict)

    def audit(self, cells: list[CellRecord], jobs: Mapping[str, Job], store: Store) -> None:
        """Put each audit's outcome in the series that it is about. Raises `InputError`.

        A source that has estimates still to make is always audited, since a fitter learns from
        its audit how hard to search.
        """
        earlier, self.outcomes = self.outcomes, {}
        for cell in cells:
            for source in (each for each in jobs[cell.key].sources if each.estimator.audit):
                name = f"{cell.key} {source.fingerprint}"
                is_stored = not store.missing(cell.key, source.fingerprint, cell.replications)
                known = name in earlier and is_stored
                found = Audit(*earlier[name]) if known else self._make(cell, source)
                self.outcomes[name] = [found.remark, found.unreliable_reason]
                for series in (each for each in cell.series if each.source == source.fingerprint):
                    series.remark = found.remark or series.remark
                    series.unreliable_reason = found.unreliable_reason or series.unreliable_reason

    def _make(self, cell: CellRecord, source: Source) -> Audit:
        assert source.estimator.audit
        if (key := id(source.estimator)) not in self._made:
            try:
                with np.errstate(all="ignore"):
                    self._made[key] = source.estimator.audit()
            except Invalid as error:
                place = f"{source.name} in {cell.scenario}, n={cell.n}"
                raise InputError(f"{self.name}: {place}: {error}") from None
        return self._made[key]
