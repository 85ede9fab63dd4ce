"""Derivatives by central differences, for a log-density that is known only by its values."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy import ndarray

from simstudy.likelihood.densities import Density, Written
from simstudy.likelihood.objective import tensors
from simstudy.likelihood.program import summed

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
        found: dict[tuple[int, ...], ndarray] = {(): centre}
        twice, bends = 2 * centre, []
        for j in range(k):
            rise, bend = self._either_side(x, theta, twice, steps, j)
            found[j,] = rise * (0.5 / steps[:, [j]])
            bends.append(bend)
        if order > 1:
            found |= {(j, j): bends[j] / steps[:, [j]] / steps[:, [j]] for j in range(k)}
            for i, j in combinations(range(k), 2):
                shift = steps * np.isin(np.arange(k), (i, j))
                both = self.values(x, theta + shift) + self.values(x, theta - shift) - twice
                found[i, j] = (both - bends[i] - bends[j]) / (2 * steps[:, [i]]) / steps[:, [j]]
        return tensors(found, centre.shape, k)

    def _either_side(
        self, x: ndarray, theta: ndarray, twice: ndarray, steps: ndarray, j: int, tries: int = 3
    ) -> tuple[ndarray, ndarray]:
        """The first and second differences by one param. It shortens `steps` that are too long."""
        # A step that theta can take exactly adds no rounding.
        step = np.maximum(steps[:, j], 4 * np.spacing(np.abs(theta[:, j])))
        steps[:, j] = (theta[:, j] + step) - theta[:, j]
        shift = steps * (np.arange(theta.shape[1]) == j)
        up, down = self.values(x, theta + shift), self.values(x, theta - shift)
        rise, bend = up - down, up + down - twice
        typical = summed(np.abs(bend), None) / bend.shape[1]
        if (at := np.flatnonzero(~np.isfinite(typical))).size:
            usable = np.where(np.isfinite(twice[at]), np.abs(bend[at]), 0)
            typical[at] = np.nan_to_num(usable.mean(1), nan=np.inf, posinf=np.inf)
        if tries > 1 and (at := np.flatnonzero(typical > 100 * STEP**2)).size:
            shorter = steps[at]
            shorter[:, j] *= (STEP / np.sqrt(typical[at])).clip(1e-2)
            again = self._either_side(x[at], theta[at], twice[at], shorter, j, tries - 1)
            rise[at], bend[at], steps[at] = *again, shorter
        return rise, bend


@dataclass(frozen=True)
class BlackBox(Differenced):
    @property
    def locations(self) -> list[int]:
        return [at for at, name in enumerate(self.space.free) if name == "loc"]

    def values(self, x: ndarray, theta: ndarray) -> ndarray:
        assert self.likelihood.black_box
        return self.likelihood.black_box(x, self.space.values(theta))

    def support(self, theta: ndarray) -> ndarray:
        return Written(self.likelihood, self.space).support(theta)
