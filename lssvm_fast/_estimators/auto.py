"""The models that take a raw table: an encoding, learned kernels, and a blend of tuned LS-SVMs."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.base import Model, all_or_nothing
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.splitting import with_groups_requested
from lssvm_fast._estimators.targets import labels_of
from lssvm_fast._estimators.tuned import PARAMETERS as TUNED_PARAMETERS
from lssvm_fast._estimators.tuned import LSSVMClassifierCV, LSSVMRegressorCV
from lssvm_fast._kernels import column_moments
from lssvm_fast._machine import MEGABYTE, Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tables import (
    Candidate,
    blend_weights,
    columns_of,
    encode,
    fit_encoding,
    fit_stack,
    importances_of,
    layout_of,
    learn_kernels,
    stacked,
    warped,
)
from lssvm_fast._tuning import flattery, merging_bytes, probabilities
from lssvm_fast._validation import Floats, Rows, check_flag, check_rows, check_weights

EXACT_ROWS = 60_000  # distinct ones; with more, an exact fit takes minutes
SUPPORT = 1000  # of the sparse model that is then fitted
TOL = 1e-4  # far below any table's noise, in half the steps of the usual one. A direct solve is exact anyway

MOST_SPARSE_COLUMNS = 1000  # a wider sparse matrix is words or the like, which are too rare to be judged one by one
FEATURE_COPIES = 4  # as they are encoded, the distinct rows, warped, and one model's own while the next is fitted

ATTRIBUTES = {
    "feature_importances_: ndarray of shape (n_features,)": (
        "Each column's share of the distance between two rows, as the learned kernels measure it. They sum to 1."
    ),
    "feature_kinds_: list of str": 'How each column is read: "number", "time", "level" or "ignored".',
    "estimators_: list": "The tuned models, of the encoded and warped columns. See their `kernel_` and `C_`.",
    "estimator_weights_: ndarray": "Their shares in the blend.",
    "cv_: splitter, list or None": "The folds that were used. None is leave-one-out.",
}


class _Auto(Model):
    cv: Any
    max_memory: Any
    verbose: bool
    estimators_: list[Any]
    _tuned: ClassVar[Any]
    _encodings: list[dict[str, Any]] | None  # None for a wide sparse matrix, which the one model takes as it is
    _numbers: list[int]  # that name a frame's columns, and that `feature_names_in_` does not hold
    _warps: list[list[Floats]]  # of each model
    _stack: dict[str, Any] | None  # of a classifier: see `fit_stack`
    _flattery: float  # by which held-out errors are too small, since the kernels were learned on the same rows

    def __init__(self, *, cv: Any = None, max_memory: float | str = "auto", verbose: bool = False) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def get_metadata_routing(self) -> Any:
        """As scikit-learn's, but that `groups` are requested whenever `cv` needs them."""
        return with_groups_requested(super().get_metadata_routing(), self.cv)

    def _member(self, **parameters: Any) -> Any:
        return self._tuned(**(self.get_params() | parameters))

    def _fit_as_it_is(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        member = self._member().fit(X, y, sample_weight, groups)
        spreads = np.sqrt(member.gamma_ * column_moments(member.support_vectors_, None)[1])
        self.feature_importances_ = spreads / (spreads.sum() or 1.0)
        self.feature_kinds_ = ["number"] * X.shape[1]
        self.estimators_, self.estimator_weights_, self.cv_ = [member], np.ones(1), member.cv_
        self._encodings, self._warps, self._flattery = None, [], 1.0

    def _learn(
        self, features: Floats, y: Any, sample_weight: Any, groups: Any, budget: Budget
    ) -> tuple[list[Candidate], TrainingSet, int]:
        """With the number of distinct rows. It sets `cv_`, since warps would hide the windows of a series."""
        assert self._encodings is not None
        reader = self._member()
        data = reader._training_set(features, y, sample_weight)
        budget = budget.less(merging_bytes(data.size, data.outputs), type(self).__name__, "Raise max_memory.")
        merged, budget = reader._sample_in_memory(features, y, groups, data, budget)
        self.cv_ = reader.cv_
        with Progress(self.verbose, "Learning the kernel") as progress:
            candidates = learn_kernels(merged.sample, layout_of(self._encodings), budget, progress)
        return candidates, data, merged.sample.size

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        (size, width), columns = columns_of(X)
        self._encodings = fit_encoding(columns, check_weights(sample_weight, size))
        layout = layout_of(self._encodings)
        feature_bytes = 8 * FEATURE_COPIES * size * len(layout.columns)
        budget = Budget.of(self.max_memory).less(feature_bytes, "Encoding this table", "Raise max_memory.")
        features = encode(columns_of(X)[1], size, self._encodings)
        candidates, data, rows = self._learn(features, y, sample_weight, groups, budget)

        members = []
        for candidate in candidates:
            member = self._member(kernel=candidate.kernel, gamma=1.0, cv=self.cv_, max_memory=budget.left / MEGABYTE)
            member.set_params(Cs=candidate.Cs, gammas=candidate.gammas, tol=TOL)
            if rows > EXACT_ROWS:  # so few vectors want a smoother kernel
                member.set_params(Cs=None, gammas=None, max_support=SUPPORT)
            members.append(member.fit(warped(features, candidate.warps), y, sample_weight, groups))
        outputs = [member.cv_predictions_[data.kept].reshape(data.size, -1) for member in members]
        shares = blend_weights([own - data.targets.T for own in outputs], data.weights)

        used = np.flatnonzero(shares).tolist()
        self.estimators_, self.estimator_weights_ = [members[i] for i in used], shares[used]
        self.feature_importances_ = importances_of(candidates, shares, layout, width)
        self.feature_kinds_ = [encoding["kind"] for encoding in self._encodings]
        self._warps = [candidates[i].warps for i in used]
        self._flattery = flattery(float(shares @ [candidate.parameters for candidate in candidates]), rows)
        if data.codes is not None:
            self._stack = fit_stack([outputs[i] for i in used], data.codes, data.weights, rows)

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. Rows that belong together, such as a patient's visits, need `groups` or `cv`."""
        check_flag(self.verbose, "verbose")
        self._stack = None
        shape = columns_of(X)[0]
        self._note_columns(X, shape[1], reset=True)
        self._numbers = [int(name) for name in getattr(X, "columns", ()) if isinstance(name, Integral)]
        is_wide = sparse.issparse(X) and shape[1] > MOST_SPARSE_COLUMNS
        (self._fit_as_it_is if is_wide else self._fit_table)(X, y, sample_weight, groups)
        return self

    def _in_fitted_order(self, X: Any) -> Any:
        names = self._numbers or getattr(self, "feature_names_in_", np.empty(0)).tolist()
        has_same_names = hasattr(X, "columns") and len(X.columns) == len(names) and set(X.columns) == set(names)
        return X[names] if has_same_names else X

    def _inputs(self, X: Any) -> Iterator[Rows]:
        """Of each model."""
        check_is_fitted(self)
        X = self._in_fitted_order(X)
        (size, width), columns = columns_of(X)
        self._note_columns(X, width, reset=False)
        if self._encodings is None:
            return iter([check_rows(X)])
        features = encode(columns, size, self._encodings)
        return (warped(features, warps) for warps in self._warps)

    def _blended(self, method: str, X: Any, *arguments: Any) -> Floats:
        parts = zip(self._inputs(X), self.estimators_, self.estimator_weights_, strict=True)
        return np.sum(
            [share * np.asarray(getattr(member, method)(rows, *arguments)) for rows, member, share in parts], 0
        )


@documented(ATTRIBUTES, TUNED_PARAMETERS)
class AutoLSSVMRegressor(MultiOutputMixin, RegressorMixin, _Auto):
    """A regressor for a raw table, with text, categories, dates and gaps. It learns its own kernel."""

    _tuned = LSSVMRegressorCV

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the deviation of the function, as `LSSVMRegressorCV` gives it."""
        if check_flag(return_std, "return_std"):
            return tuple(self._blended("predict", X, True))
        return self._blended("predict", X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Intervals that hold about the share `coverage` of new targets, with their two ends on the last axis."""
        ends = self._blended("predict_interval", X, coverage)
        centres = (ends / 2).sum(axis=-1, keepdims=True)
        return centres + self._flattery * (ends - centres)


@documented(ATTRIBUTES, TUNED_PARAMETERS)
class AutoLSSVMClassifier(ClassifierMixin, _Auto):
    """A classifier for a raw table, with text, categories, dates and gaps. It learns its own kernel."""

    _tuned = LSSVMClassifierCV

    def __init__(
        self, *, cv: Any = None, class_weight: Any = None, max_memory: float | str = "auto", verbose: bool = False
    ) -> None:
        self._set_parameters(locals())

    @property
    def classes_(self) -> Any:
        return self.estimators_[0].classes_

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log-odds of `classes_[1]`; otherwise a column for each class."""
        check_is_fitted(self)
        caution = self._flattery**2  # log-odds are in inverse proportion to the errors' variance
        if self._stack is None:
            return self._blended("decision_function", X) / caution
        pairs = zip(self._inputs(X), self.estimators_, strict=True)
        outputs = [member._evaluate(rows, member._outputs_from).reshape(len(rows), -1) for rows, member in pairs]
        return stacked(outputs, self._stack) / caution

    def predict_proba(self, X: Any) -> Floats:
        """Each class's calibrated probability."""
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        return labels_of(self.decision_function(X), self.classes_)
