"""Class probabilities from an LS-SVM's outputs: a softmax of slope · output + offset, with one slope for all."""

import numpy as np

from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

LEAST_SLOPE = 1e-6  # held-out outputs of a useless model lean the wrong way, and must not turn it round


def probabilities(decisions: Floats) -> Floats:
    """`decisions` has a column for each class or, for two classes, is the second one's log-odds."""
    if decisions.ndim == 1:
        decisions = np.column_stack([np.zeros(len(decisions)), decisions])
    powers = np.exp(decisions - decisions.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def calibrate(sample: Sample, held: HeldOut) -> tuple[float, Floats]:
    """The slope and the offsets that minimise the weighted log loss."""
    assert sample.codes is not None
    outputs, weights, codes = held.outputs, held.weights, sample.codes[held.rows]
    scores = np.vstack([np.zeros(len(codes)), outputs]).T if len(outputs) == 1 else outputs.T
    classes, shares = scores.shape[1], weights / weights.sum()
    # Platt's softened labels keep the slope finite where the classes do not overlap.
    counts = np.bincount(codes, sample.copies[held.rows], classes)
    doubt = 1 / (counts + 2.0)[codes, None]
    truth = np.where(codes[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1)) * shares[:, None]
    ridge, point = 1e-9 * np.eye(classes + 1), np.append(1.0, np.zeros(classes))
    if not counts.all():  # nothing says how likely a class that was never held out is, so hold the offsets at 0
        ridge[1:, 1:] *= 1e21

    def loss_at(point: Floats) -> tuple[float, Floats]:
        chances = probabilities(point[0] * scores + point[1:])
        return -float((truth * np.log(chances + 1e-300)).sum()), chances

    loss, chances = loss_at(point)
    for _ in range(50):  # Newton's method, on a convex loss
        weighted = chances * shares[:, None]
        centred = scores - (chances * scores).sum(axis=1, keepdims=True)
        gradient = np.append(((weighted - truth) * scores).sum(), (weighted - truth).sum(axis=0))
        hessian = ridge.copy()
        hessian[0, 0] += (weighted * centred * centred).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=0)
        hessian[1:, 1:] += np.diag(weighted.sum(axis=0)) - weighted.T @ chances
        step = np.linalg.solve(hessian, gradient)
        if point[0] - step[0] < LEAST_SLOPE:  # stop the slope at its bound, and solve for the offsets given that
            step[0] = point[0] - LEAST_SLOPE
            step[1:] = np.linalg.solve(hessian[1:, 1:], gradient[1:] - hessian[1:, 0] * step[0])
        while (trial := loss_at(point - step))[0] > loss + 1e-14 and np.abs(step).max() > 1e-12:
            step /= 2
        point, (loss, chances) = point - step, trial
        if gradient @ step < 1e-13:
            break
    return float(point[0]), point[2:] - point[1] if len(outputs) == 1 else point[1:] - point[1:].mean()
