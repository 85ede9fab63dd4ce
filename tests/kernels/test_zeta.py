import numpy as np
import pytest
from scipy import special

from simstudy import kernels


@pytest.mark.parametrize("s", [2, 3, 4])
def test_hurwitzs_zeta_is_scipys(s):
    x = np.concatenate([np.geomspace(1e-8, 1e12, 300), -np.linspace(0.05, 30.05, 31), [np.nan]])
    np.testing.assert_allclose(kernels.zeta.hurwitz(s, x), special.zeta(s, x), rtol=1e-14)
