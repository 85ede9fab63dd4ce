"""The von Mises distribution's method of moments, which is also its MLE."""

from simstudy.core.model import Cell, Estimator, Method
from simstudy.distributions import von_mises
from simstudy.models._of_distribution import model_of


def from_moments(cell: Cell) -> Estimator:
    """Bind the MLE, which matches the means of cos x and sin x, since those are sufficient."""
    return cell.model.estimators["mle"](cell)


MODEL = model_of(
    von_mises.DISTRIBUTION,
    {
        "moments": Method(
            "the params that match the means of cos x and sin x: the MLE", from_moments
        )
    },
)
