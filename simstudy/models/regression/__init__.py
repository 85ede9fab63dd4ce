"""Regressions of y on covariates x: their models, their fits and their theory.

The fits take a block of (x, y) and know nothing of how it was drawn, so they serve any table too.
"""

MODELS = ("linear_regression", "logistic_regression", "poisson_regression")
