"""The problems that are timed, here and in `benchmarks/`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import scale

from lssvm_fast._estimators import check_labels, check_targets
from lssvm_fast._kernels import make_kernel
from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Rows, check_choice, check_count, check_length, check_number, check_rows

MOST_LABELS = 50  # with more distinct numbers than this, y is taken for a quantity


@dataclass(frozen=True)
class Case:
    """An RBF problem. For classification, y holds 0, 1, 2, ..."""

    name: str
    X: Rows
    y: Any
    regression: bool
    C: float
    gamma: float

    @property
    def size(self) -> int:
        return self.X.shape[0]

    @lazy
    def targets(self) -> Floats:
        """The LS-SVM's right-hand sides, a column each."""
        return self.y[:, None] if self.regression else check_labels(self.y, np.ones(self.size), None).signs().T

    def __str__(self) -> str:
        task = "regression" if self.regression else f"{self.y.max() + 1} classes"
        shape = f"{self.size:,} rows, {self.X.shape[1]:,} features"
        return f"{self.name}: {shape}, {task}, C={self.C:g}, gamma={self.gamma:.3g}"


def make_case(
    name: str, X: Any, y: Any, C: float = 1.0, gamma: Any = "scale", task: str = "auto", rows: int | None = None
) -> Case:
    X, y = check_rows(X), np.atleast_1d(y)
    check_length(y, "y", X.shape[0], "X")
    if check_choice(task, "task", ("auto", "classification", "regression")) == "auto":
        regression = y.dtype.kind in "iuf" and bool((y != np.round(y)).any() or len(np.unique(y)) > MOST_LABELS)
    else:
        regression = task == "regression"
    if rows is not None and check_count(rows, "rows", 2) < len(y):
        sample = np.sort(np.random.default_rng(0).choice(len(y), rows, replace=False))
        X, y = X[sample], y[sample]
    y = check_targets(y, len(y), several=False) if regression else check_labels(y, np.ones(len(y)), None).codes
    if sparse.issparse(X) and X.nnz > 0.25 * X.shape[0] * X.shape[1]:
        X = X.toarray()  # the peers are much faster on it
    elif sparse.issparse(X):
        X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    if not (isinstance(gamma, str) and gamma == "scale"):
        gamma = check_number(gamma, 'gamma, unless "scale",', 0)
    return Case(name, X, y, regression, check_number(C, "C", 0), make_kernel(X, "rbf", gamma).gamma)


def generated(rows: int, features: int = 12, regression: bool = False, C: float = 10.0, classes: int = 2) -> Case:
    if regression:
        X, y = datasets.make_friedman1(rows, features, noise=1.0, random_state=0)
        return make_case("generated", scale(X), scale(y), C)
    X, y = datasets.make_classification(
        rows, features, n_informative=min(features // 2, 10), n_classes=classes, flip_y=0.03, random_state=0
    )
    return make_case("generated", scale(X), y, C)


def _bundled(name: str, regression: bool = False) -> Case:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return make_case(name, scale(X), scale(y) if regression else y, 10.0)


DEFAULT_CASES: dict[str, Callable[[], Case]] = {
    "breast_cancer": lambda: _bundled("breast_cancer"),
    "diabetes": lambda: _bundled("diabetes", regression=True),
    "digits": lambda: _bundled("digits"),
    "generated": lambda: generated(6000),
}
