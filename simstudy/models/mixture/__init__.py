"""This package has mixtures of normal distributions: the model, its estimators and its theory."""

MODELS = ("gaussian_mixture",)
