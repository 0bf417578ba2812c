"""Class probabilities from an LS-SVM's outputs: a softmax of slope · output + offset, with one slope for all."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices

LEAST_SLOPE = 1e-6  # held-out outputs of a useless model lean the wrong way, and must not turn it round
GRADIENT_TOL = 1e-8  # about where float64 can no longer tell two losses apart


def probabilities(decisions: Floats) -> Floats:
    """`decisions` has a column for each class or, for two classes, is the second one's log-odds."""
    if decisions.ndim == 1:
        decisions = np.column_stack([np.zeros(len(decisions)), decisions])
    return softmax(decisions, axis=1)


def _least_log_loss(scores: Floats, truth: Floats, has_offsets: bool) -> tuple[float, Floats]:
    """The slope and the offsets. Both arrays have a row for each class; `truth` is weighted, and sums to 1."""
    row_shares, priors = truth.sum(axis=0), truth.sum(axis=1)
    # The optimiser needs few steps once the loss curves alike in each variable: the scores are standardised, and each
    # offset is multiplied by the root of its class's share.
    means = (scores * row_shares).sum(axis=1) if has_offsets else np.zeros(len(scores))
    scores = scores - means[:, None]
    spread = np.sqrt((scores * scores * row_shares).sum() / len(scores)) or 1.0
    scores /= spread
    units = np.sqrt(priors)
    true_score = (truth * scores).sum()

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        """The loss is Σ share · log Σ exp(z) − Σ truth · z, for z = slope · score + offset."""
        slope, offsets = point[0], point[1:] / units
        z = slope * scores + offsets[:, None]
        largest = z.max(axis=0)
        powers = np.exp(z - largest)
        totals = powers.sum(axis=0)
        loss = (row_shares * (np.log(totals) + largest)).sum() - slope * true_score - (priors * offsets).sum()
        expected = powers * (row_shares / totals)
        return loss, np.append((expected * scores).sum() - true_score, (expected.sum(axis=1) - priors) / units)

    def descend(start: Floats, is_free: Any) -> Floats:
        def objective(point: Floats) -> tuple[float, Floats]:
            loss, gradient = loss_and_gradient(point)
            return loss, gradient * is_free

        # L-BFGS-B has bounds, but each of its steps wakes BLAS's threads, which then spin beside ours.
        return minimize(objective, start, jac=True, method="BFGS", options={"gtol": GRADIENT_TOL}).x

    base_rates = np.log(priors) * units * has_offsets
    offsets_are_free = np.full(len(scores), has_offsets)
    point = descend(np.append(1.0, base_rates), np.append(True, offsets_are_free))
    if point[0] < LEAST_SLOPE * spread:  # the loss is convex, so the best slope that is allowed is the least
        point = descend(np.append(LEAST_SLOPE * spread, base_rates), np.append(False, offsets_are_free))
    slope = float(point[0] / spread)
    return slope, point[1:] / units - slope * means


def _softened(codes: Indices, counts: Floats) -> Floats:
    """Platt's labels, a row for each class, which keep the slope finite where the classes do not overlap."""
    doubt = 1 / (counts[codes] + 2)
    return np.where(codes == np.arange(len(counts))[:, None], 1 - doubt, doubt / (len(counts) - 1))


def calibrate(sample: Sample, held: HeldOut) -> tuple[float, Floats]:
    """The slope and the offsets that minimise the weighted log loss."""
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
