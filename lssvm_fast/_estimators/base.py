"""What all the models share: checking X, fitting all or nothing, predicting, and pickling."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from lssvm_fast._estimators.derived import derived, forget, frozen
from lssvm_fast._estimators.migration import FORMAT_VERSION, upgraded
from lssvm_fast._kernels import Doubts, Expansion, Kernel, Linear, kernel_from_saved, takes_matrix
from lssvm_fast._validation import Floats, Indices, Rows, check_rows, check_symmetric

Fit = TypeVar("Fit", bound=Callable[..., Any])

# The fitted attributes that predictions are prepared from.
ARRAYS = ("gamma_", "support_", "support_vectors_", "dual_coef_", "n_support_")
SOURCES = ("_kernel", "n_features_in_", *ARRAYS)
PREPARED = ("expansion", "posterior", "scales", "intervals")  # what is `derived` from them
VERSION_KEY = "_format_version"  # in a pickle; version 1 had none


def all_or_nothing(fit: Fit) -> Fit:
    """After an error or Ctrl-C, the model is as it was before."""

    @wraps(fit)
    def guarded(model: "Model", *args: Any, **kwargs: Any) -> Any:
        before = model.__dict__.copy()
        try:
            fit(model, *args, **kwargs)
        except BaseException:
            model.__dict__ = before
            forget(model)  # a warm start's state may be half made
            raise
        model._freeze()
        forget(model, *PREPARED)  # they are out of date, and may be large
        return model

    return guarded  # type: ignore[return-value]


class Model(BaseEstimator):
    n_features_in_: int

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _note_columns(self, X: Any, width: int, reset: bool) -> None:
        """Record, or compare, the number and the names of the features."""
        has_no_names = (type(X) is np.ndarray or sparse.issparse(X)) and "feature_names_in_" not in self.__dict__
        if not has_no_names or (not reset and width != self.n_features_in_):
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif reset:  # scikit-learn's way takes longer than a small prediction
            self.n_features_in_ = width

    # Copies and pickles

    def _freeze(self) -> None:
        state = self.__dict__
        for name in ARRAYS:
            if name in state:
                state[name] = frozen(state[name])

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._freeze()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        own = next(kind for kind in type(self).__mro__ if kind.__module__.split(".")[0] == "lssvm_fast")  # no subclass
        state = upgraded(state, state.get(VERSION_KEY, 1), own.__name__)
        state.pop(VERSION_KEY, None)
        self._restore(state)

    def __copy__(self) -> Self:
        """Its arrays are shared, and may be the caller's, so they are left as they are."""
        copy = type(self).__new__(type(self))
        copy.__dict__.update(self.__dict__)
        return copy


class KernelModel(Model):
    kernel: Any
    dual_coef_: Any
    intercept_: Any
    support_: Any
    support_vectors_: Any
    gamma_: Any
    _kernel: dict[str, Any]  # the fitted kernel's saved form, so that `set_params` changes no prediction
    _sums_to_zero = True  # the coefficients of each problem do, wherever the origin is moved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = takes_matrix(self.kernel)
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    # Fitting

    def _training_rows(self, X: Any) -> Rows:
        rows = check_symmetric(X, "X, a precomputed kernel,") if takes_matrix(self.kernel) else check_rows(X)
        self._note_columns(X, rows.shape[1], reset=True)
        return rows

    def _set_kernel(self, kernel: Kernel) -> None:
        self.gamma_ = kernel.gamma
        self._kernel = kernel.saved(self._sums_to_zero)

    def _return_to_origin(self, kernel: Kernel) -> None:
        """Call this once the model is set, if the solver may have measured the rows from elsewhere."""
        if kernel.transform.origin is not None:
            self.intercept_ = self.intercept_ - self.coef_ @ kernel.transform.origin

    # Predicting

    @property
    def _fitted_kernel(self) -> Kernel:
        return kernel_from_saved(self._kernel, self.gamma_, self.n_features_in_)

    @staticmethod
    def _layout(dual_coef: Any, n_support: Any) -> tuple[Floats, Indices | None]:
        """A row of coefficients for each output, and the bounds of the segments that are summed apart."""
        return dual_coef.reshape(len(dual_coef), -1).T, None

    def _coefficient_rows(self) -> tuple[Floats, Indices | None]:
        return self._layout(self.dual_coef_, self.__dict__.get("n_support_"))

    @classmethod
    def _prepare(
        cls, saved: Any, features: int, gamma: Any, support: Indices, vectors: Rows, dual_coef: Any, n_support: Any
    ) -> Expansion:
        """From the SOURCES."""
        kernel = kernel_from_saved(saved, gamma, features)
        coef, bounds = cls._layout(dual_coef, n_support)
        count = len(support) if kernel.takes_matrix else vectors.shape[0]
        if coef.shape[1] != count:
            raise ValueError(f"dual_coef_ is for {coef.shape[1]} support vectors, but the model has {count}.")
        if not count:
            return Expansion(kernel.name, coef, bounds)
        if kernel.has_formula:
            vectors = check_rows(vectors, "support_vectors_")
        return kernel.expansion(vectors, support, coef, bounds, saved["centred"])

    def _expansion(self) -> Expansion:
        return derived(self, "expansion", self._prepare, *map(self.__dict__.get, SOURCES))

    def _evaluate(self, X: Any, finish: Callable[[Floats], Any], doubts: Doubts | None = None) -> Any:
        """`finish` gets the kernel sums of one block of X at a time, as `Expansion` describes."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.ndim == 2 and len(X) > 0 and X.shape[1] == self.n_features_in_:
            self._note_columns(X, X.shape[1], reset=False)
            return self._expansion()(X, finish, check_rows, doubts)
        if hasattr(X, "columns"):  # a wrong name is a better clue than the NaN that it leaves
            self._note_columns(X, 0, reset=False)
            rows = check_rows(X)
        else:
            rows = check_rows(X)
            self._note_columns(X, rows.shape[1], reset=False)
        return self._expansion()(rows, finish, doubts=doubts)

    def _linear_weights(self) -> Any:
        if not self.__sklearn_is_fitted__() or not isinstance(kernel := self._fitted_kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel, after fit")
        return kernel.weights(self.support_vectors_, *self._coefficient_rows(), self._kernel["centred"])
