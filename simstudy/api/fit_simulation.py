"""This module runs the study behind `fit`, with as many replications as there is time for."""

import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.api import studies

if TYPE_CHECKING:
    from simstudy.api.results import Results
    from simstudy.engine.scheduler import Progress

USUAL_REPLICATIONS, SECONDS = 10_000, 30
LEAST_REPLICATIONS = 20  # fewer would say nothing of a bias
WATCHED_SHARE = 0.25  # of `SECONDS`, after which a run's own pace is trusted over the forecast
OVERRUN = 1.5  # a run that then has so many times `SECONDS` left is begun again, shorter


@dataclass(frozen=True)
class Simulation:
    """This runs the study behind a fit.

    It may lower the config's replications unless `is_length_given`.
    """

    out: str | os.PathLike[str] | None
    jobs: int | None
    progress: "Progress | None"
    is_length_given: bool

    def __call__(self, config: Mapping[str, Any]) -> tuple["Results", list[str]]:
        """Run the study, and return its results with a remark if the replications were lowered."""
        count = config["replications"]
        if self.is_length_given:
            return self._run(config, count, self.progress), []
        forecast = studies.dry_run(config, jobs=self.jobs)
        each = (forecast.seconds - forecast.fixed_seconds) / count
        # Where the preparation alone takes long, the replications still get half the time.
        seconds = max(SECONDS - forecast.fixed_seconds, SECONDS / 2)
        while True:
            count = min(count, _rounded(seconds / each))
            watch = _Watch(self.progress) if count > LEAST_REPLICATIONS else self.progress
            try:
                results = self._run(config, count, watch)
                break
            except _Overrun as overrun:
                each, seconds = overrun.seconds / count, SECONDS / 2
        if count == config["replications"]:
            return results, []
        return results, [
            f"A replication takes about {each:.2g} s here, so {count:,} were simulated, to "
            f"end in about {max(SECONDS, count * each):,.0f} s. For smaller Monte Carlo "
            "errors, give more `--replications`."
        ]

    def _run(self, config: Mapping[str, Any], count: int, progress: "Progress | None") -> "Results":
        inner = None if self.out is None else Path(self.out) / "simulation"
        return studies.run(
            config, inner, replications=count, figures=False, jobs=self.jobs, progress=progress
        )


class _Overrun(Exception):
    """A run has turned out to need so many `seconds` that it should be made shorter."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@dataclass
class _Watch:
    """The watch passes on a run's progress, and raises `_Overrun` if it is far too slow.

    The forecast tries only a few data sets, and the others may need a far longer search.
    """

    progress: "Progress | None"
    began: float | None = None

    def __call__(self, share: float, seconds_left: float) -> None:
        if self.progress:
            self.progress(share, seconds_left)
        self.began = self.began or time.perf_counter()
        spent = time.perf_counter() - self.began
        if spent > WATCHED_SHARE * SECONDS and seconds_left > OVERRUN * SECONDS:
            raise _Overrun(spent + seconds_left)


def _rounded(count: float) -> int:
    """Round to one digit, so that another run on the same machine often chooses the same."""
    count = max(count, LEAST_REPLICATIONS)
    return int(round(count, -math.floor(math.log10(count))))
