"""Python values as JSON and a list of plain arrays. Anything but JSON's own types is an object with one key."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import model_selection

from lssvm_fast._validation import check_rows

ARRAY_KINDS = "biufUSMm"
SPLITTERS = (
    "GroupKFold", "GroupShuffleSplit", "KFold", "LeaveOneGroupOut", "LeaveOneOut", "LeavePGroupsOut", "LeavePOut",
    "PredefinedSplit", "RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit", "StratifiedGroupKFold",
    "StratifiedKFold", "StratifiedShuffleSplit", "TimeSeriesSplit",
)  # fmt: skip


def encode(value: Any, arrays: list[Any]) -> Any:
    """Raises TypeError, with the type's name, for what the format cannot hold."""

    def each(values: Any) -> list[Any]:
        return [encode(item, arrays) for item in values]

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if not isinstance(value, np.ndarray) and hasattr(value, "__array__"):  # such as a pandas Series
        value = np.asarray(value)
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if type(value) in (list, range):
        return each(value)
    if type(value) is tuple:
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(item) for item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
        number = next((number for number, array in enumerate(arrays) if array is value), len(arrays))
        arrays[number : number + 1] = [value]  # an array that stands in several places is written once
        return {"array": number}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT" and value.ndim == 1:
        return {"objects": each(value)}
    if type(value) in (sparse.csr_array, sparse.csr_matrix):
        return {type(value).__name__: each([value.data, value.indices, value.indptr, value.shape])}
    if (name := type(value).__name__) in SPLITTERS and type(value) is getattr(model_selection, name):
        state = vars(value) | getattr(value, "cvargs", {})
        return {"splitter": each([name, {key: state[key] for key in inspect.signature(type(value)).parameters}])}
    raise TypeError("a callable" if callable(value) else f"a {type(value).__name__}")


def _sparse(kind: Any, data: Any, indices: Any, starts: Any, shape: Any) -> Any:
    matrix = kind((data, indices, starts), shape)
    if data.dtype != np.float64 or indices.dtype.kind != "i" or starts.dtype.kind != "i":
        raise ValueError("a sparse matrix has the wrong types")
    if min(shape):
        check_rows(matrix, "a sparse matrix")
    return matrix


def decode(value: Any, array_at: Callable[[int], Any]) -> Any:
    if isinstance(value, list):
        return [decode(item, array_at) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    match tag, decode(content, array_at):
        case "float", str(text):
            return float(text)
        case "array", int(number):
            return array_at(number)
        case "tuple", list(items):
            return tuple(items)
        case "dict", list(items):
            return dict(items)
        case "objects", list(items):
            return np.fromiter(items, object, len(items))
        case "csr_array" | "csr_matrix", list(parts):
            return _sparse(getattr(sparse, tag), *parts)
        case "splitter", [name, dict(parameters)] if name in SPLITTERS:
            return getattr(model_selection, name)(**parameters)
    raise ValueError(f"it has a value of unknown kind {tag!r}")
