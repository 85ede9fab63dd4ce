"""This package defines the types in which models and estimators are written.

Start with `model.py`. `params.py` declares and checks the values that a config gives, `streams.py`
makes the random numbers, `table.py` holds data with named columns, and `batches.py` divides a block
for slow fits.
"""
