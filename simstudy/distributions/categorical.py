"""A categorical variable is the roll of a die whose k faces are numbered 0 to k − 1."""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Estimate, Likelihood, Params, Population
from simstudy.core.params import PROBABILITY, Param
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution, bernoulli
from simstudy.distributions._shared import on_a_bound, same_value
from simstudy.distributions.numerical import counts
from simstudy.errors import Invalid, Place, shown

MOST_ROLLS_PER_CATEGORY = 8
"""Up to this, `multinomial` and the bootstrap are quicker to draw each roll than each count."""
MOST_NAMED = 24  # categories, up to which a warning names the empty one
SUM_TOLERANCE = 1e-6  # people write probabilities to about six decimals
ROUNDED_FRACTIONS = 0.03  # a sum this near 1 probably comes from writing 0.33 for 1/3


def normalised(probs: ndarray, name: str, place: Place) -> ndarray:
    """Return probabilities that sum to 1 exactly, from those that do so to six decimals.

    Raises `Invalid`.
    """
    total = float(probs.sum())
    if abs(total - 1) > SUM_TOLERANCE:
        hint = "; a fraction may be written as 1/3" if abs(total - 1) < ROUNDED_FRACTIONS else ""
        raise Invalid(f"{name} sums to {shown(round(total, 9))}; it must sum to 1{hint}", place)
    return probs / total if abs(total - 1) > 1e-15 else probs


def prepare(params: Params, n: int) -> Params:
    if len(params["probs"]) < 2:
        raise Invalid("probs has one entry; it must list the chance of each category", ("probs",))
    return {"probs": normalised(params["probs"], "probs", ("probs",))}


def _table(probs: bytes) -> counts.MassTable:
    """Return the table of the probabilities, which come as bytes so that it can be cached."""
    chances = np.frombuffer(probs)
    return np.arange(float(chances.size)), chances


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw rows × n categories. In a statement, `probs` may differ by row or by observation."""
    if params["probs"].ndim > 1:
        cumulative = params["probs"].cumsum(-1)
        u = kernels.draws.uniform(rng, rows, n) * cumulative[..., -1]
        return (u[..., None] > cumulative[..., :-1]).sum(-1, float)
    return counts.draw(rng, rows, n, _table, params["probs"].tobytes())


def population(params: Params) -> Population:
    return counts.population(*_table(params["probs"].tobytes()))


def mle_from_counts(seen: ndarray, n: int) -> Estimate:
    """Return each category's share, from rows × k counts, with standard error √(p̂(1 − p̂)/n)."""
    shares = seen / n
    if seen.shape[1] > MOST_NAMED:
        warnings = {on_a_bound("an entry of probs", 0): (seen == 0).any(1)}
    else:
        empty = {on_a_bound(f"probs[{at}]", 0): column == 0 for at, column in enumerate(seen.T)}
        warnings = {text: mask for text, mask in empty.items() if mask.any()}
    return Estimate(shares, bernoulli.share_se(shares, n), warnings=warnings)


DISTRIBUTION = Distribution(
    name="categorical",
    about="independent rolls of a die, each the number of its category, counted from 0",
    params={"probs": Param("the chance of each category; they sum to 1", PROBABILITY, ndim=1)},
    example={"probs": [0.45, 0.35, 0.2]},
    likelihood=Likelihood(
        "log(probs[x])",
        (0, "len(probs) - 1"),
        discrete=True,
        constraints=("sum(probs) == 1",),
        cox_snell=False,
        unimodal=True,
    ),
    distribution_function=None,
    sample=sample,
    population=population,
    information={"probs": "1 / probs"},
    prepare=prepare,
    name_hints={
        **same_value("probs", "p", "pvals", "prob", "probabilities", "theta", "θ"),
        **dict.fromkeys(("n", "size", "trials"), "the number of rolls goes in sample_sizes"),
        "k": "use probs; a fair die is repeat(1/6, 6)",
    },
)
