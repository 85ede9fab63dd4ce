"""The analysis of estimates that a test supplies, with no simulation."""

import numpy as np

from simstudy.analysis.findings import analyse
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series, gives
from simstudy.store.parts import Part

OF_THE_INDEX = ("measures", "contrasts", "failures")


def stored(by_size, claims=(), *, truth=0.0, wanted=None, scores=None, **keys):
    """The index and the store of a study that has a cell for each size in `by_size`.

    The estimates at a size map "estimator" or "estimator.target" to values, or to a dict of fields.
    An array as `truth` is one for each replication. `wanted` is how many replications the run was
    to have. The other keys are those of the index, or of every series.
    """
    entries = [{"claim": each} if isinstance(each, str) else each for each in claims]
    requests = {name: keys.pop(name) for name in OF_THE_INDEX if name in keys}
    index, store = Index("given", [], claims=entries, **requests), Store(None)
    for n, estimates in by_size.items():
        arrays, series = {}, []
        for name, fields in estimates.items():
            estimator, _, target = name.partition(".")
            target = target or "theta"
            fields = fields if isinstance(fields, dict) else {"value": fields}
            arrays |= {(estimator, f, target): np.array(v, float) for f, v in fields.items()}
            each = Series(estimator, target, estimator, target, **{"epsilon": 0.5} | keys)
            each.gives = gives(fields)
            each.reference = next((s for s in series if s.target == target), each).estimator
            if np.ndim(truth):
                each.truth_source, arrays["truths", "value", target] = "truths", truth
            else:
                each.truth = truth
            series.append(each)
        count = len(next(iter(arrays.values())))
        cell = CellRecord(f"cell-{n}", "given", n, wanted or count, series)
        if scores is not None:
            cell.score_source, cell.score_count = "score", len(scores)
            arrays |= {("score", "value", str(at)): row for at, row in enumerate(scores)}
        index.cells.append(cell)
        store.add(cell.key, Part(0, count, {name[0]: {} for name in arrays}, arrays))
    return index, store


def analysed(estimates, claims=(), *, n=None, **keys):
    """The findings in one cell. The arguments are those of `stored`."""
    return analyse(*stored({n: estimates}, claims, **keys), 1)
