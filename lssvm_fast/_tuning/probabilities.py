"""Class probabilities from an LS-SVM's outputs: a softmax of slope · output + offset, with one slope for all."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from lssvm_fast._linalg import outer_product, solve_symmetric
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices

LEAST_SLOPE = 1e-6  # held-out outputs of a useless model lean the wrong way, and must not turn it round
LEAST_GAIN = 1e-15  # about where float64 can no longer tell two losses apart
MOST_STEPS, MOST_HALVINGS = 100, 40  # Newton's method needs about five steps, and seldom a shorter one
DAMPING = 1e-12  # of the curvature, which is 0 along equal moves of all offsets


def probabilities(decisions: Floats, is_multilabel: bool = False) -> Floats:
    """`decisions` has a column for each class or label or, for two classes, is the second one's log-odds."""
    if is_multilabel:
        return expit(decisions)
    if decisions.ndim == 1:
        decisions = np.column_stack([np.zeros(len(decisions)), decisions])
    return softmax(decisions, axis=1)


class _LogLoss:
    """Σ share · log Σ exp(z) − Σ truth · z, for z = slope · score + offset. A point is the slope and then the offsets.

    Both arrays have a row for each class. `truth` is weighted, and sums to 1.
    """

    def __init__(self, scores: Floats, truth: Floats) -> None:
        self.scores = scores
        self.shares = truth.sum(axis=0)
        self.true_sums = np.append((truth * scores).sum(), truth.sum(axis=1))

    def at(self, point: Floats) -> tuple[float, Floats]:
        """With the probabilities."""
        z = point[0] * self.scores + point[1:, None]
        largest = z.max(axis=0)
        powers = np.exp(z - largest)
        totals = powers.sum(axis=0)
        return (self.shares * (np.log(totals) + largest)).sum() - (self.true_sums * point).sum(), powers / totals

    def slopes(self, chances: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature: the mean and the covariance of (score, class), under the probabilities."""
        weighted = chances * self.shares
        deviations = self.scores - (chances * self.scores).sum(axis=0)
        gradient = np.append((weighted * self.scores).sum(), weighted.sum(axis=1))
        curvature = np.diag(gradient)
        curvature[1:, 1:] -= outer_product(chances * np.sqrt(self.shares))
        curvature[0, 1:] = curvature[1:, 0] = (weighted * deviations).sum(axis=1)
        curvature[0, 0] = (weighted * deviations * deviations).sum()
        return gradient - self.true_sums, curvature

    def least(self, point: Floats, free: slice) -> Floats:
        """By Newton's method. SciPy's minimisers take a tenth of a small tuned fit's time over this."""
        loss, chances = self.at(point)
        for _ in range(MOST_STEPS):
            gradient, curvature = self.slopes(chances)
            curvature = curvature[free, free] + DAMPING * np.eye(len(gradient[free]))
            step = np.zeros(len(point))
            step[free] = -solve_symmetric(curvature, gradient[None, free])[0]
            if not -(gradient * step).sum() > LEAST_GAIN:
                break
            for _ in range(MOST_HALVINGS):
                new_loss, chances = self.at(point + step)
                if new_loss <= loss + LEAST_GAIN:
                    break
                step /= 2
            else:
                break
            point, loss = point + step, new_loss
        return point


def _least_log_loss(scores: Floats, truth: Floats, has_offsets: bool) -> tuple[float, Floats]:
    """The slope and the offsets."""
    shares = truth.sum(axis=0)
    means = (scores * shares).sum(axis=1) if has_offsets else np.zeros(len(scores))
    scores = scores - means[:, None]
    spread = np.sqrt((scores * scores * shares).sum() / len(scores)) or 1.0
    loss = _LogLoss(scores / spread, truth)

    base_rates = np.log(truth.sum(axis=1)) * has_offsets
    end = None if has_offsets else 1
    point = loss.least(np.append(1.0, base_rates), slice(0, end))
    if point[0] < LEAST_SLOPE * spread:  # the loss is convex, so the best slope that is allowed is the least
        point = loss.least(np.append(LEAST_SLOPE * spread, base_rates), slice(1, end))
    slope = float(point[0] / spread)
    return slope, point[1:] - slope * means


def _softened(codes: Indices, counts: Floats) -> Floats:
    """Platt's labels, a row for each class, which keep the slope finite where the classes do not overlap."""
    doubt = 1 / (counts[codes] + 2)
    return np.where(codes == np.arange(len(counts))[:, None], 1 - doubt, doubt / (len(counts) - 1))


def _calibrate_classes(sample: Sample, held: HeldOut) -> tuple[float, Floats]:
    assert sample.codes is not None
    # An output says nothing about a class that its model never saw.
    used = slice(None) if held.is_taught is None or not held.is_taught.any() else held.is_taught
    rows, shares = held.rows[used], held.weights[used] / held.weights[used].sum()
    codes, scores = sample.codes[rows], held.outputs[:, used]
    is_binary = len(scores) == 1
    if is_binary:
        scores = np.vstack([np.zeros(len(codes)), scores])
    counts = np.bincount(codes, sample.copies[rows], len(scores)).astype(float)
    is_tested = counts > 0

    offsets = np.zeros(len(scores))
    if np.count_nonzero(is_tested) > 1:
        truth = _softened(np.cumsum(is_tested)[codes] - 1, counts[is_tested])
        slope, offsets[is_tested] = _least_log_loss(scores[is_tested], truth * shares, has_offsets=True)
        offsets[is_tested] -= offsets[is_tested].mean()
    else:
        slope, _ = _least_log_loss(scores, _softened(codes, counts) * shares, has_offsets=False)

    # A class that was never tested keeps the offset 0, unless that makes it likelier on other rows than its own share.
    if not is_tested.all():
        z = slope * scores + offsets[:, None]
        log_odds = logsumexp(z[~is_tested] - logsumexp(z[is_tested], axis=0), axis=1, b=shares)
        totals = np.bincount(sample.codes, sample.votes, len(scores))
        own_odds = totals[~is_tested] / totals[is_tested].sum()
        offsets[~is_tested] = np.minimum(np.log(own_odds + ALMOST_ZERO) - log_odds, 0)
    return slope, offsets[1:] - offsets[0] if is_binary else offsets - offsets.mean()


def calibrate(sample: Sample, held: HeldOut) -> tuple[float | Floats, Floats]:
    """The slope and the offsets that minimise the weighted log loss. Several labels a row each have their own slope."""
    if sample.codes is not None:
        return _calibrate_classes(sample, held)
    slopes, offsets = np.empty((2, len(sample.targets)))
    for label, signs in enumerate(sample.targets):
        two_classes = replace(sample, codes=(signs > 0).astype(np.intp))
        slopes[label], (offsets[label],) = _calibrate_classes(two_classes, replace(held, outputs=held.outputs[[label]]))
    return slopes, offsets
