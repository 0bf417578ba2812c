"""From an estimator's parameters, or from a fitted model's saved form, to a kernel."""

from functools import partial
from typing import Any

import numpy as np

from lssvm_fast._kernels import formulas  # noqa: F401  (its classes enter BY_NAME)
from lssvm_fast._kernels.families import FormulaKernel
from lssvm_fast._kernels.gamma import GAMMA_RULES, gamma_by_rule
from lssvm_fast._kernels.kernel import BY_NAME, Function, Kernel, Precomputed
from lssvm_fast._kernels.operators import Footprint
from lssvm_fast._kernels.robust_gamma import robust_transform
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._validation import Floats, Rows, check_choice, check_count, check_floats, check_number

KERNEL_NAMES = (*(name for name, kind in BY_NAME.items() if kind.has_formula), Precomputed.name)


def takes_matrix(kernel: Any) -> bool:
    """Whether, with this `kernel` parameter, X is the kernel matrix."""
    return isinstance(kernel, str) and kernel == Precomputed.name


def _kind_of(kernel: Any) -> type[Kernel]:
    return Function if callable(kernel) else BY_NAME[check_choice(kernel, "kernel, unless a callable,", KERNEL_NAMES)]


def footprint_of(kernel: Any, X: Rows) -> Footprint:
    """For a `kernel` parameter, or a kernel, before anything is worked out from X."""
    return (kernel if isinstance(kernel, Kernel) else _kind_of(kernel)).footprint(X)


def _check_gamma(gamma: Any, features: int) -> Any:
    """A float, or a new array with one for each feature."""
    if isinstance(gamma, float) or np.ndim(gamma) == 0:
        return check_number(gamma, "gamma", 0, closed=True)
    gamma = check_floats(gamma, "gamma", (1,)).copy()
    if len(gamma) != features or gamma.min() < 0:
        raise ValueError(f"gamma must have one value of at least 0 for each of the {features} features.")
    return gamma


def _parameters_of(kind: type[Kernel], shared: dict[str, Any], kernel_params: dict[str, Any]) -> dict[str, Any]:
    """`shared` are those that are parameters of the estimators too. Any others come from `kernel_params`.

    A kernel with no others ignores that, as it does `degree`, so that one grid can try several kernels.
    """
    names = kind.parameter_names()
    others = [name for name in names if name not in shared]
    if others and (unknown := [name for name in kernel_params if name not in others]):
        raise ValueError(f"kernel_params has {unknown[0]!r}, but the {kind.name} kernel takes {', '.join(others)}.")
    given = kernel_params | shared
    return {name: given[name] for name in names if name in given}


def make_kernel(
    X: Rows,
    kernel: Any,
    gamma: Any,
    degree: Any = 3,
    coef0: Any = 0.0,
    kernel_params: Any = None,
    weights: Floats | None = None,
    moments: tuple[Floats, Floats] | None = None,
) -> Kernel:
    """Check every parameter, and work gamma out. `moments` are the columns', where X is only a sample."""
    shared = {"degree": check_count(degree, "degree", 0, 2**31 - 1), "coef0": check_number(coef0, "coef0")}
    if isinstance(gamma, str):
        check_choice(gamma, "gamma, unless a number,", GAMMA_RULES)
    else:
        gamma = _check_gamma(gamma, X.shape[-1])
    if kernel_params is not None and not isinstance(kernel_params, dict):
        raise ValueError(f"kernel_params must be a dict or None, not {kernel_params!r}.")
    kind = _kind_of(kernel)
    if kind is Function:
        return Function(InputTransform(), partial(kernel, **(kernel_params or {})))
    if not issubclass(kind, FormulaKernel):
        return kind(InputTransform())
    if not isinstance(gamma, str):
        transform = InputTransform(gamma)
    elif gamma == "robust" and kind.measure != "dot":
        transform = robust_transform(X, absolute=kind.measure == "absolute")
    else:
        transform = InputTransform(gamma_by_rule(gamma, kind.measure, X, weights, moments))
    return kind(transform, **_parameters_of(kind, shared, kernel_params or {}))


def kernel_from_saved(saved: dict[str, Any], gamma: Any, features: int) -> Kernel:
    kind = BY_NAME[saved["name"]]
    gamma = _check_gamma(gamma, features) if kind.has_formula else None
    transform = InputTransform(gamma, saved["origin"], saved["scales"])
    return kind(transform, **saved["parameters"])
