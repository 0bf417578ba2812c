"""FLR where only the normal equations G x = Aᵀb are at hand, with G = AᵀA. `_loops/flr.pyx` has the equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lssvm_fast import _core
from lssvm_fast._core import SymmetricMatrix
from lssvm_fast._linalg.factors import Cholesky, solve_upper
from lssvm_fast._validation import Floats, Indices

# Keeping G up to date costs about as much for each term as a term's own sum does at an eighth of all candidates.
SHRINKING_TERMS, SHRINKING_SHARE = 100, 1 / 8
# Terms that are taken out of G at once, for so many candidates or more. Each batch is one pass over G, so larger
# matrices want larger batches; but each term sums over its batch so far.
BATCHES = ((2500, 128), (1500, 64), (0, 32))
LEAST_GAIN = 1e-13  # of bᵀb: a swap that gains less is within the rounding of the error


class Terms(NamedTuple):
    """A[:, order] = Q R, and t = Qᵀb with a column for each target."""

    order: Indices
    R: Floats
    t: Floats

    @staticmethod
    def of(loop: _core.ForwardSelection) -> "Terms":
        order, rows, t = loop.terms()
        return Terms(order, np.ascontiguousarray(rows[:, : len(order)]), t)

    def coefficients(self) -> Floats:
        return solve_upper(self.R, self.t)


def gram_rows(gram: SymmetricMatrix, terms: int) -> _core.StoredGram:
    """The quickest way to give the loop G's rows for so many steps. It may use up G."""
    if terms <= SHRINKING_TERMS or terms <= SHRINKING_SHARE * gram.size:
        return _core.StoredGram(gram)
    batch = next(batch for least_size, batch in BATCHES if gram.size >= least_size)
    return _core.ShrinkingGram(gram, batch)


def revisit(loop: _core.ForwardSelection, total: float, rounds: int) -> None:
    """The second stage of Li, Peng and Bai's algorithm, until a round swaps nothing. `total` is bᵀb."""
    for _ in range(rounds):
        if not loop.revisit(LEAST_GAIN * total):
            break


def select_terms(
    gram: SymmetricMatrix,
    dots: Floats,
    floors: Floats,
    count: int,
    forced: Sequence[int] | Indices = (),
    revisits: int = 0,
    total: float = 0.0,
) -> Terms:
    """Up to `count` terms, the `forced` ones first, passing over any whose aᵀa falls to its floor.

    Then up to `revisits` rounds of swaps, for which `total` is bᵀb. Without those, G may be used up.
    """
    norms = gram.diagonal()
    rows = _core.StoredGram(gram) if revisits else gram_rows(gram, count)
    loop = _core.ForwardSelection(rows, norms, dots, floors, count, False, forced)
    loop.advance()
    revisit(loop, total, revisits)
    return Terms.of(loop)


def pruned(terms: Terms, count: int) -> Indices:
    """The places of the `count` terms that are left after dropping, one at a time, the one whose loss costs least."""
    size = len(terms.order)
    inverse = Cholesky(SymmetricMatrix.from_array(terms.R.T)).inverse_matrix()  # G = Rᵀ R
    variances = inverse.diagonal()
    rows = gram_rows(inverse, size - count)
    loop = _core.BackwardElimination(rows, variances, terms.coefficients().T, np.zeros(size), size - count, False)
    loop.advance()
    return np.delete(np.arange(size), loop.terms()[0])
