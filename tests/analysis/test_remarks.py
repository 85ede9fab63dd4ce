"""What the run says of a series reaches the notes and the terminal, and may stop a verdict."""

import numpy as np

from simstudy.report.terminal import overview
from tests.analysis.given import analysed

VALUES = {name: np.random.default_rng(0).normal(size=5000) for name in "ab"}
CLAIMS = ["bias(a) < 1", "same(a, b)"]


def test_a_remark_is_shown_and_changes_no_verdict():
    found = analysed(VALUES, CLAIMS, remark="labels were matched")
    assert found.summary.note.str.contains("labels were matched").all()
    assert "a: labels were matched" in overview(found)
    assert list(found.claims.verdict) == ["supported", "supported"]


def test_unreliable_estimates_decide_no_claim():
    found = analysed(VALUES, CLAIMS, unreliable_reason="3% missed the peak")
    assert found.summary.note.str.contains("3% missed the peak").all()
    assert "a: 3% missed the peak" in overview(found)
    assert list(found.claims.verdict) == ["inconclusive", "inconclusive"]
    assert found.claims.finding.str.contains("3% missed the peak").all()
