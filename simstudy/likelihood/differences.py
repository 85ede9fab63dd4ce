"""Derivatives by central differences, for a log-density that is known only by its values."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.likelihood.densities import Density
from simstudy.likelihood.objective import tensors

STEP = 1e-4  # in units over which one observation's log-density bends by about 1


@dataclass(frozen=True)
class Differenced(Density):
    opaque = True
    noise = 2e-8  # the rounding in a second difference

    def values(self, x: ndarray, theta: ndarray) -> ndarray:
        """The log-density itself."""
        raise NotImplementedError

    def units(self, theta: ndarray) -> ndarray:
        """A first guess at each param's natural unit."""
        box = self.space.box(1)
        return np.where(box.bounded, box.slopes(theta)[0], np.abs(theta).clip(1))

    def pointwise(self, x: ndarray, theta: ndarray, order: int) -> list[ndarray]:
        centre, k = self.values(x, theta), theta.shape[1]
        if order == 0:
            return [centre]
        x, steps = np.broadcast_to(x, centre.shape), STEP * self.units(theta)
        usable = np.isfinite(centre)
        found: dict[tuple[int, ...], ndarray] = {(): centre}
        bends = []
        for j, axis in enumerate(np.eye(k)):
            rows, (up, down) = np.arange(len(theta)), np.empty((2, *centre.shape))
            for again in (True, True, False):
                # A step that theta can take exactly adds no rounding.
                step = np.maximum(steps[rows, j], 4 * np.spacing(np.abs(theta[rows, j])))
                steps[rows, j] = (theta[rows, j] + step) - theta[rows, j]
                shift = steps[rows] * axis
                up[rows], down[rows] = (
                    self.values(x[rows], theta[rows] + s * shift) for s in (1, -1)
                )
                bend = np.where(usable[rows], np.abs(up + down - 2 * centre)[rows], 0)
                typical = np.nan_to_num(bend.mean(1), nan=np.inf, posinf=np.inf)
                rows, typical = rows[wide := typical > 100 * STEP**2], typical[wide]
                if not (again and rows.size):
                    break
                steps[rows, j] *= (STEP / np.sqrt(typical)).clip(1e-2)
            found[j,] = (up - down) / (2 * steps[:, [j]])
            bends.append(up + down - 2 * centre)
        if order > 1:
            found |= {(j, j): bends[j] / steps[:, [j]] / steps[:, [j]] for j in range(k)}
            for i, j in combinations(range(k), 2):
                shift = steps * np.isin(np.arange(k), (i, j))
                both = self.values(x, theta + shift) + self.values(x, theta - shift) - 2 * centre
                found[i, j] = (both - bends[i] - bends[j]) / (2 * steps[:, [i]]) / steps[:, [j]]
        return tensors(found, centre.shape, k)
