"""These hints say what to write in place of notations from books, R and NumPy."""

from collections.abc import Collection

SIGNS = {
    "=": "write == to compare",
    "!": "write factorial(n) for n!, and `not` to negate a condition",
    "|": "write abs(x) for |x|, and `or` between conditions",
    "&": "write `and` between conditions",
    "%": "write mod(a, b) for a remainder",
    "~": 'a param is drawn by {draw: "beta(2, 2)"}',
    "?": "write `a if condition else b`",
    "{": "group with ( ) alone",
    "√": "write sqrt(x)",
    "∑": "write sum(x)",
    "$": "leave out LaTeX",
    "\\": "leave out LaTeX",
    "\N{COMBINING MACRON}": "write mean(x) for the sample mean",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "an estimator goes by its name, such as mle",
}
"""When the parser stops at one of these signs, its message ends with this advice."""

_OF_A_SAMPLE = {
    **dict.fromkeys(("s", "sd", "std"), "sd(x)"),
    **dict.fromkeys(("s2", "s_2", "var"), "var(x)"),
    **dict.fromkeys(("xmax", "x_max", "max"), "max(x)"),
    **dict.fromkeys(("xmin", "x_min", "min"), "min(x)"),
    **dict.fromkeys(("mean", "sample_mean"), "mean(x)"),
    **dict.fromkeys(("xi", "x_i", "data", "sample"), "x"),
    **dict.fromkeys(("x1", "x_1"), "x[0]"),
    **dict.fromkeys(("xn", "x_n"), "x[-1]"),
}
"""Books give these names to a sample and its statistics. Each maps to what to write."""

FUNCTIONS = {
    **dict.fromkeys(("std", "stdev"), "sd(x)"),
    **dict.fromkeys(("avg", "average", "e"), "mean(x)"),
    **dict.fromkeys(("cor", "corrcoef", "correlation"), "corr(x, y)"),
    **dict.fromkeys(("length", "size", "count"), "len(x)"),
    **dict.fromkeys(("ifelse", "if"), "`a if condition else b`"),
    **dict.fromkeys(("comb", "binom"), "choose(n, k)"),
    **dict.fromkeys(("pow", "power"), "a^b"),
    **dict.fromkeys(("pnorm", "phi"), "normal_cdf(z)"),
    **dict.fromkeys(("qnorm", "probit"), "normal_quantile(p)"),
    **dict.fromkeys(("plogis", "sigmoid", "invlogit", "inv_logit", "logistic"), "expit(x)"),
    **dict.fromkeys(("i", "indicator"), "the condition in ( ), which is 1 where it holds"),
    **{f"arc{name}": f"a{name}(x)" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "c": "a list, [a, b]",
    "rep": "repeat(value, count)",
    "ln": "log(x)",
    "variance": "var(x)",
    "gammaln": "lgamma(x)",
    "percentile": "quantile(x, p), with p from 0 to 1",
    "iqr": "quantile(x, 0.75) - quantile(x, 0.25)",
    "range": "max(x) - min(x)",
    "qt": "quantile(student_t(df), p)",
    "pt": "cdf(student_t(df), x)",
    "qchisq": "quantile(chi2(df), p)",
    "pchisq": "cdf(chi2(df), x)",
}
"""Other languages have these functions, here in lower case. Each maps to what to write."""


def for_name(name: str, known: Collection[str]) -> str | None:
    """Return what to write for a variable that is not among those `known`."""
    for suffix in ("_bar", "bar", "_mean"):
        column = name.removesuffix(suffix)
        if column != name and (found := {column, column.lower()} & {*known}):
            return f"mean({max(found)})"
    if name == "e":
        return "exp(x) for e^x"
    return _OF_A_SAMPLE.get(name.lower()) if "x" in known else None


def for_function(name: str, functions: Collection[str]) -> str | None:
    """Return what to write for a call of something that is not among the `functions`."""
    owner, _, own = name.rpartition(".")
    if own not in functions:
        return FUNCTIONS.get(own.lower())
    return f"{own}(x)" if owner in ("np", "numpy", "math") else f"{own}({owner})"
