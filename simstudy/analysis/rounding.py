"""This module writes numbers with no more digits than their Monte Carlo error supports."""

import math


def rounded(value: float, mcse: float, *others: float) -> list[str]:
    """Write the value, its mcse to two digits, and any others, all to the same decimal place.

    Very large and very small numbers share an exponent. NaN is blank.
    """
    numbers = (value, mcse, *others)
    if not (math.isfinite(value) and 0 < mcse < math.inf):
        return [plain(number) for number in numbers]
    size = max(abs(value), mcse)
    top = math.floor(math.log10(size))
    last = max(math.floor(math.log10(float(f"{mcse:.1e}"))) - 1, top - 15)
    exponent = top if top < -4 or last > 3 else 0
    suffix = f"e{exponent}" if exponent else ""

    def digits(number: float) -> str:
        if not math.isfinite(number):
            return plain(number)
        scaled = round(number / 10.0 ** max(exponent, -307), exponent - last) + 0.0
        return f"{scaled:.{max(exponent - last, 0)}f}{suffix}"

    return [digits(number) for number in numbers]


def plus_minus(value: float, mcse: float) -> str:
    """Write a value with its mcse, as in `-0.2004 ± 0.0013`."""
    number, error = rounded(value, mcse)
    return f"{number} ± {error}" if number and error else number


def plain(number: float) -> str:
    """Write a number that has no Monte Carlo error."""
    return "" if math.isnan(number) else f"{number + 0.0:.6g}"
