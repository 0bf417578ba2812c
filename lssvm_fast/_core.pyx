"""The one door into compiled code. `_core.pyi` gives the signatures, and each class's own file its meaning."""
from lssvm_fast._loops.cg import ConjugateGradient
from lssvm_fast._loops.flr import BackwardElimination, ForwardSelection
from lssvm_fast._loops.flr_gram import LazyGram, ShrinkingGram, StoredGram
from lssvm_fast._loops.flr_small import small_regression
from lssvm_fast._loops.platt import couple_pairs
from lssvm_fast._loops.runtime.arrays import return_freed_memory
from lssvm_fast._loops.runtime.columns import column_spreads, dense_column_spreads, sorted_sparse_columns
from lssvm_fast._loops.runtime.ldl import LDL
from lssvm_fast._loops.runtime.loop import Loop, advance_together
from lssvm_fast._loops.runtime.lssvm_fast_threads import get_thread_count, set_process_threads, set_thread_count
from lssvm_fast._loops.runtime.moments import column_moments, safe_centre, sparse_column_moments
from lssvm_fast._loops.runtime.pool import empty_the_pool, place_helpers, shared_seconds
from lssvm_fast._loops.runtime.rows import distinct_rows, row_hashes
from lssvm_fast._loops.runtime.scans import (
    all_finite, copy_of, extremes, is_canonical, normalize_rows, row_norms, size_and_asymmetry, subtract_rank_one)
from lssvm_fast._loops.runtime.stretches import STRETCH, matching_stretches
from lssvm_fast._loops.runtime.votes import count_votes, has_sure_winner
from lssvm_fast._loops.smo import GOLDEN_RATIO, SMO, CalibratedSMO, PairSolver
from lssvm_fast._loops.smo_paper import PaperSMO
from lssvm_fast._loops.smo_warm_start import feasible_start, known_state
from lssvm_fast._loops.tiles.cholesky import divide, factorize, inverse_root
from lssvm_fast._loops.tiles.dispatch import instruction_set, instruction_sets, set_block_sizes
from lssvm_fast._loops.tiles.gradient import terms_times_matrix, terms_times_vector
from lssvm_fast._loops.tiles.gram import OWN_GRAM_SHARE
from lssvm_fast._loops.tiles.kernel import TiledKernel
from lssvm_fast._loops.tiles.matrices import BATCH_VECTORS, PANEL_ROWS, Matrix, OuterProduct, SymmetricMatrix
from lssvm_fast._loops.tiles.neighbours import nearest_earlier
from lssvm_fast._loops.tiles.operators import DenseOperator, Diagonal, Modified, Operator, PythonOperator
from lssvm_fast._loops.tiles.points import Points, compress
from lssvm_fast._loops.tiles.sparse_factor import SparseFactor, Whitened
from lssvm_fast._loops.tiles.substitution import CholeskySolve, WoodburySolve
from lssvm_fast._loops.tiles.sweeps import packed_columns

__all__ = [
    "BATCH_VECTORS", "BackwardElimination", "CalibratedSMO", "CholeskySolve", "ConjugateGradient", "DenseOperator",
    "Diagonal", "ForwardSelection", "GOLDEN_RATIO", "LDL", "LazyGram", "Loop", "Matrix", "Modified", "OWN_GRAM_SHARE",
    "Operator", "OuterProduct", "PANEL_ROWS", "PairSolver", "PaperSMO", "Points", "PythonOperator", "SMO", "STRETCH",
    "ShrinkingGram", "SparseFactor", "StoredGram", "SymmetricMatrix", "TiledKernel", "Whitened", "WoodburySolve",
    "advance_together", "all_finite", "column_moments", "column_spreads", "compress", "copy_of", "count_votes",
    "couple_pairs", "dense_column_spreads", "distinct_rows", "divide", "empty_the_pool", "extremes", "factorize",
    "feasible_start", "get_thread_count", "has_sure_winner", "instruction_set", "instruction_sets", "inverse_root",
    "is_canonical", "known_state", "matching_stretches", "nearest_earlier", "normalize_rows", "packed_columns",
    "place_helpers", "return_freed_memory", "row_hashes", "row_norms", "safe_centre", "set_block_sizes",
    "set_process_threads", "set_thread_count", "shared_seconds", "size_and_asymmetry", "small_regression",
    "sorted_sparse_columns", "sparse_column_moments", "subtract_rank_one", "terms_times_matrix", "terms_times_vector",
]
