"""Tuning with a gamma for each feature, a C for each target, outliers, or few support vectors."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracles import DISTANCES, gram, problem, thirds, variants
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import TimeSeriesSplit
from test_default_tuning import coverage_of, error_of

from lssvm_fast import LSSVMClassifierCV, LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor, load, save
from lssvm_fast._exact import WEIGHTINGS, Evidence
from lssvm_fast._kernels import make_kernel
from lssvm_fast._tuning import ladder


@pytest.mark.parametrize(("kernel", "params"), variants(DISTANCES))
@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
def test_the_evidence_and_its_gradient(kernel, params, bias):
    X, y, signs = problem(70, 3)
    X[1] = X[0]  # where a kernel's slope may be infinite
    targets, weights = np.array([y, signs]), np.linspace(1, 2, 70)

    def at(logs, copies):
        moved = make_kernel(X, kernel, 0.3 * np.exp(logs[1:]), kernel_params=params)
        return Evidence(moved.operator(X), 1 / (5 * np.exp(logs[0]) * weights), copies, bias, targets, False), moved

    copies = 1.0 + np.arange(70) % 2
    evidence, start = at(np.zeros(4), copies)
    differences = [(at(step, copies)[0].loss - at(-step, copies)[0].loss) / 2e-5 for step in 1e-5 * np.eye(4)]
    assert_allclose(evidence.slopes(start).gradient, differences, 1e-5, 1e-6)
    if kernel == "rbf":  # a free bias leaves the likelihood of the contrasts, up to a constant
        basis = np.linalg.svd(np.ones((1, 70)))[2][int(bias == "free") :]
        Z = basis @ (gram(X, X, gamma=0.3) + np.diag(1 / (5 * weights)) + (bias == "penalized")) @ basis.T
        fits = [basis @ target @ np.linalg.solve(Z, basis @ target) for target in targets]
        expected = len(basis) / 2 * np.log(fits).sum() + np.linalg.slogdet(Z)[1] + np.log(70) * (bias == "free")
        assert_allclose(at(np.zeros(4), np.ones(70))[0].loss, expected)


def test_ard_costs_little_where_all_features_matter_alike():
    ratios = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        labels = random.integers(0, 2, 3300)
        X = random.normal(size=(3300, 20)) + (2 * labels[:, None] - 1) * 2 / np.sqrt(20)
        shared, own = (LSSVMClassifierCV(ard=ard).fit(X[:300], labels[:300]) for ard in (False, True))
        ratios.append((1 - own.score(X[300:], labels[300:])) / (1 - shared.score(X[300:], labels[300:])))
    assert np.mean(ratios) < 1.05


@pytest.mark.filterwarnings("ignore")
def test_ard_matches_a_gaussian_process_on_a_design_without_noise():
    ratios = []
    for seed in range(3):
        X = np.random.default_rng(seed).random((1060, 7))
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
        process = GaussianProcessRegressor(kernels.ConstantKernel() * kernels.RBF(np.ones(7)), normalize_y=True)
        ours, theirs = (
            error_of(each.fit(X[:60], y[:60]), X[60:], y[60:]) for each in (LSSVMRegressorCV(ard=True), process)
        )
        ratios.append(ours / theirs)
    assert np.mean(ratios) < 1.2


def uneven_targets(rows, count=40):
    X, random = problem(rows, 5)[0], np.random.default_rng(0)
    return X, X @ random.normal(size=(5, count)) + random.normal(size=(rows, count)) * np.logspace(-1, 1.5, count)


def test_a_C_for_each_target_is_ridges():
    (X, Y), Cs = uneven_targets(80), np.logspace(-4, 2, 7)
    model = LSSVMRegressorCV(Cs, kernel="linear", C_per_target=True).fit(X, Y)
    ridge = RidgeCV(1 / Cs, alpha_per_target=True).fit(X, Y)
    assert_allclose(model.C_, 1 / ridge.alpha_)
    assert_allclose(model.predict(X), ridge.predict(X), atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"cv": 5}, {"scoring": "neg_mean_absolute_error"}, {"Cs": [0.1, 10]}])
def test_each_target_gets_the_model_that_it_would_alone(options):
    X, Y = uneven_targets(120)
    options = {"Cs": np.logspace(-2, 3, 11), "gammas": [0.05]} | options
    model = LSSVMRegressorCV(C_per_target=True, **options).fit(X, Y)
    assert len(set(model.C_)) > 1 and model.residual_ <= 1e-8
    for target in (0, 20, 39):
        alone = LSSVMRegressorCV(**options).fit(X, Y[:, target])
        assert model.C_[target] == alone.C_
        assert_allclose(model.cv_predictions_[:, target], alone.cv_predictions_, atol=1e-7)
        for ours, its in zip(model.predict(X + 1, return_std=True), alone.predict(X + 1, return_std=True), strict=True):
            assert_allclose(ours[:, target], its, atol=1e-6)


@pytest.mark.parametrize("exact_rows", [8000, 300])
def test_a_C_for_each_target_beats_one_for_all(monkeypatch, exact_rows):
    monkeypatch.setattr(ladder, "EXACT_ROWS", exact_rows)
    X, Y = uneven_targets(2400)
    Y[:, :20] += np.sin(X[:, :1] * X[:, 1:2])
    shared, own = (LSSVMRegressorCV(C_per_target=flag).fit(X[:400], Y[:400]) for flag in (False, True))
    assert own.score(X[400:], Y[400:]) > shared.score(X[400:], Y[400:]) and own.C_[0] > 10 * own.C_[-1]
    assert coverage_of_all(own, X[400:], Y[400:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.filterwarnings("ignore:The held-out error was still falling")
def test_each_target_may_have_as_much_C_as_one_for_all():
    X = problem(200, 2)[0]
    Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2])
    shared, own = (LSSVMRegressorCV(C_per_target=flag).fit(X, Y) for flag in (False, True))
    assert own.C_.max() > 1e9 and own.best_score_ > 1.5 * shared.best_score_


def coverage_of_all(model, X, Y):
    ends = model.predict_interval(X)
    return np.mean((ends[..., 0] <= Y) & (ends[..., 1] >= Y))


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("size", [8, 1e30])
def test_gross_outliers_cost_little_more_than_their_rows(weighting, size):
    (X, y, _), test = problem(400, 2), problem(2000, 2, seed=1)[:2]
    clean = LSSVMRegressorCV().fit(X[40:], y[40:])
    y[:40] += size * np.linspace(0.5, 2, 40)
    model = LSSVMRegressorCV(weighting=weighting).fit(X, y)
    assert error_of(model, *test) < 1.05 * error_of(clean, *test)
    assert not model.weights_[:40].any() and model.weights_[40:].mean() > 0.85
    assert coverage_of(model, *test) == pytest.approx(0.9, abs=0.04)
    same = LSSVMRegressor(model.C_, gamma=model.gamma_).fit(X, y, sample_weight=model.weights_)
    assert_allclose(model.predict(X), same.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    "shape", [lambda x: np.maximum(x - 0.7, 0), lambda x: 1.0 * (x > 0.7), lambda x: np.exp(2 * x)]
)
def test_a_steep_signal_is_not_taken_for_outliers(shape):
    X, X_new = problem(300, 2)[0], problem(2000, 2, seed=1)[0].clip(-2, 2)
    plain, robust = (
        LSSVMRegressorCV(kernel=["linear", "rbf"], weighting=name).fit(X, shape(X[:, 0])) for name in (None, "huber")
    )
    assert robust.score(X_new, shape(X_new[:, 0])) > plain.score(X_new, shape(X_new[:, 0])) - 0.05


def test_the_weighting_counts_where_the_noise_has_long_tails():
    (X, y, _), test = problem(600, 2, noise=0), problem(2000, 2, seed=1, noise=0)[:2]
    y += 0.3 * np.random.default_rng(0).standard_t(1.5, 600)
    robust, plain = (LSSVMRegressorCV(weighting=weighting).fit(X, y) for weighting in ("huber", None))
    assert error_of(robust, *test) < 0.7 * error_of(plain, *test)
    assert ((robust.weights_ > 0) & (robust.weights_ < 0.9)).any()


@pytest.mark.parametrize("rows", [600, 30_000])
@pytest.mark.parametrize("cv", [None, 3])
def test_a_tuned_sparse_regressor(rows, cv):
    (X, y, _), test = problem(rows, noise=0.3), problem(5000, seed=1, noise=0.3)[:2]
    model = LSSVMRegressorCV(max_support=40, cv=cv).fit(X, y)
    assert len(model.support_) == 40
    assert_array_equal(model.support_vectors_, X[model.support_])
    grid = [SparseLSSVMRegressor(40, C, gamma=gamma).fit(X, y) for C in (1, 1e3) for gamma in (0.03, 0.1, 0.3)]
    assert error_of(model, *test) < 1.05 * min(error_of(each, *test) for each in grid)
    assert coverage_of(model, *test) == pytest.approx(0.9, abs=0.06 if rows < 1000 else 0.03)
    tested = np.isfinite(model.cv_predictions_)
    assert model.best_score_ == pytest.approx(-np.mean((model.cv_predictions_ - y)[tested] ** 2))


@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
def test_on_many_rows_its_held_out_outputs_are_the_returned_models(bias):
    X, y, _ = problem(25_000, noise=0.3)
    weights = np.linspace(0.5, 2, 25_000)
    model = LSSVMRegressorCV([0.01], max_support=20, bias=bias).fit(X, y + 1, weights)
    root, vectors = np.sqrt(model.gamma_), model.support_vectors_
    features = np.column_stack([gram(X * root, vectors * root, gamma=1), np.full(len(X), bias != "none")])
    penalty = np.pad(gram(vectors * root, vectors * root, gamma=1), (0, 1))
    penalty[-1, -1] = bias != "free"

    def outputs(weights):
        weighted = features.T * weights
        return features @ np.linalg.solve(weighted @ features + penalty / 0.01, weighted @ (y + 1))

    assert_allclose(model.predict(X), outputs(weights), atol=1e-6)
    row = np.flatnonzero(np.isfinite(model.cv_predictions_))[0]
    assert_allclose(model.cv_predictions_[row], outputs(weights * (np.arange(len(X)) != row))[row], atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"scoring": "accuracy"}, {"ard": True}])
def test_a_tuned_sparse_classifier_is_calibrated(options):
    (X, y, _), (X_new, y_new, _) = problem(12_000, noise=0.4), problem(5000, seed=1, noise=0.4)
    model = LSSVMClassifierCV(max_support=40, **options).fit(X, thirds(y))
    accuracy = model.score(X_new, thirds(y_new))
    assert accuracy > 0.7 and abs(model.predict_proba(X_new).max(axis=1).mean() - accuracy) < 0.03


@pytest.mark.parametrize("count", [10, 100])
def test_a_sparse_models_intervals_from_few_rows_cover(count):
    coverages = []
    for seed in range(8):
        X, y, _ = problem(540, 30, seed)
        coverages.append(coverage_of(LSSVMRegressorCV(max_support=count, ard=True).fit(X[:40], y[:40]), X[40:], y[40:]))
    assert np.mean(coverages) > 0.83


def test_a_kernel_that_cannot_be_scored_is_passed_over():
    X = problem(200)[0]
    options = {"scoring": "neg_mean_poisson_deviance", "Cs": [10]}
    assert (
        LSSVMRegressorCV(kernel=["rbf", "linear"], gammas=[3.0], **options).fit(X, np.exp(2 * X[:, 0]) + 1).kernel_
        == "rbf"
    )


def test_tuning_from_dask_and_memory_maps(tmp_path):
    X, y, signs = problem(12_000)
    np.save(tmp_path / "X.npy", X)
    lazy = da.from_array(X, (5000, 2))
    for make, target, method in [
        (LSSVMRegressorCV, y, "predict_interval"),
        (LSSVMClassifierCV, signs, "predict_proba"),
    ]:
        expected = getattr(make(max_support=20).fit(X, target), method)(X)
        mapped = make(max_support=20).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), target)
        assert_array_equal(getattr(mapped, method)(X), expected)
        found = getattr(make(max_support=20).fit(lazy, da.from_array(target, 4000)), method)(lazy)
        assert isinstance(found, da.Array) and found.shape == expected.shape
        assert_allclose(found.compute(), expected, atol=1e-4)
    frame, groups = dd.from_dask_array(lazy, columns=list("abcd")), da.from_array(np.arange(12_000) // 100, 4000)
    model = LSSVMRegressorCV(max_support=20).fit(frame, y, groups=groups)
    assert_array_equal(model.predict(frame, return_std=True), model.predict(frame.compute(), return_std=True))
    with pytest.raises(ValueError, match="max_support"):
        LSSVMRegressorCV().fit(frame, y)


def test_a_sparse_model_notices_groups_and_series_and_can_count_its_vectors():
    random = np.random.default_rng(0)
    groups = np.arange(1500) // 50
    X, y = random.normal(size=(30, 3))[groups] + 0.02 * random.normal(size=(1500, 3)), random.normal(size=30)[groups]
    blind, grouped = (LSSVMRegressorCV(max_support=40).fit(X, y, groups=given) for given in (None, groups))
    assert blind.best_score_ > -0.05 and grouped.best_score_ < -0.5
    windows = np.lib.stride_tricks.sliding_window_view(random.normal(size=1500).cumsum(), 6)
    model = LSSVMRegressorCV(max_support="auto").fit(windows[:, :5], windows[:, 5])
    assert isinstance(model.cv_, TimeSeriesSplit) and len(model.support_) < 100 and len(model.validation_path_)


KINDS = [
    {"max_support": 20},
    {"max_support": "auto", "kernel": "linear"},
    {"weighting": "myriad"},
    {"C_per_target": True},
    {"kernel": ["linear", "matern"], "ard": True},
]


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_every_kind_saves_and_loads(tmp_path, options, container):
    X, y, signs = problem(200)
    X = container(X)
    model = LSSVMRegressorCV(**options).fit(X, np.column_stack([y, signs]), np.arange(200) % 3)
    save(model, tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert vars(other).keys() <= vars(model).keys() and other.kernel_ == model.kernel_
        assert_equal(other.predict(X, return_std=True), model.predict(X, return_std=True))
        assert_array_equal(other.predict_interval(3 * X), model.predict_interval(3 * X))
        assert_array_equal(other.cv_predictions_, model.cv_predictions_)
        assert_equal(other.cv_results_, model.cv_results_)
        assert_equal(getattr(other, "weights_", None), getattr(model, "weights_", None))


def test_a_refit_of_another_kind_leaves_nothing_behind():
    X, y, _ = problem(100)
    model = LSSVMRegressorCV()
    for options in [*KINDS, {}]:
        fresh = LSSVMRegressorCV(**options).fit(X, y)
        model.set_params(**fresh.get_params()).fit(X, y)
        assert vars(model).keys() == vars(fresh).keys()
        assert_array_equal(model.cv_predictions_, fresh.cv_predictions_)
        assert_equal(model.predict(X, return_std=True), fresh.predict(X, return_std=True))
        assert_array_equal(model.predict_interval(X), fresh.predict_interval(X))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weighting": "tukey"}, "weighting"),
        ({"weighting": "huber", "max_support": 10}, "max_support and weighting"),
        ({"C_per_target": True, "weighting": "huber"}, "weighting and C_per_target"),
        ({"C_per_target": "yes"}, "C_per_target"),
        ({"max_support": 0}, "max_support"),
        ({"max_support": 10, "kernel": ["rbf", "sigmoid"]}, "not positive semi-definite"),
        ({"kernel": []}, "empty list"),
        ({"kernel": ["rbf", "precomputed"]}, "precomputed"),
        ({"kernel": ["rbf", "cosine"]}, "cosine"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        LSSVMRegressorCV(**options).fit(*problem()[:2])
