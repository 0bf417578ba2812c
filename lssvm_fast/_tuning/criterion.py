"""How good a set of held-out outputs is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

Scorer = Callable[[Sample, HeldOut], float]


@dataclass(frozen=True)
class Criterion:
    """The weighted mean squared error, with each target in units of its `target_scales`; and the caller's score."""

    target_scales: Floats
    unit: float = 1.0  # of the error, as the default score reports it
    scorer: Scorer | None = None

    @staticmethod
    def of(sample: Sample, scorer: Scorer | None) -> "Criterion":
        """A classifier's targets are ±1 already. A regressor's count in units of their own spreads."""
        if sample.has_labels:
            return Criterion(np.ones(len(sample.targets)), 1.0, scorer)
        spreads = np.where(sample.spreads > 0, sample.spreads, 1.0)
        return Criterion(spreads, float(spreads[0]) if len(spreads) == 1 else 1.0, scorer)

    def errors(self, sample: Sample, held: HeldOut) -> Floats:
        """Of each target."""
        truth = sample.targets if held.rows is sample.every_row else sample.targets[:, held.rows]
        errors = truth - held.outputs
        errors /= self.target_scales[:, None]
        return np.einsum("tr,tr,r->t", errors, errors, held.weights) / held.weights.sum()

    def error(self, sample: Sample, held: HeldOut) -> float:
        error = float(self.errors(sample, held).sum()) / len(held.outputs)
        return error if math.isfinite(error) else math.inf

    def score(self, sample: Sample, held: HeldOut, error: float) -> float:
        """Greater is better. A scorer may refuse some outputs, as a logarithm does negative ones, by a ValueError."""
        if self.scorer is None or error == math.inf:
            return -error * self.unit * self.unit
        score = self.scorer(sample, held)
        return -math.inf if math.isnan(score) else score
