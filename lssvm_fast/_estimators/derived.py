"""State that a model can work out again, such as its prepared support vectors or a warm start's factor.

There is one rule: a value is kept with the sources that it was built from, and is handed back only for equal sources.

Values live here, beside the models, so that copies, pickles and files never hold them. They go when the model does.
Comparing arrays would take as long as a prediction, so fitted arrays are read-only, and one that is still the same
object needs no comparison. Of any other array, a copy is kept to compare with.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

Value = TypeVar("Value")


class _Kept(NamedTuple):
    sources: list[Any]
    value: Any


_kept: WeakKeyDictionary[Any, dict[str, _Kept]] = WeakKeyDictionary()


def _arrays_of(matrix: Any) -> tuple[Any, ...]:
    return matrix.data, matrix.indices, matrix.indptr


def freeze(value: Any) -> None:
    """Make an array or a CSR matrix read-only, with any array that it is a view of. It must be the model's own."""
    for array in _arrays_of(value) if getattr(value, "format", None) == "csr" else (value,):
        while isinstance(array, np.ndarray):
            array.flags.writeable = False
            array = array.base


def _is_frozen(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        if array.flags.writeable:
            return False
        array = array.base
    return True


def _snapshot(source: Any) -> Any:
    """Something equal that nobody can change."""
    if sparse.issparse(source):
        source = source.tocsr()
        return sparse.csr_array(tuple(map(_snapshot, _arrays_of(source))), source.shape)
    if isinstance(source, list) or (isinstance(source, np.ndarray) and not _is_frozen(source)):
        source = np.array(source)
        freeze(source)
    return source


def _is_same(snapshot: Any, source: Any) -> bool:
    if isinstance(snapshot, np.ndarray):
        return _is_frozen(source) if snapshot is source else np.array_equal(snapshot, source)
    if snapshot is source:
        return True
    if sparse.issparse(snapshot):
        if not sparse.issparse(source) or snapshot.shape != source.shape:
            return False
        return all(map(_is_same, _arrays_of(snapshot), _arrays_of(source.tocsr())))
    return type(snapshot) is type(source) and bool(snapshot == source)


def derived(model: Any, name: str, build: Callable[..., Value], *sources: Any) -> Value:
    """`build(*sources)`, or what that gave last time if the sources are equal. `build` may read nothing else."""
    values = _kept.get(model)
    if values is None:
        values = _kept.setdefault(model, {})
    kept = values.get(name)
    if kept is None or not all(map(_is_same, kept.sources, sources)):
        del kept
        values.pop(name, None)  # before its successor takes memory
        snapshots = [_snapshot(source) for source in sources]
        kept = values[name] = _Kept(snapshots, build(*snapshots))
    return kept.value


def forget(model: Any, *names: str) -> None:
    """These values, or without names all of the model's."""
    values = _kept.get(model, {})
    for name in names or list(values):
        values.pop(name, None)
