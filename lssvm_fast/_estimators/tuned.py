"""The LS-SVMs that choose their own C and gamma."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, LeastSquaresRegressor, TrainingSet
from lssvm_fast._estimators.scoring import make_scorer
from lssvm_fast._estimators.splitting import folds_within, given_splitter, time_splitter, untaught_class
from lssvm_fast._exact import LSSVMSolution, Settings, Workspace, solve_lssvm
from lssvm_fast._kernels import DistanceKernel, Kernel, takes_matrix, warn_if_identity
from lssvm_fast._lazy import lazy
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tuning import (
    ROW_COPIES,
    Criterion,
    Fold,
    HeldOut,
    Merged,
    Sample,
    Space,
    Tuned,
    calibrate,
    fit_noise,
    half_widths,
    merging_bytes,
    probabilities,
    restricted,
    time_order,
    tune,
    vouching_outputs,
)
from lssvm_fast._validation import Floats, check_flag, check_length, check_number, check_rows, dense
from lssvm_fast._warn import warn

PARAMETERS = {
    "Cs: array-like": "The values of C to try. None searches.",
    "gammas: array-like": "The values of gamma to try, not multiples. None searches over multiples of `gamma`.",
    'gamma: float, array of shape (n_features,) or {"robust", "standard", "scale", "auto"}': (
        'The gamma whose multiples are searched. With "robust", a raw table needs no scaler.'
    ),
    "cv: int, splitter or iterable": (
        "As in `GridSearchCV`. None leaves out one row, with its copies, at a time; or one group, given `groups`. Rows "
        "that are windows of a series get time-ordered folds instead."
    ),
    "scoring: str or callable": (
        "A scikit-learn scorer, applied once to the calibrated held-out outputs of all folds. None is the negative "
        "mean squared error; of several regression targets, each is in units of its variance."
    ),
    "ard: bool": 'Learn one gamma for each feature. It needs a kernel of distances, such as "rbf".',
}
ATTRIBUTES = EXACT | {
    "C_: float": "The chosen C.",
    "cv_: splitter, list or None": "The folds that were used. None is leave-one-out.",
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
        gamma: Any = "robust",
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

    def get_metadata_routing(self) -> Any:
        """As scikit-learn's, but that `groups` are requested whenever `cv` needs them."""
        routing = super().get_metadata_routing()
        if routing.fit.requests["groups"] is None and get_routing_for_object(self.cv).consumes("split", ["groups"]):
            routing.fit.add_request(param="groups", alias=True)
        return routing

    def _series_splitter(self, X: Any, y: Any, data: TrainingSet) -> Any:
        if takes_matrix(self.kernel):
            return None
        rows = data.X if data.size == data.given_rows else check_rows(X)  # rows of weight 0 keep their places in time
        targets = np.empty((len(y), 0)) if data.classes else y.astype(float).reshape(len(y), -1)
        order = time_order(rows, targets)
        return order and time_splitter(order, data.given_rows)

    def _folds(
        self, X: Any, y: Any, groups: Any, data: TrainingSet, budget: Budget
    ) -> tuple[list[Fold] | None, Budget]:
        """With what is left beside them. It sets `cv_`."""
        y = np.asarray(dense(y))
        if groups is not None:
            groups = np.atleast_1d(groups)
            check_length(groups, "groups", data.given_rows, "X")
        given = given_splitter(self.cv, y, groups, is_classifier(self))
        self.cv_ = self._series_splitter(X, y, data) if given is None else given
        if self.cv_ is None:
            return None, budget
        folds, left = folds_within(budget, self.cv_, X, y, groups)
        folds = restricted(folds, data.given_rows, data.kept)
        code = None if data.codes is None else untaught_class(folds, data.codes)
        if given is None and (code is not None or not folds):  # our own choice of folds does not suit these rows
            self.cv_ = None
            return None, budget
        if code is not None:
            raise ValueError(
                f"Class {self.classes_.tolist()[code]!r} is missing from the training rows of a fold that tests it, so "
                "these folds cannot judge a classifier. Use stratified or shuffled folds, or groups that mix classes."
            )
        return folds, left

    def _space(self, sample: Sample) -> Space:
        if isinstance(self.Cs, int) and self.Cs > 1:
            raise ValueError(f"Cs lists values, and is not a count. For that one value, write Cs=[{self.Cs}].")
        Cs, gammas = _as_list(self.Cs, "Cs"), _as_list(self.gammas, "gammas")
        Cs = Cs and [check_number(C, "Each of Cs", 0) for C in Cs]

        def kernel_at(gamma: Any) -> Kernel:
            least_C = min(Cs or [np.inf])  # a search can make up for any scale
            return self._make_kernel(sample.X, sample.sample_weights, gamma, least_C)

        base = kernel_at(self.gamma)
        if gammas and not base.uses_gamma and (len(gammas) > 1 or not base.has_formula):
            raise ValueError(f"gammas cannot be tried, since a {base.name} kernel has no gamma. Leave it as None.")
        is_robust = isinstance(self.gamma, str) and self.gamma == "robust" and isinstance(base, DistanceKernel)
        return Space(base, Cs, gammas and [kernel_at(gamma) for gamma in gammas], is_robust and not gammas)

    def _tune(self, sample: Sample, data: TrainingSet, settings: Settings, progress: Progress) -> tuple[Tuned, HeldOut]:
        """With the outputs to calibrate on."""
        if sample.size < 2 or sample.folds == []:
            raise ValueError(f"X has {sample.size} sample(s) that differ, and cv or groups leave none to hold out.")
        space = self._space(sample)
        ard = check_flag(self.ard, "ard")
        if ard and (not isinstance(space.base, DistanceKernel) or space.kernels):
            raise ValueError('ard=True needs a kernel of distances, such as "rbf", and gammas=None.')
        criterion = Criterion.of(sample, make_scorer(self.scoring, self.classes_ if data.classes else None, data.flat))
        tuned = tune(sample, criterion, space, ard, settings, progress)
        if tuned.is_at_limit:
            warn(
                f"The held-out error was still falling at C={tuned.C:.3g}, which is as far as the search can go on "
                "these rows. The data has very little noise, and a model with more precision would do better."
            )
        if data.classes and not ard:  # Platt's softened labels already allow for few rows
            return tuned, tuned.held
        return tuned, vouching_outputs(tuned, sample, criterion, space, ard, settings)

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

    def _calibrate(self, held: HeldOut, folds: list[Fold] | None, merged: Merged) -> None:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C and gamma, and fit with them. Weights count in the fit, the score and the calibration."""
        data = self._training_set(X, y, sample_weight)
        threads, settings = self._prepare_solves(data, ROW_COPIES, merging_bytes(data.size, data.outputs))
        folds, budget = self._folds(X, y, groups, data, settings.budget)
        settings = settings._replace(budget=budget)
        with threads:
            merged = self._distinct_rows(data, folds, nearly=True)
            with Progress(self.verbose, type(self).__name__) as progress:
                tuned, held = self._tune(merged.sample, data, settings, progress)
                solution = self._final_fit(tuned, merged, data, settings)
                progress.show(1, f"C {tuned.C:.3g}, score {tuned.score:.4g}")
            self._record(tuned, merged, data)
            self._calibrate(held, tuned.folds, merged)
        self._set_solution(tuned.kernel, data, solution)
        return self


@documented(ATTRIBUTES, PARAMETERS)
class LSSVMRegressorCV(LeastSquaresRegressor, _Tuned):
    """An exact LS-SVM regressor that chooses C and gamma by held-out error, and gives prediction intervals."""

    def _calibrate(self, held: HeldOut, folds: list[Fold] | None, merged: Merged) -> None:
        noise = fit_noise(merged.sample, held, folds)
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
        gamma: Any = "robust",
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

    def _calibrate(self, held: HeldOut, folds: list[Fold] | None, merged: Merged) -> None:
        self.calibration_slope_, self.calibration_offset_ = calibrate(merged.sample, held)

    _doubts = None  # type: ignore[assignment]  # its decisions are not the outputs, so it has no bound for them

    def _decisions_from(self, sums: Floats) -> Floats:
        return self.calibration_slope_ * self._outputs_from(sums) + self.calibration_offset_

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability: the softmax of `decision_function`, or for two classes its logistic function."""
        return probabilities(self.decision_function(X))
