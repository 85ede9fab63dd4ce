"""This model draws independent cases from a Bayes net whose nodes are discrete and all observed.

A data set is n × nodes, in the config's order, and a state is coded by its position in `states`.
Each node has a table, with a row of probabilities for each combination of its parents' states.
Given how often a combination occurs, the counts in its row are multinomial, so the estimators and
their theory are the multinomial's, row by row.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    Theory,
)
from simstudy.core.params import POSITIVE, Custom, Param
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.counts import binomial
from simstudy.models._categories import category_score
from simstudy.models._conjugate import dirichlet_weights, posterior_methods, pseudocount
from simstudy.models.bayes_net.network import (
    NetworkNode,
    ancestral_order,
    network,
    read_nodes,
    row_chances,
)

UNSEEN = "undefined: this combination of the parents' states was never seen"


def prepare(params: Params, n: int) -> Params:
    """Add the `net`, and an `order` of its nodes in which parents come before their children."""
    return {**params, "net": network(params["nodes"]), "order": ancestral_order(params["nodes"])}


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw by ancestral sampling: each node is drawn given the states of its parents."""
    states = np.empty((len(params["net"]), rows * n), np.int32)
    for column in params["order"]:
        node, lanes = params["net"][column], kernels.draws.lanes(rng)
        cumulative = np.cumsum(node.table, axis=1)
        cumulative /= cumulative[:, -1:]
        kernels.discrete.draw_node(lanes, states, node.family, node.steps, cumulative)
    return states.T.reshape(rows, n, -1)


def counts(block: Block, net: tuple[NetworkNode, ...]) -> list[ndarray]:
    """Return each node's counts, rows × the shape of its table.

    They are kept in the block's cache by hand, since `shared` cannot hash a net.
    """
    if counts not in block.cache:
        states = np.ascontiguousarray(block.data.transpose(2, 0, 1), np.int32).reshape(len(net), -1)
        tallies = [np.zeros((block.rows, node.table.size), np.int32) for node in net]
        for node, tally in zip(net, tallies, strict=True):
            kernels.discrete.count_node(states, node.family, node.steps, tally)
        block.cache[counts] = [
            tally.reshape(-1, *node.table.shape) for node, tally in zip(net, tallies, strict=True)
        ]
    return block.cache[counts]


def targets(params: Params) -> tuple[str, ...]:
    return tuple(target for node in params["net"] for target in node.targets)


def truths(params: Params) -> dict[str, float]:
    entries = np.concatenate([node.table.ravel() for node in params["net"]])
    return dict(zip(targets(params), entries.tolist(), strict=True))


def table_rows(params: Params) -> Iterator[tuple[ndarray, float]]:
    """Yield each row of each table, with the chance that an observation falls in it."""
    chances = row_chances(params["net"], params["order"])
    for node, each in zip(params["net"], chances, strict=True):
        yield from zip(node.table, each.tolist(), strict=True)


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, p(1 − p) / (n · the chance of the entry's row)."""
    rows = [probs * (1 - probs) / (n * chance or np.nan) for probs, chance in table_rows(params)]
    bounds = zip(targets(params), np.concatenate(rows).tolist(), strict=True)
    return {target: each for target, each in bounds if each > 0}


def score(block: Block, params: Params) -> ndarray:
    """Return the score, which joins the multinomial scores of all the tables' rows."""
    net = params["net"]
    return np.hstack(
        [
            category_score(tally[:, at], probs)
            for node, tally in zip(net, counts(block, net), strict=True)
            for at, probs in enumerate(node.table)
        ]
    )


def table_entries(cell: Cell, mode: bool, prior: float) -> Estimator:
    """Bind the estimator (count + α)/(N + kα) of a row of k states that was seen N times.

    That is the posterior mean, and the `mode` has α − 1 in place of α. The mode under α = 1 is the
    MLE, which fails for a row, and for that row alone, when N is 0.
    """
    net = cell.params["net"]

    def fit(block: Block, rng: Stream) -> Estimate:
        parts = []
        for tally in counts(block, net):  # replications go last, as short rows are slow
            weights = dirichlet_weights(tally.transpose(1, 2, 0).copy(), prior, mode)
            parts.append((weights / weights.sum(1, keepdims=True)).reshape(-1, block.rows))
        shares = np.vstack(parts).T
        return Estimate(shares, failures={UNSEEN: np.isnan(shares)})

    def theory() -> Theory:
        added = pseudocount(prior, mode)
        if added < 0:  # the mode is then not linear in the counts
            return Theory()
        rows = [row_theory(cell.n, *each, added) for each in table_rows(cell.params)]
        return Theory(dict(zip(("bias", "variance", "failure_rate"), np.hstack(rows), strict=True)))

    return Estimator(targets(cell.params), fit, (), theory)


def row_theory(n: int, probs: ndarray, chance: float, added: float) -> ndarray:
    """Return the bias, variance and failure rate of (count + added)/(N + k·added), as 3 × k.

    N, the count of the whole row, is binomial with n trials and this `chance`. The bias and the
    variance are those among the data sets for which the estimate is defined.
    """
    if np.isnan(chance) or not (chance or added):
        return np.full((3, len(probs)), [[np.nan], [np.nan], [1 - chance]])
    seen, chances = binomial(n, chance)
    totals = seen + len(probs) * added
    failure, defined = chances[totals == 0].sum(), totals > 0
    seen, totals = seen[defined], totals[defined]
    chances = chances[defined] / chances[defined].sum()
    bias_numerator, mean_inverse = added * (1 - len(probs) * probs), chances @ (1 / totals)
    variance = probs * (1 - probs) * (chances @ (seen / totals**2))
    variance += bias_numerator * bias_numerator * (chances @ (1 / totals - mean_inverse) ** 2)
    bias = bias_numerator * mean_inverse + 0.0  # adding 0 turns −0 into 0
    return np.array([bias, variance, np.full(len(probs), failure)])


NODES = Param(
    "for each node, its `states`, its `parents` if any, and its `table`: a row of chances for "
    "each combination of the parents' states, the last parent varying fastest",
    Custom(
        read_nodes,
        "a map from each node's name to its states, parents and table",
        {"type": "object"},
    ),
)
PRIOR = Param(
    "the α of every entry, for a density in proportion to Π entry^(α − 1); 1 is flat", POSITIVE
)

MODEL = Model(
    name="bayes_net",
    about="independent cases from a Bayes net of discrete nodes, all observed",
    params={"nodes": NODES},
    example={
        "nodes": {
            "rain": {"states": ["yes", "no"], "table": [0.3, 0.7]},
            "wet": {
                "states": ["yes", "no"],
                "parents": ["rain"],
                "table": [[0.9, 0.1], [0.2, 0.8]],
            },
        }
    },
    prepare=prepare,
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    truths=truths,
    bound=bound,
    score=score,
    execution=Execution(
        size=lambda params, n: sum(n // 4 + node.table.size for node in params["net"])
    ),
    estimators={
        "mle": Method(
            "each state's share of the cases with those parents; undefined where there are none",
            partial(table_entries, mode=True, prior=1.0),
        ),
        **posterior_methods(
            table_entries, {"prior": PRIOR}, "a Dirichlet prior on each row of each table"
        ),
    },
    name_hints=dict.fromkeys(("variables", "edges", "cpts", "tables"), "use nodes"),
)
