import math

import pytest

from simstudy.analysis.rounding import plus_minus


@pytest.mark.parametrize(
    ("value", "mcse", "expected"),
    [
        (-0.20041, 0.00131, "-0.2004 ± 0.0013"),
        (1.23456, 0.0996, "1.23 ± 0.10"),
        (-0.00001, 0.02, "0.000 ± 0.020"),
        (1e9 + 0.0123, 0.0045, "1000000000.0123 ± 0.0045"),
        (12345, 678, "12340 ± 680"),
        (-2.004e119, 1.3e117, "-2.004e119 ± 0.013e119"),
        (3.21e-121, 4.5e-123, "3.210e-121 ± 0.045e-121"),
        (0.5, 0, "0.5 ± 0"),
        (math.nan, math.nan, ""),
    ],
)
def test_the_mcse_sets_the_digits(value, mcse, expected):
    assert plus_minus(value, mcse) == expected
