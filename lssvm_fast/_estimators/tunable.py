"""What a tuned model's parameters ask of the search, and what it records of it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.scoring import make_scorer
from lssvm_fast._estimators.splitting import (
    folds_within,
    given_splitter,
    time_splitter,
    untaught_class,
    with_groups_requested,
)
from lssvm_fast._exact import Settings
from lssvm_fast._kernels import DistanceKernel, Kernel, Linear, takes_matrix
from lssvm_fast._lazy import lazy
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tuning import Criterion, Fold, Job, Merged, Sample, Space, Tuned, restricted, time_order
from lssvm_fast._validation import Floats, Rows, check_flag, check_length, check_number, dense
from lssvm_fast._warn import warn

ROWS_PER_FEATURE = 20  # of a linear model, which then takes up only a twentieth of a typical row's own error

KernelAt = Callable[[Any, Any, float], Kernel]  # from an item of `kernel`, a gamma and the least C
ReadRows = Callable[[slice], tuple[Rows, Any]]  # some of the caller's X and y


def _as_list(values: Any, name: str) -> list[Any] | None:
    if values is None:
        return None
    values = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not values:
        raise ValueError(f"{name} is empty.")
    return values


class TunableModel(ExactModel):
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    ard: bool
    _trials: dict[str, Any]  # `cv_results_`, but that each "param_gamma" is still to be multiplied by its "gamma_scale"
    _held: dict[str, Any]  # `cv_predictions_`: its "size", and the "outputs" of those "rows" that have any

    def get_metadata_routing(self) -> Any:
        """As scikit-learn's, but that `groups` are requested whenever `cv` needs them."""
        return with_groups_requested(super().get_metadata_routing(), self.cv)

    @property
    def _kernel_choices(self) -> list[Any]:
        if not isinstance(self.kernel, list | tuple | np.ndarray):
            return [self.kernel]
        if not len(self.kernel) or any(map(takes_matrix, self.kernel)):
            raise ValueError('kernel is an empty list, or one that has "precomputed", which makes X another thing.')
        return list(self.kernel)

    def _is_narrow_linear(self, data: TrainingSet) -> bool:
        """Such a model never forms K, and cannot recall a row from its near copy."""
        rows, features = data.X.shape
        return self._kernel_choices == [Linear.name] and rows >= ROWS_PER_FEATURE * features

    def _series_splitter(self, data: TrainingSet, read: ReadRows) -> Any:
        if takes_matrix(self.kernel):
            return None
        quantities = 0 if is_classifier(self) else data.outputs

        def read_quantities(rows: slice) -> tuple[Rows, Floats]:
            X, y = read(rows)
            return X, np.asarray(y, float).reshape(len(y), -1) if quantities else np.empty((len(y), 0))

        rows, features = data.given_rows, data.X.shape[1]
        entries = rows * (features if self._is_narrow_linear(data) else rows)
        order = time_order((rows, features), quantities, read_quantities, entries)
        return order and time_splitter(order, data.given_rows)

    def _folds(
        self, X: Any, y: Any, groups: Any, data: TrainingSet, read: ReadRows, budget: Budget
    ) -> tuple[list[Fold] | None, Budget]:
        """Of the data's rows, with what is left beside them. It sets `cv_`."""
        given = None
        if self.cv is not None or groups is not None:
            y = np.asarray(dense(y))
            if groups is not None:
                groups = np.atleast_1d(np.asarray(groups))
                check_length(groups, "groups", data.given_rows, "X")
            given = given_splitter(self.cv, y, groups, is_classifier(self))
        else:  # our own folds need only the number of rows
            X = y = np.empty((data.given_rows, 0))
        self.cv_ = self._series_splitter(data, read) if given is None else given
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

    def _spaces(self, kernel_at: KernelAt) -> list[Space]:
        """One for each kernel."""
        if isinstance(self.Cs, int) and self.Cs > 1:
            raise ValueError(f"Cs lists values, and is not a count. For that one value, write Cs=[{self.Cs}].")
        Cs, gammas = _as_list(self.Cs, "Cs"), _as_list(self.gammas, "gammas")
        Cs = Cs and [check_number(C, "Each of Cs", 0) for C in Cs]
        least_C = min(Cs or [np.inf])  # a search can make up for any scale
        is_robust = isinstance(self.gamma, str) and self.gamma == "robust" and not gammas
        ard = check_flag(self.ard, "ard")

        def space_of(name: Any) -> Space:
            base = kernel_at(name, self.gamma, least_C)
            kernels = gammas and [kernel_at(name, gamma, least_C) for gamma in gammas]
            has_distances = isinstance(base, DistanceKernel)
            return Space(base, Cs, kernels, is_robust and has_distances, learns_gammas=ard and has_distances)

        spaces = [space_of(name) for name in self._kernel_choices]
        first = spaces[0].base
        if gammas and not any(space.base.uses_gamma for space in spaces) and (len(gammas) > 1 or not first.has_formula):
            raise ValueError(f"gammas cannot be tried, since a {first.name} kernel has no gamma. Leave it as None.")
        if ard and (gammas or not any(space.learns_gammas for space in spaces)):
            raise ValueError('ard=True needs a kernel of distances, such as "rbf", and gammas=None.')
        return spaces

    def _job(self, sample: Sample, data: TrainingSet, settings: Settings, progress: Progress) -> Job:
        if sample.size < 2 or sample.folds == []:
            raise ValueError(f"X has {sample.size} sample(s) that differ, and cv or groups leave none to hold out.")
        classes = self.__dict__.get("classes_")
        scorer = make_scorer(self.scoring, classes, data.flat)
        return Job(Criterion.of(sample, scorer), settings, progress)

    def _record(self, tuned: Tuned, merged: Merged, data: TrainingSet) -> None:
        if tuned.best.is_at_limit:
            warn(
                f"The held-out error was still falling at C={tuned.C:.3g}, which is as far as the search can go on "
                "these rows. The data has very little noise, and a model with more precision would do better."
            )
        self.C_ = tuned.C
        self.best_score_ = tuned.score
        trials = tuned.trials
        scores = np.array([trial.score for trial in trials])
        # Estimates, and scores by other votes, may put another trial level with the chosen one or above it.
        losses = np.array([-np.inf if trial is tuned.best else -trial.score for trial in trials])
        multiples = np.array([trial.multiple for trial in trials])
        self._trials = {
            "param_kernel": [trial.family.name for trial in trials],
            "param_C": np.array([trial.C for trial in trials]),
            "param_gamma": [trial.family.gamma for trial in trials],
            "gamma_multiple": multiples,
            "mean_test_score": scores,
            "rank_test_score": np.sort(losses).searchsorted(losses) + 1,
            "n_rows": np.array([trial.rows for trial in trials]),
            "is_exact": np.array([trial.is_exact for trial in trials]),
            "gamma_scale": np.nan_to_num(multiples, nan=1.0),
        }
        outputs = tuned.held.by_row(merged.sample.size)[merged.places]
        is_tested = ~np.isnan(outputs[:, 0])
        outputs = outputs[is_tested, 0] if data.flat else outputs[is_tested]
        self._held = {"size": data.given_rows, "rows": data.kept[is_tested], "outputs": outputs}

    @lazy
    def cv_results_(self) -> dict[str, Any]:
        check_is_fitted(self)
        results = dict(self._trials)
        pairs = zip(results["param_gamma"], results.pop("gamma_scale").tolist(), strict=True)
        results["param_gamma"] = [gamma if scale == 1 else gamma * scale for gamma, scale in pairs]
        return results

    @lazy
    def cv_predictions_(self) -> Floats:
        check_is_fitted(self)
        predictions = np.full((self._held["size"], *self._held["outputs"].shape[1:]), np.nan)
        predictions[self._held["rows"]] = self._held["outputs"]
        return predictions

    @property
    def kernel_(self) -> Any:
        check_is_fitted(self)
        function = self._kernel["parameters"].get("function")
        return function.func if isinstance(function, partial) else function or self._kernel["name"]
