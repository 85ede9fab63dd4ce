"""Estimators of a mixture of normal distributions."""
