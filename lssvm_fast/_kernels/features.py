"""The built-in kernels' operator, which chooses the form of the rows that the tiles read."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.formula import DISTANCE_KERNELS, Kernel, suits_sparse
from lssvm_fast._kernels.operators import KernelOperator
from lssvm_fast._validation import Floats, Indices, Rows

# ‖x‖² + ‖z‖² − 2 xᵀz loses about eps · gamma · ‖x‖². Past this value of gamma · ‖x‖², distances use x − z.
FAR = 16.0
FEW_FEATURES = 12  # up to here, differences cost no more than dot products
LARGEST_ENTRY = 1e150  # so that squares stay finite


class FeatureOperator(KernelOperator):
    """A built-in kernel. It chooses how the tiles read the rows: dense or sparse, centred or as they are."""

    def __init__(self, kernel: Kernel, X: Rows, brief: bool = False) -> None:
        """`brief` says that too few entries are wanted to repay a centred or compressed copy of the rows."""
        self.kernel, self.size, self._features = kernel, X.shape[0], X.shape[1]
        self._distance = kernel.name in DISTANCE_KERNELS
        self._tiled: dict[bool, _core.TiledKernel] = {}
        brief = brief or self.size**2 * self._features < 4e6
        self._given = X
        self._sparse = (sparse.issparse(X) or not brief) and suits_sparse(X)
        self._X = X.toarray() if sparse.issparse(X) and not self._sparse else X
        if kernel.origin is not None:
            self._X, self._sparse = (X.toarray() if sparse.issparse(X) else X) - kernel.origin, False
        self._differences = self._distance and (brief or kernel.name == "laplacian" or self._features <= FEW_FEATURES)
        # Fall back from the fastest form until one is accurate.
        if self._distance and self._sparse and not sparse.issparse(self._X) and self._reach > FAR:
            self._reconsider(False, self._differences)
        if self._distance and not self._sparse and not self._differences and not self._reach <= FAR:
            self._reconsider(False, True)
        self.width = 0 if self._sparse else self._features
        if not self._distance:
            self._refuse_overflow(self._reach)

    def _refuse_overflow(self, reach: float) -> None:
        if not (largest := self._largest_entry(reach)) <= LARGEST_ENTRY:
            raise ValueError(
                f"The {self.kernel.name} kernel overflows on this X: its entries reach {largest:.3g}. "
                "Scale X, or lower gamma or degree."
            )

    def _largest_entry(self, reach: float) -> float:
        return float(self._of_dots(np.float64(reach), abs(self.kernel.coef0))) if reach < np.inf else np.inf

    def _reconsider(self, is_sparse: bool, differences: bool) -> None:
        self._sparse, self._differences, self._tiled = is_sparse, differences, {}
        self.__dict__.pop("_reach", None)

    @cached_property
    def _centre(self) -> Floats:
        if not self._distance:
            return np.zeros(self._features)
        return _core.column_moments(np.ascontiguousarray(self._X[:: max(1, self.size // 251)]), None)[0]

    def _folds_gamma(self, single: bool) -> bool:
        """Whether gamma is multiplied into a centred copy of the rows. If not, they are used exactly as given."""
        centred = self._distance and not self._sparse and not self._differences
        return single or centred or (self.kernel.uses_gamma and not isinstance(self.kernel.gamma, float))

    def _points(self, X: Rows, single: bool) -> _core.Points:
        values, structure, centre, scale = X, None, None, None
        if sparse.issparse(X) and self._sparse:
            values = np.ascontiguousarray(X.data)
            structure = np.ascontiguousarray(X.indices, np.int32), np.ascontiguousarray(X.indptr, np.int64)
        elif sparse.issparse(X):
            values = X.toarray()
        elif self._sparse:
            values, structure = self._compressed if X is self._X else _core.compress(X)
        if self.kernel.origin is not None and X is not self._X:
            values = values - self.kernel.origin
        if self._folds_gamma(single):
            gamma = self.kernel.gamma if self.kernel.uses_gamma else 1.0
            scale = np.full(self._features, gamma if self.kernel.name == "laplacian" else np.sqrt(gamma))
            centre = None if self._sparse else self._centre
        return _core.Points(X.shape, values, structure, centre, scale, single, self.kernel.name == "laplacian")

    @cached_property
    def _compressed(self) -> Any:
        return _core.compress(self._X)

    def _remaining_gamma(self, single: bool) -> float:
        return self.kernel.gamma if self.kernel.uses_gamma and not self._folds_gamma(single) else 1.0

    def tiled(self, single: bool = False) -> _core.TiledKernel:
        if single not in self._tiled:
            kernel, gamma = self.kernel, self._remaining_gamma(single)
            measure, formula, parameters = {
                "linear": ("dot", None, ()),
                "poly": ("dot", "polynomial", (kernel.degree, kernel.coef0)),
                "sigmoid": ("dot", "sigmoid", (kernel.coef0,)),
                "rbf": ("squared", "exponential", ()),
                "laplacian": ("absolute", "exponential", ()),
            }[kernel.name]
            self._tiled[single] = _core.TiledKernel(
                self._points(self._X, single), measure, formula, gamma, parameters,
                self._differences and not self._sparse, FAR / gamma if gamma else np.inf,
            )  # fmt: skip
        return self._tiled[single]

    @cached_property
    def entry_cost(self) -> float:
        if not self._sparse:
            return 24.0 + self._features
        return 24 + 2 * (self._X.nnz if sparse.issparse(self._X) else len(self._compressed[0])) / self.size

    @cached_property
    def _reach(self) -> float:
        """The largest gamma · ‖x‖² (gamma · ‖x‖₁ for the Laplacian) of the float64 rows."""
        return self._remaining_gamma(False) * float(self.tiled().points.norms.max())

    def _of_dots(self, scaled_dots: Any, coef0: float) -> Any:
        with np.errstate(over="ignore"):
            if self.kernel.name == "poly":
                return (scaled_dots + coef0) ** self.kernel.degree
            return np.tanh(scaled_dots + coef0) if self.kernel.name == "sigmoid" else scaled_dots

    @cached_property
    def diagonal(self) -> Floats:
        if self._distance:
            return np.ones(self.size)
        return self._of_dots(self._remaining_gamma(False) * self.tiled().points.norms, self.kernel.coef0)

    @cached_property
    def bound(self) -> float:
        return 1.0 if self._distance else self._largest_entry(self._reach)

    @cached_property
    def allows_single(self) -> bool:
        if not super().allows_single or (self._sparse and self._distance and not self._reach <= FAR):
            return False
        return self.product_error(True) < 1e-3 * self.bound

    def _entry_error(self, single: bool) -> float:
        points = self.tiled(single).points
        reach, terms = self._remaining_gamma(single) * float(points.norms.max()), points.terms
        terms = min(terms, 128 + terms // 128) if not self._sparse else terms  # dense sums go 128 features at a time
        if self._distance and self._differences and not self._sparse:
            # The rows' own rounding, then the sum's: x exp(−x) is at most 1 / e.
            rounded = 2 * (reach if self.kernel.name == "laplacian" else np.sqrt(reach)) if single else 0
            error = rounded + 0.4 * (terms + 4) + 3
        elif self._distance:
            error = 2 * min(reach, 4 * FAR) * (terms + 8) + 3
        else:
            degree = self.kernel.degree if self.kernel.name == "poly" else 1
            error = degree * (terms + 6) * max(self.bound, reach + abs(self.kernel.coef0) if degree == 1 else 0)
        return float(error)

    @property
    def features(self) -> Rows | None:
        return self._X if self.kernel.name == "linear" else None

    def cross(self, X: Rows, single: bool = False) -> Floats:
        tiled = self.tiled(single)
        if X is self._given:
            return tiled.block()
        others = self._points(X, single)
        if not self._distance:  # by Cauchy and Schwarz's inequality
            self._refuse_overflow(np.sqrt(self._reach * self._remaining_gamma(single)) * np.sqrt(others.norms.max()))
        return tiled.block(others)

    def cross_panels(self, X: Rows) -> _core.Matrix:
        panels = _core.Matrix(X.shape[0], self.size)
        self.tiled().fill(panels, self._points(X, False))
        return panels

    def cross_product(self, X: Rows, vectors: Floats, bounds: Indices) -> Floats:
        return self.tiled().product(self._points(X, False), vectors, bounds)


def warn_if_identity(operator: KernelOperator, X: Rows) -> None:
    """If most rows of X, which are the operator's own, have a kernel of about 0 with all but their copies."""
    size = operator.size
    if operator.kernel.name not in DISTANCE_KERNELS or size < 5:
        return
    sums = operator.cross_product(X[:: -(-size // 8)].copy(), np.ones((1, size)), np.array([0, size])).ravel().tolist()
    if sum(total < 1.5 + size / 10 and abs(total - round(total)) < 1e-4 for total in sums) > 0.7 * len(sums):
        warnings.warn(
            "gamma is so large that the kernel matrix is nearly the identity, so the model will predict a constant "
            "on new rows. The γ of the LS-SVM papers (LS-SVMlab's gam) is C here, and gamma is 1 / (2 σ²).",
            stacklevel=4,
        )
