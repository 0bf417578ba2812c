"""A class for each kernel; its matrix as an operator; and predictions from it."""

from lssvm_fast._kernels.choice import KERNEL_NAMES, footprint_of, kernel_from_saved, make_kernel, takes_matrix
from lssvm_fast._kernels.expansions import Doubts, Expansion, is_sign_in_doubt
from lssvm_fast._kernels.formulas import RBF, DistanceKernel, Laplacian, Linear, Matern
from lssvm_fast._kernels.gamma import GAMMA_RULES, column_moments
from lssvm_fast._kernels.identity import warn_if_identity
from lssvm_fast._kernels.kernel import Kernel
from lssvm_fast._kernels.matrix import kernel_matrix
from lssvm_fast._kernels.operators import SINGLE_ROUNDING, Footprint, KernelOperator, LinearForm, not_definite
from lssvm_fast._kernels.pairwise import Pairwise, pairwise_choice
from lssvm_fast._kernels.robust_gamma import robust_transform, stray_rows
from lssvm_fast._kernels.storage import suits_sparse
from lssvm_fast._kernels.transform import InputTransform

__all__ = [
    "GAMMA_RULES",
    "KERNEL_NAMES",
    "RBF",
    "SINGLE_ROUNDING",
    "DistanceKernel",
    "Doubts",
    "Expansion",
    "Footprint",
    "InputTransform",
    "Kernel",
    "KernelOperator",
    "Laplacian",
    "Linear",
    "LinearForm",
    "Matern",
    "Pairwise",
    "column_moments",
    "footprint_of",
    "is_sign_in_doubt",
    "kernel_from_saved",
    "kernel_matrix",
    "make_kernel",
    "not_definite",
    "pairwise_choice",
    "robust_transform",
    "stray_rows",
    "suits_sparse",
    "takes_matrix",
    "warn_if_identity",
]
