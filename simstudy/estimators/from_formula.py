"""This module makes an estimator of a formula in the sample, or in earlier estimates."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.batches import GROWING, Batches
from simstudy.core.model import Block, Cell, Estimate, Estimator, Theory
from simstudy.core.params import FORMULA, Param
from simstudy.core.reasons import passed_on
from simstudy.core.streams import Stream
from simstudy.core.table import Column, DataTable, stored_names
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.estimators.pieces import full, joined
from simstudy.formula import CONSTANTS, Formula
from simstudy.store.index import gives

UNCERTAINTY = {
    "se": Param("the standard error, as a formula that may name `value`", FORMULA, None),
    "lower": Param("the lower limit, as a formula that may name `value` and `se`", FORMULA, None),
    "upper": Param("the upper limit, as a formula that may name `value` and `se`", FORMULA, None),
    "p_value": Param("the p-value, as a formula that may name `value` and `se`", FORMULA, None),
}

NEGATIVE_SE = "the formula for `se` is negative, so it is not used"
NEGATIVE_P = "the formula for `p_value` is negative, so it is not used"
ABOVE_ONE = "the formula for `p_value` is above 1, which counts as not rejecting"
CROSSED_LIMITS = "`lower` is above `upper`, which counts as an empty interval"
ROUNDING = 1e-9  # how far a p-value such as 1 - cdf(...) may stray from [0, 1]

_WORD = r"`[^`]+`|[^\W\d]\w*(?:\.[0-9]\w*)*"
_ENTRY = rf"(?P<name>{_WORD})(?:\.(?P<member>(?:{_WORD})(?:\[[\d, ]+\])?))?"
_REFERENCE = re.compile(
    rf"(?<![\w.`])(?:(?P<field>{'|'.join(UNCERTAINTY)})\(\s*)?{_ENTRY}(?(field)\s*\)|(?![\w.]|\s*\())"
)


@dataclass(frozen=True)
class Reference:
    """A reference, such as `mle.shape` or `se(mle)`, names a field of an earlier estimate."""

    entry: str
    member: str | None
    field: str


def data_names(columns: Sequence[Column]) -> list[str]:
    """Return the names by which a formula reads a data set. A table has `columns`."""
    return [*stored_names(columns), "i"] if columns else ["x", "y"]


def extract_references(text: str, entries: set[str]) -> tuple[Formula, dict[str, Reference]]:
    """Return the formula with each mention of an earlier entry as one name, and the references."""
    references = {}

    def replace(match: re.Match[str]) -> str:
        if (entry := match["name"].strip("`")) not in entries:
            return match[0]
        member = match["member"] and match["member"].replace("`", "")
        name = match[0].replace("`", "")
        references[name] = Reference(entry, member, match["field"] or "value")
        return name if name.isidentifier() else f"`{name}`"

    return Formula(_REFERENCE.sub(replace, text)), references


@dataclass(frozen=True)
class EarlierEntry:
    """This is an earlier entry of a cell, whose estimates a formula reads.

    `columns` has the estimator's own name for each of its targets. `stream` names its random draws,
    so that a formula sees the very estimates that are stored.
    """

    estimator: Estimator
    columns: Mapping[str, str]
    stream: str

    def positions(self, reference: Reference) -> list[int] | int:
        """Return the positions of the estimator's columns that a reference means.

        Raises `Invalid`.
        """
        entry, member, columns = reference.entry, reference.member, self.columns
        needed = "interval" if reference.field in ("lower", "upper") else reference.field
        if needed not in ("value", *gives(self.estimator.gives)):
            raise Invalid(f"{entry} gives no {needed}")
        named = [t for t in columns if member in (None, t, t.replace(" ", ""), t.partition("[")[0])]
        if member is not None and member in columns:
            named = [member]
        if not named:
            raise Invalid(unknown(f"target of {entry}", member, columns))
        if len({target.partition("[")[0] for target in named}) > 1:
            problem = f"{entry} estimates {listed(named, 4)}"
            raise Invalid(f"{problem}; name one, as in {entry}.{named[0]}")
        found = [self.estimator.targets.index(columns[target]) for target in named]
        return found if len(found) > 1 else found[0]

    def estimate(self, block: Block, rng: Stream) -> Estimate:
        if (key := (EarlierEntry, self.stream, self.estimator.targets)) not in block.cache:
            block.cache[key] = self._in_its_batches(block, rng.sibling(self.stream))
        return block.cache[key]

    def _in_its_batches(self, block: Block, rng: Stream) -> Estimate:
        """Fit in the entry's own batches, so that the fit draws the same random numbers."""
        fit, batches, first = self.estimator.fit, self.estimator.batches, rng.position
        if batches is None:
            return fit(block, rng)
        pieces = [
            (fit(block[start - first : stop - first], rng.at(start - first)), stop - start)
            for start, stop in batches.within((first, first + block.rows))
        ]
        return joined(pieces, len(self.estimator.targets))


