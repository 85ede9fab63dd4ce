"""Each figure is a function from a `StudyView` to a matplotlib figure; `kinds.py` lists them."""
