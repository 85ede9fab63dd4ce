"""Control variates: the model's score at the true params, whose mean is known to be zero."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy import ndarray

FEWEST, PER_COLUMN, MOST_COLUMNS = 2000, 100, 256
"""Fitting k slopes moves the intercept by about √(2k/R) mcse, hence 100 replications for each."""


def fewest_replications(columns: int) -> int:
    """From how many replications a score of that many columns is used; 0 if it never is."""
    return max(FEWEST, PER_COLUMN * columns) if 0 < columns <= MOST_COLUMNS else 0


class Controls:
    """The scores of one cell. `read` gives them as `columns` × `count`, if they are needed."""

    def __init__(self, columns: int, count: int, read: Callable[[], ndarray]) -> None:
        self.columns, self.count, self.read = columns, count, read

    @cached_property
    def obstacle(self) -> str:
        """Why they cannot be used, if so."""
        if self.columns == 0:
            return "the model has no score"
        if not (fewest := fewest_replications(self.columns)):
            return f"the score has over {MOST_COLUMNS} entries"
        if self.count < fewest:
            return f"they need {fewest:,} replications"
        self.scores = self.read()
        sizes = np.maximum(self.scores.max(1), -self.scores.min(1))
        if not np.isfinite(sizes).all():
            return "the score is not finite in every replication"
        self.scores /= np.where(sizes > 0, sizes, 1)[:, None]
        self.means = self.scores.mean(1)
        self.scores -= self.means[:, None]
        products = self.scores @ self.scores.T
        lengths = np.sqrt(products.diagonal())
        varies = lengths > 1e-9 * np.sqrt(self.count)
        if not varies.any():
            return "the score does not vary"
        if (np.abs(self.means) * self.count > 8 * lengths)[varies].any():
            return "the score's mean is not zero"
        # Scores may be collinear, as those of probabilities that add up to 1 are.
        units = np.where(varies, 1 / np.where(varies, lengths, 1), 0)
        units = units[:, None] * units
        self.inverse = np.linalg.pinv(products * units, 1e-10, hermitian=True) * units
        self.weights = 1 - self.count * (self.inverse @ self.means) @ self.scores
        self.weights *= np.sqrt((self.count - 1) / (self.count - 1 - self.columns))
        return ""

    def sharpen(self, values: ndarray) -> ndarray:
        """Values whose mean is the intercept of the regression of `values` on the scores.

        They are that intercept plus each residual times its weight in it, so the usual standard
        error of their mean is the intercept's sandwich error.
        """
        mean = values.mean()
        residuals = values - mean
        slopes = self.inverse @ (self.scores @ residuals)
        residuals -= slopes @ self.scores
        residuals *= self.weights
        residuals += mean - slopes @ self.means
        return residuals
