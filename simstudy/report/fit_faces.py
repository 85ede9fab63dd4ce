"""This module draws the figure of a fit to the rolls of a die."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from simstudy.report.figures.layout import FigureLayout
from simstudy.report.figures.style import (
    LONGEST_LABEL,
    MUTED,
    Theme,
    estimator_style,
    plain_text,
    styled_quietly,
)
from simstudy.report.phrases import percent

MOST_LEVEL_CHARACTERS = 60  # the names of the faces are turned upright if they take more
LONGEST_FACE = 20  # characters of a face's name


def figures(
    table: pd.DataFrame, faces: Sequence[str], column: str, level: float
) -> dict[str, Figure]:
    """Draw each face's share with its interval, against that of a fair die."""
    with styled_quietly(theme := Theme()):
        layout = FigureLayout(theme, [[]], 1)
        (axes,), places, colour = layout.axes, range(len(faces)), estimator_style(0).colour
        axes.vlines(places, table.lower, table.upper, color=colour)
        dots = axes.plot(places, table.estimate, "o", color=colour)
        layout.key(dots[0], f"share, with its {percent(level)} interval")
        fair = axes.axhline(1 / len(faces), color=MUTED, linewidth=0.7, linestyle=":")
        layout.key(fair, "equal chances")
        names = [plain_text(face, LONGEST_FACE) for face in faces]
        upright = len(faces) * max(map(len, names)) > MOST_LEVEL_CHARACTERS
        axes.set_xticks(places, names, rotation=90 if upright else 0)
        axes.set(xlim=(-0.5, len(faces) - 0.5), ylim=(0, None))
        caption = "The share of each face in the data."
        return {"fit": layout.finish(plain_text(column, LONGEST_LABEL), "Probability", caption)}
