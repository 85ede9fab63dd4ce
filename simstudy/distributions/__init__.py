"""This package defines the distributions of single numbers.

Each file without a leading underscore holds one `DISTRIBUTION`, and has its name. Such a file is
imported only when `find` asks for it. `numerical/` works on any log-density, `scipy_stats/` makes a
`Distribution` of each of SciPy's, and `calls/` reads one that a formula names.
"""

from simstudy.distributions._catalogue import canonical, find, names
from simstudy.distributions._distribution import Distribution, FinitePopulation, MomentEquations
from simstudy.distributions.calls import read_call
from simstudy.formula.distributions import provide

__all__ = ["Distribution", "FinitePopulation", "MomentEquations", "canonical", "find", "names"]

provide(read_call, names())
