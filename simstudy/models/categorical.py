"""Single rolls of a die have the multinomial's estimators, applied to each category's count."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Params, shared
from simstudy.core.streams import Stream
from simstudy.distributions import categorical
from simstudy.models import multinomial
from simstudy.models._categories import category_score
from simstudy.models._of_distribution import model_of


@shared
def category_counts(block: Block, categories: int) -> Block:
    """Return the block of the categories' counts, rows × categories.

    A value beyond the last category is not counted.
    """
    return Block(kernels.discrete.tally(np.ascontiguousarray(block.data, float), categories))


def _on_counts(method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind one of the multinomial's methods, so that it counts the rolls first."""
    of_counts, categories = method.bind(cell, **options), len(cell.params["probs"])

    def fit(block: Block, rng: Stream) -> Estimate:
        seen = category_counts(block, categories)
        found = of_counts.fit(seen, rng)
        out_of_range = {"an observation is beyond the last category": seen.data.sum(1) < cell.n}
        return replace(found, failures={**out_of_range, **found.failures})

    return replace(of_counts, fit=fit)


def score(block: Block, params: Params) -> ndarray:
    """Return the score, which is the multinomial's."""
    return category_score(category_counts(block, len(params["probs"])).data, params["probs"])


ESTIMATORS = {
    name: replace(method, bind=partial(_on_counts, method))
    for name, method in multinomial.MODEL.estimators.items()
}

MODEL = model_of(
    categorical.DISTRIBUTION,
    {**ESTIMATORS, "moments": ESTIMATORS["mle"]},
    truths=multinomial.truths,
    formulas=multinomial.MODEL.formulas,
    bound=multinomial.bound,
    score=score,
)
