"""This module says what the outputs call a study's estimators, targets, params and measures."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

from simstudy.analysis.findings import Findings, param_column
from simstudy.analysis.statements import ACROSS_SIZES, NAMED
from simstudy.report.markup import Text
from simstudy.store.index import CellRecord

TITLES = {name: name.capitalize() for name in ("estimator", "target", "scenario", "measure")}
TARGET_PREFIX = "Target: "


class Labels:
    """Labels give the user's label for each name, or the name itself if it has none.

    `estimators` replaces the labels of the study's estimators, by name. Estimators that share a
    label have their names added, to tell them apart.
    """

    def __init__(self, findings: Findings, estimators: Mapping[str, str] | None = None) -> None:
        index = findings.index
        self._measures, self._given = findings.measures, index.labels
        params = {name for cell in index.cells for name in (*cell.params, *cell.varying)}
        self._params = {param_column(name): name for name in params}
        # A label for "variance" is that of the target, if there is one, and not of the measure.
        self._taken = params | {each.target for cell in index.cells for each in cell.series}
        if estimators is None:
            estimators = {k: each.get("label") or k for k, each in index.estimators.items()}
        uses = Counter(estimators.values())
        self._estimators = {
            name: label if uses[label] == 1 or label == name else f"{label} ({name})"
            for name, label in estimators.items()
        }
        self.level = cache(self._level)
        self.heading = cache(self._heading)

    def estimator(self, name: str) -> Text:
        label = self._estimators.get(name, name)
        return Text.of(name) if label == name else Text.with_maths(label, name)

    def quantity(self, name: str) -> Text:
        """Return the label of a param, a target, an option or n. An entry has its vector's."""
        if name in self._given:
            return Text.with_maths(self._given[name], name)
        vector, bracket, position = name.partition("[")
        if bracket and vector in self._given:
            return Text.of(self.quantity(vector), bracket + position)
        return Text.of(name)

    def scenario(self, name: str) -> Text:
        """Return a name such as "skewed, df=3", or a place such as "n=5", with its labels."""
        return self._with_settings(name, after="^|, ")

    def place(self, cell: CellRecord) -> Text:
        """Return a cell's scenario and its n, as in "sigma=2, n=5"."""
        size = "" if cell.n is None else f"n={cell.n}"
        return self.scenario(", ".join(filter(None, (cell.scenario, size))))

    def _with_settings(self, text: str, after: str) -> Text:
        """Label the param or n in each "name=value" that follows a match of `after`."""
        names = "|".join(map(re.escape, ["n", *self._params.values()]))
        pieces = re.split(rf"({after})({names})(?==[^=])", text)
        return Text.of(*(self.quantity(x) if at % 3 == 2 else x for at, x in enumerate(pieces)))

    def measure(self, name: str) -> Text:
        if name in self._given and name not in self._taken:
            return Text.with_maths(self._given[name], name)
        return Text.of(self._measures[name].label)

    def defined(self, measure: str) -> Text:
        """Return a phrase such as "Bias (the mean of estimate − truth)"."""
        return Text.of(self.measure(measure), f" ({self._measures[measure].definition})")

    def dimension(self, name: str) -> Text:
        """Return the title of a dimension of a `Grid`."""
        if name in TITLES:
            return Text.of(TITLES[name])
        return self.quantity(self._params.get(name, name))

    def axis(self, dimension: str) -> Text:
        """Return the title of a dimension for an axis, which spells out "Sample size n"."""
        if dimension == "n" and "n" not in self._given:
            return Text.of("Sample size n")
        return self.dimension(dimension)

    def _level(self, dimension: str, level: str) -> Text:
        """Return a level as it stands under its dimension's title."""
        named = {
            "estimator": self.estimator,
            "target": self.quantity,
            "measure": self.measure,
            "scenario": self.scenario,
        }
        return named[dimension](level) if level and dimension in named else Text.of(level)

    def _heading(self, dimension: str, level: str) -> Text:
        """Return a level as it stands alone, such as "sigma = 2"."""
        if not level or dimension in TITLES:
            return self.level(dimension, level)
        return Text.of(self.dimension(dimension), f" = {level}")

    def headings(self, dimensions: Sequence[str], levels: Sequence[str]) -> Text:
        """Return several levels as one heading, such as "Target: mean, n = 5"."""
        parts: list[Text] = []
        for dimension, level in zip(dimensions, levels, strict=True):
            if level and dimension == "target":
                parts.append(Text.of("target: " if parts else TARGET_PREFIX, self.quantity(level)))
            elif level:
                parts.append(self.heading(dimension, level))
        return Text.joined(", ", parts)

    def in_finding(self, text: str) -> Text:
        """Return a claim's finding, with labels for its estimators and in the cells it names."""
        parts = self.in_claim(text).parts
        own = set(self._estimators.values())
        return Text.of(
            *(
                self._with_settings(x, after=" ") if isinstance(x, str) and x not in own else x
                for x in parts
            )
        )

    def in_claim(self, text: str) -> Text:
        """Return a claim or its finding, with labels for the estimators that its measures name."""
        labelled = {name for name, label in self._estimators.items() if label != name}
        if not labelled:
            return Text.of(text)
        words = "|".join(map(re.escape, [*self._measures, *NAMED, *ACROSS_SIZES]))
        names = "|".join(map(re.escape, labelled))
        # The second estimator of same(a, b) follows a comma.
        call = rf"\b((?:{words})\(\s*)([^()]*)"
        name = rf"(?:(?<=^)|(?<=,)|(?<=, ))`?({names})`?(?=\s*(?:$|,|\.\D))"
        parts: list[str | Text] = []
        for at, piece in enumerate(re.split(call, text)):
            pieces = re.split(name, piece) if at % 3 == 2 else [piece]
            parts += [self.estimator(each) if i % 2 else each for i, each in enumerate(pieces)]
        return Text.of(*parts)
