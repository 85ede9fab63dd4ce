"""One turn of `likelihood.newton.climb`: judge each row's trial point, and choose its next step."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel

SETTLED = 1e-11  # the square of a step in standard errors; the error after it is about this
LEAVING = 1e-9  # what is left to gain when a param that is still on the move is given up
MAXIMUM, LIMIT, FLAT, STUCK = 0, 2, 3, 6  # as in `likelihood.newton.Outcome`


@kernel
def _sandwich(outer: ndarray, inner: ndarray, spare: ndarray) -> None:
    """inner ← outer·inner·outer, for a symmetric `outer`."""
    k = len(inner)
    for turn in range(2):
        source, out = (spare, inner) if turn else (inner, spare)
        for i in range(k):
            for j in range(k):
                total = 0.0
                for m in range(k):
                    total += outer[i, m] * source[m, j]
                out[j, i] = total


@kernel
def _tangent(normals: ndarray, units: ndarray, along: ndarray, spare: ndarray) -> None:
    """The projection onto the directions that keep the constraints. Repeats count once."""
    k = len(along)
    for i in range(k):
        for j in range(k):
            along[i, j] = i == j
    for c in range(len(normals)):
        whole = left = 0.0
        for i in range(k):
            total = 0.0
            for j in range(k):
                total += along[i, j] * normals[c, j] * units[j]
            spare[0, i], left = total, left + total * total
            whole += (normals[c, i] * units[i]) ** 2
        if left > 1e-20 * whole:
            for i in range(k):
                for j in range(k):
                    along[i, j] -= spare[0, i] * spare[0, j] / left


@kernel
def _reversed_inverse(a: ndarray, inverse: ndarray, axes: ndarray) -> int:
    """The inverse with negative eigenvalues made positive, by Jacobi's rotations.

    They leave the eigenvalues on the diagonal of `a`; this gives the place of the least.
    """
    k, least = len(a), 0
    for i in range(k):
        for j in range(k):
            a[i, j], axes[i, j] = a[i, j] if math.isfinite(a[i, j]) else 0.0, i == j
    for _ in range(30):
        turned = False
        for p in range(k):
            for q in range(p):
                if not abs(a[p, q]) > 1e-17 * (abs(a[p, p]) + abs(a[q, q])):
                    continue
                turned, ratio = True, (a[q, q] - a[p, p]) / (2 * a[p, q])
                t = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
                c = 1 / math.sqrt(1 + t * t)
                for i in range(k):
                    a[i, p], a[i, q] = c * (a[i, p] - t * a[i, q]), c * (a[i, q] + t * a[i, p])
                    u, v = axes[i, p], axes[i, q]
                    axes[i, p], axes[i, q] = c * (u - t * v), c * (v + t * u)
                for i in range(k):
                    a[p, i], a[q, i] = c * (a[p, i] - t * a[q, i]), c * (a[q, i] + t * a[p, i])
                a[p, q] = a[q, p] = 0.0
        if not turned:
            break
    for i in range(k):
        least = i if a[i, i] < a[least, least] else least
        for j in range(k):
            total = 0.0
            for m in range(k):
                total += axes[i, m] * axes[j, m] / max(abs(a[m, m]), 1e-14)
            inverse[i, j] = total
    return least


@kernel(inline="always")
def _eliminate(a: ndarray, inverse: ndarray, spare: ndarray) -> float:
    """The inverse, which serves if the least pivot, which this gives, is safely positive."""
    k, least = len(a), np.inf
    for i in range(k):
        for j in range(k):
            inverse[i, j] = -a[i, j]
    for m in range(k):
        pivot = -inverse[m, m]
        least = min(least, pivot) if pivot == pivot else -np.inf
        for i in range(k):
            spare[0, i] = inverse[i, m]
        for i in range(k):
            ratio = spare[0, i] / pivot
            for j in range(k):
                inverse[i, j] += ratio * spare[0, j]
        for i in range(k):
            inverse[i, m] = inverse[m, i] = spare[0, i] / pivot
        inverse[m, m] = 1 / pivot
    return least


@kernel
def advance(
    active: ndarray,
    trial: tuple[ndarray, ...],
    point: tuple[ndarray, ...],
    lagrangian: tuple[ndarray, ...],
    peak: tuple[ndarray, ...],
    by_param: ndarray,
    by_row: ndarray,
    unit: float,
) -> ndarray:
    """Update the `peak` and the state of the `active` rows, and give those that go on.

    `trial`, `point` and `lagrangian` have a row for each of them; derivatives have it last. Steps
    are Newton's for the Lagrangian, on the scale of `Box.moved`.
    """
    theta, inside, bounded, slopes, bends = trial
    value, rounding, raw_gradient, raw_hessian = point
    gradient, hessian, normals = lagrangian
    top, height, top_rounding, outcome, covariance = peak
    start, step, scale, first_scale = by_param[0], by_param[1], by_param[2], by_param[3]
    moving, k, going, count = by_param[4], theta.shape[1], np.empty_like(active), 0
    curvature, inverse, along = np.empty((k, k)), np.empty((k, k)), np.empty((k, k))
    spare, pull, units, new = np.empty((k, k)), np.empty(k), np.empty(k), np.empty(k)
    for at in range(len(active)):
        row = active[at]
        gain, noise, length = by_row[row, 0], by_row[row, 1], by_row[row, 2]
        total, good = value[at], True
        for i in range(k):
            total, good = total + raw_gradient[i, at], good and inside[at, i]
            for j in range(k):
                total += raw_hessian[i, j, at]
        rise = value[at] - height[row] + min(rounding[at], noise)
        if not (good and math.isfinite(total) and rise >= 1e-4 * length * gain):
            length /= 4 if math.isfinite(total) else 16
            by_row[row, 2], by_row[row, 6] = length, 2.0
            going[count] = row
            count += length * length * gain > 1e-16 * unit
            continue

        noise, steepest, first = rounding[at], 0.0, height[row] == -np.inf
        for i in range(k):
            # The params themselves are rounded too, which matters for data far from 0.
            grain = 1e-15 * abs(theta[at, i])
            noise += grain * (abs(raw_gradient[i, at]) + grain * abs(raw_hessian[i, i, at]))
            pull[i] = gradient[i, at] * slopes[at, i]
            for j in range(k):
                curvature[i, j] = -hessian[i, j, at] * slopes[at, i] * slopes[at, j]
            curvature[i, i] -= pull[i] * bends[at, i]
            own = max(abs(curvature[i, i]), abs(pull[i]) * bounded[at, i] / 1e3)
            if own > 0:
                # A param that constraints alone hold has no curvature to give it a scale.
                most = 4 * scale[row, i] if normals.shape[1] and bounded[at, i] else np.inf
                scale[row, i] = min(1 / math.sqrt(own), most)
            pull[i], units[i] = pull[i] * scale[row, i], slopes[at, i] * scale[row, i]
            steepest = max(steepest, abs(pull[i]))
        for i in range(k):
            for j in range(k):
                curvature[i, j] = curvature[i, j] * scale[row, i] * scale[row, j]
        if normals.shape[1]:
            _tangent(normals[at], units, along, spare)
            _sandwich(along, curvature, spare)
            for i in range(k):
                for j in range(k):
                    curvature[i, j] += (i == j) - along[i, j]
        least = _eliminate(curvature, inverse, spare)
        lowest, side = 0, 0.0
        if not least > 1e-9:
            lowest = _reversed_inverse(curvature, inverse, spare)
            least = curvature[lowest, lowest]
        if normals.shape[1]:
            _sandwich(along, inverse, curvature)
        gain = 0.0  # twice the rise that the quadratic model expects
        for i in range(k):
            new[i] = 0.0
            for j in range(k):
                new[i] += inverse[i, j] * pull[j]
                covariance[row, i, j] = inverse[i, j] * units[i] * units[j]
            gain += new[i] * pull[i]
        # Beside a curved ridge, the curvature along it is of the order of the gradient.
        if abs(least) < min(10 * steepest, 1e-3) + (1e-8 if least < 0 else 1e-11):
            least = 0.0
        if least < 0 and gain < 1e3 * (SETTLED * unit + noise):  # a saddle, to be left downhill
            for i in range(k):
                side += spare[i, lowest] * pull[i]
            for i in range(k):
                new[i] += math.copysign(1, side) * spare[i, lowest]
            gain -= least * 1e-6

        on_the_move, plain, stretch = False, least > 1e-3, 0.0
        for i in range(k):
            ahead, place = new[i] * scale[row, i], theta[at, i]
            first_scale[row, i] = scale[row, i] if first else first_scale[row, i]
            far = max(1e-2 * abs(place - start[row, i]), 1e-3 * first_scale[row, i])
            # Near a maximum each step is far shorter than the last; on the way to a limit, not.
            long = abs(ahead) > max(0.05 if bounded[at, i] else far, 0.5 * abs(step[row, i]))
            moving[row, i] = long and ahead * step[row, i] > 0
            on_the_move |= moving[row, i] > 0
            plain &= abs(ahead) * bounded[at, i] < 0.05
            reach = 1.0 if bounded[at, i] else max(abs(place), 1.0, first_scale[row, i])
            stretch = max(stretch, abs(ahead) / reach)
            top[row, i], step[row, i] = place, ahead
        height[row], top_rounding[row] = value[at], rounding[at]
        run, radius = on_the_move * (by_row[row, 4] + 1), by_row[row, 6]
        settled = least >= 0 and gain < SETTLED * unit + noise
        calm = by_row[row, 3] + (settled and run < 2)
        if least >= 0 and gain < LEAVING * unit + noise and run >= 4:
            outcome[row] = LIMIT
        # Along a ridge, curvature can only be told from 0 once the gradient is down to rounding.
        elif settled and (plain or calm >= 3):
            outcome[row] = MAXIMUM if least > 0 else FLAT
        else:
            outcome[row], going[count] = STUCK, row
            count += 1
        length = min(radius / stretch, 1.0)
        radius = min(2 * radius, 16.0) if length < 1 else radius
        for column, number in enumerate((gain, noise, length, calm, run, least, radius)):
            by_row[row, column] = number
    return going[:count]
