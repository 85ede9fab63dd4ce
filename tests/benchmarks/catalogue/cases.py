"""Each model with its estimators, as a config and as the arguments of the plain version."""

import math
import sys
from dataclasses import dataclass

from simstudy import models
from simstudy.caching import cached_property
from simstudy.catalogue.methods import methods_of
from simstudy.config.reader import read_study
from simstudy.core.params import Scope
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from tests.benchmarks.catalogue import plain
from tests.models.test_contract import CONFIGS, entry_of

LOG_LOGISTIC = {
    "log_density": "log(k) + log(lambda) + (k - 1) * log(lambda * x) - 2 * log(1 + (lambda * x)^k)",
    "support": [0, "inf"],
    "bounds": {"k": [0, "inf"], "lambda": [0, "inf"]},
}
WRITTEN = {name: (name, dict(models.find(name).example)) for name in models.names()} | {
    "log_density": (LOG_LOGISTIC, {"k": 3, "lambda": 0.5}),
    "scipy.gumbel_r": ("scipy.gumbel_r", {"loc": 10, "scale": 2}),
}
WRITTEN["empirical"][1]["file"] = str(CONFIGS / WRITTEN["empirical"][1]["file"])
RESAMPLES = 99


def entries(name):
    """The entry for each estimator that has a plain version, as a model's usual ones must."""
    model, found = models.resolve(*WRITTEN[name], Scope()), {}
    for use in methods_of(model):
        found[use] = entry_of(model, use) | ({"resamples": RESAMPLES} if use == "bootstrap" else {})
        if name == "cauchy" and use in FOR_SINGLE_NUMBERS:
            found[use]["truth"] = 1  # it has no moments to judge them by
        try:
            plain.estimator(name, found[use])
        except KeyError:
            if use in model.usual:
                sys.exit(f"{name}.{use} has no plain version; add one to {plain.__name__}")
            del found[use]
    return found


def is_general(name, use):
    """Whether the estimator is one that many models share."""
    return use not in plain.MODELS[name].estimators and name != "empirical"


@dataclass
class Case:
    model: str
    entries: list
    n: int

    def config(self, replications):
        model, params = WRITTEN[self.model]
        sizes = {"sample_sizes": self.n, "replications": replications}
        return {"model": model, "params": params, "estimators": self.entries, **sizes}

    @cached_property
    def study(self):
        return read_study(self.config(2))

    @cached_property
    def job(self):
        (job,) = self.study.jobs.values()
        return job

    def arguments(self, replications):
        """Those of the plain `study`, which is told the truths."""
        truths = [
            [
                entry.get("truth", (self.job.cell.truths | dict(each.truths)).get(target, math.nan))
                for target in each.targets
            ]
            for entry, each in zip(
                self.entries, (source.estimator for source in self.job.sources), strict=True
            )
        ]
        return self.model, self.entries, truths, self.n, replications
