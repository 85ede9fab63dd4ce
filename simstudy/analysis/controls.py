"""The control variates are the model's score at the true params, whose mean is known to be zero."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.analysis.passes import Passes
from simstudy.caching import cached_property
from simstudy.store.spans import Span

FEWEST, PER_COLUMN, MOST_COLUMNS = 2000, 100, 256
"""Fitting k slopes moves the intercept by about √(2k/R) mcse, hence 100 replications for each."""

# A score whose standard deviation is below this share of its largest size counts as constant.
LEAST_SPREAD = 1e-9
MOST_Z = 8  # A score whose mean is this many standard errors from 0 is not the score of the model.
# An eigenvalue of the scores' correlations below this share of the largest counts as 0.
COLLINEAR = 1e-10


def fewest_replications(columns: int) -> int:
    """Return the replications needed to use a score of so many columns, or 0 if none would do."""
    return max(FEWEST, PER_COLUMN * columns) if 0 < columns <= MOST_COLUMNS else 0


class Regression(NamedTuple):
    """This holds the mean of some values, and their slopes on the centred scores."""

    mean: float
    slopes: ndarray


class Controls:
    """This holds the control variates of one cell.

    `read` gives a new array of them, `columns` × a span's length.
    """

    def __init__(self, columns: int, passes: Passes, read: Callable[[Span], ndarray]) -> None:
        self.columns, self.passes, self.count, self.read = columns, passes, passes.total, read
        self._held: ndarray | None = None

    @cached_property
    def obstacle(self) -> str:
        """Return why the control variates cannot be used, or "" after preparing them for use."""
        if self.columns == 0:
            return "the model has no score"
        if not (fewest := fewest_replications(self.columns)):
            return f"the score has over {MOST_COLUMNS} entries"
        if self.count < fewest:
            return f"they need {fewest:,} replications"
        sizes, means = zip(*self.passes.each(self._sizes_and_means), strict=True)
        largest = np.max(sizes, axis=0)
        if not np.isfinite(largest).all():
            return "the score is not finite in every replication"
        self.units = np.where(largest > 0, largest, 1)
        self.means = np.sum(means, axis=0) / self.units
        if self._held is not None:
            self._centre(self._held)
        products = self.passes.sum(lambda span: (scores := self._centred(span)) @ scores.T)
        lengths = np.sqrt(products.diagonal())
        varies = lengths > LEAST_SPREAD * np.sqrt(self.count)
        if not varies.any():
            return "the score does not vary"
        if (np.abs(self.means) * self.count > MOST_Z * lengths)[varies].any():
            return "the score's mean is not zero"
        # Scores may be collinear, as those of probabilities that add up to 1 are.
        units = np.where(varies, 1 / np.where(varies, lengths, 1), 0)
        units = units[:, None] * units
        self.inverse = np.linalg.pinv(products * units, COLLINEAR, hermitian=True) * units
        return ""

    def _sizes_and_means(self, span: Span) -> tuple[ndarray, ndarray]:
        """Return each score's largest size in a span, and the span's part of its mean."""
        scores = self.read(span)
        if not self.passes.is_long:
            self._held = scores
        shares = np.full(scores.shape[1], 1 / self.count)
        return np.maximum(scores.max(1), -scores.min(1)), scores @ shares

    def _centre(self, scores: ndarray) -> ndarray:
        scores /= self.units[:, None]
        scores -= self.means[:, None]
        return scores

    def _centred(self, span: Span) -> ndarray:
        return self._centre(self.read(span)) if self._held is None else self._held

    def regression(self, values: Callable[[Span], ndarray]) -> Regression:
        """Return the least-squares regression of one value per replication on the scores."""

        def sums(span: Span) -> ndarray:
            own = values(span)
            return np.append(self._centred(span) @ own, own.sum())

        found = self.passes.sum(sums)
        return Regression(found[-1] / self.count, self.inverse @ found[:-1])

    def adjust(self, values: ndarray, regression: Regression, span: Span) -> ndarray:
        """Return a span's adjusted values, whose overall mean is the intercept of `regression`.

        They are that intercept plus each residual times its weight in it, so the usual standard
        error of their mean is the intercept's sandwich error.
        """
        scores, (mean, slopes) = self._centred(span), regression
        weights = 1 - self.count * (self.inverse @ self.means) @ scores
        weights *= np.sqrt((self.count - 1) / (self.count - 1 - self.columns))
        residuals = values - mean
        residuals -= slopes @ scores
        residuals *= weights
        residuals += mean - slopes @ self.means
        return residuals
