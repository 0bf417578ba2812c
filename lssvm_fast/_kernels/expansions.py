"""The one prediction path: sums of kernel values at the support vectors."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.operators import SINGLE_ROUNDING, KernelOperator, segment_products
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Indices, Rows, dense

BLOCK_VALUES = 2**21  # bounds the memory that a block of rows takes
CENTRED_VALUES = 2**18  # of the support vectors, that are copied at once
ZERO_SUM = 1e-9  # of the coefficients' sizes: more than any solver's rounding, so the caller has replaced them
LEAST_ROWS = 16  # in a block: one vector of float32 lanes
MOST_LABEL_ERROR = 0.1  # beside margins at ±1. With more, so many rows are in doubt that float32 saves nothing

# From sums, and a bound on the error of each segment's and target's: for each row, whether its label could be wrong.
Doubts: TypeAlias = Callable[[Floats, Floats], Any]


def is_sign_in_doubt(outputs: Floats, errors: Floats) -> Any:
    """For each column of outputs, whether its errors could turn any of them round. NaN is in doubt too."""
    return ~(np.abs(outputs) > errors).all(axis=0)


class Expansion:
    """Σ coef[t, j] · k(x, support vector j), summed apart over each segment of j between `bounds`.

    This class is the sum of no support vectors. Each subclass has its own way to the kernel's values.
    """

    def __init__(self, kernel_name: str, coef: Floats, bounds: Indices | None, values_per_row: int = 0) -> None:
        self._kernel_name = kernel_name
        self._coef = np.ascontiguousarray(coef, np.float64)
        self._bounds = np.array([0, coef.shape[1]] if bounds is None else bounds, np.intp)
        self._segments = len(self._bounds) - 1
        self._values_per_row = self._segments * len(coef) + values_per_row

    def _sums(self, X: Rows) -> Floats:
        return np.zeros((self._segments, len(self._coef), X.shape[0]))

    def _sums_for_labels(self, X: Rows, doubts: Doubts) -> Floats:
        return self._sums(X)

    def __call__(
        self,
        X: Rows,
        finish: Callable[[Floats], Any],
        clean: Callable[[Any], Rows] | None = None,
        doubts: Doubts | None = None,
    ) -> Any:
        """`finish` turns one block's sums, of shape (segments, targets, rows), into results with a row each.

        `clean` converts and checks each block, so that a large X is never copied whole. With `doubts`, the sums need
        only be good enough to give the labels that float64's would.
        """
        rows = X.shape[0]
        height = max(LEAST_ROWS, BLOCK_VALUES // (self._values_per_row + X.size // rows))
        results = []
        for top in range(0, rows, height):
            block = X if rows <= height else X[top : top + height]
            if clean is not None:
                block = clean(block)
            sums = self._sums(block) if doubts is None else self._sums_for_labels(block, doubts)
            if not _core.all_finite(sums):
                raise ValueError(
                    f"The {self._kernel_name} kernel overflows on this X. Scale it as the training rows were."
                )
            results.append(finish(sums))
        return results[0] if len(results) == 1 else np.concatenate(results)


class OperatorExpansion(Expansion):
    def __init__(self, kernel_name: str, operator: KernelOperator, coef: Floats, bounds: Indices | None) -> None:
        super().__init__(kernel_name, coef, bounds, operator.values_per_row)
        self._operator = operator

    def _sums(self, X: Rows) -> Floats:
        return self._operator.cross_product(X, self._coef, self._bounds)

    @lazy
    def _sizes(self) -> Floats:
        """‖coef‖₁ for each segment and target. The least normal float32 is added to each, for those that underflow."""
        sizes = np.abs(self._coef) + float(np.finfo(np.float32).smallest_normal) / SINGLE_ROUNDING
        return np.stack([sizes[:, first:stop].sum(axis=1) for first, stop in pairwise(self._bounds)])

    @lazy
    def _most_error(self) -> float:
        return MOST_LABEL_ERROR / float(self._sizes.max())

    def _sums_for_labels(self, X: Rows, doubts: Doubts) -> Floats:
        rough = self._operator.rough_cross_product(X, self._coef, self._bounds, self._most_error)
        if rough is None:
            return self._sums(X)
        rows = np.flatnonzero(doubts(rough.sums, rough.error * self._sizes))
        if len(rows):
            rough.sums[:, :, rows] = self._sums(X[rows])
        return rough.sums


class PrecomputedExpansion(Expansion):
    """X holds the kernel's values at all of the training rows, of which `support` are wanted."""

    def __init__(self, kernel_name: str, support: Indices, coef: Floats, bounds: Indices | None) -> None:
        super().__init__(kernel_name, coef, bounds, len(support))
        self._support = support

    def _sums(self, X: Rows) -> Floats:
        if self._segments > 1:
            return segment_products(dense(X[:, self._support]), self._coef, self._bounds)
        coef = np.zeros((X.shape[1], len(self._coef)))  # quicker than gathering the columns of X
        coef[self._support] = self._coef.T
        return (X @ coef).T[None]


class LinearExpansion(Expansion):
    """xᵀ Σ coef · vector, whose sum is taken once."""

    def __init__(self, kernel_name: str, weights: Any, coef: Floats, bounds: Indices | None) -> None:
        super().__init__(kernel_name, coef, bounds)
        self._weights = weights.T.tocsr() if sparse.issparse(weights) else np.ascontiguousarray(weights.T)  # as @ reads

    def _sums(self, X: Rows) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = dense(X @ self._weights).T
        return np.ascontiguousarray(sums).reshape(self._segments, len(self._coef), X.shape[0])


def _centred_sum(vectors: Rows, coef: Floats, centre: Floats) -> Floats:
    total = np.zeros((len(coef), len(centre)))
    height = 1 + CENTRED_VALUES // len(centre)
    for top in range(0, vectors.shape[0], height):
        total += coef[:, top : top + height] @ (dense(vectors[top : top + height]) - centre)
    return total


def origin_of_sums(
    vectors: Rows, coef: Floats, bounds: Indices | None, transform: InputTransform, centred: bool
) -> Floats | None:
    """`centred` is for coefficients that sum to 0 over each problem, on vectors with a large offset.

    See `Linear.with_origin`. Only sums over a whole problem then mean anything.
    """
    sums = coef.sum(axis=1 if bounds is None else None)
    if centred and vectors.shape[0] and (np.abs(sums) <= ZERO_SUM * np.abs(coef).sum()).all():
        return np.asarray(vectors.mean(axis=0)).ravel()
    return transform.origin


def linear_weights(
    vectors: Rows, coef: Floats, bounds: Indices | None, transform: InputTransform, centred: bool
) -> Any:
    """Σ coef[t, j] · vector j, a row for each segment and target. Several segments of sparse vectors stay sparse."""
    parts = [(vectors, coef)]
    if bounds is not None:
        parts = [(vectors[first:stop], coef[:, first:stop]) for first, stop in pairwise(bounds)]
    origin = origin_of_sums(vectors, coef, bounds, transform, centred)
    if origin is not None:
        weights = np.vstack([_centred_sum(*part, origin) for part in parts])
    elif bounds is not None and sparse.issparse(vectors):
        return sparse.vstack([sparse.csr_array(own) @ sparse.csr_array(rows) for rows, own in parts], "csr")
    else:
        weights = np.vstack([(rows.T @ own.T).T for rows, own in parts])
    return weights if transform.scales is None else weights * transform.scales**2
