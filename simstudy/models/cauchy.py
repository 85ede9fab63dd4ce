"""The Cauchy's large-sample theory."""

from simstudy.core.model import Cell, Params, Theory
from simstudy.distributions import cauchy
from simstudy.models._first_order import cox_snell_method
from simstudy.models._of_distribution import closed_form_mle, model_of


def bound(params: Params, n: int) -> dict[str, float]:
    return dict.fromkeys(("loc", "scale", "median"), 2 * params["scale"] * params["scale"] / n)


def theory(cell: Cell) -> Theory:
    variance = bound(cell.params, cell.n)["loc"]
    return Theory({}, {"bias": 0, "variance": variance, "coverage": cell.level})


MLE = closed_form_mle(cauchy.DISTRIBUTION, theory, min_n=3)

MODEL = model_of(
    cauchy.DISTRIBUTION,
    {"mle": MLE, "cox_snell": cox_snell_method(MLE, lambda loc, scale: 0)},
    bound=bound,
)
