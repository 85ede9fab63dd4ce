"""The catalogue as a competent person writes it in NumPy. Nothing here imports simstudy.

Params and options are those of the examples in tests/models/test_contract.py.
"""

from . import closed_forms, iterated, latent, regression, textbook, vectors
from .resampling import bootstrap, jackknife
from .single_numbers import ESTIMATORS

MODELS = {
    name: model
    for family in (closed_forms, iterated, latent, regression, textbook, vectors)
    for name, model in family.MODELS.items()
}


def estimator(model, entry):
    """The fit for an entry of a config. Raises `KeyError` if there is none."""
    use = entry["use"]
    if use in ("bootstrap", "jackknife"):
        inner = estimator(model, {"use": entry["of"]})
        counts = model == "multinomial"
        if use == "jackknife":
            return jackknife(inner, counts)
        return bootstrap(inner, entry["resamples"], counts)
    return (ESTIMATORS | MODELS[model].estimators)[use]
