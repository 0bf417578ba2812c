"""Groups of nearby rows, each with the earlier rows that lie nearest to it: the pattern of a sparse factor."""

import math
from collections.abc import Iterator

import numpy as np

from lssvm_fast import _core
from lssvm_fast._validation import Indices

GROUPS_PER_NEIGHBOURHOOD = 4  # a neighbourhood is one part group and three parts neighbours: the least time, by trial
SAMPLE = 48  # rows, that show the direction in which a part of the tree is longest
POWER_STEPS = 4  # a rough direction splits as well as the exact one


def _positions_along_main_axis(distances: _core.TiledKernel, rows: Indices) -> np.ndarray:
    """By classical scaling: centred on both sides, squared distances are −2 times the centred rows' dot products."""
    step = max(len(rows) // SAMPLE, 1)
    sample = rows[::step][:SAMPLE].copy()
    to_sample = distances.block(None, rows, sample)
    among_sample = to_sample[::step][:SAMPLE].astype(np.float64)
    direction = among_sample[0] - among_sample[0].mean()
    for _ in range(POWER_STEPS):
        direction = among_sample @ direction
        direction -= direction.mean()
        direction /= np.abs(direction).max() or 1.0
    return np.einsum("ij,j->i", to_sample, direction.astype(np.float32))  # BLAS would wake its threads


def _groups(distances: _core.TiledKernel, rows: Indices, height: int) -> Iterator[Indices]:
    """The leaves of a tree that halves the rows along their main axis. All but the last have `height` rows."""
    if len(rows) <= height:
        yield rows
        return
    cut = math.ceil(len(rows) / height) // 2 * height
    rows = rows[np.argpartition(_positions_along_main_axis(distances, rows), cut)]
    yield from _groups(distances, np.sort(rows[:cut]), height)
    yield from _groups(distances, np.sort(rows[cut:]), height)


@np.errstate(all="ignore")  # a distance that overflows only makes a poor group
def neighbourhoods(distances: _core.TiledKernel, size: int) -> Indices:
    """A line of `size` for each group: its neighbours, then its own rows, and zeros if those are too few."""
    height = size // GROUPS_PER_NEIGHBOURHOOD
    groups = list(_groups(distances, np.arange(distances.size), height))
    nearest = _core.nearest_earlier(distances, np.concatenate(groups), height, size - height)
    members = np.zeros((len(groups), size), np.intp)
    for number, group in enumerate(groups):
        count = min(number * height, size - height)
        members[number, :count] = nearest[number, :count]
        members[number, count : count + len(group)] = group
    return members
