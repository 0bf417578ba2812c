"""Training rows that are only ever read a block at a time, here or on Dask's workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from scipy import sparse

from lssvm_fast._kernels import suits_sparse
from lssvm_fast._lazy import lazy
from lssvm_fast._sparse.sizes import BLOCK_VALUES, block_rows
from lssvm_fast._validation import Floats, Indices, Rows, check_rows, check_some_weights

TAKEN_VALUES = 2**17
GLIMPSED_ROWS = 256  # of each chunk


@dataclass
class Block:
    """Unchecked slices of the data. Each is checked when it is first read."""

    first: int  # the number of its first row
    raw_X: Any
    y: Any
    raw_weights: Any

    @lazy
    def X(self) -> Rows:
        return check_rows(self.raw_X)

    @lazy
    def sample_weights(self) -> Floats:
        return check_some_weights(self.raw_weights, len(self.y))


class Summary(Protocol):
    def __add__(self, other: Self) -> Self: ...


Total = TypeVar("Total", bound=Summary)
Summarize = Callable[[Iterator[Block]], Total]


def total_of(parts: Iterator[Total]) -> Total:
    return reduce(lambda left, right: left + right, parts)


def as_rows(chunk: Any) -> Any:
    """A sparse chunk in the one format whose rows can be sliced."""
    return chunk.tocsr() if hasattr(chunk, "tocsr") else chunk


class LocalSource:
    """Arrays, memory maps or a CSR matrix."""

    copies_taken = 1  # of the rows that `take` is asked for, at its fullest

    def __init__(self, X: Any, y: Any, weights: Any, first: int = 0) -> None:
        self.X = as_rows(X)
        self.y = y
        self.weights = weights
        self.first = first  # the number of its first row

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    @property
    def row_values(self) -> int:
        if sparse.issparse(self.X) and suits_sparse(self.X):
            return 2 * (1 + self.X.nnz // self.X.shape[0])  # with their indices
        return self.X.shape[1]

    def _block(self, rows: slice | Indices, first: int) -> Block:
        X = None if self.X is None else self.X[rows]
        return Block(first, X, np.asarray(self.y[rows]), None if self.weights is None else self.weights[rows])

    def summarize(
        self, summary: Summarize[Total], width: int, block_values: int = BLOCK_VALUES, with_X: bool = True
    ) -> Total:
        """`summary` reduces blocks to one value. It makes about `width` numbers of each row."""
        source = LocalSource(None, self.y, self.weights, self.first)
        if with_X:
            source, width = self, width + self.row_values
        height = block_rows(block_values, width)
        tops = range(0, len(self.y), height)
        return summary(source._block(slice(top, top + height), self.first + top) for top in tops)

    def glimpse(self) -> Any:
        """Enough of y to tell whether its rows are in the same order as before."""
        return np.array(self.y[:: 1 + len(self.y) // GLIMPSED_ROWS])

    def take(self, rows: Indices) -> Block:
        """These rows, in this order. X is converted a few at a time, so that it is held only once."""
        rows = rows - self.first
        if sparse.issparse(self.X):
            return self._block(rows, 0)
        block = LocalSource(None, self.y, self.weights)._block(rows, 0)
        block.raw_X = np.empty((len(rows), self.X.shape[1]))
        height = 1 + TAKEN_VALUES // self.X.shape[1]
        for top in range(0, len(rows), height):
            block.raw_X[top : top + height] = check_rows(self.X[rows[top : top + height]])
        return block


def _is_same(first: Any, second: Any) -> bool:
    """Workers on different CPUs may round differently."""
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, atol=0, equal_nan=True)


class DaskSource:
    """Each chunk is a LocalSource on some worker. Only summaries and samples travel."""

    copies_taken = 3  # as they arrive, joined, and put in order

    def __init__(self, X: Any, y: Any, weights: Any) -> None:
        import dask
        from dask import array

        X = X.rechunk({1: -1})

        def chunks_of(values: Any) -> Any:
            if values is None:
                return [None] * X.numblocks[0]
            chunks = (X.chunks[0], *values.shape[1:])
            chunked = values.rechunk(chunks) if is_dask(values) else array.from_array(values, chunks)
            # Optimised apart, X and y would each read their common source again.
            return chunked.to_delayed(optimize_graph=False).ravel()

        self.shape = X.shape
        self.row_values = X.shape[1]
        self._bounds = np.cumsum([0, *X.chunks[0]])
        rest = list(zip(chunks_of(y), chunks_of(weights), self._bounds[:-1].tolist(), strict=True))
        self._chunks = [dask.delayed(LocalSource)(chunk, *part) for chunk, part in zip(chunks_of(X), rest, strict=True)]
        self._label_chunks = [dask.delayed(LocalSource)(None, *part) for part in rest]
        self._glimpses: dict[int, Any] = {}

    def _compute(self, results: Any, chunks: dict[int, Any]) -> Any:
        """Each pass counts on the same rows in the same places, and X and y may not even come from the same read."""
        import dask

        results, glimpses = dask.compute(results, {number: chunk.glimpse() for number, chunk in chunks.items()})
        for number, glimpse in glimpses.items():
            if not _is_same(self._glimpses.setdefault(number, glimpse), glimpse):
                raise ValueError(
                    "y gave its rows in another order when it was read again, so they cannot be matched with those of "
                    "X. Call persist() on their common source, before X and y are cut from it."
                )
        return results

    def summarize(
        self, summary: Summarize[Total], width: int, block_values: int = BLOCK_VALUES, with_X: bool = True
    ) -> Total:
        every_chunk = self._chunks if with_X else self._label_chunks
        chunks = {number: every_chunk[number] for number in np.flatnonzero(np.diff(self._bounds)).tolist()}
        parts = [chunk.summarize(summary, width, block_values, with_X) for chunk in chunks.values()]
        while len(parts) > 1:  # a fixed tree, so that the sums do not depend on which worker was first
            parts = [total_of(iter(parts[first : first + 2])) for first in range(0, len(parts), 2)]
        return self._compute(parts[0], chunks)

    def take(self, rows: Indices) -> Block:
        rising = np.sort(rows)
        shares = np.split(rising, rising.searchsorted(self._bounds[1:-1]))
        chunks = {number: self._chunks[number] for number, own in enumerate(shares) if len(own)}
        blocks = self._compute([chunk.take(shares[number]) for number, chunk in chunks.items()], chunks)
        parts = [block.X for block in blocks]
        X = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        y = np.concatenate([block.y for block in blocks])
        weights = np.concatenate([block.sample_weights for block in blocks])
        order = rising.searchsorted(rows)
        return Block(0, X[order], y[order], weights[order])


Source = LocalSource | DaskSource


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask.array")


def is_dask_frame(values: Any) -> bool:
    """Or a Dask series."""
    return hasattr(type(values), "to_dask_array")
