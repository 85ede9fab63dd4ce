"""This module regroups a study's series along an option, or averages them over targets."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from simstudy.config.labels import mentions, with_options
from simstudy.errors import as_text, listed
from simstudy.report.grid import Grid, Point, Selection, SummaryRow
from simstudy.report.labels import Labels

MOST_NAMED = 4  # A note lists no more targets than this by name.
AVERAGE = "average"
"""A point that is the mean over several targets has this as its target."""


class RegroupedGrid(Grid):
    """In this grid each point stands for the mean of its `members`, points of another grid.

    `remarks` has sentences that a reader of any figure of it must know.
    """

    def __init__(self, base: Grid, groups: list[tuple[Point, list[Point]]]) -> None:
        self.base, self.findings, self.measures = base, base.findings, base.measures
        self.points = [point._replace(at=at) for at, (point, _) in enumerate(groups)]
        self.members = [members for _, members in groups]
        self.labels, self.factors, self.numbers = base.labels, [*base.factors], {**base.numbers}
        self.levels = base.levels | {
            name: [*dict.fromkeys(point.of(name) for point in self.points)]
            for name in ("target", "estimator")
        }
        self.remarks = [*base.remarks]
        self._rows = {}
        self._rank()

    def add_factor(self, name: str, numbers: dict[str, float]) -> None:
        self.factors.append(name)
        self.numbers[name], self.levels[name] = numbers, sorted(numbers, key=numbers.__getitem__)
        self._rank()

    def _read(self, measure: str) -> list[SummaryRow | None]:
        rows = self.base.rows(measure)
        return [_mean_row([rows[point.at] for point in members]) for members in self.members]

    def squared_bias(self, point: Point) -> float:
        return fmean(map(self.base.squared_bias, self.members[point.at]))


def _mean_row(given: list[SummaryRow | None]) -> SummaryRow | None:
    """Return the mean of some rows, or None if one is missing.

    However the rows are correlated, the error of their mean is at most their mean error.
    """
    rows = [row for row in given if row]
    if len(rows) < len(given):
        return None
    if len(rows) == 1:
        return rows[0]

    def mean(field: str) -> float:
        return sum(getattr(row, field) for row in rows) / len(rows)

    kinds = {row.theory_kind for row in rows}
    return SummaryRow(
        value=mean("value"),
        mcse=mean("mcse"),
        lower=mean("lower"),
        upper=mean("upper"),
        theory=mean("theory"),
        theory_kind="" if "" in kinds else "exact" if kinds == {"exact"} else "asymptotic",
        failed=max(row.failed for row in rows),
        flag=next((row.flag for row in rows if row.flag), ""),
    )


def averaged_over_targets(chosen: Selection) -> RegroupedGrid:
    """Return each estimator's mean over the targets that all those in its cell have.

    Means over different targets could not be compared.
    """
    groups, used = [], set()
    for cell in chosen.split(chosen.grid.factors).values():
        lines = cell.split(["estimator"]).values()
        common = set.intersection(*({p.series.target for p in line.points} for line in lines))
        used |= common
        if not common:
            continue
        for line in lines:
            members = [point for point in line.points if point.series.target in common]
            truth = sum(point.series.truth for point in members) / len(members)
            series = replace(members[0].series, target=AVERAGE, truth=truth)
            groups.append((members[0]._replace(series=series), members))
    grid = RegroupedGrid(chosen.grid, groups)
    targets = [grid.labels.quantity(each).plain for each in chosen.levels("target") if each in used]
    over = (
        listed(targets)
        if len(targets) <= MOST_NAMED
        else f"{len(targets):,} targets, {targets[0]} to {targets[-1]}"
    )
    grid.remarks.append(
        f"Values are means over {over}; limits are the means of theirs, which errs "
        "on the wide side."
    )
    return grid


def along_option(chosen: Selection, option: str) -> RegroupedGrid:
    """Return a grid that has an estimator's option as a factor, so that it can be an x axis.

    Estimators that differ only in that option become one. An estimator without the option has its
    one value at every level.
    """
    base, records = chosen.grid, chosen.grid.findings.index.estimators
    given = {name: records[name]["options"].get(option) for name in chosen.levels("estimator")}
    values = {name: each for name, each in given.items() if isinstance(each, int | float)}
    numbers = {as_text(value): value for value in values.values()}
    lines, labels = _lines({name: records[name] for name in values}, option, given.keys() - values)
    groups = []
    for point in chosen.points:
        name = point.series.estimator
        series = replace(point.series, estimator=lines.get(name, name))
        for level in [as_text(values[name])] if name in values else numbers:
            moved = point._replace(series=series, levels=point.levels | {option: level})
            groups.append((moved, [point]))
    grid = RegroupedGrid(base, groups)
    grid.add_factor(option, numbers)
    flat = [name for name in given if name not in values]
    grid.labels = Labels(base.findings, labels | {name: records[name]["label"] for name in flat})
    if flat:
        name = grid.labels.quantity(option).plain
        grid.remarks.append(f"The values of {grid.estimator_list(flat)} do not depend on {name}.")
    return grid


def _lines(
    records: Mapping[str, Mapping[str, Any]], option: str, taken: set[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the name of the line that each estimator lies on, and the label of each line.

    Estimators lie on one line if they have the same method and the same other options. `taken` has
    the names that a line must not have.
    """
    families = defaultdict(list)
    for name, record in records.items():
        others = sorted((k, as_text(v)) for k, v in record["options"].items() if k != option)
        families[record["method"], tuple(others)].append(name)
    lines: dict[str, str] = {}
    labels: dict[str, str] = {}
    for (method, shared), names in families.items():
        first = records[names[0]]
        rivals = [dict(theirs) for other, theirs in families if other == method]
        distinguishing = {k: v for k, v in shared if any(rival.get(k) != v for rival in rivals)}
        stems = dict.fromkeys(records[name]["stem"] for name in names)
        template = first["template"]
        if mentions(template, option) or any(records[n]["template"] != template for n in names):
            template = ""
        label = with_options(template, first["options"]) or listed(stems, 3)
        if extra := [f"{k} = {v}" for k, v in distinguishing.items() if not mentions(template, k)]:
            label = f"{label} ({', '.join(extra)})"
        line = first["stem"] if first["stem"] not in {*taken, *labels} else names[0]
        labels[line] = label
        lines |= dict.fromkeys(names, line)
    return lines, labels
