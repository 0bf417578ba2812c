"""The course of a tuned fit: from rows in memory to an exact model, or from a source of rows to a sparse one."""

from functools import partial
from typing import Any, Self

import numpy as np

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.streaming import StreamingClassifier, StreamingModel
from lssvm_fast._estimators.targets import codes_of
from lssvm_fast._estimators.tunable import TunableModel
from lssvm_fast._exact import Settings, Workspace, solve_by_target
from lssvm_fast._kernels import warn_if_identity
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._sparse import Summed, Trainer, training
from lssvm_fast._tuning import (
    DRAW_COPIES,
    LEAST_DRAWN,
    ROW_COPIES,
    HeldOut,
    Job,
    Merged,
    Sample,
    Space,
    Tuned,
    merging_bytes,
    tune_sparse,
)
from lssvm_fast._validation import Floats, Rows, check_rows, dense

SEARCH_SHARE = 1 / 2  # of max_memory, beside a sparse fit
# What one way of fitting leaves behind, and another would not replace.
STALE = (
    *("cv_results_", "cv_predictions_", "weights_"),
    *("error_path_", "validation_path_", "solver_", "residual_", "n_products_", "_history"),
)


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


class TunedModel(TunableModel, StreamingModel):
    @property
    def _sums_to_zero(self) -> bool:  # type: ignore[override]
        return self.max_support is None

    def _calibrate(self, tuned: Tuned, held: HeldOut, sample: Sample, merged: Merged, summed: Summed | None) -> None:
        """Once the model is set. `held` is of the sample, and `summed` is a sparse model's."""
        raise NotImplementedError

    def _search_and_solve(self, data: TrainingSet, merged: Merged, spaces: list[Space], job: Job) -> None:
        """For an exact model. It ends with the model set, recorded and calibrated."""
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
            solution = solution.as_direct()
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
        has_classes = isinstance(self, StreamingClassifier) and not self._is_multilabel
        given_rows, classes = source.shape[0], len(self.classes_) if has_classes else 0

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
            fit = trainer.solve(summed._replace(sums=summed.sums.copy()), tuned.C)  # deviations need the sums too
            self._set_sparse_fit(fit, validation_path, flat)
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
