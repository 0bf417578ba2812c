"""A kernel, its matrix as an operator, and predictions from it."""

from lssvm_fast._kernels.expansion import Expansion
from lssvm_fast._kernels.features import warn_if_identity
from lssvm_fast._kernels.formula import Kernel, make_kernel
from lssvm_fast._kernels.linear import linear_weights, with_origin
from lssvm_fast._kernels.matrix import kernel_matrix, make_operator
from lssvm_fast._kernels.operators import KernelOperator, PrecomputedOperator

__all__ = [
    "Expansion",
    "Kernel",
    "KernelOperator",
    "PrecomputedOperator",
    "kernel_matrix",
    "linear_weights",
    "make_kernel",
    "make_operator",
    "warn_if_identity",
    "with_origin",
]
