"""One iteration of `likelihood.newton`: judge each attempt's trial point, and choose its next.

An *attempt* is one ascent, from one start on one data set. All steps and curvatures here are on the
params' working scales, which `likelihood.space.Bounds` describes.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.elementary import exp
from simstudy.kernels.symmetric import (
    invert_definite,
    invert_with_positive_eigenvalues,
    project_both_sides,
    tangent_projection,
)

RUNNING, CONVERGED, LEVELLED_OFF, STALLED = 0, 1, 2, 3

ATTEMPT = np.dtype(
    [
        ("state", np.int64),
        ("value", float),  # at the best point so far
        ("noise", float),  # the rounding in that value
        ("gain", float),  # twice the rise that the quadratic model expects of a full step
        ("least_curvature", float),  # with each param's own scaled to 1; 0 if it is rounding
        ("length", float),  # the share of the full step that the trial point takes
        ("radius", float),  # the longest step allowed
        ("level_iterations", np.int64),  # those so far that had nothing left to gain
        ("corrections", np.int64),  # those that the trial point has had
    ]
)
COORDINATE = np.dtype(
    [
        ("best", float),
        ("lower", float),
        ("upper", float),
        ("step", float),  # the full Newton step from the best point
        ("scale", float),  # the standard error that the param has if the others are known
        ("plateau_start", float),  # where the param was when there was last much to gain
        ("plateau_scale", float),  # and its scale there
        ("held", np.bool_),
        ("moving", np.bool_),  # whether the step is long
    ],
    align=True,
)

CONVERGED_GAIN = 1e-10  # the square of a step in standard errors; the error after it is about this
PLATEAU_GAIN = 0.02  # below it, params that still travel far are on their way to a limit
SUFFICIENT_RISE = 1e-4  # Armijo's share of the expected rise, for a step to be accepted
FIRST_RADIUS, LARGEST_RADIUS = 2.0, 16.0
LONG_STEP = 0.05  # on the log or logit scale
SAFE_PIVOT = 1e-9  # below it, elimination gives way to eigenvalues
WELL_CONDITIONED = 1e-3  # above this least curvature, one level iteration shows a maximum
LEVEL_ITERATIONS = 4  # that it takes otherwise, to tell a maximum from a ridge or a limit
MOST_CORRECTIONS = 3
VALLEY_GAIN = 4.0  # a step that promised more has failed for other reasons than a curved ridge

# The matrices of `work`, each params × params. `GRADIENT` and `UNITS` use only their first row.
CURVATURE, INVERSE, AXES, PROJECTION, GRADIENT, UNITS = range(6)

# These loops allocate nothing, and counting references would be most of their time.
without_allocation = kernel(_nrt=False, forceinline=True)
SERIES_STEP = 1e-4  # below it, exp(step) − 1 comes from its series
PARAM_ROUNDING = 1e-15  # the relative error of a param itself, with a margin
LEAST_CURVATURE_RATIO = 1e3  # a bounded param's curvature counts as at least its gradient over this
SADDLE_GAIN = 1e3  # in tolerances; with less to gain, negative curvature shows a saddle
NEGATIVE_ROUNDING = 1e-8  # a negative scaled curvature that is smaller in size is rounding
POSITIVE_ROUNDING = 1e-11  # so is a positive one that is smaller than this
STALLED_GAIN = 1e-16  # a shortened step that promises less cannot be told from no step


@without_allocation
def _is_bounded(coordinate: np.void) -> bool:
    return coordinate["lower"] > -np.inf or coordinate["upper"] < np.inf


@without_allocation
def _scale_derivatives(coordinate: np.void) -> tuple[float, float]:
    """Return a param's derivative by its working scale, and the second over the first."""
    below, above = (
        coordinate["best"] - coordinate["lower"],
        coordinate["upper"] - coordinate["best"],
    )
    if above == np.inf:
        return (1.0, 0.0) if below == np.inf else (below, 1.0)
    if below == np.inf:
        return above, -1.0
    return below * (above / (below + above)), (above - below) / (below + above)


@without_allocation
def _moved(coordinate: np.void, step: float) -> float:
    """Return one param after a step on its working scale, as `Bounds.moved` does."""
    best = coordinate["best"]
    if step == 0 or not _is_bounded(coordinate):
        return best + step
    below, above = best - coordinate["lower"], coordinate["upper"] - best
    growth = step * (1 + step / 2 * (1 + step / 3)) if abs(step) < SERIES_STEP else exp(step) - 1
    if above == np.inf:
        return best + below * growth
    return best + growth / (1 / below + (1 + growth) / above)


