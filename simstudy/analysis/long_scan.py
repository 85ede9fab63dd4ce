"""This module sums the products of a long sample's features, in one compiled pass.

The same pass keeps the *probes*: the features of every extreme replication, and of a few others.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.analysis.features import POWERS, SCALED
from simstudy.analysis.long_hits import count_hits
from simstudy.analysis.long_sample import LongSample
from simstudy.analysis.passes import growing_pieces
from simstudy.store.spans import Span

BULK = 2048
"""About this many evenly spaced replications stand for those that are not extreme."""
EXTREMES = 128
"""This many of the least and of the greatest values of each variable are extreme."""


def scan_long(
    sample: LongSample,
    features: Sequence[str],
    together: Collection[Sequence[str]],
    hits: Collection[str],
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Return the features' shifts, the sums of shifted products, the probes and their weights.

    Products are taken only of features that are `together` in some statistic. The same pass counts
    the true values of the features `hits`, and leaves the counts with the sample.
    """
    head = sample.head(1)[0]
    shifts = np.array([np.mean(np.atleast_1d(head[name])[:BULK]) for name in features])
    # Whatever these features need of the whole sample is found once, before the segments start.
    count_hits(head, hits)
    varying = [at for at, name in enumerate(features) if np.ndim(head[name])]
    names = [features[at] for at in varying]
    scan = _Scan(sample, names, shifts[varying], together, hits)
    pilot = np.array([head[name][:BULK] for name in names]).T - shifts[varying]
    # The scan numbers a sample's replications from the start of their span, and so must the pilot.
    first = next(span.start for span in sample.passes.spans() if head.place.start < span.stop)
    scan.start_from(np.column_stack([pilot, first + np.arange(len(pilot))]))
    sums, bulks, extremes, counts = zip(*sample.passes.in_segments(scan.segment), strict=True)
    sample.hits.update({name: sum(each[name] for each in counts) for name in hits})

    bulk, extreme = np.concatenate(bulks), scan.extreme_among(np.concatenate(extremes))
    for at in scan.watched:
        if len(bulk):
            sample.previews[SCALED[names[at]].variable] = bulk[:, at], extreme[:, at].max()
    bulk = bulk[~np.isin(bulk[:, -1], extreme[:, -1])]
    k, probes = len(features), np.zeros((len(features), len(bulk) + len(extreme)))
    probes[varying] = np.concatenate([bulk, extreme])[:, :-1].T
    weights = np.ones(probes.shape[1])
    weights[: len(bulk)] += (sample.count - len(weights)) / max(len(bulk), 1)
    products = np.zeros((k + 1, k))
    products[np.ix_([*varying, k], varying)] = sum(sums)
    products[:k] += np.triu(products[:k], 1).T
    return shifts[:, None], products, probes, weights


class _Scan:
    """This holds what the segments of a scan have in common.

    A probe is a row of shifted features, and then its number.
    """

    def __init__(
        self,
        sample: LongSample,
        names: Sequence[str],
        shifts: ndarray,
        together: Collection[Sequence[str]],
        hits: Collection[str],
    ) -> None:
        self.sample, self.hits, self.spacing = sample, hits, max(sample.count // BULK, 1)
        powers = [POWERS[name] for name in names]
        scaled = [SCALED[each.of] for each in powers]
        self.columns = list(dict.fromkeys(each.raw for each in scaled))
        self.sources = np.array([self.columns.index(each.raw) for each in scaled])
        self.recipes = np.zeros(len(names), kernels.scans.RECIPE)
        self.recipes["origin"] = [each.origin(sample) for each in scaled]
        self.recipes["factor"] = [1 / each.unit(sample) for each in scaled]
        self.recipes["absolute"] = [each.absolute for each in scaled]
        self.recipes["order"], self.recipes["shift"] = [each.order for each in powers], shifts
        self.recipes["low_cut"], self.recipes["high_cut"] = -np.inf, np.inf
        self.watched = [at for at, power in enumerate(powers) if power.watched]
        groups = [[at for at, name in enumerate(names) if name in group] for group in together]
        self.fours = _fours(groups)

    def start_from(self, pilot: ndarray) -> None:
        """Set the first cuts from some probes, so that few of the replications lie beyond them."""
        self.first_extremes = self.extreme_among(pilot, self.recipes)

    def extreme_among(self, probes: ndarray, recipes: ndarray | None = None) -> ndarray:
        """Return the probes that are extreme in some variable. Any `recipes` get them as cuts."""
        probes = probes[np.unique(probes[:, -1], return_index=True)[1]]
        keep = np.zeros(len(probes), bool)
        for at in self.watched:
            if len(probes) <= 2 * EXTREMES:
                cuts, keep[:] = (np.inf, -np.inf), True
            else:
                order = probes[:, at].argpartition([EXTREMES - 1, -EXTREMES])
                keep[order[:EXTREMES]] = keep[order[-EXTREMES:]] = True
                cuts = probes[order[EXTREMES - 1], at], probes[order[-EXTREMES], at]
            if recipes is not None:
                recipes["low_cut"][at], recipes["high_cut"][at] = cuts
        return probes[keep]

    def segment(self, spans: Iterator[Span]) -> "_Totals":
        """Scan some consecutive spans."""
        k, recipes, hits = len(self.sources), self.recipes.copy(), Counter[str]()
        own, crossed = np.zeros((k, 2)), np.zeros((len(self.fours), 6))
        bulk, extremes, waiting, seen = [np.empty((0, k + 1))], [self.first_extremes], 0, BULK
        for span in spans:
            chunk = self.sample.chunk(span)
            hits.update(count_hits(chunk, self.hits))
            columns = [kernels.scans.frozen(chunk[name]) for name in self.columns]
            # numba compiles the loop anew for each length of the tuple.
            columns += columns[:1] * (len(SCALED) - len(columns))
            for piece in growing_pieces(seen, len(columns[0])):
                some, first = tuple(each[piece] for each in columns), span.start + piece.start
                more_own, more_crossed, probes = kernels.scans.sum_products(
                    some, self.sources, recipes, self.fours, first, self.spacing
                )
                own, crossed = own + more_own, crossed + more_crossed
                extremes.append(probes)
                bulk.append(probes[probes[:, -1] % self.spacing == 0])
                if (waiting := waiting + len(probes)) > 4 * EXTREMES * len(self.watched):
                    extremes, waiting = [self.extreme_among(np.concatenate(extremes), recipes)], 0
            seen += len(columns[0])
        products = np.zeros((k + 1, k))
        for four, six in zip(self.fours, crossed, strict=True):
            for (a, b), product in zip(combinations(four, 2), six, strict=True):
                products[a, b] = product
        products[k], products[range(k), range(k)] = own.T
        return _Totals(products, np.concatenate(bulk), np.concatenate(extremes), hits)


class _Totals(NamedTuple):
    """This is what the scan of one segment finds."""

    products: ndarray
    """The upper triangle has the sums of products of k features, and a last row has their sums."""
    bulk: ndarray
    """These are the evenly spaced probes."""
    extremes: ndarray
    """These probes include all that are extreme."""
    hits: Counter[str]


def _fours(groups: Sequence[Sequence[int]]) -> ndarray:
    """Return rows of four features, such that any two that are in a group are in a row."""
    rows: list[Sequence[int]] = []
    for group in sorted(groups, key=len, reverse=True):
        for four in combinations(group, min(len(group), 4)):
            if len(four) > 1 and not any({*four} <= {*row} for row in rows):
                rows.append([*four, *four[-1:] * (4 - len(four))])
    return np.array(rows, np.int64).reshape(-1, 4)
