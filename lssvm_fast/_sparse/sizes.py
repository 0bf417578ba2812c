"""How many rows each part of a sparse fit holds at once, so that all of it stays within the memory limit.

The pool of candidates and the sample of rows grow with the number of terms, so the search costs the same for any n.
"""

from typing import NamedTuple

from lssvm_fast._linalg import PANEL_ROWS
from lssvm_fast._machine import BLOCKS, Budget

ADVICE = "Lower max_support, or raise max_memory."
FEW_ROWS = 1000  # up to here, every row is a candidate
SURPLUS = 2  # times as many terms as were asked for are taken, before the pruning
# The search costs pool² × sample. These trade its time against the test error, and are rules of thumb.
POOL_PER_TERM, LEAST_POOL = 4, 320
SAMPLE_PER_TERM, LEAST_SAMPLE = 24, 2500
DRAWN_PER_TERM = 100
LARGEST_AUTO, SMALLEST_AUTO = 2048, 16
DRAWN_VALUES = 2**23  # the draw grows past the sample only while it takes less memory than this many values

BLOCK_VALUES = 2**21  # large enough to hide Python's overhead
BLOCK_COPIES = 3  # a block as it was read, converted, and scaled for the kernel
BLOCK_SHARE = 1 / 4  # of the budget, at most
FEATURE_VECTORS = 12  # of one number a feature: the moments of two blocks, their temporary arrays, and gamma


class Request(NamedTuple):
    max_support: int | None  # None is "auto"
    bias: str
    budget: Budget
    greedy: bool = True
    refine: bool = False
    seed: int = 0
    least_drawn: int = 0  # rows, for a caller who wants more of them than the choice of vectors does


class Shape(NamedTuple):
    rows: int
    features: int
    row_values: int  # float64's worth of memory for a row of X, as the kernel reads it
    targets: int
    copies_taken: int  # of the drawn rows, while they are gathered


class Sizes(NamedTuple):
    terms: int
    drawn_rows: int
    block_values: int
    bytes: float  # at the most


def pool_size(terms: int) -> int:
    return max(POOL_PER_TERM * terms, LEAST_POOL)


def sample_size(terms: int) -> int:
    return max(SAMPLE_PER_TERM * terms, LEAST_SAMPLE)


def takes_every_row(drawn_rows: int, terms: int) -> bool:
    """As a candidate."""
    return drawn_rows <= max(FEW_ROWS, pool_size(terms))


def block_rows(block_values: int, values_per_row: int) -> int:
    """Whole passes of a Gram matrix's sum if there is room, and else whole panels."""
    rows = block_values // values_per_row
    unit = BLOCKS.gram_rows if rows >= BLOCKS.gram_rows else PANEL_ROWS
    return max(rows // unit, 1) * unit


def _bytes_per_drawn_row(shape: Shape) -> int:
    """Its X; its targets in four forms; and its priority, weight and the like."""
    return 8 * (shape.copies_taken * shape.row_values + 4 * shape.targets + 12)


def _bytes_beside_the_draw(request: Request, shape: Shape, terms: int, block_values: int) -> float:
    terms = min(terms, shape.rows)
    pool = terms
    if request.greedy:
        pool = shape.rows if shape.rows <= FEW_ROWS else min(pool_size(terms), shape.rows)
    # The pool's Gram matrix, its penalty and a copy; then R, its triangle and the pruning's inverse.
    selecting = 12 * pool**2 + 16 * pool * min(SURPLUS * terms, pool)
    solving = 40 * terms**2  # the whitener, the sums, their factor, and those of several chunks as they are added
    pool_rows = 8 * pool * (2 * shape.row_values + 6 * shape.targets + BLOCKS.gram_rows)
    block_row = shape.row_values + pool + 3 * shape.targets
    block = 8 * BLOCK_COPIES * min(block_rows(block_values, block_row), shape.rows) * block_row
    return max(selecting * request.greedy, solving) + pool_rows + block + 8 * FEATURE_VECTORS * shape.features


def thread_bytes(request: Request, shape: Shape) -> int:
    """A panel of packed rows, and its own sums over the pool."""
    pool = min(pool_size(request.max_support or LARGEST_AUTO), shape.rows)
    return 8 * PANEL_ROWS * min(shape.features, PANEL_ROWS * shape.row_values) + 8 * pool * (shape.targets + 1)


def choose_sizes(request: Request, shape: Shape) -> Sizes:
    """Where memory is short, blocks shrink, and so does the draw, down to twice the pool. Past that it refuses."""
    budget = request.budget
    block_values = min(BLOCK_VALUES, int(BLOCK_SHARE * budget.left / (8 * BLOCK_COPIES)))
    each_row = _bytes_per_drawn_row(shape)

    def least_rows(terms: int) -> int:
        return min(max(2 * pool_size(terms), FEW_ROWS + 1), shape.rows)

    def least_bytes(terms: int) -> float:
        return _bytes_beside_the_draw(request, shape, terms, block_values) + least_rows(terms) * each_row

    terms = request.max_support or LARGEST_AUTO
    while request.max_support is None and terms > SMALLEST_AUTO and least_bytes(terms) > budget.left:
        terms //= 2
    terms = min(terms, shape.rows)
    spare = budget.less(least_bytes(terms), f"A sparse LS-SVM with {terms:,} support vectors", ADVICE).left

    # The pilot's errors pick the sample and the pool from the draw, so more rows there give them more to choose from.
    more = max(DRAWN_PER_TERM * terms, request.least_drawn)
    wanted = max(sample_size(terms), min(more, DRAWN_VALUES // (shape.row_values + shape.targets)))
    drawn_rows = min(wanted, least_rows(terms) + int(spare / each_row))
    return Sizes(terms, drawn_rows, block_values, least_bytes(terms) + (drawn_rows - least_rows(terms)) * each_row)
