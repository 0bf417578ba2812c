"""Each parameter and attribute is described once, here. `documented` builds a class's NumPy-style sections."""

import inspect
from collections.abc import Callable
from textwrap import fill, indent
from typing import TypeVar

from lssvm_fast._kernels import KERNEL_NAMES

Model = TypeVar("Model", bound=type)
QUOTED_KERNELS = ", ".join(f'"{name}"' for name in KERNEL_NAMES)

# "name: type": description. A class can replace an entry by giving one with the same name.
PARAMETERS = {
    "C: float": "The weight of the errors against the smoothness of the model. It is the LS-SVM papers' γ.",
    f"kernel: {{{QUOTED_KERNELS}}} or callable": (
        "With scikit-learn's formulas. A callable takes two blocks of rows, and returns a value for each pair."
    ),
    'gamma: float, array of shape (n_features,) or {"robust", "standard", "scale", "auto"}': (
        'For kernels of distances, "robust" finds a unit for each column that suits tables, pixels and text, and that '
        'stray values do not spoil; "standard" equals standardising the columns and using 1 / n_features. For other '
        'kernels both are "scale", which is 1 / (n_features · variance of X). "auto" is 1 / n_features. "standard" '
        'and "scale" use the sample weights.'
    ),
    "degree: int": "Of the polynomial kernel.",
    "coef0: float": "The constant in the polynomial and sigmoid kernels.",
    "kernel_params: dict": "Keyword arguments for a callable kernel, or a named kernel's further parameters.",
    'bias: {"free", "penalized", "none"}': "The classical LS-SVM, Xia, Li and Fei's variant, or kernel ridge.",
    'solver: {"auto", "cholesky", "cg", "pcg", "flr", "smo"}': (
        '"auto" picks the fastest plan. A named solver is that algorithm, never another. "smo" needs a free bias.'
    ),
    "tol: float": "The largest true float64 residual, relative to the targets, that counts as converged.",
    "max_iter: int": "The most steps of the solver. None means until converged or stalled.",
    'max_memory: float or "auto"': (
        'Megabytes, beyond one float64 copy of X. "auto" is half of what the process may use, shared evenly among '
        "parallel workers."
    ),
    "warm_start: bool": "Start from the last solution. While X and the kernel stay the same, keep other work too.",
    "verbose: bool": "Show a progress bar.",
    'class_weight: dict or "balanced"': "Multiplies the weights of each class's rows.",
}
MODEL = {
    "dual_coef_: ndarray of shape (n_support,) or (n_support, n_targets)": (
        "Signed, so that the output is `K @ dual_coef_ + intercept_`."
    ),
    "intercept_: float or ndarray of shape (n_targets,)": "The bias.",
    "support_: ndarray of shape (n_support,)": "The support vectors' places in X.",
    "support_vectors_: ndarray or sparse matrix of shape (n_support, n_features)": (
        "Unscaled. Empty for a precomputed kernel."
    ),
    "gamma_: float, ndarray or None": "The gamma that was used.",
}
EXACT = MODEL | {
    "solver_: str": "The plan that finished the solve.",
    "residual_: float": "The true residual, relative to the targets; the worst over the targets.",
    "n_iter_: int": "Steps of the solver. A direct solve, or a round that refines it, is one step.",
    "n_products_: int": (
        "Products of the kernel matrix with a vector, those that check the answer included. For SMO, the entries that "
        "it read count too, n² to a product."
    ),
    "history_: ndarray of shape (n_steps,)": (
        "The relative residual after each step, ending with `residual_`. SMO knows it only every so many steps, and "
        "repeats the last figure meanwhile."
    ),
}


def _by_name(entries: dict[str, str]) -> dict[str, tuple[str, str]]:
    return {key.split(": ")[0]: (key.split(": ", 1)[1], text) for key, text in entries.items()}


def _entry(heading: str, text: str) -> str:
    return f"{heading}\n{indent(fill(text, 100), '    ')}\n"


def documented(attributes: dict[str, str], parameters: dict[str, str] | None = None) -> Callable[[Model], Model]:
    def extend(model: Model) -> Model:
        known = _by_name(PARAMETERS) | _by_name(parameters or {})
        text = inspect.cleandoc(model.__doc__ or "") + "\n\nParameters\n----------\n"
        for name, parameter in inspect.signature(model).parameters.items():
            text += _entry(f"{name} : {known[name][0]}, default={parameter.default!r}", known[name][1])
        text += "\nAttributes\n----------\n"
        if hasattr(model, "decision_function") and not hasattr(model, "score_samples"):
            text += _entry("classes_ : ndarray", "The labels that have a row of positive weight, sorted.")
        for name, (kind, description) in _by_name(attributes).items():
            text += _entry(f"{name} : {kind}", description)
        model.__doc__ = text
        return model

    return extend
