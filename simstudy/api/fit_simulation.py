"""This module runs the study behind `fit`, with as many replications as there is time for."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.api import studies

if TYPE_CHECKING:
    from simstudy.api.results import Results

USUAL_REPLICATIONS, SECONDS = 10_000, 30
LEAST_REPLICATIONS = 20  # fewer would say nothing of a bias


@dataclass(frozen=True)
class Simulation:
    """This runs the study behind a fit.

    It may lower the config's replications unless `is_length_given`.
    """

    out: str | os.PathLike[str] | None
    jobs: int | None
    progress: Callable[[float, float], None] | None
    is_length_given: bool

    def __call__(self, config: Mapping[str, Any]) -> tuple["Results", list[str]]:
        """Run the study, and return its results with a remark if the replications were lowered."""
        count, remarks = config["replications"], []
        if not self.is_length_given:
            forecast = studies.dry_run(config, jobs=self.jobs)
            each = (forecast.seconds - forecast.fixed_seconds) / count
            # Where the preparation alone takes long, the replications still get half the time.
            seconds = max(SECONDS - forecast.fixed_seconds, SECONDS / 2)
            if (affordable := _rounded(seconds / each)) < count:
                count = affordable
                remarks.append(
                    f"A replication takes about {each:.2g} s here, so {count:,} were simulated, to "
                    f"end in about {max(SECONDS, count * each):,.0f} s. For smaller Monte Carlo "
                    "errors, give more `--replications`."
                )
        inner = None if self.out is None else Path(self.out) / "simulation"
        shared: dict[str, Any] = {"jobs": self.jobs, "progress": self.progress}
        return studies.run(config, inner, replications=count, figures=False, **shared), remarks


def _rounded(count: float) -> int:
    """Round to one digit, so that another run on the same machine often chooses the same."""
    count = max(count, LEAST_REPLICATIONS)
    return int(round(count, -math.floor(math.log10(count))))
