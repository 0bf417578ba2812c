"""A sparse LS-SVM from a source of rows: survey them, choose on a sample, and solve on them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels import Kernel, make_operator
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._resources import require_memory
from lssvm_fast._sparse.normal_equations import Sums, solve_whitened, sums_over, whitener_of
from lssvm_fast._sparse.selection import LARGEST_AUTO, Draw, Selector, draw_size, selection_bytes
from lssvm_fast._sparse.sources import Block, LocalSource, Source
from lssvm_fast._sparse.survey import Encode, Moments, survey
from lssvm_fast._validation import Floats, Indices, Rows, refuse_zero_weights

BLOCK_BYTES = 48 * 2**20


@dataclass(frozen=True)
class Request:
    max_support: int | None  # None is "auto"
    C: float
    bias: str
    greedy: bool
    refine: bool
    seed: int
    memory: float


@dataclass(frozen=True)
class SparseFit:
    kernel: Kernel
    support: Indices
    vectors: Rows
    coef: Floats
    intercepts: Floats
    error_path: Floats
    validation_path: Floats | None


def _whitened_sums(
    blocks: Iterator[Block],
    encode: Encode,
    kernel: Kernel,
    vectors: Rows,
    factor: Floats,
    progress: Progress,
    rows: int,
) -> Sums:
    """`factor` is the whitener's array. Factored again on another CPU, it could round differently."""

    def parts() -> Iterator[tuple[Rows, Floats, Floats]]:
        for block in blocks:
            progress.show(block.first / rows, f"row {block.first:,}")
            yield block.X, *encode(block)

    whitener = _core.SymmetricMatrix(vectors.shape[0])
    whitener.array[:] = factor
    return sums_over(parts(), make_operator(kernel, vectors), whitener)


def _normalized(block: Block, encode: Encode, centres: Floats, scale: float) -> tuple[Floats, Floats]:
    targets, weights = encode(block)
    return np.where(weights > 0, targets - centres[:, None], 0) / scale, weights


def _most_terms(request: Request, rows: int) -> int:
    def needed(terms: int) -> float:
        return max(40 * min(terms, rows) ** 2, selection_bytes(terms, rows) * request.greedy) + min(
            BLOCK_BYTES, 24 * rows**2
        )

    terms = request.max_support or LARGEST_AUTO
    while request.max_support is None and terms > 16 and needed(terms) > request.memory:
        terms //= 2
    job = f"A sparse LS-SVM with {min(terms, rows):,} support vectors"
    require_memory(needed(terms), request.memory, job, "Lower max_support, or raise max_memory.")
    return min(terms, rows)


def train(
    source: Source,
    rows: int,
    targets: int,
    encode: Encode,
    kernel_for: Callable[[Rows, Moments], Kernel],
    request: Request,
    progress: Progress,
) -> SparseFit:
    terms = _most_terms(request, rows)
    room = draw_size(terms, source.row_values + targets)
    found = source.summarize(partial(survey, encode=encode, room=room, seed=request.seed), 3 * targets + 8)
    if not found.count:
        refuse_zero_weights()
    centres = found.targets.means * (request.bias == "free")
    with np.errstate(over="ignore"):
        scale = float((np.sqrt(found.targets.variances) + np.abs(found.targets.means - centres)).max()) or 1.0
    if not scale < 1e150:
        raise ValueError("The squares of y overflow. Scale it first.")
    encode = partial(_normalized, encode=encode, centres=centres, scale=scale)

    taken, by_priority = np.sort(found.rows), np.argsort(-found.priorities)
    block, order = source.take(taken), taken.searchsorted(found.rows[by_priority])
    values, weights = encode(block)
    kernel = kernel_for(block.X, found.features)
    draw = Draw(
        block.X[order], values[:, order], weights[order], found.priorities[by_priority], found.targets.weight,
        found.count == len(taken),
    )  # fmt: skip
    progress.show(0, "choosing support vectors")
    selector, validation_path = Selector(kernel, request.C, request.bias, request.refine, request.seed), None
    if request.max_support is None:
        terms, validation_path = selector.count_by_held_out_error(draw, terms)
    chosen = selector.choose(draw, terms) if request.greedy else draw.distinct(terms)
    vectors = draw.X[chosen]

    whitener = whitener_of(make_operator(kernel, vectors))
    shown = progress if isinstance(source, LocalSource) else SILENT
    summary = partial(
        _whitened_sums, encode=encode, kernel=kernel, vectors=vectors, factor=whitener.array, progress=shown, rows=rows
    )
    sums = source.summarize(summary, len(chosen) + 3 * targets)
    coef, intercepts, path = solve_whitened(sums, whitener, request.C, request.bias)
    progress.show(1, f"{len(chosen):,} support vectors")
    return SparseFit(
        kernel, taken[order[chosen]], vectors, coef * scale, intercepts * scale + centres, path * scale**2,
        None if validation_path is None else validation_path * scale**2,
    )  # fmt: skip
