"""The analysis of estimates that a test supplies, with no simulation."""

import numpy as np

from simstudy.analysis.findings import analyse
from simstudy.store.estimates import Store
from simstudy.store.index import CellRecord, Index, Series
from simstudy.store.parts import Part


def analysed(estimates, claims=(), *, n=None, truth=0.0, wanted=None, scores=None, **keys):
    """The findings in one cell.

    `estimates` maps "estimator" or "estimator.target" to values, or to a dict of fields. An array
    as `truth` is one for each replication. `wanted` is how many replications the run was to have.
    """
    arrays, series = {}, []
    for name, fields in estimates.items():
        estimator, _, target = name.partition(".")
        target = target or "theta"
        fields = fields if isinstance(fields, dict) else {"value": fields}
        arrays |= {(estimator, f, target): np.array(v, float) for f, v in fields.items()}
        gives = {"se": ["se", "interval"], "lower": ["interval"], "p_value": ["p_value"]}
        each = Series(estimator, target, estimator, target, **{"epsilon": 0.5} | keys)
        each.gives = sorted({kind for field in fields for kind in gives.get(field, ())})
        each.reference = next((s for s in series if s.target == target), each).estimator
        if np.ndim(truth):
            each.truth_source, arrays["truths", "value", target] = "truths", truth
        else:
            each.truth = truth
        series.append(each)
    count = len(next(iter(arrays.values())))
    cell = CellRecord("cell", "given", n, wanted or count, series)
    if scores is not None:
        cell.score_source, cell.score_count = "score", len(scores)
        arrays |= {("score", "value", str(at)): row for at, row in enumerate(scores)}
    store = Store(None)
    store.add("cell", Part(0, count, {name[0]: {} for name in arrays}, arrays))
    entries = [{"claim": each} if isinstance(each, str) else each for each in claims]
    return analyse(Index("given", [cell], claims=entries), store, 1)
