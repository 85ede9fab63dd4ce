"""The user's own Python functions, as models and estimators. They run only in worker processes."""