@without_allocation
def _is_usable(trial: ndarray, found: ndarray, coordinates: ndarray) -> bool:
    """Return whether the point is within bounds, with a finite value and finite derivatives."""
    k, total, inside = len(trial), found[0], True
    for i in range(k):
        if not coordinates[i]["held"]:
            inside &= coordinates[i]["lower"] < trial[i] < coordinates[i]["upper"]
            total += found[2 + i]
            for j in range(i + 1):
                total += 0.0 if coordinates[j]["held"] else found[2 + k + i * k + j]
    return inside and math.isfinite(total)


@without_allocation
def _noise_of_products(point: ndarray, found: ndarray, coordinates: ndarray) -> float:
    """Return the noise in the value from the params' products with covariates, whose rounding
    differs by row. It is large where those products cancel, as for a covariate far from 0."""
    k, noise = len(point), 0.0
    for i in range(k):
        if not coordinates[i]["held"]:
            noise += PARAM_ROUNDING * abs(point[i]) * math.sqrt(abs(found[2 + k + i * k + i]))
    return noise


@without_allocation
def _scaled_problem(
    found: ndarray,
    coordinates: ndarray,
    constrained: bool,
    gradient: ndarray,
    curvature: ndarray,
    units: ndarray,
) -> float:
    """Fill in the gradient and minus the Hessian, scaled to a diagonal of ±1, and each param's
    unit on that scale. Returns the noise in the value, which the params' own rounding adds to."""
    k, noise = len(gradient), found[1]
    for i in range(k):
        own = coordinates[i]
        gradient[i] = units[i] = 0.0
        curvature[i, i] = 1.0
        if not own["held"]:
            first, second = found[2 + i], found[2 + k + i * k + i]
            rounding = PARAM_ROUNDING * abs(own["best"])
            noise += rounding * (abs(first) + rounding * abs(second))
            slope, second_over_first = _scale_derivatives(own)
            first, second = (
                first * slope,
                -second * slope * slope - first * slope * second_over_first,
            )
            size = max(abs(second), abs(first) / LEAST_CURVATURE_RATIO if _is_bounded(own) else 0.0)
            if size > 0:
                # A param that constraints alone hold has no curvature to give it a scale.
                most = 4 * own["scale"] if constrained and _is_bounded(own) else np.inf
                own["scale"] = min(1 / math.sqrt(size), most)
            gradient[i], units[i] = first * own["scale"], slope * own["scale"]
            curvature[i, i] = second * own["scale"] * own["scale"]
        for j in range(i):
            free = not (own["held"] or coordinates[j]["held"])
            mixed = -found[2 + k + i * k + j] * units[i] * units[j] if free else 0.0
            curvature[i, j] = curvature[j, i] = mixed
    return noise


@without_allocation
def _choose_step(
    attempt: np.void, coordinates: ndarray, normals: ndarray, work: ndarray, tolerance: float
) -> None:
    """Choose Newton's step along the constraints, with curvature of the wrong sign reversed.

    `work` holds the scaled problem, and is left with the inverse of its curvature.
    """
    k = len(coordinates)
    curvature, inverse, axes, along = work[CURVATURE], work[INVERSE], work[AXES], work[PROJECTION]
    gradient, units = work[GRADIENT, 0], work[UNITS, 0]
    if len(normals):
        tangent_projection(normals, units, along, axes)
        project_both_sides(along, curvature, axes)
        for i in range(k):
            for j in range(k):
                curvature[i, j] += (i == j) - along[i, j]
    least, flattest = invert_definite(curvature, inverse, axes), 0
    if not least > SAFE_PIVOT:
        flattest = invert_with_positive_eigenvalues(curvature, inverse, axes)
        least = curvature[flattest, flattest]
    if len(normals):
        project_both_sides(along, inverse, curvature)
    gain = steepest = 0.0
    for i in range(k):
        step = 0.0
        for j in range(k):
            step += inverse[i, j] * gradient[j]
        gain += step * gradient[i]
        steepest = max(steepest, abs(gradient[i]))
        coordinates[i]["step"] = 0.0 if coordinates[i]["held"] else step * coordinates[i]["scale"]
    # Beside a curved ridge, the curvature along it is of the order of the gradient.
    if abs(least) < min(10 * steepest, WELL_CONDITIONED) + (
        NEGATIVE_ROUNDING if least < 0 else POSITIVE_ROUNDING
    ):
        least = 0.0
    if (
        least < 0 and gain < SADDLE_GAIN * tolerance
    ):  # a saddle, which is left along its rising axis
        uphill = 0.0
        for i in range(k):
            uphill += axes[i, flattest] * gradient[i]
        for i in range(k):
            escape = math.copysign(1, uphill) * axes[i, flattest] * coordinates[i]["scale"]
            coordinates[i]["step"] += 0.0 if coordinates[i]["held"] else escape
        gain -= least * 1e-6
    attempt["gain"], attempt["least_curvature"] = gain, least


