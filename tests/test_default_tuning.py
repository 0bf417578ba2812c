"""With default settings, a tuned or robust model is as good as it claims, on data as it comes."""

import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from oracles import gram, problem, thirds
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, make_scorer, max_error, mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.preprocessing import scale

from lssvm_fast import (
    LSSVMClassifierCV,
    LSSVMRegressor,
    LSSVMRegressorCV,
    NuSVC,
    RobustLSSVMRegressor,
    SparseLSSVMRegressor,
    load,
    save,
)
from lssvm_fast._tuning import ladder


def error_of(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage_of(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


ROUNDINGS = {
    "float32": lambda values: values.astype(np.float32),
    "6 decimals": lambda values: values.round(6),
    "4 decimals": lambda values: values.round(4),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("features", [1, 4, 50])
@pytest.mark.parametrize("cv", [None, 5])
def test_a_rounded_copy_is_a_copy(rounding, features, cv):
    X, y, _ = problem(200, features, noise=0.5)
    rounded = ROUNDINGS[rounding]
    exact = LSSVMRegressorCV(cv=cv).fit(np.vstack([X, X]), np.append(y, y))
    near = LSSVMRegressorCV(cv=cv).fit(np.vstack([X, rounded(X)]), np.append(y, rounded(y)))
    assert near.best_score_ == pytest.approx(exact.best_score_, rel=0.02)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("sizes", [[1, 1, 1, 1e-4], 1e-3])
def test_a_rounded_copy_of_small_or_constant_columns(rounding, sizes):
    X, y, _ = problem(200)
    X = np.column_stack([X * sizes, np.full(200, 0.123456789)])
    model = LSSVMRegressorCV(1, 1).fit(np.vstack([X, ROUNDINGS[rounding](X)]), np.append(y, y))
    assert model.cv_results_["n_rows"][0] == 200


def test_copies_of_some_rows_in_several_roundings_behind_a_scaler():
    X, y = load_diabetes(return_X_y=True)
    rows = np.concatenate([np.arange(442), np.arange(60), np.arange(30)])
    copied = scale(np.vstack([X, X[:60].round(4), X[:30].astype(np.float32)]))
    for make, target in ((LSSVMRegressorCV, y), (LSSVMClassifierCV, y > 140)):
        assert make(1, 0.1).fit(copied, target[rows]).cv_results_["n_rows"][0] == 442


@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize("rows", [30, 300, 2000])
def test_neighbours_by_chance_are_not_copies(features, rows):
    X, y, signs = problem(rows, features, noise=0)
    for make, target in ((LSSVMRegressorCV, y), (LSSVMClassifierCV, signs)):
        assert make(1, 1).fit(X, target).cv_results_["n_rows"][0] == rows


def branin(rows, seed):
    a, b = X = np.random.default_rng(seed).uniform([-5, 0], [10, 15], (rows, 2)).T
    return X.T, (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def spectra(rows, seed):
    """The target is the height of a faint band beneath strong ones."""
    random = np.random.default_rng(seed)
    bands = np.exp(-(((np.linspace(0, 1, 60) - np.linspace(0.2, 0.8, 6)[:, None]) / 0.4) ** 2))
    heights = random.normal(size=(rows, 6))
    return heights @ bands, heights[:, 3] + 0.01 * random.normal(size=rows)


@pytest.mark.parametrize(("make_data", "rows"), [(branin, 60), (spectra, 150)])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:The held-out error was still falling")
def test_the_search_goes_as_far_as_a_wide_grid(make_data, rows, seed):
    X, y = make_data(rows, seed)
    model = LSSVMRegressorCV().fit(X, y)
    base = LSSVMRegressor().fit(X, y).gamma_
    errors = []
    for C in np.logspace(2, 12, 11):
        for multiple in np.logspace(-4, 0.5, 10):
            with warnings.catch_warnings(record=True) as unconverged:
                warnings.simplefilter("always")
                score = LSSVMRegressorCV([C], [base * multiple]).fit(X, y).best_score_
            errors.append(np.inf if unconverged else -score)
    assert np.sqrt(-model.best_score_) < 1.1 * np.sqrt(min(errors))
    assert model.residual_ < 1e-4


def test_a_limit_that_binds_is_named(monkeypatch):
    monkeypatch.setattr(ladder, "EXACT_ROWS", 100)  # a search on a sample keeps to the usual C
    with pytest.warns(UserWarning, match="still falling at C="):
        LSSVMRegressorCV().fit(*branin(120, 0))


@pytest.mark.parametrize(
    ("rows", "features", "ard", "repeats"), [(20, 3, False, 150), (40, 3, False, 80), (60, 100, True, 20)]
)
def test_intervals_from_few_rows_cover(rows, features, ard, repeats):
    coverages = []
    for seed in range(repeats):
        X, y, _ = problem(rows + 300, features, seed, noise=0.3)
        model = LSSVMRegressorCV(ard=ard).fit(X[:rows], y[:rows])
        assert model.best_score_ == pytest.approx(-np.mean((model.cv_predictions_ - y[:rows]) ** 2))
        coverages.append(coverage_of(model, X[rows:], y[rows:]))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.03)


def test_a_coverage_that_the_rows_cannot_support_is_a_warning():
    X, y, _ = problem(20)
    model = LSSVMRegressorCV().fit(X, y)
    with pytest.warns(UserWarning, match="coverage=0.999 needs 999 held-out rows") as caught:
        widest = model.predict_interval(X, 0.999)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert_allclose(model.predict_interval(X, 20 / 21), widest)


@pytest.mark.parametrize("weighting", ["huber", "hampel", "logistic", "myriad"])
@pytest.mark.parametrize("outlier", [999999999, 1e30, -1e300])
@pytest.mark.parametrize("count", [1, 20])
def test_the_size_of_a_gross_outlier_does_not_matter(weighting, outlier, count):
    (X, y, _), test = problem(300, 2), problem(500, 2, 1, noise=0)[:2]
    model = RobustLSSVMRegressor(10, weighting=weighting)
    y[:count] = np.sign(outlier) * 9999
    expected = error_of(model.fit(X, y), *test)
    y[:count] = outlier
    assert error_of(model.fit(X, y), *test) < 1.05 * expected
    assert model.weights_[:count].max() < 1e-7


@pytest.mark.parametrize("make", [LSSVMRegressor, LSSVMRegressorCV, RobustLSSVMRegressor, SparseLSSVMRegressor])
@pytest.mark.parametrize(("start", "span"), [(1.7e9, 1e3), (1.7e9, 1e5), (1.7e9, 3e7), (1.7e12, 3e10), (1.7e18, 3e16)])
def test_a_linear_model_with_a_column_of_times(make, start, span, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4))
    y = X @ [1, 2, -1, 0.5] + 0.3 * random.normal(size=900)
    ridge = Ridge().fit(X[:600], y[:600]).score(X[600:], y[600:])
    X[:, 3] = start + span * X[:, 3]
    save(make(kernel="linear").fit(X[:600], y[:600]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(X[600:], y[600:]) > ridge - 0.002
    assert_allclose(X @ model.coef_ + model.intercept_, model.predict(X), atol=1e-6)


@pytest.mark.parametrize("load_data", [load_wine, load_iris])
def test_folds_that_hide_a_class_are_refused(load_data):
    X, y = load_data(return_X_y=True)
    names = np.array(["a", "b", "c"])[y]
    with pytest.raises(ValueError, match=r"Class 'a' is missing from the training rows"):
        LSSVMClassifierCV(cv=KFold(3)).fit(X, names)
    with pytest.raises(ValueError, match="is missing from the training rows"):
        LSSVMClassifierCV().fit(X, names, groups=y)


def test_a_small_class_within_one_group_is_still_predicted():
    X, _, signs = problem(300, 2)
    X[:25] = 0.1 * X[:25] + 6
    signs[:25] = 7
    model = LSSVMClassifierCV().fit(X, signs, groups=np.arange(300) // 30)
    assert (model.predict(X[:25]) == 7).all() and model.score(X, signs) > 0.85


@pytest.mark.parametrize("exact_rows", [300, 8000])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_of_one_row_is_about_as_likely_as_its_share(monkeypatch, exact_rows, classes):
    monkeypatch.setattr(ladder, "EXACT_ROWS", exact_rows)
    X, _, signs = problem(1500, noise=0.3)
    labels = signs * (classes - 2)
    labels[0] = 5
    chances = LSSVMClassifierCV().fit(X, labels).predict_proba(problem(2000, seed=1)[0])
    assert chances[:, -1].mean() < 4 / 1500


@pytest.mark.parametrize("exact_rows", [300, 8000])
def test_a_scorer_that_takes_no_weights(monkeypatch, exact_rows):
    monkeypatch.setattr(ladder, "EXACT_ROWS", exact_rows)
    X, y, _ = problem(400)
    accuracy = make_scorer(lambda truth, labels: np.mean(truth == labels))
    for scoring in (accuracy, lambda model, X, y: np.mean(model.predict(X) == y)):
        assert LSSVMClassifierCV(scoring=scoring, class_weight={0: 1.5}).fit(X, thirds(y)).best_score_ > 0.7
    model = LSSVMRegressorCV(scoring="neg_max_error").fit(X, y, sample_weight=np.linspace(0.5, 2, 400))
    tested = np.isfinite(model.cv_predictions_)
    assert model.best_score_ == pytest.approx(-max_error(y[tested], model.cv_predictions_[tested]))


def test_log_loss_where_a_class_is_never_held_out():
    X, y, _ = problem(200)
    labels = thirds(y)
    labels[:3] = 3
    split = [(np.arange(140), np.arange(140, 200))]
    model = LSSVMClassifierCV(cv=split, scoring="neg_log_loss").fit(X, labels)
    decisions = model.calibration_slope_ * model.cv_predictions_[140:] + model.calibration_offset_
    chances = np.exp(decisions) / np.exp(decisions).sum(axis=1, keepdims=True)
    assert model.best_score_ == pytest.approx(-log_loss(labels[140:], chances, labels=range(4)))


def test_metadata_routing():
    X, y, _ = problem(120)
    groups, weights = np.arange(120) // 10, np.linspace(0.5, 2, 120)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LSSVMRegressorCV(cv=GroupKFold(3))
        nested = cross_validate(inner, X, y, cv=GroupKFold(4), params={"groups": groups}, return_estimator=True)
        train, _ = next(GroupKFold(4).split(X, y, groups))
        assert nested["estimator"][0].best_score_ == inner.fit(X[train], y[train], groups=groups[train]).best_score_
        for request in (False, True):
            scorer = make_scorer(mean_absolute_error, greater_is_better=False).set_score_request(sample_weight=request)
            model = LSSVMRegressorCV(scoring=scorer).fit(X, y, sample_weight=weights)
            expected = mean_absolute_error(y, model.cv_predictions_, sample_weight=weights if request else None)
            assert model.best_score_ == pytest.approx(-expected)


@pytest.mark.parametrize("kernel", [gram, "precomputed", "linear"])
def test_gammas_for_a_kernel_that_has_none_are_refused(kernel):
    X, y, _ = problem(30)
    with pytest.raises(ValueError, match="has no gamma"):
        LSSVMRegressorCV(gammas=[0.1, 1], kernel=kernel).fit(X @ X.T, y)


def test_class_weights_that_do_nothing_are_a_warning():
    X, _, signs = problem(60)
    with pytest.warns(UserWarning, match="class_weight has no effect"):
        NuSVC(class_weight="balanced").fit(X, signs)
