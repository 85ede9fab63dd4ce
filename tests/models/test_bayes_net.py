from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, row, study

# A child comes before its parents, and one parent has three states.
NODES = {
    "wet": {
        "states": ["yes", "no"],
        "parents": ["rain", "hose"],
        "table": [[1, 0], [0.9, 0.1], [0.8, 0.2], [0.6, 0.4], [0.7, 0.3], [0, 1]],
    },
    "hose": {
        "states": ["on", "off"],
        "parents": "rain",
        "table": [[0.1, 0.9], [0.3, 0.7], [0.5, 0.5]],
    },
    "rain": {"states": ["heavy", "light", "no"], "table": [0.2, 0.3, 0.5]},
}


def joint(wet, hose, rain):
    wet_row, hose_row = NODES["wet"]["table"][2 * rain + hose], NODES["hose"]["table"][rain]
    return wet_row[wet] * hose_row[hose] * NODES["rain"]["table"][rain]


def test_cases_follow_the_product_of_the_tables():
    cell, _ = bound("bayes_net", {"nodes": NODES}, 500, "mle")
    x = cell.draw(Stream("test"), 400).data.reshape(-1, 3)
    counts = np.bincount(np.ravel_multi_index(x.T, (2, 2, 3)), minlength=12)
    chances = np.array([joint(*each) for each in product(range(2), range(2), range(3))])
    assert not counts[chances == 0].any()
    assert stats.chisquare(counts[chances > 0], len(x) * chances[chances > 0]).pvalue > 6e-5


def test_the_mle_is_pandas_crosstab_with_the_last_parent_varying_fastest():
    cell, estimator = bound("bayes_net", {"nodes": NODES}, 2000, "mle")
    block = cell.draw(Stream("test"), 2)
    found = dict(zip(estimator.targets, estimator.fit(block, Stream("")).value[1], strict=True))
    wet, hose, rain = (
        np.array(node["states"])[column]
        for node, column in zip(NODES.values(), block.data[1].T, strict=True)
    )
    for (r, h, w), share in pd.crosstab([rain, hose], wet, normalize="index").stack().items():
        assert found[f"wet[{w}|rain={r},hose={h}]"] == pytest.approx(share)
    assert cell.truths["wet[no|rain=light,hose=off]"] == 0.4


def test_smoothing_adds_the_prior_to_each_count():
    x = np.array([[[0, 0, 2], [0, 0, 2], [1, 0, 2], [0, 1, 1]]])
    for use, added in (("map", 2), ("posterior_mean", 3)):
        _, estimator = bound("bayes_net", {"nodes": NODES}, 4, {"use": use, "prior": 3})
        found = dict(
            zip(estimator.targets, estimator.fit(Block(x), Stream("")).value[0], strict=True)
        )
        assert found["wet[yes|rain=no,hose=on]"] == pytest.approx((2 + added) / (3 + 2 * added))
        assert found["rain[heavy]"] == pytest.approx(added / (4 + 3 * added))
        assert found["hose[on|rain=heavy]"] == 0.5


def test_a_row_whose_parents_were_never_seen_is_counted_and_the_others_stand():
    results = study("bayes_net", {"nodes": NODES}, 15, replications=20_000)
    for (r, rain), (h, hose) in product(*(enumerate(NODES[k]["states"]) for k in ("rain", "hose"))):
        found = row(results, "failure_rate", target=f"wet[yes|rain={rain},hose={hose}]")
        expected = (1 - joint(0, h, r) - joint(1, h, r)) ** 15
        assert_agrees(found, expected)
        assert found.theory == pytest.approx(expected)
    assert row(results, "failure_rate", target="rain[no]").value == 0
    assert results.failures.message.str.contains("never seen").all()


def test_states_that_yaml_might_take_for_truth_values_or_numbers_are_text(tmp_path):
    (path := tmp_path / "net.yaml").write_text(
        "model: bayes_net\nsample_sizes: 9\nreplications: 10\nparams:\n  nodes:\n"
        "    a: {states: [yes, no, on, n], parents: [], table: [1/4, 1/4, 1/4, 1/4]}\n"
        "    b: {states: [true, false], table: [1, 0]}\n"
        "    c: {states: [0, 1], parents: b, table: [0.5, 0.5, 0.2, 0.8]}\n"
    )
    results = simstudy.run(path, jobs=1)
    targets = results.summary.target.unique().tolist()
    assert targets[:7] == ["a[yes]", "a[no]", "a[on]", "a[n]", "b[true]", "b[false]", "c[0|b=true]"]
    assert row(results, "failure_rate", target="c[0|b=false]").value == 1


@pytest.mark.parametrize(
    ("node", "change", "message"),
    [
        ("hose", {"parents": "rian"}, "node hose: unknown parent 'rian'; did you mean 'rain'"),
        ("hose", {"parents": ["rain", "rain"]}, "parents has 'rain' twice"),
        ("rain", {"parents": "wet", "table": [[0.2, 0.3, 0.5]] * 2}, "form a cycle"),
        (
            "hose",
            {"table": [[0.1, 0.3, 0.5], [0.9, 0.7, 0.5]]},
            "2 × 3 entries; it must have 3 rows",
        ),
        ("hose", {"table": [[0.1, 0.9], [0.3, 0.6], [0.5, 0.5]]}, "row for rain=light sums to 0.9"),
        ("rain", {"states": ["a", "b", "a"]}, "states has 'a' twice"),
        ("rain", {"states": ["a", "b", "c|d"]}, "a word without"),
        ("rain", {"cpt": [1, 0, 0]}, "use table"),
    ],
)
def test_a_bad_net_is_refused_with_the_node_and_the_cause(node, change, message):
    with pytest.raises(InputError, match=message):
        bound("bayes_net", {"nodes": NODES | {node: NODES[node] | change}}, 10, "mle")
