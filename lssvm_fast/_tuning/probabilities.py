"""Class probabilities from an LS-SVM's outputs: a softmax of slope · output + offset, with one slope for all."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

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


def calibrate(sample: Sample, held: HeldOut) -> tuple[float, Floats]:
    """The slope and the offsets that minimise the weighted log loss."""
    assert sample.codes is not None
    codes = sample.codes[held.rows]
    is_binary = len(held.outputs) == 1
    scores = np.vstack([np.zeros(len(codes)), held.outputs]) if is_binary else held.outputs
    classes = len(scores)
    # Platt's softened labels keep the slope finite where the classes do not overlap.
    counts = np.bincount(codes, sample.copies[held.rows], classes)
    doubt = 1 / (counts[codes] + 2)
    truth = np.where(codes == np.arange(classes)[:, None], 1 - doubt, doubt / (classes - 1))
    truth *= held.weights / held.weights.sum()
    # Nothing says how likely a class is that was never held out, so then the offsets stay at 0.
    slope, offsets = _least_log_loss(scores, truth, has_offsets=bool(counts.all()))
    return slope, offsets[1:] - offsets[0] if is_binary else offsets - offsets.mean()
