"""A failure is tried again because of its cause, whatever its message says."""

import simstudy
from tests.support import write

CODE = """
    def fragile(x):
        if x[0] > 1:
            raise MemoryError("no room")
        return x.mean()

    def quoting(x):
        if x[0] > 1:
            raise ValueError("MemoryError: no room")
        return x.mean()
"""
STUDY = """
    model: normal
    params: {mu: 0, sigma: 1}
    sample_sizes: 4
    replications: 40
    estimators:
      - {name: fragile, use: 'mine.py:fragile', target: mean}
      - {name: quoting, use: 'mine.py:quoting', target: mean}
      - {name: jack, use: jackknife, of: {use: 'mine.py:fragile', target: mean}}
      - {name: twice, formula: 2 * fragile, target: mean}
"""


def test_a_transient_failure_is_marked_through_any_wrapper_and_a_look_alike_is_not(tmp_path):
    write(tmp_path, mine_py=CODE, study_yaml=STUDY)
    results = simstudy.run(tmp_path / "study.yaml", tmp_path / "out", jobs=1, figures=False)
    (cell,), store = results.findings.index.cells, results.findings.store
    for series in cell.series:
        records = (part.sources.get(series.source, {}) for part in store.parts(cell.key))
        marked = {reason for record in records for reason in record.get("transient", {})}
        reasons = set(results.failures.query("estimator == @series.estimator").message)
        assert reasons and all("MemoryError: no room" in each for each in reasons)
        assert marked == (set() if series.estimator == "quoting" else reasons)
