"""Checks of arguments. Plain arrays of finite numbers take a fast path; all else goes through scikit-learn."""

import math
from collections.abc import Callable, Collection
from copy import copy
from numbers import Integral, Real
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from lssvm_fast import _core

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Hashes: TypeAlias = NDArray[np.uint64]
Rows: TypeAlias = Any  # a C-contiguous float64 array, or a canonical float64 csr_array


ALMOST_ZERO = 1e-290  # keeps a quotient or a logarithm finite, and is still a normal number after some scaling
UNLIMITED = 2**62  # a count that is never reached, and that C can still hold
BLOCK_VALUES = 2**18  # of X that are converted, or made dense, at once
FRAME_BLOCKS = 64  # at most, since slicing a wide frame is slow
ASYMMETRY = 1e-5  # of the largest entry: what a kernel that was computed in float32 can show


all_finite, extremes = _core.all_finite, _core.extremes
matching_stretches, STRETCH = _core.matching_stretches, _core.STRETCH


def dense(values: Any) -> Any:
    return values.toarray() if sparse.issparse(values) else values


def copied(X: Rows) -> Rows:
    return X.copy() if X.size < BLOCK_VALUES or sparse.issparse(X) else _core.copy_of(X)


def rows_at(X: Rows, index: Indices) -> Rows:
    return X[index] if sparse.issparse(X) else X.take(index, axis=0)  # several times as quick as indexing


def bytes_of(X: Rows) -> int:
    return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes


def _cleaned(values: Any, dimensions: Collection[int]) -> Floats | None:
    """A plain array of finite numbers as C-contiguous float64. None for all else."""
    if type(values) not in (np.ndarray, np.memmap) or values.ndim not in dimensions or not values.size:
        return None
    if values.dtype.kind not in "biuf" or values.itemsize > 8 or not values.flags.aligned:
        return None
    values = np.asarray(values, np.float64, order="C")
    return values if all_finite(values) else None


def _is_clean_csr(X: Any) -> bool:
    return (
        X.format == "csr"
        and X.ndim == 2
        and X.indices.shape == X.data.shape
        and _cleaned(X.data, (1,)) is X.data
        and X.indices.dtype == X.indptr.dtype
        and X.indices.flags.c_contiguous
        and X.indptr.flags.c_contiguous
        and _core.is_canonical(X.indices, X.indptr, *X.shape)
    )


@np.errstate(all="ignore")
def _converted(values: Any, name: str, **options: Any) -> Any:
    try:
        return check_array(values, dtype=np.float64, input_name=name, **options)
    except (ValueError, TypeError) as error:
        bad = [repr(column) for column in getattr(values, "columns", ()) if not _is_numeric(values[column])]
        if bad:
            raise ValueError(
                f"{name} must hold finite numbers, but these columns have text, dates, NaN or infinity: "
                f"{', '.join(bad[:10])}. Encode or impute them first, "
                "or use AutoLSSVMRegressor or AutoLSSVMClassifier."
            ) from None
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{name} is not valid: {error}") from None


def _is_numeric(column: Any) -> bool:
    try:
        values = np.asarray(column)
        return values.dtype.kind not in "Mmc" and bool(np.isfinite(values.astype(np.float64)).all())
    except (ValueError, TypeError):
        return False


def check_floats(values: Any, name: str, dimensions: Collection[int] = (1, 2)) -> Floats:
    """A finite, non-empty, dense array."""
    if (clean := _cleaned(values, dimensions)) is not None:
        return clean
    if np.isscalar(values) or values is None or getattr(values, "ndim", 1) == 0:
        raise ValueError(f"{name} must be an array, not {values!r}.")
    values = _converted(dense(values), name, ensure_2d=False, order="C")
    if values.ndim not in dimensions:
        allowed = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} must have {allowed} dimension(s), but its shape is {values.shape}.")
    return np.require(values, requirements=["C", "A", "E"])


