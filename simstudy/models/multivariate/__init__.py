"""The multivariate normal distribution, with the James–Stein estimator of its mean."""

MODELS = ("multivariate_normal",)
