"""The one prediction path: sums of kernel values at the support vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.formula import Kernel
from lssvm_fast._kernels.linear import linear_weights
from lssvm_fast._kernels.matrix import make_operator
from lssvm_fast._kernels.operators import segment_products
from lssvm_fast._validation import Floats, Indices, Rows

BLOCK_VALUES = 2**21  # bounds the memory that a block of rows takes


def _dense(values: Any) -> Floats:
    return values.toarray() if sparse.issparse(values) else values


class Expansion:
    """Σ coef[t, j] · k(x, support vector j), summed apart over each segment of j between `bounds`.

    For a precomputed kernel, `support` gives the columns of X to read. For `centred`, see `linear_weights`.
    """

    def __init__(
        self,
        kernel: Kernel,
        vectors: Rows,
        support: Indices,
        coef: Floats,
        bounds: Indices | None = None,
        centred: bool = False,
    ) -> None:
        self._coef = np.ascontiguousarray(coef, np.float64)
        self._bounds = np.array([0, coef.shape[1]] if bounds is None else bounds, np.intp)
        self._kernel = kernel
        self._outputs = (len(self._bounds) - 1, len(coef))
        self._row_cost = self._outputs[0] * self._outputs[1]
        self._sums: Callable[[Rows], Floats]
        if not coef.shape[1]:
            self._sums = lambda X: np.zeros((*self._outputs, X.shape[0]))
        elif kernel.name == "precomputed":
            self._support, self._sums = support, self._precomputed_sums
            self._row_cost += len(support)
        elif kernel.name == "linear":
            self._weights, self._sums = linear_weights(vectors, self._coef, bounds, centred).T, self._linear_sums
        else:
            operator = make_operator(kernel, vectors)
            self._sums = lambda X: operator.cross_product(X, self._coef, self._bounds)
            self._row_cost += len(support) if kernel.name == "callable" else 0
            self._row_cost += operator.width

    def _precomputed_sums(self, K: Rows) -> Floats:
        if self._outputs[0] > 1:
            return segment_products(_dense(K[:, self._support]), self._coef, self._bounds)
        coef = np.zeros((K.shape[1], len(self._coef)))  # quicker than gathering the columns of K
        coef[self._support] = self._coef.T
        return (K @ coef).T[None]

    def _linear_sums(self, X: Rows) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.ascontiguousarray(_dense(X @ self._weights).T).reshape(*self._outputs, X.shape[0])

    def __call__(self, X: Rows, finish: Callable[[Floats], Any], clean: Callable[[Any], Rows] | None = None) -> Any:
        """`finish` turns one block's sums, of shape (segments, targets, rows), into results with a row each.

        `clean` converts and checks each block, so that a large X is never copied whole.
        """
        width = X.nnz // X.shape[0] if sparse.issparse(X) else X.size // len(X)
        height = max(64, BLOCK_VALUES // (self._row_cost + width))
        results = []
        for first in range(0, X.shape[0], height):
            block = X if X.shape[0] <= height else X[first : first + height]
            sums = self._sums(block if clean is None else clean(block))
            if not _core.all_finite(sums):
                raise ValueError(
                    f"The {self._kernel.name} kernel overflows on this X. Scale it as the training rows were."
                )
            results.append(finish(sums))
        return results[0] if len(results) == 1 else np.concatenate(results)
