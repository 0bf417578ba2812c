"""The LS-SVMs that choose their own C and gamma."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, LeastSquaresRegressor, TrainingSet
from lssvm_fast._estimators.scoring import make_scorer
from lssvm_fast._exact import LSSVMSolution, Settings, Workspace, solve_lssvm
from lssvm_fast._kernels import DistanceKernel, warn_if_identity
from lssvm_fast._lazy import lazy
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tuning import (
    ROW_COPIES,
    Criterion,
    Fold,
    Merged,
    Sample,
    Space,
    Tuned,
    calibrate,
    fit_noise,
    folds_of_groups,
    half_widths,
    make_fold,
    merging_bytes,
    probabilities,
    restricted,
    tune,
)
from lssvm_fast._validation import Floats, check_flag, check_length, check_number, check_rows

PARAMETERS = {
    "Cs: array-like": "The values of C to try. None searches.",
    "gammas: array-like": "The values of gamma to try, not multiples. None searches over multiples of `gamma`.",
    'gamma: float, array of shape (n_features,) or {"standard", "scale", "auto"}': (
        'The gamma whose multiples are searched. With "standard", a raw table needs no scaler.'
    ),
    "cv: int, splitter or iterable": (
        "As in `GridSearchCV`. None leaves out one row, with its exact copies, at a time; or one group, given `groups`."
    ),
    "scoring: str or callable": (
        "A scikit-learn scorer, applied once to the calibrated held-out outputs of all folds. None is the negative "
        "mean squared error; of several regression targets, each is in units of its variance."
    ),
    "ard: bool": 'Learn one gamma for each feature. It needs a kernel of distances, such as "rbf".',
}
ATTRIBUTES = EXACT | {
    "C_: float": "The chosen C.",
    "best_score_: float": "The held-out score at `C_` and `gamma_`. Greater is better.",
    "cv_predictions_: ndarray of shape (n_rows,) or (n_rows, n_targets)": (
        "Each row's uncalibrated held-out output; the mean if it was held out several times, and NaN if never."
    ),
    "cv_results_: dict": (
        'For each trial: "param_C", "param_gamma", "gamma_multiple", "mean_test_score", "rank_test_score", "n_rows".'
    ),
}


def _as_list(values: Any, name: str) -> list[Any] | None:
    if values is None:
        return None
    values = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not values:
        raise ValueError(f"{name} is empty.")
    return values


class _Tuned(ExactModel):
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    ard: bool
    _trials: dict[str, Any]  # `cv_results_`, but that each "param_gamma" is still to be multiplied by its "gamma_scale"

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        ard: bool = False,
        kernel: Any = "rbf",
        gamma: Any = "standard",
        degree: int = 3,
        coef0: float = 0.0,
        kernel_params: dict[str, Any] | None = None,
        bias: str = "free",
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        max_memory: float | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _given_folds(self, X: Any, y: Any, groups: Any, size: int) -> Iterator[Fold]:
        if self.cv is None:
            try:
                yield from folds_of_groups(np.unique(groups, return_inverse=True)[1].reshape(size))
            except (TypeError, ValueError):
                raise ValueError("groups must have one value a row, all of one type and none missing.") from None
            return
        if groups is not None and isinstance(self.cv, int | np.integer):
            splitter = GroupKFold(self.cv)
        else:
            splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        index = np.arange(size)
        try:
            for train, test in splitter.split(X, y, groups):
                yield make_fold(index[train], index[test], size)
        except IndexError as error:
            raise ValueError(f"cv gave rows that X does not have: {error}") from None

    def _folds(
        self, X: Any, y: Any, groups: Any, data: TrainingSet, budget: Budget
    ) -> tuple[list[Fold] | None, Budget]:
        """With what is left beside them."""
        if self.cv is None and groups is None:
            return None, budget
        if groups is not None:
            groups = np.atleast_1d(groups)
            check_length(groups, "groups", data.given_rows, "X")
        folds = []
        for fold in self._given_folds(X, np.asarray(y), groups, data.given_rows):
            budget = budget.less(fold.bytes_to_tune, "Tuning with so many folds", "Use fewer, or raise max_memory.")
            folds.append(fold)
        return restricted(folds, data.given_rows, data.kept), budget

    def _space(self, sample: Sample) -> Space:
        if isinstance(self.Cs, int) and self.Cs > 1:
            raise ValueError(f"Cs lists values, and is not a count. For that one value, write Cs=[{self.Cs}].")
        Cs, gammas = _as_list(self.Cs, "Cs"), _as_list(self.gammas, "gammas")
        return Space(
            base=self._make_kernel(sample.X, sample.sample_weights, self.gamma),
            Cs=Cs and [check_number(C, "Each of Cs", 0) for C in Cs],
            kernels=gammas and [self._make_kernel(sample.X, sample.sample_weights, gamma) for gamma in gammas],
        )

    def _tune(self, sample: Sample, data: TrainingSet, settings: Settings, progress: Progress) -> Tuned:
        if sample.size < 2 or sample.folds == []:
            raise ValueError(f"X has {sample.size} sample(s) that differ, and cv or groups leave none to hold out.")
        space = self._space(sample)
        ard = check_flag(self.ard, "ard")
        if ard and (not isinstance(space.base, DistanceKernel) or space.kernels):
            raise ValueError('ard=True needs a kernel of distances, such as "rbf", and gammas=None.')
        scorer = make_scorer(self.scoring, self.classes_ if data.classes else None, data.flat)
        return tune(sample, Criterion.of(sample, scorer), space, ard, settings, progress)

    def _final_fit(self, tuned: Tuned, merged: Merged, data: TrainingSet, settings: Settings) -> LSSVMSolution:
        operator = tuned.kernel.operator(data.X)
        if self.gammas is not None:
            warn_if_identity(tuned.kernel, operator, data.X)
        start = None
        if tuned.held.coef is not None and self.solver in ("auto", "cholesky"):
            start = merged.share_out(tuned.held.coef, data.weights)
        solution = solve_lssvm(Workspace(operator), data.targets, data.weights, tuned.C, settings, start)
        if start is not None and not solution.steps:  # the search's own factorisation was the solve
            return solution._replace(solver="cholesky", steps=1, history=np.array([solution.residual]))
        return solution

    def _record(self, tuned: Tuned, merged: Merged, data: TrainingSet) -> None:
        self.C_ = tuned.C
        self.best_score_ = tuned.score
        scores = np.array([trial.score for trial in tuned.trials])
        multiples = np.array([trial.multiple for trial in tuned.trials])
        self.__dict__.pop("cv_results_", None)
        self._trials = {
            "param_C": np.array([trial.C for trial in tuned.trials]),
            "param_gamma": [trial.family.gamma for trial in tuned.trials],
            "gamma_multiple": multiples,
            "mean_test_score": scores,
            "rank_test_score": np.sort(-scores).searchsorted(-scores) + 1,
            "n_rows": np.full(len(scores), tuned.searched_rows),
            "gamma_scale": np.nan_to_num(multiples, nan=1.0),
        }
        predictions = np.full((data.given_rows, data.outputs), np.nan)
        predictions[data.kept] = tuned.held.by_row(merged.sample.size)[merged.places]
        self.cv_predictions_ = predictions[:, 0] if data.flat else predictions

    @lazy
    def cv_results_(self) -> dict[str, Any]:
        check_is_fitted(self)
        results = dict(self._trials)
        pairs = zip(results["param_gamma"], results.pop("gamma_scale").tolist(), strict=True)
        results["param_gamma"] = [gamma if scale == 1 else gamma * scale for gamma, scale in pairs]
        return results

    def _calibrate(self, tuned: Tuned, merged: Merged) -> None:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C and gamma, and fit with them. Weights count in the fit, the score and the calibration."""
        data = self._training_set(X, y, sample_weight)
        threads, settings = self._prepare_solves(data, ROW_COPIES, merging_bytes(data.size, data.outputs))
        folds, budget = self._folds(X, y, groups, data, settings.budget)
        settings = settings._replace(budget=budget)
        with threads:
            merged = self._distinct_rows(data, folds)
            with Progress(self.verbose, type(self).__name__) as progress:
                tuned = self._tune(merged.sample, data, settings, progress)
                solution = self._final_fit(tuned, merged, data, settings)
                progress.show(1, f"C {tuned.C:.3g}, score {tuned.score:.4g}")
            self._record(tuned, merged, data)
            self._calibrate(tuned, merged)
        self._set_solution(tuned.kernel, data, solution)
        return self


