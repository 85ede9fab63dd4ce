"""This package makes models and estimators of the user's functions, which only workers run."""
