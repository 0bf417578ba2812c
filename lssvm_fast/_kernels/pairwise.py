"""Kernels as scikit-learn's `pairwise_kernels` understands them, for `KernelRidge`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS, pairwise_kernels

from lssvm_fast._kernels.callables import CallableOperator
from lssvm_fast._kernels.choice import KERNEL_NAMES
from lssvm_fast._kernels.formulas import Polynomial
from lssvm_fast._kernels.kernel import Kernel, Precomputed
from lssvm_fast._kernels.operators import Footprint, KernelOperator
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._validation import Rows, bytes_of, check_choice, check_number

ALIASES = {"polynomial": Polynomial.name}


@dataclass(frozen=True)
class Pairwise(Kernel):
    """One that has no formula here: a name, or a function of two single rows.

    Such a function is far too slow to be asked for an entry twice, so the whole matrix is kept.
    """

    name = "pairwise"
    metric: Any
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if not callable(self.metric):
            check_choice(self.metric, "kernel", PAIRWISE_KERNEL_FUNCTIONS)
            for option in self.options:
                check_choice(option, "A named kernel's parameter", ("gamma", "degree", "coef0"))

    def operator(self, X: Rows, brief: bool = False) -> KernelOperator:
        return CallableOperator(partial(pairwise_kernels, metric=self.metric, filter_params=True, **self.options), X)

    @staticmethod
    def footprint(X: Rows) -> Footprint:
        return Footprint(held=bytes_of(X) + 8 * X.shape[0] ** 2)


def pairwise_choice(kernel: Any, gamma: Any, degree: Any, coef0: Any, kernel_params: Any) -> str | Pairwise:
    """Check every parameter. The result is the name for `make_kernel`, if that has this kernel."""
    options = {"degree": check_number(degree, "degree", 0, closed=True), "coef0": check_number(coef0, "coef0")}
    if gamma is not None:
        options["gamma"] = check_number(gamma, "gamma, unless None,", 0, closed=True)
    if not isinstance(kernel_params, dict | None):
        raise ValueError(f"kernel_params must be a dict or None, not {kernel_params!r}.")
    if callable(kernel):
        return Pairwise(InputTransform(), kernel, dict(kernel_params or {}))
    name = check_choice(kernel, "kernel, unless a callable,", (*PAIRWISE_KERNEL_FUNCTIONS, Precomputed.name))
    name = ALIASES.get(name, name)
    is_fractional_power = name == Polynomial.name and not options["degree"].is_integer()
    return name if name in KERNEL_NAMES and not is_fractional_power else Pairwise(InputTransform(), name, options)
