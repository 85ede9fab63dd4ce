"""The lognormal's MLE is the normal's on log x, and so has the same theory and correction."""

from dataclasses import replace

from simstudy.core.model import Cell, Theory
from simstudy.distributions import lognormal
from simstudy.distributions._mle import closed_form_mle, cox_snell_method
from simstudy.models import normal
from simstudy.models._of_distribution import model_of


def mle_theory(cell: Cell) -> Theory:
    """Return the theory of the normal's MLE at the same μ, σ and n."""
    return normal.mle_theory(replace(cell, model=normal.MODEL))


MLE = closed_form_mle(lognormal.closed_form, mle_theory)

MODEL = model_of(
    lognormal.DISTRIBUTION,
    {"mle": MLE, "cox_snell": cox_snell_method(MLE, normal.first_order_bias)},
)