@dataclass(frozen=True)
class FormulaFit:
    """This fit evaluates formulas on each data set.

    `formulas` has "value", and any of `UNCERTAINTY`. `known` has the constants.

    A formula that cannot be evaluated in a cell, `x[5]` at n=3 say, fails there with the reason.
    """

    formulas: Mapping[str, Formula]
    known: Mapping[str, Any]
    targets: int
    level: float
    references: Mapping[str, Reference] = field(default_factory=dict)
    earlier: Mapping[str, EarlierEntry] = field(default_factory=dict)

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        data, failures = {}, dict[str, Any]()
        for name, reference in self.references.items():
            data[name], inherited = self.read(reference, block, rng)
            for reason, failed in inherited.items():
                failures[reason] = failures.get(reason, False) | failed
        try:
            fields: dict[str, Any] = self.evaluate(block, data)
        except Invalid as error:
            return Estimate(math.nan, failures={str(error): True})
        if failures and (failed := np.any([*failures.values()], 0)).any():
            fields = {name: np.where(failed[:, None], np.nan, v) for name, v in fields.items()}
        return _without_impossible_values(fields, failures)

    def read(
        self, reference: Reference, block: Block, rng: Stream
    ) -> tuple[ndarray, dict[str, ndarray]]:
        """Return the numbers that a reference stands for, and the rows where it failed, by reason.

        The limits and the p-value of an infinite estimate are kept, so they have not failed.
        """
        source = self.earlier[reference.entry]
        found, at = source.estimate(block, rng), source.positions(reference)

        def picked(numbers: Any) -> ndarray:
            return full(numbers, block.rows, len(source.estimator.targets)).T[at].T

        numbers = picked(_field(found, reference.field, self.level))
        is_kept = np.zeros(numbers.shape, bool)
        if reference.field in ("lower", "upper", "p_value"):
            is_kept = ~np.isfinite(picked(_field(found, "value", self.level))) & ~np.isnan(numbers)
        failures = {}
        for reason, mask in found.failures.items():
            failed = (picked(mask) & ~is_kept).reshape(block.rows, -1).any(1)
            failures[passed_on(f"{reference.entry} failed", reason)] = failed
        return numbers, failures

    def evaluate(self, block: Block, earlier: Mapping[str, ndarray]) -> dict[str, ndarray]:
        """Return each field as rows × targets.

        Raises `Invalid`, with the option at fault as the place.
        """
        data, fields = {**block.variables, **earlier}, {}
        if isinstance(block.data, DataTable):
            data.setdefault("i", np.arange(block.data[0].shape[1])[None])
        for name, formula in self.formulas.items():
            place = ("formula" if name == "value" else name,)
            try:
                found = formula.batch(self.known, data)
            except Invalid as error:
                raise Invalid(str(error), place) from None
            except (TypeError, ValueError):
                problem = "a formula needs data that are arrays of numbers, all of one size"
                raise Invalid(problem, place) from None
            if found[0].size != self.targets and (name == "value" or found[0].size != 1):
                raise Invalid(
                    f"{shown(formula.text)} gives {found[0].size} numbers for a data set, and its "
                    f"target needs {self.targets}; sum, mean or an index turns a sample into one",
                    place,
                )
            fields[name], data[name] = found.reshape(len(found), -1), found
        return fields

    def try_on(self, block: Block) -> None:
        """Evaluate the formulas on one data set, with stand-ins for the earlier estimates."""
        stand_ins = {
            name: np.ones((1, *np.shape(self.earlier[reference.entry].positions(reference))))
            for name, reference in self.references.items()
        }
        self.evaluate(block, stand_ins)


