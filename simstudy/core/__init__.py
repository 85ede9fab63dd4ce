"""Models and estimators are written in the types of this package.

`model.py` is the place to start.
"""