def _cleaned_frame(X: Any) -> Floats | None:
    """A block at a time, since a frame's own conversion gives columns, which would have to be copied again."""
    if len(X.shape) != 2 or math.prod(X.shape) <= BLOCK_VALUES:
        return _cleaned(np.asarray(X), (2,))
    rows = np.empty(X.shape)
    height = max(BLOCK_VALUES // X.shape[1], len(X) // FRAME_BLOCKS) + 1
    for top in range(0, len(X), height):
        block = np.asarray(X[top : top + height])
        if block.dtype.kind not in "biuf":
            return None
        rows[top : top + height] = block
    return rows if all_finite(rows) else None


def check_rows(X: Any, name: str = "X") -> Rows:
    """A table of features. The caller's sparse matrix is never sorted or summed in place."""
    if (clean := _cleaned(X, (2,))) is not None:
        return clean
    if hasattr(X, "columns") and (clean := _cleaned_frame(X)) is not None:
        return clean
    if not sparse.issparse(X):
        return np.require(_converted(X, name, order="C"), requirements=["C", "A", "E"])
    if X.shape[-1] >= 2**31:
        raise ValueError(f"{name} has {X.shape[-1]} features, and the limit is 2**31 - 1.")
    if _is_clean_csr(X):
        return X if type(X) is sparse.csr_array else sparse.csr_array(X)
    try:
        X = X.copy() if X.format == "csr" else copy(X)  # other formats get new arrays when they are converted
        if hasattr(X, "check_format"):
            X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    X = sparse.csr_array(_converted(X, name, accept_sparse="csr"))
    X.has_sorted_indices = X.has_canonical_format = False  # the flags can be stale
    X.sum_duplicates()
    return X


def sparse_structure(X: Rows) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Its indices and row starts, as the compiled code takes them."""
    return np.ascontiguousarray(X.indices, np.int32), np.ascontiguousarray(X.indptr, np.int64)


def row_hashes(X: Rows, first_column: int = 0) -> Hashes:
    """Of each row's values, however they are stored. Among a million rows, two collide once in 30 million tables.

    The hashes of two tables side by side are the sums of theirs, if the second's columns are numbered on.
    """
    if sparse.issparse(X):
        return _core.row_hashes(X.shape, np.ascontiguousarray(X.data), sparse_structure(X), first_column)
    return _core.row_hashes(X.shape, np.ascontiguousarray(X), None, first_column)


def check_symmetric(matrix: Any, name: str) -> Floats:
    """A square matrix that is symmetric to about float32's rounding."""
    matrix = check_floats(matrix, name, (2,))
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {matrix.shape}.")
    largest, asymmetry = _core.size_and_asymmetry(matrix)
    if asymmetry > ASYMMETRY * largest:
        raise ValueError(f"{name} must be symmetric, but an entry differs from its mirror image by {asymmetry:.3g}.")
    return matrix


def check_length(values: Any, name: str, length: int, other: str) -> None:
    if values.shape[0] != length:
        raise ValueError(f"{name} and {other} have inconsistent numbers of samples: {values.shape[0]} and {length}.")


def refuse_zero_weights() -> NoReturn:
    raise ValueError(
        "Invalid input - all samples have zero or negative weights. sample_weight must have a positive one."
    )


def check_some_weights(sample_weight: Any, rows: int) -> Floats:
    """Those of a part of the rows, which may all be 0."""
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    weights = check_floats(sample_weight, "sample_weight", (1,))
    check_length(weights, "sample_weight", rows, "X")
    if weights.min() < 0:
        if weights.max() <= 0:
            refuse_zero_weights()
        raise ValueError("sample_weight has negative values.")
    return weights


def check_weights(sample_weight: Any, rows: int) -> Floats:
    weights = check_some_weights(sample_weight, rows)
    if sample_weight is not None and not weights.any():
        refuse_zero_weights()
    return weights


def check_number(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf, *, closed: bool = False, finite: bool = True
) -> float:
    """A real number above `low` (or equal to it, if `closed`) and at most `high`."""
    # Testing for the plain type first spares small fits the slow test for the abstract one.
    if (type(value) is float or isinstance(value, Real)) and not isinstance(value, bool):
        number = float(value)
        is_high_enough = low <= number if closed else low < number
        if is_high_enough and number <= high and (math.isfinite(number) or not finite):
            return number
    relation = "of at least" if closed else "above"
    lower = "" if low == -math.inf else f" {relation} {low:g}"
    upper = "" if high == math.inf else f" and at most {high:g}"
    raise ValueError(f"{name} must be a {'finite ' * finite}number{lower}{upper}, not {value!r}.")


def check_count(value: Any, name: str, low: int = 1, high: int = UNLIMITED) -> int:
    is_whole = (type(value) is int or isinstance(value, Integral)) and not isinstance(value, bool)
    if not is_whole or not low <= int(value) <= high:
        upper = f" and at most {high}" if high < UNLIMITED else ""
        raise ValueError(f"{name} must be a whole number of at least {low}{upper}, not {value!r}.")
    return int(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_ | int):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_callback(callback: Callable[[Floats], object] | None) -> Callable[[Floats], object] | None:
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be callable or None, not {callback!r}.")
    return callback
