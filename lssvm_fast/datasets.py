"""The data of Xia, Li and Fei's experiment."""

import numpy as np
from numpy.typing import NDArray

__all__ = ["two_spirals"]


def two_spirals() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Wieland's two interlocking spirals, of 97 points each.

    Returns
    -------
    X : ndarray of shape (194, 2)
        Each point of the first spiral, followed by its negation.
    y : ndarray of shape (194,)
        +1 and −1 in turn.
    """
    steps = np.arange(97)
    angles, radii = steps * np.pi / 16, 6.5 * (104 - steps) / 104
    points = np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])
    return np.stack([points, -points], axis=1).reshape(-1, 2), np.tile([1, -1], 97)
