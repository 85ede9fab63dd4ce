"""Equality constraints c(θ) = 0, and the way back to them from a point that has left."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown
from simstudy.formula import Formula, Operation
from simstudy.likelihood.calculus import derivative, summands
from simstudy.likelihood.objective import Summed
from simstudy.likelihood.space import Box, Space
from simstudy.likelihood.terms import Term, apply, translate, variables


@dataclass(frozen=True)
class Constraints:
    """Each is `left == right` in the params, and c is left − right. Raises `Invalid`."""

    space: Space
    texts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.terms()

    def __bool__(self) -> bool:
        return bool(self.texts)

    def terms(self) -> list[Term]:
        known, terms = variables(self.space.shapes), []
        for text in self.texts:
            tree = Formula(text).tree
            if not isinstance(tree, Operation) or tree.operator != "==":
                raise Invalid(
                    f"the constraint {shown(text)} must be one equation, such as a + b == 1; "
                    "a limit on a param belongs in `bounds`"
                )
            terms += translate(text, known, Operation("-", tree.args)).ravel().tolist()
        return list(dict.fromkeys(terms))

    @property
    def linear(self) -> bool:
        free = self.space.free
        slopes = [derivative(term, name) for term in self.terms() for name in free]
        return all(slope.inputs.isdisjoint(free) for slope in slopes)

    def __call__(self, theta: ndarray) -> tuple[ndarray, ...]:
        """Value, noise, gradient and Hessian, each with the constraints along its second axis."""
        rows = np.arange(len(theta))
        parts = [[apply("*", *pair) for pair in summands(term)] for term in self.terms()]
        points = [Summed(each, self.space)(theta, rows, 2) for each in parts]
        return tuple(np.stack(field, axis=1) for field in zip(*points, strict=True))

    def restored(self, theta: ndarray, box: Box, scale: ndarray) -> ndarray:
        """A point nearby that meets them, or NaN. Gauss–Newton steps, least in units of `scale`."""
        if not self:
            return theta
        theta, rows = theta.copy(), np.arange(len(theta))
        for _ in range(100):
            value, noise, gradient, _ = self(theta[rows])
            noise = noise + 4e-16 * np.einsum("rck,rk->rc", np.abs(gradient), np.abs(theta[rows]))
            astray = ~(np.abs(value) <= noise).all(1)
            if not (rows := rows[astray]).size:
                break
            within = box[rows]
            normals = gradient[astray] * (within.slopes(theta[rows])[0] * scale[rows])[:, None]
            step = -scale[rows] * np.einsum("rkc,rc->rk", pseudoinverse(normals), value[astray])
            step /= np.abs(step * within.bounded).max(1, keepdims=True).clip(2) / 2
            theta[rows] = within.moved(theta[rows], step)
        theta[rows] = np.nan
        return theta


def pseudoinverse(normals: ndarray) -> ndarray:
    """Of each constraints × params matrix. Constraints that repeat each other count once."""
    normals = np.nan_to_num(normals, posinf=0, neginf=0)
    length = np.linalg.norm(normals, axis=2, keepdims=True)
    length[length == 0] = 1
    unit = normals / length
    inverse = unit.mT if unit.shape[1] == 1 else np.linalg.pinv(unit, rtol=1e-10)
    return inverse / length.mT


def tangent(normals: ndarray) -> ndarray:
    """The projection onto the directions that keep the constraints, rows × params × params."""
    return np.eye(normals.shape[2]) - pseudoinverse(normals) @ normals
