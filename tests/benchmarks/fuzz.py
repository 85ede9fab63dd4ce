"""Mutated examples must give results or a message: no traceback, no warning and no long wait.

python -m tests.benchmarks.fuzz [SECONDS [SEED]]

Half of the mutations are of the values, and half of the text, formulas included. Every fourth trial
is a random formula instead, whose compiled sum must agree with the plain evaluator's.
"""

import copy
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import simstudy
from simstudy.catalogue import examples
from simstudy.config.document import read_document
from simstudy.config.keys import CONFIG, ENTRY
from simstudy.config.reader import read_study
from simstudy.formula import FUNCTIONS, Formula
from simstudy.formula.derivatives import SLOPES
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import column, ordered, param
from simstudy.formula.translation import single_term
from tests.likelihood.test_compiler import objective_of

VALUES = [None, True, 0, -1, 1, 2, 0.5, 1e308, 1e-320, 1e-30, 1e30, "inf", "", "x", "n", "1/0"]
VALUES += ["log(-1)", "sum(x)", "repeat(1, n)", [], [[]], {}, [1, 2], [[1, 2], [3]], ["a"], [None]]
VALUES += [{"value": [1]}, {"formula": "n"}, {"from": 1}, {"use": "mean"}, "mle", "normal", [{}]]
KEYS = [*CONFIG, *ENTRY, "of", "fixed", "start", "constraints", "assume", "prior", "when", "within"]
PIECES = [*"[]{}(),:-#&*!|>'\"`.^=<\t\n", "__class__", "lambda", "1e999", "x[", " and ", "σ", "\0"]
PIECES += [f"{name}(" for name in FUNCTIONS]
COMPILED = sorted(SLOPES.keys() & FUNCTIONS.keys())


def spots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from spots(value[key])


def mutated(chance, paths):
    path = chance.choice(paths)
    if chance.random() < 0.5:
        lines = [line.partition("#")[0] for line in path.read_text("utf-8").splitlines()]
        at = chance.randrange(len(text := "\n".join(filter(str.strip, lines))))
        return text[:at] + chance.choice(PIECES) + text[at + chance.randrange(4) :]
    values = read_document(path).values
    for _ in range(chance.choice([1, 1, 2])):
        holder, key = chance.choice(list(spots(values)))
        if isinstance(holder, dict) and chance.random() < 0.3:
            key = chance.choice(KEYS)
        holder[key] = copy.deepcopy(chance.choice(VALUES))
    return json.dumps(values)


def random_formula(chance, depth):
    if depth == 0 or chance.random() < 0.1:
        return chance.choice(["x", "x", "a", "b", "1", "2", "0.5", "-3"])
    first, second, third = (random_formula(chance, depth - 1) for _ in range(3))
    return chance.choice(
        [
            *(f"({first} {sign} {second})" for sign in "+-*/+-*/^"),
            *(f"{name}({first})" for name in chance.sample(COMPILED, 5)),
            f"log({first})",
            f"max({first}, {second})",
            f"where({first} < {second}, {second}, {third})",
        ]
    )


def has_power_of_nan(text, x, a, b):
    """NumPy takes NaN^0 and 1^NaN for 1, though the formula is undefined there."""
    leaves = {"a": param("a"), "b": param("b"), "x": column("x")}
    powers = [term for term in ordered([single_term(text, leaves)]) if term.op == "^"]
    values = dict(zip(leaves.values(), (a, b, x), strict=True))
    parts = interpret([arg for term in powers for arg in term.args], values)
    return any(np.isnan(each).any() for each in parts)


@np.errstate(all="ignore")
def try_compiler(chance):
    """Raises `AssertionError` if the sums differ where the plain one is finite and well defined."""
    text = random_formula(chance, 4)
    rng = np.random.default_rng(chance.getrandbits(32))
    x, theta = rng.uniform(0.05, 0.95, (1, 11)), rng.uniform(0.05, 0.95, (1, 2))
    objective, row = objective_of(text, x), np.zeros(1, int)
    found = objective(theta, row, 2).value[0]
    if quick := objective.quick_derivatives(holds_params=False):
        quick(theta, row)
    expected, beside = (
        np.broadcast_to(Formula(text)({"a": a, "b": b, "x": x[0] * shift}), 11).sum()
        for shift in (1, 1 + 1e-13)
        for a, b in theta * shift
    )
    is_defined = np.isfinite(expected) and not has_power_of_nan(text, x[0], *theta[0])
    if is_defined and np.isclose(expected, beside, 1e-9, 1e-9):
        assert np.isclose(found, expected, 1e-7, 1e-7), f"{text}: {found}, not {expected}"


def main(seconds=120, seed=0):
    warnings.simplefilter("error", RuntimeWarning)
    chance, tally, end = random.Random(seed), Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        names = [name for name in examples.titles() if name != "autocorrelation"]
        paths = [examples.copy(name, Path(folder))[0] for name in names]
        while time.monotonic() < end:
            (path := Path(folder, "mutated.yaml")).write_text(
                text := mutated(chance, paths), "utf-8"
            )
            began = time.process_time()
            try:
                if chance.random() < 0.25:
                    text = "a random formula"
                    try_compiler(chance)
                    tally["compiled"] += 1
                    continue
                read_study(path)
                if time.process_time() - began > 5:
                    print("slow:", text)
                repr(simstudy.run(path, replications=10, jobs=1))
                tally["ran"] += 1
            except simstudy.SimstudyError:
                tally["refused"] += 1
            except Exception as error:
                place = "{0.filename}:{0.lineno}".format(
                    traceback.extract_tb(error.__traceback__)[-1]
                )
                if not tally[place]:
                    print(f"{place}: {error!r}\n{text}\n", flush=True)
                tally[place] += 1
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
