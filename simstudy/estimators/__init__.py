"""These estimators serve many models. `general.py` gathers those that a config can name."""
