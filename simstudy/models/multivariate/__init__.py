"""This package has the multivariate normal model, with the James–Stein estimator of its mean."""

MODELS = ("multivariate_normal",)
