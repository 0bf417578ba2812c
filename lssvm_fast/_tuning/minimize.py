"""Minimising a costly function of one or two variables, without derivatives.

SciPy's methods of this kind take longer over a step than a small LS-SVM takes over an evaluation.
"""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np

from lssvm_fast._validation import Floats

MOST_STEPS = 40
MOST_UNCERTAINTY = 12  # the variance of the model's forecast, in units of that of one value
FINE_RADIUS = 0.4
_RINGS = np.outer([1, 0.75, 0.5, 0.35, 0.2, 0.1], np.exp(2j * np.pi * np.arange(40) / 40)).ravel()
_DISCS = {1: np.linspace(-1, 1, 40)[:, None], 2: np.column_stack([_RINGS.real, _RINGS.imag])}


def _terms(offsets: Floats) -> Floats:
    return np.concatenate([offsets, offsets * offsets, offsets[:, :1] * offsets[:, 1:]], axis=1)


def descend(
    loss: Callable[[Floats], float], starts: Iterable[Floats], low: Floats, high: Floats, radius: float, gain: float
) -> Floats:
    """From the best start, follow a local quadratic model of a smooth loss until it promises less than `gain`."""
    points = np.array([np.clip(start, low, high) for start in starts])
    values = np.array([loss(point) for point in points])
    dimensions, doubts = points.shape[1], 0
    for _ in range(MOST_STEPS):
        centre, least = points[values.argmin()], values.min()
        if not np.isfinite(least):
            break
        offsets = (points - centre) / radius
        distances = (offsets * offsets).sum(axis=1)
        weights = np.isfinite(values) / (0.3 + distances) ** 2
        terms = _terms(offsets) * weights[:, None]
        normal = terms.T @ terms
        normal.flat[:: len(normal) + 1] += 1e-9
        model = np.linalg.solve(normal, terms.T @ (np.minimum(values - least, 3) * weights))
        moves = (np.clip(centre + radius * _DISCS[dimensions], low, high) - centre) / radius
        forecasts = _terms(moves) @ model
        choice = forecasts.argmin()
        promising = forecasts[choice] < -gain
        if not promising or doubts >= 3:
            # Believe that only of a model that near points determine. Otherwise look where they say least.
            near = _terms(offsets[(distances < 2.3) & np.isfinite(values)])
            spans = _terms(moves)
            uncertainty = (spans @ np.linalg.inv(near.T @ near + 1e-3 * np.eye(len(normal))) * spans).sum(axis=1)
            if uncertainty.max() > MOST_UNCERTAINTY and doubts < 3:
                choice, promising = uncertainty.argmax(), False
            elif radius > FINE_RADIUS and doubts < 3:
                radius = FINE_RADIUS
                continue
            else:
                break
        point = centre + radius * moves[choice]
        points, values = np.vstack([points, point]), np.append(values, loss(point))
        if values[-1] < least:
            doubts = doubts + 1 if promising and values[-1] > least - gain / 2 else 0
            radius = min(radius * 1.5, 1.5) if moves[choice] @ moves[choice] > 0.9 else radius
        elif promising:
            radius, doubts = max(0.7 * radius, 0.1), doubts + (radius < 0.4)
    return points[values.argmin()]


def compass_search(loss: Callable[[Floats], object], start: Floats, low: Floats, high: Floats) -> None:
    """For a loss with flat steps, such as an error rate: try the neighbours on ever finer lattices."""
    centre, directions = start, [np.array(d) for d in product((0, -1, 1), repeat=len(start))]
    for step in (1.0, 0.5, 0.25):
        for _ in range(MOST_STEPS):
            best = min((np.clip(centre + step * d, low, high) for d in directions), key=loss)  # type: ignore[arg-type]
            if np.array_equal(best, centre):
                break
            centre = best
