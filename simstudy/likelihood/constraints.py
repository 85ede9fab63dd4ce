"""This module evaluates equality constraints c(θ) = 0, and moves points back onto them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula import Formula, Operation
from simstudy.formula.derivatives import derivatives, summands
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import ZERO, Term, added, apply
from simstudy.formula.translation import translate
from simstudy.likelihood.objective import ROUNDING, tensors
from simstudy.likelihood.space import Bounds, Space

RESTORING_STEPS = 100
IDLE_STEPS = 5  # steps that come no closer, after which a point is given up
LONGEST_STEP = 2.0  # on the log or logit scale, of one step back towards the constraints
MET_TOLERANCE = 1e-9  # how nearly true params, as people round them, must meet a constraint
PARAM_ROUNDING = 4e-16  # the relative error of a param itself: two units in the last place
RANK_TOLERANCE = 1e-10  # a smaller singular value shows that a constraint repeats the others


class ConstraintValues(NamedTuple):
    """These are the values of c(θ), their rounding errors and their derivatives.

    Each array has points along its first axis, and constraints along its second.
    """

    value: ndarray
    noise: ndarray
    gradient: ndarray
    hessian: ndarray | None


@dataclass(frozen=True)
class Constraints:
    """A set of equality constraints is some terms, in the params of `space`, that must be 0."""

    space: Space
    terms: tuple[Term, ...] = ()

    @classmethod
    def read(cls, space: Space, texts: Iterable[str]) -> "Constraints":
        """Read equations of the form `left == right`, as the terms left − right.

        Raises `Invalid`.
        """
        terms = []
        for text in texts:
            tree = Formula(text).tree
            if not isinstance(tree, Operation) or tree.operator != "==":
                raise Invalid(
                    f"the constraint {shown(text)} must be one equation, such as a + b == 1; "
                    "a limit on a param belongs in `bounds`"
                )
            terms += translate(text, space.variables, Operation("-", tree.args)).ravel().tolist()
        return cls(space, tuple(dict.fromkeys(terms)))

    def __bool__(self) -> bool:
        return bool(self.terms)

    @property
    def linear(self) -> bool:
        """Return whether every constraint is linear in the params."""
        every = (_derivatives(term, self.space.free, 2) for term in self.terms)
        return all(term is ZERO for each in every for by, term in each.items() if len(by) == 2)

    def __call__(self, theta: ndarray, hessian: bool = False) -> ConstraintValues:
        leaves, found = self.space.leaves(theta), []
        for term in self.terms:
            wanted = _derivatives(term, self.space.free, 2 if hessian else 1)
            size, *values = map(
                np.ravel, interpret([size_of_summands(term), *wanted.values()], leaves)
            )
            arrays = tensors(dict(zip(wanted, values, strict=True)), [len(theta)], theta.shape[1])
            value, gradient = arrays[:2]
            noise = ROUNDING * size + PARAM_ROUNDING * np.abs(gradient * theta).sum(1)
            found.append((value, noise, *arrays[1:]))
        value, noise, gradient, *second = (np.stack(each, 1) for each in zip(*found, strict=True))
        return ConstraintValues(value, noise, gradient, second[0] if hessian else None)

    def are_met(self, theta: ndarray) -> ndarray:
        """Return whether each point meets all the constraints."""
        if not self:
            return np.ones(len(theta), bool)
        with np.errstate(all="ignore"):
            return (np.abs(self(theta).value) < MET_TOLERANCE).all(1)

    def restored(self, theta: ndarray, bounds: Bounds, scale: ndarray) -> ndarray:
        """Return, for each point, one nearby that meets the constraints, or NaN if none is found.

        The Gauss–Newton steps are least in units of `scale`, so a param of scale 0 stays put.
        """
        if not self:
            return theta
        theta, rows = theta.copy(), np.arange(len(theta))
        least, idle = np.full(len(theta), np.inf), np.zeros(len(theta), int)
        for _ in range(RESTORING_STEPS):
            found = self(theta[rows])
            is_unmet = ~(np.abs(found.value) <= found.noise).all(1)
            miss = np.abs(found.value).sum(1)
            idle[rows] += ~(miss < least[rows])
            least[rows] = np.minimum(least[rows], miss)
            is_hopeless = np.isnan(miss) | (is_unmet & (idle[rows] > IDLE_STEPS))
            theta[rows[is_hopeless]] = np.nan
            is_unmet &= ~is_hopeless
            if not (rows := rows[is_unmet]).size:
                break
            within = bounds[rows]
            normals = found.gradient[is_unmet] * (within.slopes(theta[rows]) * scale[rows])[:, None]
            step = -scale[rows] * np.einsum(
                "rkc,rc->rk", pseudoinverse(normals), found.value[is_unmet]
            )
            step /= (
                np.abs(step * within.bounded).max(1, keepdims=True).clip(LONGEST_STEP)
                / LONGEST_STEP
            )
            theta[rows] = within.moved(theta[rows], step)
        theta[rows] = np.nan
        return theta


_derivatives = cache(derivatives)


@cache
def size_of_summands(term: Term) -> Term:
    """Return the sum of the absolute values of a term's summands, which bounds its rounding."""
    return added(apply("abs", apply("*", *pair)) for pair in summands(term))


def pseudoinverse(normals: ndarray) -> ndarray:
    """Return the pseudoinverse of each constraints × params matrix.

    Repeated constraints count once.
    """
    normals = np.nan_to_num(normals, posinf=0, neginf=0)
    length = np.linalg.norm(normals, axis=2, keepdims=True)
    length[length == 0] = 1
    unit = normals / length
    inverse = unit.mT if unit.shape[1] == 1 else np.linalg.pinv(unit, rtol=RANK_TOLERANCE)
    return inverse / length.mT


def tangent(normals: ndarray) -> ndarray:
    """Return the projection onto the constraints' tangent space, points × params × params."""
    return np.eye(normals.shape[2]) - pseudoinverse(normals) @ normals


def multipliers(gradient: ndarray, normals: ndarray, units: ndarray) -> ndarray:
    """Return the Lagrange multipliers λ that come closest to ∇f = Σ λ·∇c.

    Each param is measured in its entry of `units`.
    """
    scaled = np.where(units > 0, gradient * units, 0.0)
    return np.einsum("rk,rkc->rc", scaled, pseudoinverse(normals * units[:, None]))