@without_allocation
def _judge_step(attempt: np.void, coordinates: ndarray, tolerance: float, near: float) -> None:
    """Decide whether the attempt is over, and else how much of the step to try."""
    moving, stretch = False, 0.0
    for i in range(len(coordinates)):
        own = coordinates[i]
        long, reach = LONG_STEP, 1.0
        if not _is_bounded(own):
            long = max(1e-2 * abs(own["best"] - own["plateau_start"]), 1e-3 * own["plateau_scale"])
            long = max(long, PARAM_ROUNDING * abs(own["best"]))
            reach = max(abs(own["best"]), 1.0, own["plateau_scale"])
        own["moving"] = abs(own["step"]) > long
        moving |= own["moving"]
        stretch = max(stretch, abs(own["step"]) / reach)
    least = attempt["least_curvature"]
    if attempt["gain"] < near and least > WELL_CONDITIONED and not moving:
        attempt["state"] = CONVERGED
    elif least >= 0 and attempt["gain"] < tolerance:
        attempt["level_iterations"] += 1
        enough = attempt["level_iterations"] >= LEVEL_ITERATIONS
        if not moving and (least > WELL_CONDITIONED or (enough and least > 0)):
            attempt["state"] = CONVERGED
        elif enough:
            attempt["state"] = LEVELLED_OFF
    attempt["length"] = 1.0
    if stretch > attempt["radius"]:
        attempt["length"] = attempt["radius"] / stretch
        attempt["radius"] = min(2 * attempt["radius"], LARGEST_RADIUS)


@kernel(_nrt=False)
def _correct(
    attempt: np.void,
    coordinates: ndarray,
    trial: ndarray,
    found: ndarray,
    normals: ndarray,
    spare: tuple[ndarray, ndarray],
    work: ndarray,
) -> bool:
    """Move a trial point that has left a curved ridge back onto it, if that promises a rise.

    The param that moved most stays where it is, and the others take a Newton step. Without this,
    steps along a narrow ridge, such as the one to a limit at infinity, become ever shorter.
    """
    corrector, at_trial = spare[0][0], spare[1]
    leading, furthest, free = 0, 0.0, 0
    for i in range(len(trial)):
        own, copy = coordinates[i], at_trial[i]
        copy["best"], copy["lower"], copy["upper"] = trial[i], own["lower"], own["upper"]
        copy["held"], copy["scale"] = own["held"], own["scale"]
        free += not own["held"]
        if abs(own["step"]) / own["scale"] > furthest:
            leading, furthest = i, abs(own["step"]) / own["scale"]
    if free < 2:
        return False
    at_trial[leading]["held"] = True
    _scaled_problem(found, at_trial, False, work[GRADIENT, 0], work[CURVATURE], work[UNITS, 0])
    _choose_step(corrector, at_trial, normals, work, 0.0)
    if not (corrector["least_curvature"] >= 0 and found[0] + corrector["gain"] > attempt["value"]):
        return False
    for i in range(len(trial)):
        trial[i] = _moved(at_trial[i], at_trial[i]["step"])
    return True


