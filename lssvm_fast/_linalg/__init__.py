"""Stored matrices, their factors, and the drivers of CG and FLR. It knows nothing of kernels or estimators.

Vectors are always the rows of a float64 array. `single` means that a matrix is stored in float32.
"""

from lssvm_fast._core import (
    BATCH_VECTORS,
    PANEL_ROWS,
    DenseOperator,
    Diagonal,
    Matrix,
    Modified,
    Operator,
    OuterProduct,
    PythonOperator,
    SymmetricMatrix,
    normalize_rows,
    row_norms,
    subtract_rank_one,
)
from lssvm_fast._linalg.bias import BIASES, BiasElimination, bias_share
from lssvm_fast._linalg.factors import (
    ApproximateFactor,
    Cholesky,
    Factor,
    Indefinite,
    cholesky,
    outer_product,
    shifted_cholesky,
    solve_symmetric,
    solve_upper,
    woodbury,
)
from lssvm_fast._linalg.history import History, cholesky_work, flr_work
from lssvm_fast._linalg.low_rank import RANK_UNIT, SINGLE_SHIFT, LowRank
from lssvm_fast._linalg.neighbourhoods import GROUPS_PER_NEIGHBOURHOOD, neighbourhoods
from lssvm_fast._linalg.refinement import Corrector, LinearSystem, Refinement
from lssvm_fast._linalg.regression import (
    SAFE_SQUARES,
    Regression,
    forward_regression,
    refined_regression,
    small_regression,
)
from lssvm_fast._linalg.selection import Terms, pruned, select_terms

__all__ = [
    "BATCH_VECTORS",
    "BIASES",
    "GROUPS_PER_NEIGHBOURHOOD",
    "PANEL_ROWS",
    "RANK_UNIT",
    "SAFE_SQUARES",
    "SINGLE_SHIFT",
    "ApproximateFactor",
    "BiasElimination",
    "Cholesky",
    "Corrector",
    "DenseOperator",
    "Diagonal",
    "Factor",
    "History",
    "Indefinite",
    "LinearSystem",
    "LowRank",
    "Matrix",
    "Modified",
    "Operator",
    "OuterProduct",
    "PythonOperator",
    "Refinement",
    "Regression",
    "SymmetricMatrix",
    "Terms",
    "bias_share",
    "cholesky",
    "cholesky_work",
    "flr_work",
    "forward_regression",
    "neighbourhoods",
    "normalize_rows",
    "outer_product",
    "pruned",
    "refined_regression",
    "row_norms",
    "select_terms",
    "shifted_cholesky",
    "small_regression",
    "solve_symmetric",
    "solve_upper",
    "subtract_rank_one",
    "woodbury",
]
