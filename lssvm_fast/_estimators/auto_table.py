"""What the automatic models share: an encoding, learned kernels, and a blend of tuned LS-SVMs."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.base import Model, all_or_nothing
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.splitting import with_groups_requested
from lssvm_fast._kernels import column_moments
from lssvm_fast._machine import MEGABYTE, Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tables import (
    Candidate,
    Column,
    Layout,
    blend_weights,
    columns_of,
    encode,
    fit_encoding,
    fit_scores,
    importances_of,
    layout_of,
    learn_kernels,
    scored,
    warped,
    with_scores,
)
from lssvm_fast._tuning import Merged, flattery, merging_bytes
from lssvm_fast._validation import Floats, Rows, check_flag, check_rows, dense

EXACT_ROWS = 60_000  # distinct ones; with more, an exact fit takes minutes
SUPPORT = 1000  # of the sparse model that is then fitted
TOL = 1e-3  # it changed no table's test error in the fourth digit. A direct solve is exact anyway

MOST_SPARSE_COLUMNS = 1000  # a wider sparse matrix is words or the like, which are too rare to be judged one by one
FEATURE_COPIES = 5  # as they are encoded, the distinct rows, warped, and each model's own


class _Table(NamedTuple):
    """The arguments of a fit, with X encoded."""

    features: Floats
    y: Any
    sample_weight: Any
    groups: Any


class AutoModel(Model):
    cv: Any
    max_memory: Any
    verbose: bool
    estimators_: list[Any]
    _tuned: ClassVar[Any]
    _encodings: list[dict[str, Any]] | None  # None for a wide sparse matrix, which the one model takes as it is
    _scores: list[dict[str, Any]]  # of the columns that have many levels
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
        self._encodings = None

    @property
    def _layout(self) -> Layout:
        assert self._encodings is not None
        return with_scores(layout_of(self._encodings), self._scores)

    def _read(self, table: _Table, budget: Budget) -> tuple[TrainingSet, Merged, Budget]:
        """With the distinct rows and the memory left. It sets `cv_`, since warps would hide the windows of a series."""
        reader = self._member()
        data = reader._training_set(table.features, table.y, table.sample_weight)
        budget = budget.less(merging_bytes(data.size, data.outputs), type(self).__name__, "Raise max_memory.")
        merged, budget = reader._sample_in_memory(table.features, table.y, table.groups, data, budget)
        self.cv_ = reader.cv_
        return data, merged, budget

    def _with_new_scores(self, to_score: dict[int, Column], given: _Table, data: TrainingSet, merged: Merged) -> _Table:
        assert self._encodings is not None
        # Stratified folds go by the targets, and in a sorted file would give a level's "yes" the score of its "no".
        folds = None if isinstance(self.cv_, StratifiedKFold) else merged.given_folds
        self._scores, pieces, scores = fit_scores(
            to_score, self._encodings, data.kept, data.sample_weights, merged, folds
        )
        rows = data.kept[pieces.rows]
        if len(rows) > data.size:  # some were cut, which they never are under folds that number them
            y = np.asarray(dense(given.y))[rows]
            return _Table(np.hstack([given.features[rows], scores]), y, pieces.weights, None)
        all_scores, all_weights = np.zeros((data.given_rows, scores.shape[1])), np.zeros(data.given_rows)
        all_scores[rows], all_weights[rows] = scores, pieces.weights
        return _Table(np.hstack([given.features, all_scores]), given.y, all_weights, given.groups)

    def _fit_member(self, candidate: Candidate, rows: int, budget: Budget, table: _Table) -> Any:
        member = self._member(kernel=candidate.kernel, gamma=1.0, cv=self.cv_, max_memory=budget.left / MEGABYTE)
        member.set_params(Cs=candidate.Cs, gammas=candidate.gammas, tol=TOL)
        if rows > EXACT_ROWS:  # so few vectors want a smoother kernel
            member.set_params(Cs=None, gammas=None, max_support=SUPPORT)
        return member.fit(warped(table.features, candidate.warps), table.y, table.sample_weight, table.groups)

    def _calibrate(self, outputs: list[Floats], data: TrainingSet, merged: Merged, budget: Budget) -> None:
        """A classifier's last step. `outputs` are the models' held-out ones."""

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        (size, width), columns = columns_of(X)
        data = self._member()._training_set(np.zeros((size, 1)), y, sample_weight)  # for its targets and weights
        self._encodings = fit_encoding(columns, data.kept, data.y, data.sample_weights)
        feature_bytes = 8 * FEATURE_COPIES * size * len(self._layout.columns)
        budget = Budget.of(self.max_memory).less(feature_bytes, "Encoding this table", "Raise max_memory.")
        features, to_score = encode(columns_of(X)[1], size, self._encodings)
        table = _Table(features, y, sample_weight, groups)
        data, merged, left = self._read(table, budget)
        if to_score:
            table = self._with_new_scores(to_score, table, data, merged)
            del features, to_score, data, merged
            data, merged, left = self._read(table, budget)
        if (merged.sample.X[0] == merged.sample.X).all():
            # There is nothing to tune. And each class is now copies of one row, which may all fall in one fold.
            self.cv_, table = None, table._replace(groups=None)

        with Progress(self.verbose, "Learning the kernel") as progress:
            candidates = learn_kernels(merged.sample, self._layout, left, progress)
        rows = merged.sample.size
        members = [self._fit_member(own, rows, budget, table) for own in candidates]
        outputs = [member.cv_predictions_[data.kept].reshape(data.size, -1) for member in members]
        shares = blend_weights([own - data.targets.T for own in outputs], data.weights)

        used = np.flatnonzero(shares).tolist()
        self.estimators_, self.estimator_weights_ = [members[i] for i in used], shares[used]
        self.feature_importances_ = importances_of(candidates, shares, self._layout, width)
        self.feature_kinds_ = [encoding["kind"] for encoding in self._encodings]
        self._warps = [candidates[i].warps for i in used]
        self._flattery = flattery(float(shares @ [candidate.parameters for candidate in candidates]), rows)
        self._calibrate([outputs[i] for i in used], data, merged, left)

    def _start_afresh(self) -> None:
        """Set what only some fits replace."""
        self._scores, self._warps, self._stack, self._flattery = [], [], None, 1.0

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. Rows that belong together, such as a patient's visits, need `groups` or `cv`."""
        check_flag(self.verbose, "verbose")
        self._start_afresh()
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

    def _in_fitted_spelling(self, columns: Iterator[Column]) -> Iterator[Column]:
        assert self._encodings is not None
        scored_levels = {own["column"]: own["levels"] for own in self._scores}  # these include those with a 0/1 feature
        for number, (column, encoding) in enumerate(zip(columns, self._encodings, strict=True)):
            known = scored_levels.get(number, encoding.get("levels"))
            yield column.spelled_as(known) if known else column

    def _inputs(self, X: Any) -> Iterator[Rows]:
        """Of each model."""
        check_is_fitted(self)
        X = self._in_fitted_order(X)
        (size, width), columns = columns_of(X)
        self._note_columns(X, width, reset=False)
        if self._encodings is None:
            return iter([check_rows(X)])
        features, to_score = encode(self._in_fitted_spelling(columns), size, self._encodings)
        if to_score:
            features = np.hstack([features, *(scored(to_score[own["column"]], own) for own in self._scores)])
        return (warped(features, warps) for warps in self._warps)

    def _blended(self, method: str, X: Any, *arguments: Any) -> Floats:
        parts = zip(self._inputs(X), self.estimators_, self.estimator_weights_, strict=True)
        return np.sum(
            [share * np.asarray(getattr(member, method)(rows, *arguments)) for rows, member, share in parts], 0
        )
