"""The LS-SVMs that choose their own kernel, C and gamma."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lssvm_fast._estimators.derived import derived
from lssvm_fast._estimators.deviations import RegressorWithDeviations
from lssvm_fast._estimators.docstrings import EXACT, QUOTED_KERNELS, documented
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.streaming import StreamingClassifier, StreamingRegressor
from lssvm_fast._estimators.tuned_fit import TunedModel
from lssvm_fast._exact import WEIGHTINGS
from lssvm_fast._sparse import Summed
from lssvm_fast._tuning import (
    HeldErrors,
    HeldOut,
    Intervals,
    Job,
    Merged,
    Sample,
    Space,
    Tuned,
    calibrate,
    fit_noise,
    probabilities,
    search_exact,
    search_per_target,
    tune,
    tune_robustly,
    vouching_outputs,
)
from lssvm_fast._validation import Floats, check_choice, check_flag, check_number, check_rows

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
    f"kernel: {{{QUOTED_KERNELS}}}, callable or list": "As for `LSSVMRegressor`, or a list of those to choose among.",
    'max_support: int or "auto"': (
        "Tune and fit a sparse LS-SVM with at most so many support vectors. X may then be a memory map or from Dask."
    ),
    'weighting: {"huber", "hampel", "logistic", "myriad"}': (
        "Leave out gross outliers, and weight the other rows as `RobustLSSVMRegressor` does, as far as that helps."
    ),
    "C_per_target: bool": "Choose a C for each target, among `Cs` or else among half decades.",
}
ATTRIBUTES = EXACT | {
    "C_: float": "The chosen C.",
    "kernel_: str or callable": "The chosen kernel.",
    "cv_: splitter, list or None": "The folds that were used. None is leave-one-out.",
    "best_score_: float": "The held-out score at `C_` and `gamma_`. Greater is better.",
    "cv_predictions_: ndarray of shape (n_rows,) or (n_rows, n_targets)": (
        "Each row's uncalibrated held-out output; the mean if it was held out several times, and NaN if never."
    ),
    "cv_results_: dict": (
        'For each trial: "param_kernel", "param_C", "param_gamma", "gamma_multiple", "mean_test_score", '
        '"rank_test_score", "n_rows", and "is_exact", which is False where the score is an estimate.'
    ),
    "error_path_, validation_path_: ndarray": (
        "With `max_support`, as in `SparseLSSVMRegressor`. They then replace the solver's attributes."
    ),
}


@documented(
    ATTRIBUTES
    | {
        "C_: float or ndarray of shape (n_targets,)": "The chosen C.",
        "weights_: ndarray of shape (n_rows,)": "With `weighting`: each row's, from 1 down to 0 for a gross outlier.",
    },
    PARAMETERS,
)
class LSSVMRegressorCV(RegressorWithDeviations, StreamingRegressor, TunedModel):
    """An LS-SVM regressor that chooses C and gamma by held-out error, and gives prediction intervals."""

    weighting: str | None
    C_per_target: bool
    # What its intervals need can take longer than the fit. So it is a function, until they are wanted or it is stored.
    _noise: dict[str, Any] | Callable[[], dict[str, Any]]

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
        max_support: int | str | None = None,
        weighting: str | None = None,
        C_per_target: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _check_options(self) -> None:
        if self.weighting is not None:
            check_choice(self.weighting, "weighting, unless None,", WEIGHTINGS)
        options = {
            "max_support": self.max_support is not None,
            "weighting": self.weighting is not None,
            "C_per_target": check_flag(self.C_per_target, "C_per_target"),
        }
        if len(chosen := [name for name, is_set in options.items() if is_set]) > 1:
            raise ValueError(f"{chosen[0]} and {chosen[1]} each ask for another kind of model. Set only one of them.")

    def _search_and_solve(self, data: TrainingSet, merged: Merged, spaces: list[Space], job: Job) -> None:
        sample = merged.sample
        method = search_per_target if self.C_per_target and data.outputs > 1 else search_exact
        if self.weighting is None:
            tuned = tune(sample, spaces, job, method)
            self._solve(tuned, merged, data, job.settings)
            self._note_system(tuned.C, data)
        else:
            tuned, sample, job, trust, is_outlier = tune_robustly(sample, spaces, job, self.weighting)
            places = merged.places
            y = np.where(is_outlier[places], sample.targets[:, places], data.targets).T.reshape(data.y.shape)
            self._solve(tuned, merged, replace(data, y=y), job.settings, trust[places])
            self._note_system(tuned.C, data, np.where(is_outlier, 0, trust)[places])
        self._record(tuned, merged, data)
        self._calibrate(tuned, vouching_outputs(tuned, sample, spaces, job, method), sample, merged, None)

    def _calibrate(self, tuned: Tuned, held: HeldOut, sample: Sample, merged: Merged, summed: Summed | None) -> None:
        typical_C = float(np.exp(np.log(tuned.C).mean()))
        folds = tuned.validator.sample.folds if sample.folds else None
        errors = HeldErrors.of(sample, held, folds, typical_C, self.bias)
        if summed is None:
            errors = errors.renumbered(merged.first_given_rows())
            self._noise = partial(fit_noise, errors, self._fitted_kernel, self.support_vectors_, keeps_vectors=False)
            return
        rows = errors.needed_rows
        errors = errors.renumbered(rows.searchsorted(sample.every_row))
        self._noise = partial(fit_noise, errors, self._fitted_kernel, sample.X[rows], keeps_vectors=True)
        noise = errors.typical * np.sqrt(sample.mean_vote)
        self._note_sums(tuned.C, summed.sums, noise, sample.spreads)

    def _fitted_noise(self) -> dict[str, Any]:
        noise = self._noise
        if callable(noise):
            noise = self._noise = noise()
        return noise

    def __getstate__(self) -> dict[str, Any]:
        if "_noise" in self.__dict__:
            self._fitted_noise()
        return super().__getstate__()

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Intervals that hold about the share `coverage` of new targets. They widen with the noise, and off the data.

        The result is shaped like that of `predict`, with a last axis for the lower and the upper end.
        """
        if check_number(coverage, "coverage", 0, 1) == 1:
            raise ValueError("coverage must be below 1.")
        if self._stays_lazy(X):
            return self._by_chunks("predict_interval", X, coverage)
        centres = self.predict(X)
        intervals = derived(
            self, "intervals", Intervals, self._fitted_noise(), self._fitted_kernel, self.support_vectors_
        )
        widths = intervals.half_widths(check_rows(X), coverage).reshape(centres.shape)
        return np.stack([centres - widths, centres + widths], axis=-1)


