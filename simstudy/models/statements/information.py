"""This module finds a table's expected information: each drawn column's, given those before it."""

import numpy as np
from numpy import ndarray

from simstudy.formula.derivatives import derivative
from simstudy.formula.interpreter import interpret
from simstudy.formula.primitives import expanded
from simstudy.formula.terms import Term, param, substituted
from simstudy.likelihood.densities import Density
from simstudy.likelihood.observations import Observations
from simstudy.models.statements.graph import Graph


def conditional_information(
    density: Density, graph: Graph, observations: Observations, theta: ndarray
) -> ndarray | None:
    """Return the expected information, as data sets × params × params.

    It is None unless every distribution has a formula for its own information.
    """
    if (arguments := _arguments(density, graph)) is None:
        return None
    free = density.space.free
    found = np.zeros((len(theta), len(free), len(free)))
    for argument, information in arguments:
        terms = [information, *(derivative(argument, param(name)) for name in free)]
        for chunk in observations.chunks(len(theta)):
            part = observations[chunk]
            values = interpret(terms, density.space.leaves(theta[chunk]) | part.leaves)
            weight, *each = (np.broadcast_to(v, (part.rows, part.width)) for v in values)
            # A chance that has rounded to 0 or 1 is on a flat part of its link, and adds nothing.
            weight = np.where(np.isinf(weight), 0.0, weight)
            weight = weight if part.weights is None else weight * part.weights
            slopes = np.stack(each, 1)
            found[chunk] += (slopes * weight[:, None]) @ slopes.mT
    return found


def _arguments(density: Density, graph: Graph) -> list[tuple[Term, Term]] | None:
    """Return each argument that changes with the free params, with one row's information on it."""
    found, substitution = [], dict(density.substitution)
    for each in graph.informative:
        formulas, draw = each.distribution.information, each.draw
        if draw.is_censored or draw.truncation.nodes:
            return None
        numbers = {name: terms.item() for name, terms in each.arguments.items() if not terms.ndim}
        for name, terms in each.arguments.items():
            for entry in terms.flat:
                argument = substituted(entry, substitution)
                if argument.params.isdisjoint(density.space.free):
                    continue
                if name not in formulas:
                    return None
                information = expanded(formulas[name], **{**numbers, name: entry})
                found.append((argument, substituted(information, substitution)))
    return found
