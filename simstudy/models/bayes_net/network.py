"""This module reads a Bayes net's graph and tables, and finds how likely each table's rows are."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.params import ANY, PROBABILITY, Custom, Param, Scope, read_all, refuse
from simstudy.distributions.categorical import normalised
from simstudy.errors import Invalid, shown, unknown

LARGEST_JOINT = 2**22  # entries in a joint distribution, which then takes 32 MB


@dataclass(frozen=True)
class NetworkNode:
    """A node is one variable of a Bayes net, with its table of conditional probabilities.

    `table` has a row for each combination of the parents' states, and a column for each of the
    node's own states. `targets` names its entries, row by row.

    `family` has the data's columns for the parents, and then the node's own. The sum of their
    states, each times its entry of `steps`, is a position in the flattened table.
    """

    family: ndarray
    steps: ndarray
    table: ndarray
    targets: tuple[str, ...]


def _word(value: Any, name: str, scope: Scope) -> str:
    """Read the name of a node or a state. It may have none of the signs that targets' names use."""
    text = shown(value) if isinstance(value, bool | int | float) else value
    if not isinstance(text, str) or not text.strip() or re.search(r"[][|=,`]", text):
        raise refuse(name, value, "a word without any of [ ] | = , `")
    return text.strip()


WORD = Custom(_word, "a word", {"type": ["string", "number", "boolean"]})
NODE = {
    "states": Param("the names of its states, such as [yes, no]", WORD, ndim=1),
    "parents": Param("the nodes that it depends on", WORD, None, ndim=1),
    "table": Param("a row of chances for each combination of its parents' states", ANY),
}
NAME_HINTS = {
    **dict.fromkeys(("cpt", "cpd", "probs"), "use table"),
    **dict.fromkeys(("parent", "evidence", "given"), "use parents"),
}


def read_nodes(value: Any, name: str, scope: Scope) -> dict[str, dict[str, Any]]:
    """Read and check each node's `states`, `parents` and `table`. Raises `Invalid`."""
    if not isinstance(value, Mapping) or not value:
        raise refuse(name, value, "a map, such as {rain: {states: [yes, no], table: [0.2, 0.8]}}")
    nodes: dict[str, dict[str, Any]] = {}
    try:
        for key, written in value.items():
            node = read_all(NODE, _without_empty_parents(written), scope, name_hints=NAME_HINTS)
            nodes[_word(key, "its name", scope)] = node | {"parents": node["parents"] or ()}
        for key in nodes:
            _check_names(nodes[key], nodes)
        for key in nodes:
            nodes[key]["table"] = _read_table(nodes[key], nodes, scope)
    except Invalid as error:
        raise Invalid(f"node {key}: {error}", (key, *error.place)) from None
    try:
        ancestral_order(nodes)
    except CycleError as error:
        cycle = error.args[1]
        message = f"the parents form a cycle, {' → '.join(cycle)}; a Bayes net has none"
        raise Invalid(message, (cycle[0], "parents")) from None
    return nodes


def _without_empty_parents(written: Any) -> Any:
    empty = isinstance(written, Mapping) and written.get("parents") == []
    return {**written, "parents": None} if empty else written


def _check_names(node: Mapping[str, Any], nodes: Mapping[str, Any]) -> None:
    """Raise `Invalid` for a node with one state, a name listed twice, or an unknown parent."""
    if len(node["states"]) < 2:
        raise Invalid("states has one entry; list their names, such as [yes, no]", ("states",))
    for key in ("states", "parents"):
        if len(set(node[key])) < len(node[key]):
            twice = max(node[key], key=node[key].count)
            raise Invalid(f"{key} has {shown(twice)} twice", (key,))
    for parent in node["parents"]:
        if parent not in nodes:
            raise Invalid(unknown("parent", parent, nodes), ("parents",))


