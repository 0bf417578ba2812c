"""Leave-one-out errors of a model that is nearly the LS-SVM, in time and memory that grow only as the rows do.

Z⁻¹ is approximated as for CG's preconditioner: a low-rank factor for what is smooth, and a sparse one for what each row
shares with its neighbours. That is the inverse of another kernel's system, so its errors are honest held-out errors.
They are a little larger than the LS-SVM's, and least at nearly the same C and gamma. A subset of the rows would want
a smoother model than all of them do.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import Kernel, KernelOperator
from lssvm_fast._linalg import Factor, LowRank, neighbourhoods
from lssvm_fast._machine import thread_count
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._validation import Floats, Indices


class Detail(NamedTuple):
    rank: int
    neighbourhood: int

    def bytes_for(self, rows: int) -> float:
        return LowRank.bytes_with_remainder(rows, self.rank, False, self.neighbourhood, thread_count())


COARSE = Detail(rank=64, neighbourhood=256)  # the least that whole panels allow
FINE = Detail(rank=320, neighbourhood=512)  # which costs about six times as much


@dataclass
class Approximate(ClosedForm):
    """Only for kernels of distances, and without folds."""

    detail: Detail
    _members: Indices | None = field(default=None, init=False)  # the same at any multiple of gamma

    def _factor(self, operator: KernelOperator, ridge: Floats, single: bool) -> Factor:
        if self._members is None:
            self._members = neighbourhoods(operator.distances(), self.detail.neighbourhood)
        low_rank = LowRank(operator, single)  # it draws the same pivots each time, so the error is a smooth function
        factor = low_rank.grow(self.detail.rank, ridge) and low_rank.approximate_factor(ridge, self._members)
        if not factor:
            raise np.linalg.LinAlgError("The system is singular to rounding.")
        return factor

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        return replace(super().held_out(kernel, C, may_be_rough=True), coef=None, is_exact=False)
