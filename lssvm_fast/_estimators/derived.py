"""State that a model can work out again, such as its prepared support vectors or a warm start's factor.

There is one rule: a value is kept with the sources that it was built from, and is handed back only for equal sources.

Values live here, beside the models, so that copies, pickles and files never hold them. They go when the model does.
Comparing arrays would take as long as a prediction, so fitted arrays are read-only, and one that is still the same
object needs no comparison. Of any other array, a copy is kept to compare with.
"""

from collections.abc import Callable
from copy import copy
from operator import is_
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

Value = TypeVar("Value")


class _Kept(NamedTuple):
    sources: list[Any]
    value: Any


_kept: WeakKeyDictionary[Any, dict[str, _Kept]] = WeakKeyDictionary()


def _with_arrays(matrix: Any, change: Callable[[Any], Any]) -> Any:
    """A CSR matrix of the changed arrays themselves. Its constructor would make views of them."""
    matrix = copy(matrix.tocsr())
    matrix.data, matrix.indices, matrix.indptr = change(matrix.data), change(matrix.indices), change(matrix.indptr)
    return matrix


def frozen(value: Any) -> Any:
    """An array or a sparse matrix that only the model has, made read-only. Anything else is returned as it is."""
    if isinstance(value, np.ndarray):
        owner: Any = value
        while isinstance(owner, np.ndarray):
            owner.setflags(write=False)
            owner = owner.base
        return value.view()  # NumPy refuses to make a view of a read-only array writeable again
    return _with_arrays(value, frozen) if hasattr(value, "tocsr") else value


def _is_frozen(array: Any) -> bool:
    if array.base is None:
        return False
    while isinstance(array, np.ndarray):
        if array.flags.writeable:
            return False
        array = array.base
    return True


def _snapshot(source: Any) -> Any:
    """Something equal that nobody can change: the source itself, if that is so already."""
    if sparse.issparse(source):
        return _with_arrays(source, _snapshot)
    if isinstance(source, np.ndarray) and _is_frozen(source):
        return source
    is_array_like = isinstance(source, list | tuple) or (hasattr(source, "__array__") and not np.isscalar(source))
    return frozen(np.array(source)) if is_array_like else source


def _is_equal(snapshot: Any, source: Any) -> bool:
    if snapshot is source:
        return True
    if isinstance(snapshot, np.ndarray):
        return np.array_equal(snapshot, source)
    if sparse.issparse(snapshot):
        if not sparse.issparse(source) or snapshot.shape != source.shape:
            return False
        source = source.tocsr()
        return all(_is_equal(getattr(snapshot, part), getattr(source, part)) for part in ("data", "indices", "indptr"))
    return type(snapshot) is type(source) and bool(snapshot == source)


def _are_equal(snapshots: list[Any], sources: tuple[Any, ...]) -> bool:
    return all(map(is_, snapshots, sources)) or all(map(_is_equal, snapshots, sources))  # the first is far quicker


def derived(model: Any, name: str, build: Callable[..., Value], *sources: Any) -> Value:
    """`build(*sources)`, or what that gave last time if the sources are equal. `build` may read nothing else."""
    values = _kept.get(model)
    if values is None:
        values = _kept.setdefault(model, {})
    kept = values.get(name)
    if kept is None or not _are_equal(kept.sources, sources):
        del kept
        values.pop(name, None)  # before its successor takes memory
        snapshots = [_snapshot(source) for source in sources]
        kept = values[name] = _Kept(snapshots, build(*snapshots))
    return kept.value


def forget(model: Any, *names: str) -> None:
    """These values, or without names all of the model's."""
    if values := _kept.get(model):
        for name in names or list(values):
            values.pop(name, None)
