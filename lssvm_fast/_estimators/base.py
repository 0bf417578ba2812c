"""What all the models share: checking X, fitting all or nothing, and predicting."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from lssvm_fast._kernels import Expansion, Kernel, linear_weights
from lssvm_fast._validation import Floats, Indices, Rows, check_rows, check_symmetric

Fit = TypeVar("Fit", bound=Callable[..., Any])

# Compiled state lives beside each model, not in it, so that copies and pickles hold only parameters and arrays.
_expansions: WeakKeyDictionary["KernelModel", tuple[Any, Expansion]] = WeakKeyDictionary()


def all_or_nothing(fit: Fit) -> Fit:
    """After an error or Ctrl-C, the model is as it was before."""

    @wraps(fit)
    def guarded(model: Any, *args: Any, **kwargs: Any) -> Any:
        before = model.__dict__.copy()
        try:
            return fit(model, *args, **kwargs)
        except BaseException:
            model.__dict__ = before
            raise

    return guarded  # type: ignore[return-value]


class KernelModel(BaseEstimator):
    kernel: Any
    dual_coef_: Any
    intercept_: Any
    support_: Any
    support_vectors_: Any
    n_features_in_: int
    _formula: list[Any]  # the fitted kernel's name, degree and coef0, and whether its origin was moved

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _note_columns(self, X: Any, width: int, reset: bool) -> None:
        """Record, or compare, the number and the names of the features."""
        if (
            type(X) is np.ndarray
            and "feature_names_in_" not in self.__dict__
            and (reset or width == self.n_features_in_)
        ):
            self.n_features_in_ = width
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _training_rows(self, X: Any) -> Rows:
        rows = check_symmetric(X, "X, a precomputed kernel,") if self._is_precomputed else check_rows(X)
        self._note_columns(X, rows.shape[1], reset=True)
        return rows

    def _set_kernel(self, kernel: Kernel) -> None:
        """Later calls of `set_params` must not change what a fitted model predicts."""
        self.gamma_ = kernel.gamma
        self._formula = [kernel.name, kernel.degree, kernel.coef0, kernel.origin is not None]
        self.__dict__.pop("_function", None)
        if kernel.function:
            self._function = kernel.function

    def _return_to_origin(self, kernel: Kernel) -> None:
        """Call this once the model is set, if the solver may have measured the rows from elsewhere."""
        if kernel.origin is not None:
            self.intercept_ = self.intercept_ - self.coef_ @ kernel.origin

    @property
    def _fitted_kernel(self) -> Kernel:
        name, degree, coef0, _ = self._formula
        return Kernel(name, self.gamma_, degree, coef0, self.__dict__.get("_function"))

    def _coefficient_rows(self) -> tuple[Floats, Indices | None]:
        """A row of coefficients for each output, and the bounds of the segments that are summed apart."""
        return self.dual_coef_.reshape(len(self.dual_coef_), -1).T, None

    def _expansion(self) -> Expansion:
        source, expansion = _expansions.get(self, (None, None))
        if expansion is None or source is not self.dual_coef_:
            vectors = self.support_vectors_
            vectors = check_rows(vectors) if vectors.shape[0] and self._formula[0] != "callable" else vectors
            expansion = Expansion(
                self._fitted_kernel, vectors, self.support_, *self._coefficient_rows(), self._formula[3]
            )
            _expansions[self] = self.dual_coef_, expansion
        return expansion

    def _evaluate(self, X: Any, finish: Callable[[Floats], Any]) -> Any:
        """`finish` gets the kernel sums of one block of X at a time, as `Expansion` describes."""
        if "dual_coef_" not in self.__dict__:
            check_is_fitted(self)
        in_blocks = isinstance(X, np.ndarray) and X.ndim == 2 and len(X) > 0 and X.shape[1] == self.n_features_in_
        if not in_blocks and hasattr(X, "columns"):
            self._note_columns(X, 0, reset=False)  # a wrong name is a better clue than the NaN that it leaves
        rows = X if in_blocks else check_rows(X)
        if not hasattr(X, "columns"):
            self._note_columns(X, rows.shape[1], reset=False)
        return self._expansion()(rows, finish, check_rows if in_blocks else None)

    def _linear_weights(self) -> Any:
        if not self.__sklearn_is_fitted__() or self._formula[0] != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel, after fit")
        return linear_weights(self.support_vectors_, *self._coefficient_rows(), self._formula[3])
