"""The LS-SVMs that choose their own C and gamma."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from lssvm_fast import _core
from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, LeastSquaresRegressor, TrainingSet
from lssvm_fast._estimators.scoring import make_scorer
from lssvm_fast._kernels import make_operator, warn_if_identity
from lssvm_fast._progress import Progress
from lssvm_fast._resources import memory_limit, serial_blas
from lssvm_fast._tuning.intervals import fit_noise, half_widths
from lssvm_fast._tuning.probabilities import calibrate, probabilities
from lssvm_fast._tuning.sample import Fold, Sample, make_fold, restricted
from lssvm_fast._tuning.search import Criterion
from lssvm_fast._tuning.tune import Tuned, tune
from lssvm_fast._validation import Floats, Indices, check_flag, check_length, check_number, check_rows
from lssvm_fast.solvers._plans import Workspace
from lssvm_fast.solvers._system import shares_of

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
    "ard: bool": 'Learn one gamma for each feature. It needs the "rbf" or "laplacian" kernel.',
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
    if not (values := list(values) if np.iterable(values) and not isinstance(values, str) else [values]):
        raise ValueError(f"{name} is empty.")
    return values


class _Tuned(ExactModel):
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    ard: bool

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

    def _folds(self, X: Any, y: Any, groups: Any, data: TrainingSet) -> list[Fold] | None:
        size, y = data.given_rows, np.asarray(y)
        if groups is not None:
            check_length(groups := np.atleast_1d(groups), "groups", size, "X")
        if self.cv is None and groups is None:
            return None
        if self.cv is None:
            try:
                codes = np.unique(groups, return_inverse=True)[1].reshape(size)
            except (TypeError, ValueError):
                raise ValueError("groups must have one value a row, all of one type and none missing.") from None
            folds = [Fold(rows) for rows in np.split(np.argsort(codes), np.bincount(codes).cumsum()[:-1])]
        else:
            by_group = groups is not None and isinstance(self.cv, int | np.integer)
            splitter = GroupKFold(self.cv) if by_group else check_cv(self.cv, y, classifier=self._is_classifier)
            index = np.arange(size)
            try:
                folds = [make_fold(index[train], index[test], size) for train, test in splitter.split(X, y, groups)]
            except IndexError as error:
                raise ValueError(f"cv gave rows that X does not have: {error}") from None
        place_of = np.full(size, -1)
        place_of[data.kept] = np.arange(len(data.kept))
        return restricted(folds, place_of, len(data.kept))

    def _criterion(self, sample: Sample, flat: bool) -> Criterion:
        scorer = make_scorer(self.scoring, self.classes_ if self._is_classifier else None, flat)
        if self._is_classifier:
            return Criterion(self.bias, np.ones(len(sample.targets)), 1.0, scorer)
        shares = shares_of(sample.weights)
        centred, _, scales = _core.normalize_rows(sample.targets, shares)
        spreads = _core.row_norms(centred, shares) * scales
        spreads[spreads == 0] = 1
        return Criterion(self.bias, spreads, float(spreads[0]) if len(spreads) == 1 else 1.0, scorer)

    def _tune(self, sample: Sample, flat: bool, progress: Progress) -> Tuned:
        if sample.size < 2 or sample.folds == []:
            raise ValueError(f"X has {sample.size} sample(s) that differ, and cv or groups leave none to hold out.")
        base = self._make_kernel(sample.X, sample.sample_weights, self.gamma)
        if isinstance(self.Cs, int) and self.Cs > 1:
            raise ValueError(f"Cs lists values, and is not a count. For that one value, write Cs=[{self.Cs}].")
        Cs, gammas = _as_list(self.Cs, "Cs"), _as_list(self.gammas, "gammas")
        if (ard := check_flag(self.ard, "ard")) and (base.name not in ("rbf", "laplacian") or gammas):
            raise ValueError('ard=True needs kernel "rbf" or "laplacian", and gammas=None.')
        Cs = Cs and [check_number(C, "Each of Cs", 0) for C in Cs]
        kernels: Any = gammas and [self._make_kernel(sample.X, sample.sample_weights, gamma) for gamma in gammas]
        criterion, memory = self._criterion(sample, flat), memory_limit(self.max_memory)
        with serial_blas():
            return tune(sample, criterion, base, Cs, kernels, ard, memory, self._solve, progress)

    def _record(self, tuned: Tuned, sample: Sample, places: Indices, data: TrainingSet) -> None:
        self.C_, self.best_score_ = tuned.C, tuned.score
        scores = np.array([trial.score for trial in tuned.trials])
        self.cv_results_ = {
            "param_C": np.array([trial.C for trial in tuned.trials]),
            "param_gamma": [trial.kernel.gamma for trial in tuned.trials],
            "gamma_multiple": np.array([trial.multiple for trial in tuned.trials]),
            "mean_test_score": scores,
            "rank_test_score": np.sort(-scores).searchsorted(-scores) + 1,
            "n_rows": np.full(len(scores), tuned.searched_rows),
        }
        rows = tuned.held.rows
        times = np.bincount(rows, minlength=sample.size)
        sums = np.array([np.bincount(rows, outputs, sample.size) for outputs in tuned.held.outputs])
        predictions = np.full((data.given_rows, len(sums)), np.nan)
        predictions[data.kept] = (sums / np.where(times, times, np.nan)).T[places]
        self.cv_predictions_ = predictions[:, 0] if data.flat else predictions

    def _calibrate(self, tuned: Tuned, sample: Sample, places: Indices) -> None:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C and gamma, and fit with them. Weights count in the fit, the score and the calibration."""
        self._check_solver_parameters()
        data = self._training_set(X, y, sample_weight)
        folds = self._folds(X, y, groups, data)
        sample, places = self._distinct_rows(data, folds)
        with Progress(self.verbose, type(self).__name__) as progress:
            tuned = self._tune(sample, data.flat, progress)
            rows, start = self._own_rows(data), None
            operator = make_operator(tuned.kernel, rows)
            if tuned.held.coef is not None and self.solver in ("auto", "cholesky"):
                start = tuned.held.coef[:, places] * (data.weights / sample.weights[places])
            solution = self._solve(Workspace(operator), data.targets, data.weights, tuned.C, start)
            progress.show(1, f"C {tuned.C:.3g}, score {tuned.score:.4g}")
        if start is not None and not solution.steps:  # the search's own factorisation was the solve
            solution = replace(solution, solver="cholesky", steps=1, history=np.array([solution.residual]))
        if self.gammas is not None:
            warn_if_identity(operator, rows)
        self._record(tuned, sample, places, data)
        with serial_blas():
            self._calibrate(tuned, sample, places)
        self._set_solution(tuned.kernel, rows, data, solution)
        return self


@documented(ATTRIBUTES, PARAMETERS)
class LSSVMRegressorCV(LeastSquaresRegressor, _Tuned):
    """An exact LS-SVM regressor that chooses C and gamma by held-out error, and gives prediction intervals."""

    def _calibrate(self, tuned: Tuned, sample: Sample, places: Indices) -> None:
        noise = fit_noise(sample, tuned.held, tuned.folds, not self._is_precomputed)
        self._noise = noise | {"rows": np.unique(places, return_index=True)[1][noise["rows"]]}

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

    def _calibrate(self, tuned: Tuned, sample: Sample, places: Indices) -> None:
        self.calibration_slope_, self.calibration_offset_ = calibrate(sample, tuned.held)

    def _decisions_from(self, sums: Floats) -> Floats:
        return self.calibration_slope_ * self._outputs_from(sums) + self.calibration_offset_

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: the softmax of `decision_function`, or for two classes its logistic function."""
        return probabilities(self.decision_function(X))