@kernel(_nrt=False)
def begin(
    starts: ndarray, attempts: ndarray, all_coordinates: ndarray, covariances: ndarray
) -> None:
    """Put each attempt at its start, with nothing yet known."""
    k = starts.shape[1]
    for position in range(len(starts)):
        attempt = attempts[position]
        attempt["state"], attempt["level_iterations"], attempt["corrections"] = RUNNING, 0, 0
        attempt["value"], attempt["radius"] = -np.inf, FIRST_RADIUS
        attempt["noise"] = attempt["gain"] = attempt["least_curvature"] = attempt["length"] = 0.0
        for i in range(k):
            own = all_coordinates[position, i]
            own["best"] = starts[position, i]
            own["scale"] = 1.0 if _is_bounded(own) else max(abs(own["best"]), 1.0)
            for j in range(k):
                covariances[position, i, j] = np.nan


@kernel(_nrt=False)
def take_converged(starts: ndarray, attempts: ndarray, all_coordinates: ndarray) -> None:
    """Replace the start of each attempt that has converged by its end."""
    for position in range(len(starts)):
        if attempts[position]["state"] == CONVERGED:
            for i in range(starts.shape[1]):
                starts[position, i] = all_coordinates[position, i]["best"]


@kernel(_nrt=False)
def advance(
    active: ndarray,
    trials: ndarray,
    evaluations: ndarray,
    normals: ndarray,
    attempts: ndarray,
    all_coordinates: ndarray,
    covariances: ndarray,
    work: ndarray,
    spare: tuple[ndarray, ndarray],
    unit: float,
    near: float,
) -> int:
    """Update the `active` attempts, and return how many go on.

    `trials`, `evaluations` and the constraints' `normals` have a row for each active attempt. Those
    that go on are moved to the front of `active`, and their next points to the front of `trials`.
    `work` is 6 × params × params, and `spare` has room for one attempt and its coordinates.
    Tolerances are multiples of `unit`. An attempt that nears a plain maximum may also end once its
    gain is below `near`.
    """
    k, going_on, root_of_unit = trials.shape[1], 0, math.sqrt(unit)
    for at in range(len(active)):
        position = active[at]
        attempt, coordinates, found = attempts[position], all_coordinates[position], evaluations[at]
        usable, first = _is_usable(trials[at], found, coordinates), attempt["value"] == -np.inf
        rise = found[0] - attempt["value"]
        products = _noise_of_products(trials[at], found, coordinates) if usable else 0.0
        products *= root_of_unit
        rise += min(found[1] + products, attempt["noise"])
        if usable and rise >= SUFFICIENT_RISE * attempt["length"] * attempt["gain"]:
            for i in range(k):
                coordinates[i]["best"] = trials[at, i]
            constrained, units = normals.shape[1] > 0, work[UNITS, 0]
            noise = products + _scaled_problem(
                found, coordinates, constrained, work[GRADIENT, 0], work[CURVATURE], units
            )
            attempt["value"], attempt["noise"] = found[0], noise
            tolerance = CONVERGED_GAIN * unit + noise
            _choose_step(attempt, coordinates, normals[at], work, tolerance)
            for i in range(k):
                for j in range(k):
                    covariances[position, i, j] = work[INVERSE, i, j] * units[i] * units[j]
            if first or attempt["gain"] >= PLATEAU_GAIN * unit:
                for i in range(k):
                    coordinates[i]["plateau_start"] = coordinates[i]["best"]
                    coordinates[i]["plateau_scale"] = coordinates[i]["scale"] * root_of_unit
            _judge_step(attempt, coordinates, tolerance, near)
        elif (
            usable
            and normals.shape[1] == 0
            and attempt["corrections"] < MOST_CORRECTIONS
            and attempt["gain"] < VALLEY_GAIN * unit
            and _correct(attempt, coordinates, trials[at], found, normals[at], spare, work)
        ):
            attempt["corrections"] += 1
            for i in range(k):
                trials[going_on, i] = trials[at, i]
            active[going_on] = position
            going_on += 1
            continue
        else:
            attempt["length"] /= 4 if usable else 8
            attempt["radius"] = FIRST_RADIUS
            if first or not attempt["length"] ** 2 * attempt["gain"] > STALLED_GAIN * unit:
                attempt["state"] = STALLED
        attempt["corrections"] = 0
        if attempt["state"] == CONVERGED:
            for i in range(k):
                coordinates[i]["best"] = _moved(coordinates[i], coordinates[i]["step"])
        elif attempt["state"] == RUNNING:
            for i in range(k):
                step = attempt["length"] * coordinates[i]["step"]
                trials[going_on, i] = _moved(coordinates[i], step)
            active[going_on] = position
            going_on += 1
    return going_on
