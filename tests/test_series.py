"""Windows of a series get time-ordered folds, and other tables do not."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from oracles import problem
from scipy import sparse
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, TimeSeriesSplit
from sklearn.preprocessing import scale

from lssvm_fast import LSSVMClassifierCV, LSSVMRegressorCV, load, save


def seasons(length=600, seed=0):
    t = np.arange(length)
    walk = 0.1 * np.random.default_rng(seed).normal(size=(2, length))
    return 315 + 0.07 * t + 1e-4 * t**2 + 3 * np.sin(2 * np.pi * t / 12) + walk[0].cumsum() + walk[1]


def windows(series, lags=24, ahead=12):
    rows = sliding_window_view(series, lags + ahead)
    return rows[:, :lags], rows[:, -1]


def folds_for(X, y, make=LSSVMRegressorCV):
    return make([1], [0.01]).fit(X, y).cv_


def test_a_forecast_is_tuned_and_vouched_for_by_time_ordered_folds(tmp_path):
    X, y = windows(seasons())
    model = LSSVMRegressorCV().fit(X[:450], y[:450])
    asked = LSSVMRegressorCV(cv=TimeSeriesSplit(5, gap=11)).fit(X[:450], y[:450])
    assert_array_equal(model.predict_interval(X[450:]), asked.predict_interval(X[450:]))
    low, high = model.predict_interval(X[450:]).T
    assert np.mean((low <= y[450:]) & (y[450:] <= high)) > 0.75
    save(model, tmp_path / "model")
    assert repr(load(tmp_path / "model").cv_) == repr(asked.cv)


CHANGES = {
    "shuffled columns": lambda X: np.random.default_rng(0).permutation(X.T).T,
    "other columns": lambda X: np.column_stack([problem(len(X), 5)[0], X, np.arange(len(X)) % 12]),
    "scaled": scale,
    "float32": lambda X: scale(X).astype(np.float32),
    "few lags": lambda X: X[:, [0, 12, 23]],
    "one lag": lambda X: X[:, -1:],
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("ahead", [1, 12])
def test_the_gap_is_read_from_y(change, ahead):
    X, y = windows(seasons(), ahead=ahead)
    assert repr(folds_for(CHANGES[change](X), y)) == repr(TimeSeriesSplit(5, gap=ahead - 1))


@pytest.mark.parametrize(
    "series",
    [
        seasons(50),
        seasons(9000)[::3],
        seasons().round(),
        np.random.default_rng(0).poisson(1, 300),
        np.random.default_rng(0).exponential(size=300).cumsum(),
    ],
    ids=["short", "long", "whole", "counts", "rising"],
)
def test_kinds_of_series(series):
    assert folds_for(*windows(series, 6, 2)).gap == 1


def test_several_steps_several_series_and_other_targets():
    rows = sliding_window_view(seasons(), 18)
    assert folds_for(rows[:, :12], rows[:, 12:]).gap == 5
    assert folds_for(rows[:, :12], np.sin(rows[:, 12] - rows[:, 11])).gap == 0
    assert folds_for(rows[:, :12], rows[:, 12] > rows[:, 11], LSSVMClassifierCV).gap == 0
    stacked = np.vstack([sliding_window_view(seasons(120, seed), 8) for seed in range(4)])
    assert folds_for(stacked[:, :6], stacked[:, -1]).gap == 1


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_left_out(seed):
    X, y = windows(seasons())
    chances = np.random.default_rng(seed).random(len(y))
    assert LSSVMRegressorCV(1, 0.01).fit(X, y, sample_weight=chances > 0.3).cv_.gap == 11
    assert folds_for(X[chances > 0.1], y[chances > 0.1]) is not None


def test_the_newest_row_may_come_first(tmp_path):
    X, y = windows(seasons())
    forwards, backwards = (LSSVMRegressorCV([100], [1e-5]).fit(X[::way], y[::way]) for way in (1, -1))
    assert backwards.best_score_ == pytest.approx(forwards.best_score_)
    save(backwards, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").cv_[0][1], backwards.cv_[0][1])


def tables():
    X, y, _ = problem(400, 5)
    line = np.linspace(0, 10, 300)
    grid = np.array(list(product(np.linspace(0, 1, 10), np.linspace(0, 1, 75))))
    design = np.array(list(product(range(4), range(5), range(3), range(6))))
    one_hot = np.hstack([np.eye(6)[column] for column in design.T])
    return {
        "sorted by a column": (X[X[:, 0].argsort()], y[X[:, 0].argsort()]),
        "sorted by y": (X[y.argsort()], np.sort(y)),
        "each column sorted": (np.sort(X, axis=0), y),
        "copied columns": (np.column_stack([X, 2 * X, y]), y),
        "a line": (line[:, None], np.sin(line)),
        "powers": (line[:, None] ** [1, 2, 3], np.exp(line / 5)),
        "a density on a grid": (grid, np.exp(-30 * ((grid - [0.1, 0.3]) ** 2).sum(axis=1) - 50 * grid[:, 1] ** 4)),
        "a design": (design, design @ [1.0, 2, 3, 4]),
        "a coded design": (one_hot, np.sin(design @ [1.0, 2, 3, 4])),
        "coin tosses": (np.random.default_rng(0).integers(2, size=(40, 250)), y[:40]),
        "shuffled windows": tuple(part[np.random.default_rng(0).permutation(565)] for part in windows(seasons())),
    }


@pytest.mark.parametrize("name", tables())
def test_other_tables_keep_leave_one_out(name):
    assert folds_for(*tables()[name]) is None


def test_classes_that_come_one_after_another_keep_leave_one_out():
    X, y = windows(seasons())
    assert folds_for(X, np.arange(len(y)) * 7 // len(y), LSSVMClassifierCV) is None


def test_folds_that_were_asked_for_are_shown():
    X, y = windows(seasons(100))
    assert type(LSSVMRegressorCV(1, 0.01, cv=3).fit(X, y).cv_) is KFold
    assert type(LSSVMClassifierCV(1, 0.01, cv=3).fit(X, np.arange(len(y)) % 2).cv_) is StratifiedKFold
    assert type(LSSVMRegressorCV(1, 0.01).fit(X, y, groups=np.arange(len(y)) // 5).cv_) is LeaveOneGroupOut
    assert len(LSSVMRegressorCV(1, 0.01, cv=KFold(4).split(X)).fit(X, y).cv_) == 4
