"""This package draws the figures of a study.

Each kind of figure is a function from a `StudyView` (`view.py`) to a matplotlib figure, and
`kinds.py` lists them. A function selects points, gives them to `Panels` (`panels.py`), draws in
each panel, and calls `FigureLayout.finish` (`layout.py`), which places everything.
"""
