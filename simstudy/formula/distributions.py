"""This module states what a formula needs of the `d` in `cdf(d, x)` and `quantile(d, p)`.

The distributions are themselves written in formulas, so they are not imported here. Their package
hands over its reader with `provide`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula.syntax import Call, Node, unparse


class NamedDistribution(Protocol):
    """A named distribution has a formula for each of its params, as in `chi2(n - 1)`."""

    @property
    def arguments(self) -> Mapping[str, Node]:
        """Return the formula of each param."""

    @property
    def vectors(self) -> frozenset[str]:
        """Return the names of the params that are vectors.

        The values of all the other params broadcast with `x` or `p`.
        """

    @property
    def cdf_formula(self) -> str | None:
        """Return P(X ≤ x) as a formula in `x` and the params, or None if there is none."""

    def cdf(self, x: ndarray, values: Mapping[str, ndarray]) -> ndarray:
        """Return P(X ≤ x) at these values of the params."""

    def quantile(self, p: ndarray, values: Mapping[str, ndarray]) -> ndarray:
        """Return the least x with P(X ≤ x) ≥ p, at these values of the params."""


_READERS: list[Callable[[Call], NamedDistribution]] = []
NAMES: set[str] = set()
"""These are the names of the catalogue's distributions."""


def provide(reader: Callable[[Call], NamedDistribution], names: Iterable[str]) -> None:
    """Make the distributions of these `names` known to formulas.

    `reader` reads a call such as `normal(0, 1)`, and raises `Invalid` if it is wrong.
    """
    _READERS[:] = [reader]
    NAMES.update(names)


def distribution_in(call: Call) -> NamedDistribution:
    """Return the distribution in a call of `cdf` or `quantile`. Raises `Invalid`."""
    if len(call.args) != 2 or not isinstance(call.args[0], Call):
        example = "cdf(normal(0, 1), x)" if call.function == "cdf" else "quantile(chi2(4), 0.95)"
        raise Invalid(
            f"{shown(unparse(call))} must have a distribution and then one value, as in {example}"
        )
    if not _READERS:
        raise Invalid(f"{call.function} of a distribution cannot be used here")
    return _READERS[0](call.args[0])
