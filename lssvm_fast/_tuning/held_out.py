"""An LS-SVM's outputs on rows that it was not trained on, from one factorisation.

Let H be the inverse of the system, so that α = H y. Leaving out the rows E leaves them the errors H[E, E]⁻¹ α[E].
With Z⁻¹ = R Rᵀ and η = Z⁻¹ 1, H is R Rᵀ − η ηᵀ / s, where s is 1ᵀη for a free bias, 1 + 1ᵀη for a penalised one,
and infinite for none.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._tuning.sample import Fold, Sample
from lssvm_fast._validation import Floats, Indices

BYTES_PER_ENTRY = 24  # the factor, its inverse, and rows gathered from that


@dataclass(frozen=True)
class HeldOut:
    rows: Indices  # the test rows of each fold in turn
    outputs: Floats  # a row for each target
    weights: Floats
    coef: Floats | None = None  # of the model on all rows, where that came free


def bias_term(total: float, bias: str) -> float:
    """1 / s, given 1ᵀη."""
    return 0.0 if bias == "none" else 1 / (total + (bias == "penalized"))


def one_out_divisors(diagonal: Floats, ridge: Floats, copies: Floats) -> Floats:
    """α over this is the error of one of a row's copies, when the others stay. `diagonal` is H's."""
    return (diagonal + (copies - 1) / ridge) / copies


class Solved:
    """The LS-SVM on some rows, with its inverse."""

    def __init__(
        self, matrix: _core.SymmetricMatrix, ridge: Floats, targets: Floats, bias: str, definite: bool
    ) -> None:
        matrix.add_diagonal(ridge)
        spare = None if definite or matrix.array.itemsize == 4 else matrix.copy()
        self.factor, self._inverse = matrix, None
        right_sides = np.concatenate([targets, np.ones((1, matrix.size))])
        if _core.factorize(matrix):
            solved = _core.CholeskySolve(matrix)(right_sides)
        elif spare is None:
            raise np.linalg.LinAlgError("The system is singular to rounding.")
        else:
            self._inverse = np.linalg.inv(spare.to_array())
            solved = right_sides @ self._inverse
        self._eta, self._share = solved[-1], bias_term(solved[-1].sum(), bias)
        self.intercepts = solved[:-1].sum(axis=1) * self._share
        self.coef = solved[:-1] - self.intercepts[:, None] * self._eta

    @property
    def is_definite(self) -> bool:
        return self._inverse is None

    @cached_property
    def _root(self) -> _core.Matrix:
        return _core.inverse_root(self.factor)

    def diagonal(self) -> Floats:
        """Of H."""
        diagonal = self._root.squared_norms() if self._inverse is None else self._inverse.diagonal()
        return diagonal - self._share * self._eta**2

    def block(self, rows: Indices) -> Floats:
        """H[rows, rows]."""
        if self._inverse is not None:
            block = self._inverse[np.ix_(rows, rows)]
        elif len(part := self._root.array[rows // 64, rows.min() : self.factor.size, rows % 64]) < 128:
            block = part @ part.T
        else:
            square = _core.SymmetricMatrix.zeros(len(rows))
            square.add_outer(_core.Matrix.from_array(part))
            block = square.to_array()
        return block - self._share * np.outer(self._eta[rows], self._eta[rows])


class _Folds:
    """Each fold by the cheapest way that suits it."""

    def __init__(self, operator: KernelOperator, sample: Sample, targets: Floats, C: float, bias: str) -> None:
        self.operator, self.size, self.targets, self.bias = operator, sample.size, targets, bias
        self.ridge = 1 / (C * sample.weights)

    def solved(self, index: Indices | None = None, single: bool = False) -> Solved:
        ridge, targets = (self.ridge, self.targets) if index is None else (self.ridge[index], self.targets[:, index])
        return Solved(
            self.operator.triangle(single, index), ridge, targets, self.bias, self.operator.kernel.is_definite
        )

    @cached_property
    def whole(self) -> Solved:
        return self.solved()

    @cached_property
    def _forward(self) -> tuple[Floats, Floats]:
        factor = self.whole.factor
        right_sides = np.concatenate([self.targets, np.ones((1, self.size))])
        return factor.to_array(), _core.CholeskySolve(factor, backward=False)(right_sides)

    def _after_prefix(self, test: Indices, count: int) -> Floats:
        """The factor of the first rows is the corner of the whole factor, whose later rows hold their kernel."""
        factor, forward = self._forward
        forward = forward[:, :count]
        outputs, totals = forward @ factor[test, :count].T, forward @ forward[-1]
        intercepts = totals[:-1, None] * bias_term(totals[-1], self.bias)
        return outputs[:-1] + intercepts * (1 - outputs[-1])

    def outputs(self, fold: Fold) -> Floats:
        test, train = fold.test, fold.train
        if train is None and 5 * len(test) <= self.size + 5:
            return self.targets[:, test] - np.linalg.solve(self.whole.block(test), self.whole.coef[:, test].T).T
        train = fold.training_rows(self.size)
        if test.min() >= len(train) and np.array_equal(train, np.arange(len(train))) and self.whole.is_definite:
            return self._after_prefix(test, len(train))
        fitted, coef = self.solved(train), np.zeros(self.targets.shape)
        np.add.at(coef.T, train, fitted.coef.T)
        return self.operator.product()(coef)[:, test] + fitted.intercepts[:, None]


def held_out(operator: KernelOperator, sample: Sample, C: float, bias: str, single: bool = False) -> HeldOut:
    """Only leave-one-out can be `single`. Raises LinAlgError where the system is singular."""
    targets, means, scales = _core.normalize_rows(
        sample.targets, sample.weights / sample.weights.sum() if bias == "free" else None
    )
    folds = _Folds(operator, sample, targets, C, bias)
    if sample.folds is None:
        whole = folds.solved(None, single)
        errors = whole.coef / one_out_divisors(whole.diagonal(), folds.ridge, sample.copies)
        rows, outputs, coef = np.arange(sample.size), targets - errors, whole.coef
    else:
        rows = np.concatenate([fold.test for fold in sample.folds])
        outputs = np.hstack([folds.outputs(fold) for fold in sample.folds])
        coef = folds.whole.coef if "whole" in folds.__dict__ else None
    outputs = outputs * scales[:, None] + means[:, None]
    return HeldOut(rows, outputs, sample.weights[rows], None if coef is None else coef * scales[:, None])