@documented(
    ATTRIBUTES
    | {
        "calibration_slope_: float or ndarray of shape (n_labels,)": (
            "`decision_function` is this times the LS-SVM's output, plus the offset."
        ),
        "calibration_offset_: ndarray of shape (n_targets,)": "See `calibration_slope_`.",
    },
    PARAMETERS,
)
class LSSVMClassifierCV(StreamingClassifier, TunedModel):
    """An LS-SVM classifier that chooses C and gamma by held-out error, and gives calibrated probabilities."""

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
        max_support: int | str | None = None,
    ) -> None:
        self._set_parameters(locals())

    def _search_and_solve(self, data: TrainingSet, merged: Merged, spaces: list[Space], job: Job) -> None:
        sample = merged.sample
        tuned = tune(sample, spaces, job, search_exact)
        self._solve(tuned, merged, data, job.settings)
        self._record(tuned, merged, data)
        # Platt's softened labels already allow for choosing C and one gamma on few rows.
        held = vouching_outputs(tuned, sample, spaces, job, search_exact) if self.ard else tuned.held
        self._calibrate(tuned, held, sample, merged, None)

    def _calibrate(self, tuned: Tuned, held: HeldOut, sample: Sample, merged: Merged, summed: Summed | None) -> None:
        self.calibration_slope_, self.calibration_offset_ = calibrate(sample, held)

    _doubts = None  # type: ignore[assignment]  # its decisions are not the outputs, so it has no bound for them

    def _decisions_from(self, sums: Floats) -> Floats:
        return self.calibration_slope_ * self._outputs_from(sums) + self.calibration_offset_

    def predict_proba(self, X: Any) -> Floats:
        """The softmax of `decision_function`; for two classes, or several labels a row, its logistic function."""
        if self._stays_lazy(X):
            return self._by_chunks("predict_proba", X)
        return probabilities(self.decision_function(X), self._is_multilabel)
