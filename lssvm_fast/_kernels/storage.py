"""Whether rows are better read as dense or as sparse, however the caller stores them."""

from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._validation import Floats, Rows, sparse_structure

SPARSE_DENSITY = 0.25  # a sparse term costs about twice a dense one, and packing more than that
LEAST_SPARSE_FEATURES = 32  # with fewer, the formula costs more than the terms that would be skipped
LEAST_SPARSE_VALUES = 20_000  # a smaller table gets the same answer, to the bit, however it is stored


def spacing(rows: int, count: int = 251) -> int:
    """The step that takes from `count` to twice as many. A prime count seldom falls in step with the data."""
    return max(1, rows // count)


def spaced_rows(X: Rows) -> Rows:
    return X[:: spacing(X.shape[0])].copy()


def suits_sparse(X: Rows) -> bool:
    """Whether skipping zeros is faster."""
    rows, features = X.shape
    if features < LEAST_SPARSE_FEATURES or rows * features < LEAST_SPARSE_VALUES:
        return False
    if sparse.issparse(X):
        return X.nnz < SPARSE_DENSITY * rows * features
    sample = X[:: max(1, rows // 61)]
    return bool(np.count_nonzero(sample) < SPARSE_DENSITY * sample.size)


def csr_parts(X: Rows) -> tuple[Floats, Any]:
    """The non-zero values, and (indices, row starts), as the compiled code takes them."""
    if not sparse.issparse(X):
        return _core.compress(X)
    return np.ascontiguousarray(X.data), sparse_structure(X)
