"""This module defines how hard the fitter searches, in three levels."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Effort:
    """An effort says how many starts of each kind are tried."""

    combinations: int
    """`starts.ranked_starts` ranks this many combinations of candidate values."""
    best_starts: int
    """It starts from this many of the best of them."""
    extreme_starts: int
    """It also starts with each param at this many of its least and of its largest candidates."""
    profile_steps: tuple[float, ...]
    """A profile is followed outwards by these distances, on the working scale."""
    places: int
    """A location is tried at this many order statistics."""
    beam: int
    """This many of the best places of a location or a kink are looked into."""


QUICK = Effort(combinations=64, best_starts=1, extreme_starts=0, profile_steps=(), places=0, beam=1)
BROAD = Effort(
    combinations=128,
    best_starts=2,
    extreme_starts=1,
    profile_steps=(1.0, 1.5, 2.5),
    places=32,
    beam=4,
)
THOROUGH = Effort(
    combinations=512,
    best_starts=8,
    extreme_starts=3,
    profile_steps=(0.4, 0.6, 1.0, 1.0, 1.5, 2.5),
    places=256,
    beam=16,
)
EFFORTS = (QUICK, BROAD, THOROUGH)
