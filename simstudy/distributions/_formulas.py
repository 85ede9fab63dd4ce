"""These functions write the pieces of formulas that several log-densities share.

A `where` here joins two forms of one smooth function, and makes no kink.
"""

LOG_ROOT_2PI = "log(2 * pi) / 2"


def log1p_over(c: str, z: str, terms: int = 7, within: float = 1e-3) -> str:
    """Return a formula for log(1 + c·z) / c, which is z at c = 0.

    Near there its derivatives cancel, so it is a series.

    `c` is a name with or without a minus sign, and `z` a name, a call or a formula in parentheses.
    """
    series = f"1 / {terms}"
    for order in range(terms - 1, 0, -1):
        series = f"{f'1 / {order}' if order > 1 else 1} - {c} * {z} * ({series})"
    return f"where(abs({c}) < {within}, {z} * ({series}), log1p({c} * {z}) / {c})"


def log_choose(total: str, chosen: str) -> str:
    """Return a formula for the logarithm of a binomial coefficient."""
    return f"(-log({total} + 1) - lbeta({total} - ({chosen}) + 1, {chosen} + 1))"
