"""A sparse LS-SVM from a source of rows: survey them, choose on a sample, and solve on them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._linalg import Cholesky
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._sparse.draw import Draw
from lssvm_fast._sparse.normal_equations import Sums, solve_whitened, sums_over, whitener_of
from lssvm_fast._sparse.selection import Selector
from lssvm_fast._sparse.sizes import ADVICE, Request, Shape, Sizes, choose_sizes, thread_bytes
from lssvm_fast._sparse.sources import Block, LocalSource, Source
from lssvm_fast._sparse.survey import Encode, Moments, Survey, survey
from lssvm_fast._validation import Floats, Indices, Rows, refuse_zero_weights

LARGEST_TARGET = 1e150  # whose square is finite
SURVEY_VALUES = 8  # that the survey makes for each row, beside its targets: weights, numbers, hashes and priorities

KernelFor = Callable[[Rows, Moments], Kernel]


@dataclass(frozen=True)
class SparseFit:
    kernel: Kernel
    support: Indices
    vectors: Rows
    coef: Floats
    intercepts: Floats
    error_path: Floats
    validation_path: Floats | None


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
        return np.where(weights > 0, targets - self.centres[:, None], 0) / self.scale, weights


def _draw(source: Source, found: Survey, encode: Encode) -> tuple[Draw, Indices]:
    """With each of its rows' place in the source."""
    by_priority = np.argsort(-found.priorities)
    places = found.rows[by_priority]
    block = source.take(places)
    targets, weights = encode(block)
    draw = Draw(
        X=block.X,
        targets=targets,
        weights=weights,
        priorities=found.priorities[by_priority],
        total_weight=found.targets.weight,
        is_complete=found.count == len(places),
    )
    return draw, places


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


def _train(
    source: Source,
    shape: Shape,
    sizes: Sizes,
    encode: Encode,
    kernel_for: KernelFor,
    request: Request,
    progress: Progress,
) -> SparseFit:
    first_pass = partial(survey, encode=encode, room=sizes.drawn_rows, seed=request.seed)
    found = source.summarize(first_pass, 3 * shape.targets + SURVEY_VALUES, sizes.block_values)
    if not found.count:
        refuse_zero_weights()
    normalized = _Normalized.of(encode, found.targets, request.bias)
    request.budget.make_room(sizes.bytes)
    draw, places = _draw(source, found, normalized)
    kernel = kernel_for(draw.X, found.features)

    progress.show(0, "choosing support vectors")
    request.budget.make_room(sizes.bytes)
    selector = Selector(draw, kernel, request, sizes.block_values)
    terms, validation_path = sizes.terms, None
    if request.max_support is None:
        terms, validation_path = selector.count_by_held_out_error(terms)
    chosen = selector.choose(terms) if request.greedy else draw.distinct(terms)
    vectors = draw.X[chosen]
    del draw, selector

    whitener = whitener_of(kernel.operator(vectors))
    second_pass = partial(
        _whitened_sums,
        encode=normalized,
        kernel=kernel,
        vectors=vectors,
        whitener=whitener,
        progress=progress if isinstance(source, LocalSource) else SILENT,
        rows=shape.rows,
    )
    sums = source.summarize(second_pass, len(chosen) + 3 * shape.targets, sizes.block_values)
    coef, intercepts, error_path = solve_whitened(sums, whitener, request.C, request.bias)
    progress.show(1, f"{len(chosen):,} support vectors")

    scale = normalized.scale
    return SparseFit(
        kernel=kernel,
        support=places[chosen],
        vectors=vectors,
        coef=coef * scale,
        intercepts=intercepts * scale + normalized.centres,
        error_path=error_path * scale**2,
        validation_path=None if validation_path is None else validation_path * scale**2,
    )


def train(
    source: Source, targets: int, encode: Encode, kernel_for: KernelFor, request: Request, progress: Progress
) -> SparseFit:
    rows, features = source.shape
    shape = Shape(rows, features, source.row_values, targets, source.copies_taken)
    threads, budget = request.budget.for_threads(thread_bytes(request, shape), "A sparse LS-SVM", ADVICE)
    request = request._replace(budget=budget)
    with threads:
        return _train(source, shape, choose_sizes(request, shape), encode, kernel_for, request, progress)
