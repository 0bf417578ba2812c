"""The LS-SVMs that choose their own kernel, C and gamma."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.derived import derived
from lssvm_fast._estimators.deviations import RegressorWithDeviations
from lssvm_fast._estimators.docstrings import EXACT, QUOTED_KERNELS, documented
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.streaming import StreamingClassifier, StreamingModel, StreamingRegressor
from lssvm_fast._estimators.targets import codes_of
from lssvm_fast._estimators.tunable import TunableModel
from lssvm_fast._exact import WEIGHTINGS, Settings, Workspace, solve_by_target
from lssvm_fast._kernels import warn_if_identity
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._sparse import Summed, Trainer, training
from lssvm_fast._tuning import (
    DRAW_COPIES,
    LEAST_DRAWN,
    ROW_COPIES,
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
    merging_bytes,
    probabilities,
    search_exact,
    search_per_target,
    tune,
    tune_robustly,
    tune_sparse,
    vouching_outputs,
)
from lssvm_fast._validation import Floats, Rows, check_choice, check_flag, check_number, check_rows, dense

SEARCH_SHARE = 1 / 2  # of max_memory, beside a sparse fit
# What one way of fitting leaves behind, and another would not replace.
STALE = (
    *("cv_results_", "cv_predictions_", "weights_"),
    *("error_path_", "validation_path_", "solver_", "residual_", "n_products_", "history_"),
)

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


def _drawn_set(trainer: Trainer, given_rows: int, classes: int, flat: bool) -> TrainingSet:
    """In the source's order. Its weights are in proportion to what each row stands for, with the source's mean."""
    draw, block = trainer.draw, trainer.block
    weights = draw.weights
    if not draw.is_complete:
        weights = draw.sample(draw.size).weights * (draw.size / trainer.survey.count)
    sample_weights = block.sample_weights * (weights / draw.weights)

    order = trainer.places.argsort()
    targets = trainer.normalized.encode(block)[0][:, order]
    y = targets[0] if flat else targets.T
    if classes:
        y = codes_of(targets)
    kept = trainer.places[order]
    return TrainingSet(draw.X[order], y, classes, weights[order], sample_weights[order], kept, given_rows, is_copy=True)


class _Tuned(TunableModel, StreamingModel):
    @property
    def _sums_to_zero(self) -> bool:  # type: ignore[override]
        return self.max_support is None

    def _calibrate(self, tuned: Tuned, held: HeldOut, sample: Sample, merged: Merged, summed: Summed | None) -> None:
        """Once the model is set. `held` is of the sample, and `summed` is a sparse model's."""
        raise NotImplementedError

    def _search_and_solve(self, data: TrainingSet, merged: Merged, spaces: list[Space], job: Job) -> None:
        raise NotImplementedError

    def _solve(
        self, tuned: Tuned, merged: Merged, data: TrainingSet, settings: Settings, trust: Floats | float = 1.0
    ) -> None:
        kernel = tuned.best.kernel
        operator = kernel.operator(data.X)
        if self.gammas is not None:
            warn_if_identity(kernel, operator, data.X)
        start = None
        if tuned.held.coef is not None and self.solver in ("auto", "cholesky"):
            start = merged.share_out(tuned.held.coef, data.weights)
        solution = solve_by_target(Workspace(operator), data.targets, data.weights * trust, tuned.C, settings, start)
        del operator  # before the model copies the rows
        if start is not None and not solution.steps:  # the search's own factorisation was the solve
            solution = solution._replace(solver="cholesky", steps=1, history=np.array([solution.residual]))
        self._set_solution(kernel, data, solution)

    def _sample_in_memory(
        self, X: Any, y: Any, groups: Any, data: TrainingSet, budget: Budget
    ) -> tuple[Merged, Budget]:
        """With what is left beside its folds."""

        def read(part: slice) -> tuple[Rows, Any]:
            rows = data.X if data.size == data.given_rows else check_rows(X)  # those of weight 0 keep their places
            return rows[part], np.asarray(dense(y))[part]

        folds, budget = self._folds(X, y, groups, data, read, budget)
        return self._distinct_rows(data, folds, nearly=not self._is_narrow_linear(data)), budget

    def _fit_exact(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        data = self._training_set(X, y, sample_weight)
        threads, settings = self._prepare_solves(data, ROW_COPIES, merging_bytes(data.size, data.outputs))
        with threads, Progress(self.verbose, type(self).__name__) as progress:
            merged, budget = self._sample_in_memory(X, y, groups, data, settings.budget)
            job = self._job(merged.sample, data, settings._replace(budget=budget), progress)
            spaces = self._spaces(partial(self._make_kernel, merged.sample.X, merged.sample.sample_weights))
            self._search_and_solve(data, merged, spaces, job)
            progress.show(1, f"score {self.best_score_:.4g}")

    def _fit_sparse(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        limit = Budget.of(self.max_memory).limit
        settings = self._settings(Budget(limit, spent=(1 - SEARCH_SHARE) * limit))
        request = self._request(Budget(limit, spent=SEARCH_SHARE * limit))._replace(least_drawn=LEAST_DRAWN)
        source, y = self._source(X, y, sample_weight)
        encode, outputs, flat = self._encoder(source, y)
        given_rows, classes = source.shape[0], len(self.classes_) if isinstance(self, StreamingClassifier) else 0

        def read(rows: slice) -> tuple[Rows, Any]:
            block = source.take(np.arange(rows.start, rows.stop))
            return block.X, block.y

        with (
            Progress(self.verbose, type(self).__name__) as progress,
            training(source, outputs, encode, request, progress, DRAW_COPIES) as trainer,
        ):
            data = _drawn_set(trainer, given_rows, classes, flat)
            budget = settings.budget.less(merging_bytes(data.size, outputs), "Tuning", "Raise max_memory.")
            folds, budget = self._folds(X, y, groups, data, read, budget)
            if folds == [] and not trainer.draw.is_complete:
                raise ValueError(
                    f"With max_support, the search sees {data.size:,} rows that are drawn at random, and cv tests none "
                    "of those, or trains on none. Use larger folds."
                )
            merged = self._distinct_rows(data, folds, nearly=True)
            job = self._job(merged.sample, data, settings._replace(budget=budget), progress)
            spaces = self._spaces(partial(self._streamed_kernel, trainer))
            in_drawn_order = merged._replace(places=merged.places[data.kept.searchsorted(trainer.places)])
            tuned, held, summed, validation_path = tune_sparse(trainer, in_drawn_order, spaces, job)
            self._set_sparse_fit(
                trainer.solve(summed._replace(sums=summed.sums.copy()), tuned.C), validation_path, flat
            )
            self.n_iter_ = 1
            self._record(tuned, merged, data)
            self._calibrate(tuned, held, merged.sample, merged, summed)

    def _check_options(self) -> None:
        """Those that only some models have."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose C and gamma, and fit with them. Weights count in the fit, the score and the calibration."""
        self._check_options()
        for name in STALE:
            self.__dict__.pop(name, None)
        if self.max_support is None:
            self._fit_exact(X, y, sample_weight, groups)
        else:
            self._fit_sparse(X, y, sample_weight, groups)
        return self


@documented(
    ATTRIBUTES
    | {
        "C_: float or ndarray of shape (n_targets,)": "The chosen C.",
        "weights_: ndarray of shape (n_rows,)": "With `weighting`: each row's, from 1 down to 0 for a gross outlier.",
    },
    PARAMETERS,
)
class LSSVMRegressorCV(RegressorWithDeviations, StreamingRegressor, _Tuned):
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
        method = search_per_target if self.C_per_target and not data.flat else search_exact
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
        sums = summed.sums
        sparse = {"gram": sums.gram.to_array(), "feature_sums": sums.dots[-1].copy(), "weight": sums.weight}
        noise = errors.typical * np.sqrt(sample.mean_vote)
        sparse |= {"noise": noise, "spreads": errors.reference.spreads}
        self._process = {"C": tuned.C, "bias": self.bias, "weights": None, "trust": None, "sparse": sparse}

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
        "calibration_slope_: float": "`decision_function` is this times the LS-SVM's output, plus the offset.",
        "calibration_offset_: ndarray of shape (n_targets,)": "See `calibration_slope_`.",
    },
    PARAMETERS,
)
class LSSVMClassifierCV(StreamingClassifier, _Tuned):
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
        """Each class's probability: the softmax of `decision_function`, or for two classes its logistic function."""
        if self._stays_lazy(X):
            return self._by_chunks("predict_proba", X)
        return probabilities(self.decision_function(X))
