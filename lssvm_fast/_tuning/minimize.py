"""Minimising a costly function of one or two variables, without derivatives.

SciPy's methods cannot start from the points that a scan has already paid for. On twelve data sets of 133 to 600 rows,
COBYQA in place of `descend` took 24% longer and COBYLA 13%, and each missed the best error on one set by a third or
more. Nelder and Mead's method did as well, but with 43% more trials, each of which is a factorisation.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

from lssvm_fast._validation import Floats

MOST_STEPS = 40
MOST_DOUBTS = 3  # promised gains that did not come: the loss is then flat, or noisy, at this scale
# The trust region's radius, in the variables' units.
LEAST_RADIUS, FINE_RADIUS, MOST_RADIUS = 0.1, 0.4, 1.5
GROWTH, SHRINKAGE = 1.5, 0.7
# The model's weights and limits, with squared distances in radii.
NEAREST = 0.3  # is added to each, so that no one point decides the model
NEAR = 2.3  # points within one and a half radii vouch for it
HIGHEST_RISE = 3  # in the loss; the far slopes are not quadratic, and must not bend the model
MOST_UNCERTAINTY = 12  # the variance of its forecast, in units of that of one value
TRUST_IN_CURVATURE = 0.2  # a similar loss's counts for about as much as a value at one radius does

# The moves that are compared, in a unit region: on a line, or on six rings.
_RINGS = np.outer([1, 0.75, 0.5, 0.35, 0.2, 0.1], np.exp(2j * np.pi * np.arange(40) / 40)).ravel()
_MOVES = {1: np.linspace(-1, 1, 40)[:, None], 2: np.column_stack([_RINGS.real, _RINGS.imag])}


def _terms(offsets: Floats) -> Floats:
    """Of a quadratic that is 0 at the centre: x, y, x², y² and x y."""
    return np.concatenate([offsets, offsets * offsets, offsets[:, :1] * offsets[:, 1:]], axis=1)


def _normal_matrix(terms: Floats, ridge: float, curvature: Floats | None) -> Floats:
    """A known `curvature` counts as an observation of each of the last coefficients."""
    matrix = terms.T @ terms
    diagonal = np.einsum("ii->i", matrix)  # a view
    diagonal += ridge
    if curvature is not None:
        diagonal[-len(curvature) :] += TRUST_IN_CURVATURE
    return matrix


def _model(offsets: Floats, rises: Floats, curvature: Floats | None) -> Floats:
    """The coefficients of a quadratic that is fitted mostly to the nearest points."""
    weights = np.isfinite(rises) / (NEAREST + (offsets * offsets).sum(axis=1)) ** 2
    terms = _terms(offsets) * weights[:, None]
    dots = terms.T @ (np.minimum(rises, HIGHEST_RISE) * weights)
    if curvature is not None:
        dots[-len(curvature) :] += TRUST_IN_CURVATURE * curvature
    return np.linalg.solve(_normal_matrix(terms, 1e-9, curvature), dots)


def _uncertainties(offsets: Floats, rises: Floats, moves: Floats, curvature: Floats | None) -> Floats:
    """The variance at each move of a quadratic fitted to the near points alone."""
    is_near = ((offsets * offsets).sum(axis=1) < NEAR) & np.isfinite(rises)
    covariance = np.linalg.inv(_normal_matrix(_terms(offsets[is_near]), 1e-3, curvature))
    terms = _terms(moves)
    return (terms @ covariance * terms).sum(axis=1)


def curvature_at_best(points: Floats, values: Floats) -> Floats | None:
    """The coefficients of the squares, and of any product, about the best of these points."""
    if not np.isfinite(values.min()):
        return None
    offsets = (points - points[values.argmin()]) / FINE_RADIUS
    return _model(offsets, values - values.min(), None)[points.shape[1] :] / FINE_RADIUS**2


def descend(
    loss: Callable[[Floats], float],
    starts: Floats,
    low: Floats,
    high: Floats,
    radius: float,
    gain: float,
    curvature: Floats | None = None,
    most_steps: int = MOST_STEPS,
) -> Floats:
    """From the best start, follow a local quadratic model of a smooth loss until it promises less than `gain`.

    With the `curvature_at_best` of a similar loss, only the slope is still to be found, which takes fewer points.
    """
    points = np.clip(starts, low, high)
    values = np.array([loss(point) for point in points])
    doubts = 0
    for _ in range(most_steps):
        centre, least = points[values.argmin()], values.min()
        if not np.isfinite(least) or doubts >= MOST_DOUBTS:
            break
        offsets, rises = (points - centre) / radius, values - least
        moves = (np.clip(centre + radius * _MOVES[len(centre)], low, high) - centre) / radius
        in_radii = None if curvature is None else curvature * radius**2
        forecasts = _terms(moves) @ _model(offsets, rises, in_radii)
        is_promising = forecasts.min() < -gain
        if is_promising:
            move = moves[forecasts.argmin()]
        else:  # believe that only of a model that near points determine, and at a fine scale
            uncertainties = _uncertainties(offsets, rises, moves, in_radii)
            if uncertainties.max() > MOST_UNCERTAINTY:
                move = moves[uncertainties.argmax()]
            elif radius > FINE_RADIUS:
                radius = FINE_RADIUS
                continue
            else:
                break

        point = centre + radius * move
        value = loss(point)
        points, values = np.vstack([points, point]), np.append(values, value)
        if value < least:
            disappointed = is_promising and value > least - gain / 2
            doubts = doubts + 1 if disappointed else 0
            if move @ move > 0.9:  # it went to the region's edge
                radius = min(GROWTH * radius, MOST_RADIUS)
        elif is_promising:
            doubts += radius < FINE_RADIUS
            radius = max(SHRINKAGE * radius, LEAST_RADIUS)
    return points[values.argmin()]


def compass_search(
    loss: Callable[[Floats], Any], start: Floats, low: Floats, high: Floats, steps: Iterable[float]
) -> None:
    """For a loss that is not smooth, such as an error rate: try the neighbours on a lattice of each step in turn."""
    centre = start
    directions = np.array(list(product((0, -1, 1), repeat=len(start))))  # staying put comes first, and so wins a tie
    for step in steps:
        for _ in range(MOST_STEPS):
            best = min(np.clip(centre + step * directions, low, high), key=loss)
            if np.array_equal(best, centre):
                break
            centre = best
