"""A sparse LS-SVM from a source of rows: survey them, choose on a sample, and solve on them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._linalg import Cholesky
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._sparse.draw import Draw
from lssvm_fast._sparse.normal_equations import Sums, solve_whitened, sums_over, whitener_of
from lssvm_fast._sparse.selection import Selector
from lssvm_fast._sparse.sizes import ADVICE, Request, Shape, choose_sizes, thread_bytes
from lssvm_fast._sparse.sources import Block, LocalSource, Source
from lssvm_fast._sparse.survey import Encode, Moments, Survey, survey
from lssvm_fast._validation import Floats, Indices, Rows, refuse_zero_weights

LARGEST_TARGET = 1e150  # whose square is finite
SURVEY_VALUES = 8  # that the survey makes for each row, beside its targets: weights, numbers, hashes and priorities


class Summed(NamedTuple):
    """Support vectors, and all that the solve needs of the rows."""

    kernel: Kernel
    chosen: Indices  # places in the draw
    whitener: Cholesky
    sums: Sums


class SparseFit(NamedTuple):
    kernel: Kernel
    support: Indices
    vectors: Rows
    coef: Floats
    intercepts: Floats
    error_path: Floats


@dataclass(frozen=True)
class _Normalized:
    """An `Encode` whose targets are centred and of size about 1."""

    encode: Encode
    centres: Floats
    scale: float

    @staticmethod
    def of(encode: Encode, moments: Moments, bias: str) -> "_Normalized":
        centres = moments.means if bias == "free" else np.zeros(len(moments.means))
        with np.errstate(over="ignore"):
            scale = float((np.sqrt(moments.variances) + np.abs(moments.means - centres)).max()) or 1.0
        if not scale < LARGEST_TARGET:
            raise ValueError("The squares of y overflow. Scale it first.")
        return _Normalized(encode, centres, scale)

    def __call__(self, block: Block) -> tuple[Floats, Floats]:
        targets, weights = self.encode(block)
        return self.applied(np.where(weights > 0, targets, self.centres[:, None])), weights

    def applied(self, targets: Floats) -> Floats:
        return (targets - self.centres[:, None]) / self.scale

    def restored(self, outputs: Floats) -> Floats:
        return outputs * self.scale + self.centres[:, None]


def _whitened_sums(
    blocks: Iterator[Block],
    encode: Encode,
    kernel: Kernel,
    vectors: Rows,
    whitener: Cholesky,
    progress: Progress,
    rows: int,
) -> Sums:
    """The whitener is sent to each worker. Factored again on another CPU, it could round differently."""

    def parts() -> Iterator[tuple[Rows, Floats, Floats]]:
        for block in blocks:
            progress.show(block.first / rows, f"row {block.first:,}")
            yield block.X, *encode(block)

    return sums_over(parts(), kernel.operator(vectors), whitener)


class Trainer:
    """The steps of a fit. Making one is the first: it surveys the rows, and draws some."""

    def __init__(self, source: Source, shape: Shape, encode: Encode, request: Request, progress: Progress) -> None:
        self.request = request
        self.sizes = choose_sizes(request, shape)
        self._source = source
        self._shape = shape
        self._progress = progress

        first_pass = partial(survey, encode=encode, room=self.sizes.drawn_rows, seed=request.seed)
        self.survey: Survey = source.summarize(first_pass, 3 * shape.targets + SURVEY_VALUES, self.sizes.block_values)
        if not self.survey.count:
            refuse_zero_weights()
        self.normalized = _Normalized.of(encode, self.survey.targets, request.bias)

        request.budget.make_room(self.sizes.bytes)
        by_priority = np.argsort(-self.survey.priorities)
        self.places = self.survey.rows[by_priority]  # of the drawn rows, in the source
        self.block = source.take(self.places)
        self.draw = Draw(
            self.block.X,
            *self.normalized(self.block),
            priorities=self.survey.priorities[by_priority],
            total_weight=self.survey.targets.weight,
            is_complete=self.survey.count == len(self.places),
        )

    def _selector(self, kernel: Kernel, C: float, among: Indices | None) -> Selector:
        self._progress.show(0, "choosing support vectors")
        self.request.budget.make_room(self.sizes.bytes)
        draw = self.draw if among is None else self.draw.subset(among)
        return Selector(draw, kernel, C, self.request, self.sizes.block_values)

    def count(self, kernel: Kernel, C: float, among: Indices | None = None) -> tuple[int, Floats | None]:
        """How many vectors to take, with the held-out errors that said so, if any did."""
        if self.request.max_support is not None:
            return self.sizes.terms, None
        terms, path = self._selector(kernel, C, among).count_by_held_out_error(self.sizes.terms)
        return terms, None if path is None else path * self.normalized.scale**2

    def choose(self, kernel: Kernel, C: float, terms: int, among: Indices | None = None) -> Indices:
        """Places in the draw. With `among`, the choice sees only those."""
        selector = self._selector(kernel, C, among)
        chosen = selector.choose(terms) if self.request.greedy else selector.draw.distinct(terms)
        return chosen if among is None else among[chosen]

    def sum_rows(self, kernel: Kernel, chosen: Indices) -> Summed:
        """The second pass over the rows."""
        vectors = self.draw.X[chosen]
        whitener = whitener_of(kernel.operator(vectors))
        second_pass = partial(
            _whitened_sums,
            encode=self.normalized,
            kernel=kernel,
            vectors=vectors,
            whitener=whitener,
            progress=self._progress if isinstance(self._source, LocalSource) else SILENT,
            rows=self._shape.rows,
        )
        sums = self._source.summarize(second_pass, len(chosen) + 3 * self._shape.targets, self.sizes.block_values)
        return Summed(kernel, chosen, whitener, sums)

    def solve(self, summed: Summed, C: float) -> SparseFit:
        """It uses up the sums."""
        coef, intercepts, error_path = solve_whitened(summed.sums, summed.whitener, C, self.request.bias)
        self._progress.show(1, f"{len(summed.chosen):,} support vectors")
        scale = self.normalized.scale
        return SparseFit(
            kernel=summed.kernel,
            support=self.places[summed.chosen],
            vectors=self.draw.X[summed.chosen],
            coef=coef * scale,
            intercepts=intercepts * scale + self.normalized.centres,
            error_path=error_path * scale**2,
        )


@contextmanager
def training(
    source: Source, targets: int, encode: Encode, request: Request, progress: Progress, row_copies: int = 0
) -> Iterator[Trainer]:
    """Within it, the threads keep to the budget too. The caller may make `row_copies` of the drawn rows."""
    rows, features = source.shape
    shape = Shape(rows, features, source.row_values, targets, source.copies_taken + row_copies)
    threads, budget = request.budget.for_threads(thread_bytes(request, shape), "A sparse LS-SVM", ADVICE)
    with threads:
        yield Trainer(source, shape, encode, request._replace(budget=budget), progress)
