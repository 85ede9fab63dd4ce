"""These kernels judge the trial points of `likelihood.newton`, and choose the next ones.

A *local search* is one run of Newton's method, from one start on one data set. All steps and
curvatures here are on the params' working scales, which `likelihood.space.Bounds` describes. The
*decrement* is the squared Newton decrement gᵀH⁻¹g: twice the rise that a full step should bring.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import kernel
from simstudy.kernels.symmetric import (
    invert_definite,
    invert_with_positive_eigenvalues,
    project_both_sides,
    tangent_projection,
)
from simstudy.kernels.working_scale import is_bounded, moved, scale_derivatives, without_allocation

RUNNING, CONVERGED, LEVELLED_OFF, STALLED = 0, 1, 2, 3

SEARCH = np.dtype(
    [
        ("state", np.int64),
        ("value", float),  # at the best point so far
        ("noise", float),  # the rounding in that value
        ("decrement", float),  # at that point
        ("least_curvature", float),  # with each param's own scaled to 1; 0 if it is rounding
        ("length", float),  # the share of the full step that the trial point takes
        ("radius", float),  # the longest step allowed
        ("level_iterations", np.int64),  # those so far that could rise no more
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
        ("plateau_start", float),  # where the param was when the plateau began
        ("plateau_scale", float),  # and its scale there
        ("held", np.bool_),
        ("moving", np.bool_),  # whether the step is long
    ],
    align=True,
)

CONVERGED_DECREMENT = (
    1e-10  # the square of a step in standard errors; the error after it is about this
)
PLATEAU_DECREMENT = 0.02  # below it, params that still travel far are on their way to a limit
SUFFICIENT_RISE = 1e-4  # Armijo's share of the expected rise, for a step to be accepted
FIRST_RADIUS, LARGEST_RADIUS = 2.0, 16.0
CUT_TOO_LOW, CUT_UNUSABLE = 1 / 4, 1 / 8  # what is left of a step after a trial point has failed
LONG_STEP = 0.05  # on the log or logit scale
# For a param without bounds, a step is long beside its drift on the plateau, or beside its scale.
LONG_SHARE_OF_DRIFT, LONG_SHARE_OF_SCALE = 1e-2, 1e-3
SCALE_GROWTH = 4.0  # the most by which a constrained param's scale grows in one iteration
SAFE_PIVOT = 1e-9  # below it, elimination gives way to eigenvalues
WELL_CONDITIONED = 1e-3  # above this least curvature, one level iteration shows a maximum
LEVEL_ITERATIONS = 4  # that it takes otherwise, to tell a maximum from a ridge or a limit
MOST_CORRECTIONS = 3
VALLEY_DECREMENT = 4.0  # a step that promised more has failed for other reasons than a curved ridge

# The matrices of `work`, each params × params. `GRADIENT` and `UNITS` use only their first row.
CURVATURE, INVERSE, AXES, PROJECTION, GRADIENT, UNITS = range(6)
WORK_MATRICES = 6

PARAM_ROUNDING = 1e-15  # the relative error of a param itself, with a margin
LEAST_CURVATURE_RATIO = 1e3  # a bounded param's curvature counts as at least its gradient over this
SADDLE_DECREMENT = 1e3  # in tolerances; with a smaller decrement, negative curvature shows a saddle
SADDLE_PROMISE = 1e-6  # of its negative curvature, by which leaving a saddle counts as a rise
RIDGE_CURVATURE = 10.0  # a curvature below this many times the gradient may be a curved ridge's
NEGATIVE_ROUNDING = 1e-8  # a negative scaled curvature that is smaller in size is rounding
POSITIVE_ROUNDING = 1e-11  # so is a positive one that is smaller than this
STALLED_DECREMENT = 1e-16  # a shortened step that promises less cannot be told from no step


@without_allocation
def _is_bounded(coordinate: np.void) -> bool:
    return is_bounded(coordinate["lower"], coordinate["upper"])


@without_allocation
def _moved(coordinate: np.void, step: float) -> float:
    return moved(coordinate["best"], coordinate["lower"], coordinate["upper"], step)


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
    """Return the noise in the value from the params' products with covariates.

    Their rounding differs by row. It is large where they cancel, as for a covariate far from 0.
    """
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
    """Fill in the gradient and minus the Hessian, scaled to a diagonal of ±1, and the `units`.

    A param's unit is its change for a step of 1 on that scale. Returns the noise in the value,
    which the params' own rounding adds to.
    """
    k, noise = len(gradient), found[1]
    for i in range(k):
        own = coordinates[i]
        gradient[i] = units[i] = 0.0
        curvature[i, i] = 1.0
        if not own["held"]:
            first, second = found[2 + i], found[2 + k + i * k + i]
            rounding = PARAM_ROUNDING * abs(own["best"])
            noise += rounding * (abs(first) + rounding * abs(second))
            slope, second_over_first = scale_derivatives(own["best"], own["lower"], own["upper"])
            first, second = (
                first * slope,
                -second * slope * slope - first * slope * second_over_first,
            )
            size = max(abs(second), abs(first) / LEAST_CURVATURE_RATIO if _is_bounded(own) else 0.0)
            if size > 0:
                # A param that constraints alone hold has no curvature to give it a scale.
                most = SCALE_GROWTH * own["scale"] if constrained and _is_bounded(own) else np.inf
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
    search: np.void, coordinates: ndarray, normals: ndarray, work: ndarray, tolerance: float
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
    decrement = steepest = 0.0
    for i in range(k):
        step = 0.0
        for j in range(k):
            step += inverse[i, j] * gradient[j]
        decrement += step * gradient[i]
        steepest = max(steepest, abs(gradient[i]))
        coordinates[i]["step"] = 0.0 if coordinates[i]["held"] else step * coordinates[i]["scale"]
    # Beside a curved ridge, the curvature along it is of the order of the gradient.
    rounding = NEGATIVE_ROUNDING if least < 0 else POSITIVE_ROUNDING
    if abs(least) < min(RIDGE_CURVATURE * steepest, WELL_CONDITIONED) + rounding:
        least = 0.0
    if least < 0 and decrement < SADDLE_DECREMENT * tolerance:
        # This is a saddle, which is left along its rising axis.
        uphill = 0.0
        for i in range(k):
            uphill += axes[i, flattest] * gradient[i]
        for i in range(k):
            escape = math.copysign(1, uphill) * axes[i, flattest] * coordinates[i]["scale"]
            coordinates[i]["step"] += 0.0 if coordinates[i]["held"] else escape
        decrement -= least * SADDLE_PROMISE
    search["decrement"], search["least_curvature"] = decrement, least


@without_allocation
def _judge_step(search: np.void, coordinates: ndarray, tolerance: float) -> None:
    """Decide whether the search is over, and else how much of the step to try."""
    moving, stretch = False, 0.0
    for i in range(len(coordinates)):
        own = coordinates[i]
        long, reach = LONG_STEP, 1.0
        if not _is_bounded(own):
            drift = abs(own["best"] - own["plateau_start"])
            long = max(LONG_SHARE_OF_DRIFT * drift, LONG_SHARE_OF_SCALE * own["plateau_scale"])
            long = max(long, PARAM_ROUNDING * abs(own["best"]))
            reach = max(abs(own["best"]), 1.0, own["plateau_scale"])
        own["moving"] = abs(own["step"]) > long
        moving |= own["moving"]
        stretch = max(stretch, abs(own["step"]) / reach)
    least = search["least_curvature"]
    if least >= 0 and search["decrement"] < tolerance:
        search["level_iterations"] += 1
        enough = search["level_iterations"] >= LEVEL_ITERATIONS
        if not moving and (least > WELL_CONDITIONED or (enough and least > 0)):
            search["state"] = CONVERGED
        elif enough:
            search["state"] = LEVELLED_OFF
    search["length"] = 1.0
    if stretch > search["radius"]:
        search["length"] = search["radius"] / stretch
        search["radius"] = min(2 * search["radius"], LARGEST_RADIUS)


@kernel(_nrt=False)
def _correct(
    search: np.void,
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
    if not (
        corrector["least_curvature"] >= 0 and found[0] + corrector["decrement"] > search["value"]
    ):
        return False
    for i in range(len(trial)):
        trial[i] = _moved(at_trial[i], at_trial[i]["step"])
    return True


@kernel(_nrt=False)
def begin(
    starts: ndarray,
    lower: ndarray,
    upper: ndarray,
    held: ndarray,
    searches: ndarray,
    all_coordinates: ndarray,
    covariances: ndarray,
) -> None:
    """Put each local search at its start, with nothing yet known."""
    k = starts.shape[1]
    for position in range(len(starts)):
        search = searches[position]
        search["state"], search["level_iterations"], search["corrections"] = RUNNING, 0, 0
        search["value"], search["radius"] = -np.inf, FIRST_RADIUS
        search["noise"] = search["decrement"] = search["least_curvature"] = search["length"] = 0.0
        for i in range(k):
            own = all_coordinates[position, i]
            own["best"], own["held"] = starts[position, i], held[position, i]
            own["lower"], own["upper"] = lower[position, i], upper[position, i]
            own["scale"] = 1.0 if _is_bounded(own) else max(abs(own["best"]), 1.0)
            own["step"] = own["plateau_start"] = own["plateau_scale"] = 0.0
            own["moving"] = False
            for j in range(k):
                covariances[position, i, j] = np.nan


@kernel(_nrt=False)
def finish(
    searches: ndarray,
    all_coordinates: ndarray,
    params: ndarray,
    plateau_starts: ndarray,
    is_plain: ndarray,
    largest_noise: float,
    largest_growth: float,
    largest_blur: float,
) -> None:
    """Write out where each local search ended, and whether that is plainly a maximum.

    It is if the search converged with a well-conditioned curvature and little noise, if no param's
    scale has grown much on a plateau, and if no bounded param's curvature is blurred by the noise.
    """
    for position in range(len(searches)):
        search = searches[position]
        plain = search["state"] == CONVERGED and not search["noise"] > largest_noise
        plain &= not search["least_curvature"] < WELL_CONDITIONED
        for i in range(params.shape[1]):
            own = all_coordinates[position, i]
            params[position, i], plateau_starts[position, i] = own["best"], own["plateau_start"]
            blur = search["noise"] * own["scale"] ** 2
            plain &= not own["scale"] > largest_growth * own["plateau_scale"]
            plain &= not (_is_bounded(own) and blur > largest_blur)
        is_plain[position] = plain


@kernel(_nrt=False)
def advance(
    active: ndarray,
    trials: ndarray,
    evaluations: ndarray,
    normals: ndarray,
    searches: ndarray,
    all_coordinates: ndarray,
    covariances: ndarray,
    work: ndarray,
    spare: tuple[ndarray, ndarray],
    unit: float,
) -> int:
    """Update the `active` searches, and return how many go on.

    `trials`, `evaluations` and the constraints' `normals` have a row for each active search. Those
    that go on are moved to the front of `active`, and their next points to the front of `trials`.
    `work` has the `WORK_MATRICES`, and `spare` has room for one search and its coordinates.
    Tolerances are multiples of `unit`.
    """
    k, going_on, root_of_unit = trials.shape[1], 0, math.sqrt(unit)
    for at in range(len(active)):
        position = active[at]
        search, coordinates, found = searches[position], all_coordinates[position], evaluations[at]
        usable, first = _is_usable(trials[at], found, coordinates), search["value"] == -np.inf
        rise = found[0] - search["value"]
        products = _noise_of_products(trials[at], found, coordinates) if usable else 0.0
        products *= root_of_unit
        rise += min(found[1] + products, search["noise"])
        if usable and rise >= SUFFICIENT_RISE * search["length"] * search["decrement"]:
            for i in range(k):
                coordinates[i]["best"] = trials[at, i]
            # Much was promised, but the step passed only within the noise, as it does on a pole.
            was_steep = search["decrement"] > PLATEAU_DECREMENT * unit
            is_stuck = was_steep and found[0] <= search["value"]
            constrained, units = normals.shape[1] > 0, work[UNITS, 0]
            noise = products + _scaled_problem(
                found, coordinates, constrained, work[GRADIENT, 0], work[CURVATURE], units
            )
            search["value"], search["noise"] = found[0], noise
            tolerance = CONVERGED_DECREMENT * unit + noise
            _choose_step(search, coordinates, normals[at], work, tolerance)
            for i in range(k):
                for j in range(k):
                    covariances[position, i, j] = work[INVERSE, i, j] * units[i] * units[j]
            if first or search["decrement"] >= PLATEAU_DECREMENT * unit:
                for i in range(k):
                    coordinates[i]["plateau_start"] = coordinates[i]["best"]
                    coordinates[i]["plateau_scale"] = coordinates[i]["scale"] * root_of_unit
            _judge_step(search, coordinates, tolerance)
            if is_stuck and search["state"] == RUNNING:
                search["state"] = STALLED
        elif (
            usable
            and normals.shape[1] == 0
            and search["corrections"] < MOST_CORRECTIONS
            and search["decrement"] < VALLEY_DECREMENT * unit
            and _correct(search, coordinates, trials[at], found, normals[at], spare, work)
        ):
            search["corrections"] += 1
            for i in range(k):
                trials[going_on, i] = trials[at, i]
            active[going_on] = position
            going_on += 1
            continue
        else:
            search["length"] *= CUT_TOO_LOW if usable else CUT_UNUSABLE
            search["radius"] = FIRST_RADIUS
            if first or not search["length"] ** 2 * search["decrement"] > STALLED_DECREMENT * unit:
                search["state"] = STALLED
        search["corrections"] = 0
        if search["state"] == CONVERGED:
            for i in range(k):
                coordinates[i]["best"] = _moved(coordinates[i], coordinates[i]["step"])
        elif search["state"] == RUNNING:
            for i in range(k):
                step = search["length"] * coordinates[i]["step"]
                trials[going_on, i] = _moved(coordinates[i], step)
            active[going_on] = position
            going_on += 1
    return going_on
