"""The figures. `kinds.py` lists them; each is a function from a `View` to a matplotlib figure."""
