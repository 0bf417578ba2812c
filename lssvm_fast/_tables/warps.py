"""A rising, piecewise-linear map of each feature, learned as the gammas of a Laplacian kernel.

A feature is cut at its quantiles into ramps, each of which rises from 0 to 1 between two cuts. All rise with the
feature, so the distances |ramp(x) − ramp(z)|, times their gammas, add up to |warp(x) − warp(z)|, where
warp = Σ gamma · ramp. The gammas are learned on the ramps, and the model is fitted on the far fewer warps.

A warp is kept as an array of two rows: the cuts, and its heights there.
"""

from typing import NamedTuple

import numpy as np

from lssvm_fast._validation import Floats, Indices

MOST_PIECES = 8
MOST_RAMPS = 1200  # in all, unless the features alone are more; each costs as much to learn as a feature does
FLAG_HEIGHT = 0.5  # of a 0/1 feature, where a whole quantity starts at about 1
WIDEST_PIECE = 30  # times the median piece's width, counts no more. A stray value would take the whole height
FARTHEST = 1.0  # ranges of a feature beyond its cuts. Past that a smooth kernel would extrapolate wildly, as to −9999
HIGHEST = 1e6  # of a straight warp about its median. Strays are then still far off, and their squares finite


class Ramps(NamedTuple):
    cuts: list[Floats]  # for each feature

    @staticmethod
    def of(X: Floats) -> "Ramps":
        columns = [np.sort(column) for column in X.T]
        quantities = sum(np.count_nonzero(np.diff(column)) > 1 for column in columns)
        pieces = int(np.clip(1 + (MOST_RAMPS - len(columns)) // max(quantities, 1), 1, MOST_PIECES))
        places = np.linspace(0, len(X) - 1, pieces + 1).round().astype(np.intp)
        cuts = [np.unique(column[places]) for column in columns]
        return Ramps([own if len(own) > 1 else np.array([0.0, 1.0]) for own in cuts])  # any will do for a constant

    @property
    def features(self) -> Indices:
        """That each ramp is of."""
        return np.repeat(np.arange(len(self.cuts)), [len(cuts) - 1 for cuts in self.cuts])

    def at(self, X: Floats) -> Floats:
        parts = [(column[:, None] - cuts[:-1]) / np.diff(cuts) for column, cuts in zip(X.T, self.cuts, strict=True)]
        return np.hstack(parts).clip(0, 1)

    def first_heights(self) -> Floats:
        """Halfway between a feature's own scale, where they follow the widths, and its ranks, where they are equal."""
        heights = []
        for cuts in self.cuts:
            widths = np.diff(cuts)
            roots = np.sqrt(np.minimum(widths / np.median(widths), WIDEST_PIECE))
            heights.append(roots / roots.sum() * (1 if len(widths) > 1 else FLAG_HEIGHT))
        return np.concatenate(heights)

    def warps(self, heights: Floats) -> list[Floats]:
        own_heights = np.split(heights, np.cumsum([len(cuts) - 1 for cuts in self.cuts])[:-1])
        return [np.array([cuts, np.append(0, own.cumsum())]) for cuts, own in zip(self.cuts, own_heights, strict=True)]


def straight_warps(X: Floats, slopes: Floats) -> list[Floats]:
    """Over each feature's range."""
    warps = []
    for column, slope in zip(X.T, slopes.tolist(), strict=True):
        median, reach = np.median(column), HIGHEST / slope if slope else 0
        cuts = np.unique([max(column.min(), median - reach), median, min(column.max(), median + reach)])
        warps.append(np.array([cuts, (cuts - median) * slope]) if len(cuts) > 1 else np.array([[0.0, 1.0], [0.0, 0.0]]))
    return warps


@np.errstate(over="ignore")
def warped(X: Floats, warps: list[Floats]) -> Floats:
    """Beyond its cuts, a warp goes on at its mean slope for a while."""
    result = np.empty(X.shape)
    for feature, (cuts, heights) in enumerate(warps):
        values = X[:, feature]
        beyond = (values - values.clip(cuts[0], cuts[-1])) / (cuts[-1] - cuts[0])
        result[:, feature] = np.interp(values, cuts, heights) + beyond.clip(-FARTHEST, FARTHEST) * (
            heights[-1] - heights[0]
        )
    return result
