"""This package has regressions of y on covariates x: their models, fits and theory.

The fits take a block of (x, y) and know nothing of how it was drawn, so they serve any table too.
"""

MODELS = ("linear_regression", "logistic_regression", "poisson_regression")
