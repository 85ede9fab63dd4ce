"""This module sets the limits on input.

No real study reaches them. Input beyond them is refused before it costs time or memory.
"""

CONFIG_BYTES = 256 * 1024
CONFIG_DEPTH = 20
CONFIG_VALUES = 200_000  # after aliases are expanded
FORMULA_TOKENS = 500
FORMULA_DEPTH = 40
VECTOR_LENGTH = 1_000_000  # what `repeat` and `concat` may build
BLOCK_ENTRIES = 100_000_000  # the same, over all the data sets that are evaluated together
CELLS = 100_000
ESTIMATORS = 1_000
SAMPLE_SIZE = 10**9
REPLICATIONS = 10**9
LARGEST_EXACT_INTEGER = 2**53  # a larger float is kept as a float, though it is a whole number
