"""The types that models and estimators are written in. `model.py` is the place to start."""
