"""Studies that the tests of tables, figures and the page share."""

from dataclasses import replace

import pytest

from simstudy.analysis.findings import analyse
from tests.support import study

TITLE = "</title><script>window.hit = 1</script> $5 & \\input{x} {{7*7}}"
SCENARIO = "<img src=x onerror=window.hit=1> $a$ | 50% #1 _x σ² 方 ~^\\ [é]*"
LABELS = [r"$\hat\sigma^2_{\mathrm{ML}}$ & 100%", r"$\input{x}$ </script>", r"_for $5 or $6 }"]


@pytest.fixture(scope="session")
def gauss():
    claims = ["unbiased(var_unbiased)", "unbiased(var_mle)", "consistent(var_mle)"]
    estimators = ["mean", "var_mle", "var_unbiased"]
    return study("normal", {"mu": 0, "sigma": 2}, [2, 10, 200], estimators, claims=claims).findings


@pytest.fixture(scope="session")
def hostile():
    """Markup in every text, sizes at both ends of the floats, and fits that fail at n = 1."""
    names = ["var_mle", "var_unbiased", "mean"]
    return study(
        "normal",
        {"mu": 0},
        [1, 5],
        [{"use": name, "label": label} for name, label in zip(names, LABELS, strict=True)],
        title=TITLE,
        scenarios=[
            {"name": SCENARIO, "params": {"sigma": 1e-60}},
            {"name": "a name that goes on " * 8, "params": {"sigma": 1e60}},
        ],
        replications=200,
    ).findings


@pytest.fixture(scope="session")
def many_cells():
    params = {"mu": [0, 1, 2, 5, 10], "sigma": [0.5, 1, 2, 3, 4, 5, 8, 10]}
    sizes, estimators = [5, 10, 20, 50, 100], ["var_mle", "var_unbiased"]
    return study("normal", params, sizes, estimators, replications=100).findings


@pytest.fixture(scope="session")
def partial(gauss):
    """A run that stopped early: one cell is half done, and one is not begun."""
    first, second, third = gauss.index.cells
    cells = [first, replace(second, replications=20_000), replace(third, key="unbegun")]
    return analyse(replace(gauss.index, cells=cells), gauss.store, 1)


@pytest.fixture(scope="session")
def outside(gauss):
    """Estimates with no model, sample size or truth."""
    cell = gauss.index.cells[1]
    unknown = {"truth": float("nan"), "exact": {}, "asymptotic": {}, "reference": None}
    series = [replace(each, **unknown) for each in cell.series]
    cell = replace(cell, n=None, model="", params={}, series=series)
    index = replace(gauss.index, cells=[cell], claims=[], seed=None)
    return analyse(index, gauss.store, 1)
