"""`return_std` for the exact and the tuned regressors. `_exact/posterior.py` has the equations.

A model's "process" is what they need beyond its kernel and its vectors:

    C, bias    as they were in the fit; C may have a value for each target
    weights    of the support vectors; None if all are 1
    trust      a robust fit's weights, which multiply those; or None
    sparse     None; or what `SparsePosterior` takes by name
"""

from typing import Any

import numpy as np

from lssvm_fast._estimators.derived import derived
from lssvm_fast._estimators.least_squares import LeastSquaresRegressor, TrainingSet
from lssvm_fast._estimators.streaming import is_lazy
from lssvm_fast._exact import Posterior, SparsePosterior, posterior_of, process_scales, wants_factor
from lssvm_fast._kernels import Kernel
from lssvm_fast._machine import Budget
from lssvm_fast._sparse import Sums
from lssvm_fast._validation import Floats, Rows, check_flag, check_rows, extremes

LEAST_TRUST = 1e-12  # which is as good as none, and leaves the ridge finite


def _ridge(process: dict[str, Any], C: Any, count: int) -> Floats:
    return 1 / (C * (np.ones(count) if process["weights"] is None else process["weights"]))


def _posterior(
    process: dict[str, Any], kernel: Kernel, vectors: Rows, C: float, limit: float, whole: bool
) -> Posterior:
    ridge = _ridge(process, C, vectors.shape[0])
    if process["trust"] is not None:
        ridge /= np.maximum(process["trust"], LEAST_TRUST)
    return posterior_of(kernel, vectors, ridge, process["bias"], Budget(limit), whole)


def _scales(process: dict[str, Any], kernel: Kernel, vectors: Rows, dual_coef: Floats) -> Floats:
    """Without the trust in the ridge, an outlier counts by its pull on the fit, and not by its size."""
    ridge = _ridge(process, np.reshape(process["C"], (-1, 1)), len(dual_coef))
    coef = np.ascontiguousarray(dual_coef.reshape(len(dual_coef), -1).T)
    return process_scales(kernel.operator(vectors), coef, ridge, process["bias"])


def _sparse_posterior(process: dict[str, Any], kernel: Kernel, vectors: Rows, limit: float) -> SparsePosterior:
    return SparsePosterior(kernel, vectors, process["C"], process["bias"], Budget(limit), **process["sparse"])


class RegressorWithDeviations(LeastSquaresRegressor):
    bias: str
    _process: dict[str, Any] | None  # None if an earlier release fitted it

    def _note_system(self, C: Any, data: TrainingSet, trust: Floats | None = None) -> None:
        """Keep the process of an exact model. A robust fit's `trust` also becomes its `weights_`."""
        weights = None if extremes(data.weights) == (1, 1) else data.weights.copy()
        self._process = {"C": C, "bias": self.bias, "weights": weights, "trust": trust, "sparse": None}
        if trust is not None:
            self.weights_ = np.zeros(data.given_rows)
            self.weights_[data.kept] = trust

    def _note_sums(self, C: float, sums: Sums, noise: Floats, spreads: Floats) -> None:
        """Likewise, for a sparse model."""
        sparse = {"gram": sums.gram.to_array(), "feature_sums": sums.dots[-1].copy(), "weight": sums.weight}
        sparse |= {"noise": noise, "spreads": spreads}
        self._process = {"C": C, "bias": self.bias, "weights": None, "trust": None, "sparse": sparse}

    def _deviations(self, X: Rows) -> Floats:
        """A column for each target."""
        process, kernel, vectors = self._process, self._fitted_kernel, self.support_vectors_
        if process is None:
            raise ValueError("return_std needs the weights of the fit, which this older model lacks. Fit it again.")
        if kernel.takes_matrix:
            raise ValueError("return_std needs the training rows' kernel, which a precomputed model does not keep.")
        if kernel.has_formula and not kernel.is_definite:
            raise ValueError(f"return_std needs a positive definite kernel, and this {kernel.name} kernel may not be.")
        limit = Budget.of(self.max_memory).limit
        if process["sparse"] is not None:
            return derived(self, "posterior", _sparse_posterior, process, kernel, vectors, limit).deviations(X)

        if process["bias"] == "free":
            kernel = kernel.with_origin(vectors)
        scales = derived(self, "scales", _scales, process, kernel, vectors, self.dual_coef_)
        Cs, whole = np.broadcast_to(process["C"], len(scales)), wants_factor(vectors.shape[0], X.shape[0])
        variances = np.empty((X.shape[0], len(scales)))
        for C in np.unique(Cs).tolist():
            posterior = derived(self, "posterior", _posterior, process, kernel, vectors, C, limit, whole)
            variances[:, Cs == C] = posterior.variances(X)[:, None]
            del posterior  # before the next one takes memory
        return np.sqrt(variances) * scales

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """`K @ dual_coef_ + intercept_` for each row of X.

        With `return_std`, also the standard deviation of the function there, without the noise, in the Gaussian process
        that the model equals. It has the same shape.
        """
        if return_std is False or not check_flag(return_std, "return_std"):
            return super().predict(X)
        if is_lazy(X):
            X = X.compute()
        outputs = super().predict(X)
        return outputs, self._deviations(check_rows(X)).reshape(outputs.shape)