def _without_impossible_values(fields: dict[str, Any], failures: dict[str, Any]) -> Estimate:
    """Return the estimate, with a warning wherever a formula gave what its field cannot be."""
    warnings = {}
    for name, least, warning in (("se", 0, NEGATIVE_SE), ("p_value", -ROUNDING, NEGATIVE_P)):
        if name in fields and (wrong := fields[name] < least).any():
            fields[name], warnings[warning] = np.where(wrong, np.nan, fields[name]), wrong
    # A doubled tail of a count can pass 1, and leaving those out would raise the rejection rate.
    if "p_value" in fields and (above := fields["p_value"] > 1 + ROUNDING).any():
        warnings[ABOVE_ONE] = above
    crossed = np.greater(fields.get("lower", -math.inf), fields.get("upper", math.inf))
    if crossed.any():
        warnings[CROSSED_LIMITS] = crossed
    return Estimate(**fields, failures=failures, warnings=warnings)


def _field(found: Estimate, name: str, level: float) -> Any:
    """Return one field of an estimate, such as "lower".

    A standard error alone stands for a normal or a t interval.
    """
    if (own := getattr(found, name)) is not None:
        return np.asarray(own, float)
    if name not in ("lower", "upper"):
        return math.nan
    side = 1 if name == "upper" else -1
    if found.lower is not None or found.upper is not None or found.se is None:
        return side * math.inf
    critical = scipy.special.stdtrit(math.inf if found.df is None else found.df, 0.5 + level / 2)
    return (np.transpose(found.value) + side * np.transpose(critical) * np.transpose(found.se)).T


def from_formula(
    formulas: Mapping[str, Formula],
    references: Mapping[str, Reference],
    sources: Mapping[str, EarlierEntry],
    targets: tuple[str, ...],
    is_statistic: bool,
    cell: Cell,
    constants: Mapping[str, float],
) -> Estimator:
    """Return the estimator that these formulas define in a cell.

    Raises `Invalid` for a formula that would read the truth in place of the data.
    """
    known = {"level": cell.level, **cell.variables, **constants}
    allowed = [*known, *references, *data_names(cell.columns)]
    for name, formula in formulas.items():
        try:
            formula.check(allowed)
        except Invalid as error:
            raise Invalid(str(error), ("formula" if name == "value" else name,)) from None
        allowed.append(name)
    for reference in references.values():
        try:
            sources[reference.entry].positions(reference)
        except Invalid as error:
            raise Invalid(str(error), ("formula",)) from None
    names = formulas["value"].names
    is_constant = names <= {*known, *CONSTANTS}  # which a claim must tell from a rare event
    if is_constant and (params := sorted(names & cell.model.params.keys() - constants.keys())):
        text = formulas["value"].text
        raise Invalid(
            f"{shown(text)} reads no data, only the true {listed(params, 4)}; "
            f'to estimate it, write {{use: mle, target: "{text}"}}, '
            f"or name an earlier entry's estimate, as in mle.{params[0]}",
            ("formula",),
        )
    inner = [each.estimator for each in sources.values()]
    named = {name for each in formulas.values() for name in each.names}
    reads_data = not named.isdisjoint(data_names(cell.columns))
    # What a formula does with the data, such as a matrix product, may round by the number of rows.
    rowwise = bool(inner) and all(each.rowwise for each in inner)
    rowwise &= not reads_data or any(each.user_code for each in inner)
    given = {"se": "se", "lower": "interval", "upper": "interval", "p_value": "p_value"}
    return Estimator(
        targets,
        FormulaFit(formulas, known, len(targets), cell.level, references, sources),
        tuple(dict.fromkeys(given[name] for name in formulas if name in given)),
        lambda: Theory({"variance": 0} if is_constant else {}),
        rowwise=rowwise,
        batches=None if rowwise else _batches(inner),
        user_code=tuple(code for each in inner for code in each.user_code),
        statistics=targets if is_statistic else (),
    )


def _batches(inner: Sequence[Estimator]) -> Batches | None:
    """Return the batches of a formula in some estimators.

    Only whole blocks suit two with different batches.
    """
    kinds = {each.batches for each in inner if each.batches}
    if kinds:
        return kinds.pop() if len(kinds) == 1 else None
    return GROWING if any(each.rowwise for each in inner) else None
