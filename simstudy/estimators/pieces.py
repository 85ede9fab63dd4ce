"""This module joins the estimates of a block that was fitted a few rows at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Estimate

NUMBERS = ("value", "se", "lower", "upper", "p_value", "df")


def full(numbers: Any, rows: int, targets: int) -> ndarray:
    """Return a field or a mask of an `Estimate`, as rows × targets."""
    return np.broadcast_to(np.transpose(numbers), (targets, rows)).T


def joined(pieces: Sequence[tuple[Estimate, int]], targets: int) -> Estimate:
    """Join the estimates of consecutive rows, each given with its number of rows.

    An entry keeps only its first failure and its first warning. Otherwise, the one that is recorded
    would depend on the order in which the other pieces brought theirs.
    """
    if len(pieces) == 1:
        return pieces[0][0]
    shape = sum(rows for _, rows in pieces), targets
    fields: dict[str, Any] = {"failures": {}, "warnings": {}}
    stop = 0
    for estimate, rows in pieces:
        own, stop = slice(stop, stop + rows), stop + rows
        for name in NUMBERS:
            if (numbers := getattr(estimate, name)) is not None:
                if name not in fields:
                    fields[name] = np.full(shape, np.nan)
                fields[name][own] = full(numbers, rows, targets)
        for kind in ("failures", "warnings"):
            unmarked = np.ones((rows, targets), bool)
            for reason, mask in getattr(estimate, kind).items():
                if (first := np.logical_and(unmarked, full(mask, rows, targets))).any():
                    if reason not in fields[kind]:
                        fields[kind][reason] = np.zeros(shape, bool)
                    fields[kind][reason][own] = first
                    unmarked &= ~first
    return Estimate(**fields)
