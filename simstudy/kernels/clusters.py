"""These kernels draw points in clusters, run k-means, and pair found clusters with true ones.

A data set is d × n, and its centres are K × d.
"""

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel


@kernel
def place(z: ndarray, u: ndarray, edges: ndarray, means: ndarray, factors: ndarray) -> ndarray:
    """Turn standard normal points (count × d) into a mixture's, in place, and give their labels.

    A point's label is how many of the `edges` its uniform number has passed.
    """
    labels = np.zeros(u.size, np.int32)
    for edge in edges:
        for t in range(u.size):
            labels[t] += u[t] >= edge
    for i in range(z.shape[1] - 1, -1, -1):
        for t in range(u.size):
            k, offset = np.uint32(labels[t]), 0.0
            for j in range(i + 1):
                offset += factors[k, i, j] * z[t, j]
            z[t, i] = means[k, i] + offset
    return labels


@kernel(fastmath=REORDERED)
def _squared_distances(x: ndarray, centre: ndarray, out: ndarray) -> None:
    """Fill `out` with the squared distance of each point from the centre."""
    out.fill(0.0)
    for i in range(x.shape[0]):
        at = centre[i]
        for t in range(out.size):
            out[t] += (x[i, t] - at) * (x[i, t] - at)


@kernel(fastmath=False)
def _keep_nearer(nearest: ndarray, distances: ndarray) -> None:
    """Lower `nearest` to the `distances`. Adding 0 keeps LLVM from a slow, masked store."""
    for t in range(len(nearest)):
        nearest[t] = min(nearest[t], distances[t]) + 0.0


@kernel(fastmath=REORDERED)
def kmeans_plus_plus(x: ndarray, u: ndarray) -> ndarray:
    """Choose starting centres by greedy k-means++, from uniforms that are rows × K × trials.

    Each trial picks a point with probability proportional to its squared distance from the
    centres so far. The one that leaves the least sum of those distances is kept.
    """
    (rows, d, n), (_, components, trials) = x.shape, u.shape
    centres, point = np.empty((rows, components, d)), np.empty(d)
    nearest, distances = np.empty(n), np.empty(n)
    for row in range(rows):
        nearest.fill(np.inf)
        least = np.inf
        for k in range(components):
            total, least = least, np.inf
            for trial in range(trials if k else 1):
                pick, left = (0 if k else int(u[row, 0, 0] * n)), u[row, k, trial] * total
                while k and pick < n - 1 and left >= nearest[pick]:
                    left -= nearest[pick]
                    pick += 1
                for i in range(d):
                    point[i] = x[row, i, pick]
                _squared_distances(x[row], point, distances)
                remaining = 0.0
                for t in range(n):
                    remaining += distances[t] if distances[t] < nearest[t] else nearest[t]
                if not remaining >= least:
                    least = remaining
                    for i in range(d):
                        centres[row, k, i] = point[i]
            _squared_distances(x[row], centres[row, k], distances)
            _keep_nearer(nearest, distances)
    return centres


@kernel(fastmath=REORDERED)
def lloyd(x: ndarray, centres: ndarray, steps: int) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Move each centre to the mean of the points nearest to it, in place, until none changes sides.

    Returns the labels, the clusters' sizes, the sum of squared distances, and whether it settled.
    An empty cluster's centre stays where it is.
    """
    (rows, d, n), components = x.shape, centres.shape[1]
    labels, counts = np.zeros((rows, n), np.int32), np.empty((rows, components))
    inertia, settled = np.empty(rows), np.zeros(rows, np.bool_)
    nearest, distances, fresh = np.empty(n), np.empty(n), np.empty(n, np.int32)
    for row in range(rows):
        for step in range(steps):
            nearest.fill(np.inf)
            fresh.fill(0)
            for k in range(components):
                _squared_distances(x[row], centres[row, k], distances)
                for t in range(n):
                    fresh[t] = max(fresh[t], k * (distances[t] < nearest[t]))
                _keep_nearer(nearest, distances)
            moved, total = 0, 0.0
            for t in range(n):
                moved += fresh[t] != labels[row, t]
                labels[row, t] = fresh[t]
                total += nearest[t]
            inertia[row], settled[row] = total, step > 0 and moved == 0
            if settled[row]:
                break
            for k in range(components):
                for i in range(d):
                    count, total = 0.0, 0.0
                    for t in range(n):
                        inside = 1.0 if fresh[t] == k else 0.0
                        count += inside
                        total += inside * x[row, i, t]
                    counts[row, k] = count
                    if count:
                        centres[row, k, i] = total / count
    return labels, counts, inertia, settled


@kernel
def cheapest_pairing(costs: ndarray) -> ndarray:
    """Return, for each K × K table of finite costs, the row to pair with each column.

    It uses shortest augmenting paths (the Hungarian method). Column K is a dummy at which each path
    starts.
    """
    tables, size, _ = costs.shape
    pairs = np.empty((tables, size), np.int64)
    row_price, column_price, slack = np.empty(size), np.empty(size + 1), np.empty(size + 1)
    owner, previous = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    visited = np.empty(size + 1, np.int64)
    for table in range(tables):
        row_price.fill(0.0)
        column_price.fill(0.0)
        owner.fill(-1)
        for row in range(size):
            owner[size], column = row, size
            slack.fill(np.inf)
            visited.fill(0)
            while owner[column] >= 0:
                visited[column], held, nearest = 1, owner[column], -1
                for j in range(size):
                    if not visited[j]:
                        reduced = costs[table, held, j] - row_price[held] - column_price[j]
                        if not reduced >= slack[j]:
                            slack[j], previous[j] = reduced, column
                        if nearest < 0 or slack[j] < slack[nearest]:
                            nearest = j
                gain, column = slack[nearest], nearest
                for j in range(size + 1):
                    if visited[j]:
                        row_price[owner[j]] += gain
                        column_price[j] -= gain
                    else:
                        slack[j] -= gain
            while column != size:
                owner[column], column = owner[previous[column]], previous[column]
        for j in range(size):
            pairs[table, j] = owner[j]
    return pairs