def _read_table(node: Mapping[str, Any], nodes: Mapping[str, Any], scope: Scope) -> ndarray:
    """Read a node's table, whose rows may be in one list, nested by parent, or run together."""
    sizes = [len(nodes[parent]["states"]) for parent in node["parents"]]
    rows, count, ndim, first = math.prod(sizes), len(node["states"]), 0, node["table"]
    if not isinstance(first, list | str):
        raise Invalid(
            f"table is {shown(first)}; it must be a list: {NODE['table'].about}", ("table",)
        )
    while isinstance(first, list) and first:
        ndim, first = ndim + 1, first[0]
    entries = {"table": Param("chances", PROBABILITY, ndim=max(ndim, 1))}
    table = read_all(entries, {"table": node["table"]}, scope)["table"]
    if table.shape not in ((rows, count), (*sizes, count), (rows * count,)):
        wanted = f"{count} chances, one for each state"
        if sizes:
            wanted = f"{rows:,} rows, one for each combination of the parents' states, of {wanted}"
        found = " × ".join(map(str, table.shape))
        raise Invalid(f"table has {found} entries; it must have {wanted}", ("table",))
    names = [f"the row for {each[1:]}" if each else "table" for each in _conditions(node, nodes)]
    return np.array(
        [
            normalised(row, names[at], ("table", at) if table.ndim == 2 else ("table",))
            for at, row in enumerate(table.reshape(rows, count))
        ]
    )


def _conditions(node: Mapping[str, Any], nodes: Mapping[str, Any]) -> list[str]:
    """Return a label such as `|rain=no,hose=on` for each row of a node's table.

    The last parent varies fastest.
    """
    choices = [[f"{each}={state}" for state in nodes[each]["states"]] for each in node["parents"]]
    return ["|" + ",".join(choice) if choice else "" for choice in product(*choices)]


def ancestral_order(nodes: Mapping[str, Any]) -> list[int]:
    """Return the nodes' columns, parents before children."""
    columns = {name: at for at, name in enumerate(nodes)}
    order = TopologicalSorter({name: node["parents"] for name, node in nodes.items()})
    return [columns[name] for name in order.static_order()]


def network(nodes: Mapping[str, Any]) -> tuple[NetworkNode, ...]:
    """Return the nodes that `read_nodes` has checked, in the form that the kernels take."""
    columns, built = {name: at for at, name in enumerate(nodes)}, []
    for name, node in nodes.items():
        family = [*node["parents"], name]
        sizes = [len(nodes[each]["states"]) for each in family]
        steps = [math.prod(sizes[at + 1 :]) for at in range(len(family))]
        entries = product(_conditions(node, nodes), node["states"])
        built.append(
            NetworkNode(
                np.array([columns[each] for each in family]),
                np.array(steps, np.uint32),
                node["table"],
                tuple(f"{name}[{state}{condition}]" for condition, state in entries),
            )
        )
    return tuple(built)


def row_chances(net: tuple[NetworkNode, ...], order: list[int]) -> list[ndarray]:
    """Return, for each node, the probability of each combination of its parents' states.

    This is variable elimination in ancestral order. It keeps the joint distribution of the `live`
    nodes, which are those with children still to come. Once that would outgrow `LARGEST_JOINT`, the
    probabilities of the remaining nodes are NaN.
    """
    last_use = {each: at for at, column in enumerate(order) for each in net[column].family.tolist()}
    chances = [np.full(len(node.table), np.nan if len(node.family) > 1 else 1.0) for node in net]
    joint: Any = np.ones(())
    live: list[int] = []
    for at, column in enumerate(order):
        node = net[column]
        if joint.size * node.table.shape[1] > LARGEST_JOINT:
            break
        axes, parents = list(range(len(live))), [live.index(each) for each in node.family[:-1]]
        marginal = np.einsum(joint, axes, parents)
        chances[column] = np.minimum(np.ravel(marginal), 1)
        table = node.table.reshape(*np.shape(marginal), -1)
        kept = [axis for axis, each in enumerate([*live, column]) if last_use[each] > at]
        joint = np.einsum(joint, axes, table, [*parents, len(live)], kept)
        live = [[*live, column][axis] for axis in kept]
    return chances