@documented(ATTRIBUTES, PARAMETERS)
class LSSVMRegressorCV(LeastSquaresRegressor, _Tuned):
    """An exact LS-SVM regressor that chooses C and gamma by held-out error, and gives prediction intervals."""

    def _calibrate(self, tuned: Tuned, merged: Merged) -> None:
        noise = fit_noise(merged.sample, tuned.held, tuned.folds)
        self._noise = noise | {"rows": merged.first_given_rows()[noise["rows"]]}

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Intervals that hold about the share `coverage` of new targets, and widen where the noise does.

        The result is shaped like that of `predict`, with a last axis for the lower and the upper end.
        """
        if check_number(coverage, "coverage", 0, 1) == 1:
            raise ValueError("coverage must be below 1.")
        centres = self.predict(X)
        rows = None if self._noise["gamma"] is None else check_rows(X)
        widths = half_widths(self._noise, self.support_vectors_, rows, len(centres), coverage).reshape(centres.shape)
        return np.stack([centres - widths, centres + widths], axis=-1)


@documented(
    ATTRIBUTES
    | {
        "calibration_slope_: float": "`decision_function` is this times the LS-SVM's output, plus the offset.",
        "calibration_offset_: ndarray of shape (n_targets,)": "See `calibration_slope_`.",
    },
    PARAMETERS,
)
class LSSVMClassifierCV(LeastSquaresClassifier, _Tuned):
    """An exact LS-SVM classifier that chooses C and gamma by held-out error, and gives calibrated probabilities."""

    def __init__(
        self,
        Cs: Any = None,
        gammas: Any = None,
        *,
        cv: Any = None,
        scoring: Any = None,
        ard: bool = False,
        kernel: Any = "rbf",
        gamma: Any = "standard",
        degree: int = 3,
        coef0: float = 0.0,
        kernel_params: dict[str, Any] | None = None,
        bias: str = "free",
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        max_memory: float | str = "auto",
        verbose: bool = False,
        class_weight: Any = None,
    ) -> None:
        self._set_parameters(locals())

    def _calibrate(self, tuned: Tuned, merged: Merged) -> None:
        self.calibration_slope_, self.calibration_offset_ = calibrate(merged.sample, tuned.held)

    def _decisions_from(self, sums: Floats) -> Floats:
        return self.calibration_slope_ * self._outputs_from(sums) + self.calibration_offset_

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: the softmax of `decision_function`, or for two classes its logistic function."""
        return probabilities(self.decision_function(X))
