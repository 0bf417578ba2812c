"""Noticing a gamma that was meant as the papers' γ."""

import numpy as np

from lssvm_fast._kernels.families import DistanceKernel
from lssvm_fast._kernels.features import FeatureOperator
from lssvm_fast._kernels.kernel import Kernel
from lssvm_fast._kernels.operators import KernelOperator
from lssvm_fast._validation import Rows
from lssvm_fast._warn import warn

LEAST_ROWS = 5
NEAR_REACH = 2  # the mean of s over all pairs is then at most 4, so rows have neighbours
PROBES = 8
ALONE_SHARE = 0.7  # of the probed rows


def warn_if_identity(kernel: Kernel, operator: KernelOperator, X: Rows) -> None:
    """If most rows of X, which are the operator's own, have a kernel of about 0 with all but their copies."""
    size = operator.size
    if not isinstance(kernel, DistanceKernel) or size < LEAST_ROWS:
        return
    assert isinstance(operator, FeatureOperator)
    if operator.mean_reach <= NEAR_REACH:
        return
    probes = X[:: -(-size // PROBES)].copy()
    sums = operator.cross_product(probes, np.ones((1, size))).ravel().tolist()
    # Such a row's sum just counts its copies. A whole number of more than a tenth of the rows is a wide kernel's.
    alone = [abs(total - round(total)) < 1e-4 and total < 1.5 + size / 10 for total in sums]
    if sum(alone) > ALONE_SHARE * len(sums):
        warn(
            "gamma is so large that the kernel matrix is nearly the identity, so the model will predict a constant "
            "on new rows. The γ of the LS-SVM papers (LS-SVMlab's gam) is C here, and gamma is 1 / (2 σ²)."
        )
