import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense_lssvm, gram, lssvm_residual, problem, thirds
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from test_lssvmlab import DATA, REFERENCES

from lssvm_fast import LSSVMClassifier, LSSVMClassifierCV, LSSVMRegressor, LSSVMRegressorCV
from lssvm_fast._exact import Settings
from lssvm_fast._kernels import make_kernel
from lssvm_fast._machine import Budget
from lssvm_fast._progress import SILENT
from lssvm_fast._tuning import Criterion, Fold, HeldOut, Sample, Space, calibrate, ladder, probabilities
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.refits import Refits
from lssvm_fast._tuning.search import Search

GROUPS = np.arange(60) % 7
BOOTSTRAP = [(np.arange(60) // 2, np.arange(25, 60))]
SPLITS = [
    (None, None, splitters.LeaveOneOut()),
    (None, GROUPS, splitters.LeaveOneGroupOut()),
    (3, GROUPS, splitters.GroupKFold(3)),
    (10, None, splitters.KFold(10)),
    *((cv, None, cv) for cv in [splitters.KFold(2), splitters.TimeSeriesSplit(4, gap=3), BOOTSTRAP]),
    *((cv, None, cv) for cv in [splitters.TimeSeriesSplit(max_train_size=15), splitters.ShuffleSplit(random_state=0)]),
]


def refits(K, Y, C, bias, weights, folds):
    rows, outputs = [], []
    for train, test in folds:
        alpha, intercept = dense_lssvm(K[np.ix_(train, train)], Y[train], C, bias, weights[train])
        rows.append(test)
        outputs.append(K[np.ix_(test, train)] @ alpha + intercept)
    return np.concatenate(rows), np.concatenate(outputs)


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"])
@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
@pytest.mark.parametrize(("cv", "groups", "same"), SPLITS)
def test_closed_forms_equal_refits(cv, groups, same, bias, kernel):
    X, y, signs = problem(60)
    Y, weights = np.column_stack([y + 2, 100 * signs]), np.linspace(0.3, 2, 60)
    model = LSSVMRegressorCV([7.0], [0.4], cv=cv, bias=bias, kernel=kernel).fit(X, Y, weights, groups)
    folds = splitters.check_cv(same).split(X, y, groups)
    rows, outputs = refits(gram(X, X, kernel, 0.4), Y, 7, bias, weights, folds)
    variances = np.cov(Y.T, aweights=weights, ddof=0).diagonal()
    assert_allclose(
        -model.best_score_, np.average(((Y[rows] - outputs) ** 2 / variances).mean(1), weights=weights[rows])
    )
    for row in range(60):
        expected = outputs[rows == row].mean(axis=0) if row in rows else np.nan
        assert_allclose(model.cv_predictions_[row], expected, 1e-6, 1e-7)
    assert lssvm_residual(model, X, Y, weights) <= 1e-8


@pytest.mark.parametrize("reference", [reference for reference in REFERENCES if reference.loo_error])
def test_leave_one_out_is_lssvmlabs(reference):
    model = LSSVMRegressorCV([reference.parameters["C"]], [reference.parameters["gamma"]]).fit(*DATA[reference.data])
    assert_allclose(-model.best_score_, reference.loo_error)


@pytest.mark.parametrize("rows", [150, 1300])
def test_the_search_matches_a_grid_and_ends_fitted(rows):
    X, y, _ = problem(rows)
    X *= [1, 1e3, 1e-3, 1]
    model = LSSVMRegressorCV().fit(X, y)
    gammas = [multiple / (4 * X.var(axis=0)) for multiple in np.logspace(-1.5, 1, 6)]
    assert model.best_score_ >= 1.005 * LSSVMRegressorCV(np.logspace(-1, 4, 6), gammas).fit(X, y).best_score_
    assert model.best_score_ == model.cv_results_["mean_test_score"].max()
    assert_allclose(model.best_score_, -np.mean((model.cv_predictions_ - y) ** 2))
    assert_allclose(model.predict(X), LSSVMRegressor(model.C_, gamma=model.gamma_).fit(X, y).predict(X), atol=1e-6)


def test_the_search_widens_to_its_limits():
    X = np.linspace(0, 1, 300)[:, None]
    smooth, rapid = (LSSVMRegressorCV().fit(X, np.sin(frequency * X[:, 0])) for frequency in (2, 150))
    assert smooth.C_ > 1e6 and rapid.gamma_[0] * X.var() > 50 and rapid.best_score_ > -1e-4


@pytest.mark.parametrize("kernel", ["linear", "precomputed", gram])
def test_kernels_without_gamma_tune_C(kernel):
    X, y, _ = problem(80)
    X = gram(X, X) if kernel == "precomputed" else X
    model, grid = (LSSVMRegressorCV(Cs, kernel=kernel).fit(X, y) for Cs in (None, np.logspace(-2, 3, 30)))
    assert model.best_score_ >= 1.002 * grid.best_score_
    assert model.predict_interval(X).shape == (80, 2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_doubling_the_data_changes_nothing(container):
    X, y, _ = problem(100, noise=0.5)
    once, twice = LSSVMRegressorCV().fit(X, y), LSSVMRegressorCV().fit(container(np.tile(X, (2, 1))), np.tile(y, 2))
    assert_allclose(twice.predict(X), once.predict(X), atol=1e-6)
    assert_allclose(twice.cv_predictions_, np.tile(once.cv_predictions_, 2), atol=1e-6)


def test_twins_share_a_fold():
    (X, y, _), (X_new, y_new, _) = problem(200, noise=0.5), problem(2000, seed=1, noise=0.5)
    model = LSSVMRegressorCV(cv=splitters.KFold(10, shuffle=True, random_state=0)).fit(
        np.tile(X, (2, 1)), np.tile(y, 2)
    )
    low, high = model.predict_interval(X_new).T
    assert model.score(X_new, y_new) > 0.3 and ((low <= y_new) & (y_new <= high)).mean() > 0.83


@pytest.mark.parametrize("cv", [None, 5])
@pytest.mark.parametrize("noise", [0, 0.15])
def test_discrete_features_are_replicates_and_not_twins(cv, noise):
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (1000, 2))
    y = X[:, 0] ^ X[:, 1] ^ (random.random(1000) < noise)
    cells = np.array([[0, 0], [0, 1], [1, 1]])
    chances = LSSVMClassifierCV(cv=cv).fit(X, y).predict_proba(cells)[:, 1]
    assert_allclose(chances, [y[(cell == X).all(axis=1)].mean() for cell in cells], atol=0.04)
    model = LSSVMRegressorCV([2.0], [0.5]).fit(X, y)
    assert_allclose(model.cv_predictions_[0], LSSVMRegressor(2.0, gamma=0.5).fit(X[1:], y[1:]).predict(X[:1])[0])


def test_a_class_that_is_weighted_up_gains_no_replicates():
    random = np.random.default_rng(0)
    X = random.integers(0, 4, (600, 5))
    y = (X[:, 0] + random.logistic(size=600) > 3.5).astype(int)
    weights = 1 + 7 * y
    expected = LSSVMClassifierCV(class_weight={1: 8}).fit(X, y).predict_proba(X)
    assert_allclose(LSSVMClassifierCV().fit(X, y, weights).predict_proba(X), expected, atol=1e-6)
    oversampled = LSSVMClassifierCV().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(oversampled.predict_proba(X), expected, atol=1e-6)


def test_a_rare_class_survives_the_approximation(monkeypatch):
    monkeypatch.setattr(ladder, "EXACT_ROWS", 300)
    recalls = []
    for seed in range(5):
        X, y = problem(2000, 2, seed)[0], np.arange(2000) < 8
        model = LSSVMClassifierCV(class_weight="balanced").fit(X + 4 * y[:, None], y)
        assert model.predict(X).mean() < 0.1
        recalls.append(model.predict(X + 4).mean())
    assert np.mean(recalls) > 0.85 and min(recalls) > 0.6


def test_the_score_is_of_the_model_that_is_returned():
    X, y, _ = problem(300, noise=1)
    model = LSSVMClassifierCV(scoring="recall").fit(X, y > 1.5)
    decisions = model.calibration_slope_ * model.cv_predictions_ + model.calibration_offset_
    assert_allclose(model.best_score_, recall_score(y > 1.5, decisions > 0))
    assert LSSVMRegressorCV(scoring="neg_mean_poisson_deviance").fit(X, np.exp(y)).cv_predictions_.min() > 0


def test_tuning_keeps_balanced_classes_balanced():
    (X, y, _), (X_new, y_new, _) = problem(600, noise=1), problem(4000, seed=1, noise=1)
    plain, balanced = (LSSVMClassifierCV(class_weight=w).fit(X, y > 2).predict(X_new) for w in (None, "balanced"))
    assert recall_score(y_new > 2, plain) < 0.2 and recall_score(y_new > 2, balanced) > 0.6


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_and_agree_with_the_labels(classes):
    (X, y, _), (X_new, y_new, _) = problem(700, noise=0.4), problem(5000, seed=1, noise=0.4)
    y, y_new = (np.digitize(values, [0] if classes == 2 else [-0.5, 0.5]) for values in (y, y_new))
    model = LSSVMClassifierCV().fit(X, y)
    chances, labels = model.predict_proba(X_new), model.predict(X_new)
    assert_array_equal(chances.argmax(axis=1), labels)
    assert_allclose(chances.sum(axis=1), 1)
    assert abs(chances.max(axis=1).mean() - (labels == y_new).mean()) < 0.03
    assert log_loss(y_new, chances) < 0.7 * np.log(classes)
    assert_allclose(model.dual_coef_, LSSVMClassifier(model.C_, gamma=model.gamma_).fit(X, y).dual_coef_, atol=1e-5)


def test_noise_gives_the_base_rate():
    X, labels = problem(300)[0], np.arange(300) % 4 == 0
    assert_allclose(LSSVMClassifierCV([1e-3], [1e-3]).fit(X, labels).predict_proba(X)[:, 1], 0.25, atol=0.01)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss", "f1"])
def test_scoring(scoring):
    X, _, y = problem(120, noise=0.5)
    model = LSSVMClassifierCV(scoring=scoring).fit(X, y)
    assert model.best_score_ == model.cv_results_["mean_test_score"].max()
    assert scoring != "roc_auc" or np.isclose(model.best_score_, roc_auc_score(y, model.cv_predictions_))


def noisy_on_the_right(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-3, 3, rows)
    return x[:, None], np.sin(2 * x) + np.where(x > 0, 0.5, 0.05) * random.normal(size=rows)


@pytest.mark.parametrize("cv", [None, 5])
@pytest.mark.parametrize("exact_rows", [8000, 300])
def test_intervals_cover_and_follow_the_noise(monkeypatch, exact_rows, cv):
    monkeypatch.setattr(ladder, "EXACT_ROWS", exact_rows)
    (X, y), (X_new, y_new) = noisy_on_the_right(2000, 0), noisy_on_the_right(5000, 1)
    model = LSSVMRegressorCV(cv=cv).fit(X, y)
    assert lssvm_residual(model, X, y) <= 1e-8
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X_new, coverage).T
        assert abs(((low <= y_new) & (y_new <= high)).mean() - coverage) < (0.03 if exact_rows > 300 else 0.08)
    assert (high - low)[X_new[:, 0] > 1].mean() > 3 * (high - low)[X_new[:, 0] < -1].mean()


def test_intervals_come_from_the_given_folds():
    X, y = np.arange(400.0)[:, None], np.random.default_rng(0).normal(size=400).cumsum()
    ahead = splitters.TimeSeriesSplit(20, test_size=12)
    near, far = (np.ptp(LSSVMRegressorCV(cv=cv).fit(X, y).predict_interval([[300.5]])) for cv in (None, ahead))
    assert far > 2 * near


def test_ard_finds_the_inputs_that_matter():
    X, y, _ = problem(300, 8)
    model = LSSVMRegressorCV(ard=True).fit(X, y)
    assert model.gamma_[0] > 100 * model.gamma_[1:-1].max() and model.gamma_[-1] > model.gamma_[1:-1].max()
    assert model.best_score_ > 0.2 * LSSVMRegressorCV().fit(X, y).best_score_
    assert LSSVMClassifierCV(ard=True).fit(X, thirds(y)).gamma_.argmax() == 0


def test_verbose_shows_the_search(capsys):
    LSSVMRegressorCV(verbose=True).fit(*problem()[:2])
    assert "score" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "groups", "name"),
    [
        ({"Cs": []}, None, "Cs"),
        ({"Cs": [-1]}, None, "Cs"),
        ({"Cs": 10}, None, "not a count"),
        ({"gammas": [-1]}, None, "gamma"),
        ({"scoring": "best"}, None, "scoring"),
        ({"ard": True, "kernel": "linear"}, None, "ard"),
        ({"cv": [([0], [999])]}, None, "cv"),
        ({}, [1, 2], "groups"),
        ({}, np.ones(150), "groups"),
    ],
)
def test_bad_arguments_are_named(parameters, groups, name):
    with pytest.raises(ValueError, match=name):
        LSSVMRegressorCV(**parameters).fit(*problem()[:2], groups=groups)


def test_the_search_takes_any_validator():
    X, y, _ = problem(80)
    folds = [Fold(np.arange(first, 80, 4)) for first in range(4)]
    sample = Sample(X, y[None], np.ones(80), np.ones(80), np.ones(80), np.ones(len(y), int), folds)
    settings, choices = Settings("free", "cg", 1e-10, None, Budget.of("auto")), []
    for validator in (ClosedForm(sample, "free"), Refits(sample, settings)):
        search = Search(validator, Criterion.of(sample, None), Space(make_kernel(X, "rbf", "scale")), SILENT)
        search.explore()
        best = search.conclude()[0]
        choices.append([best.C, best.multiple, best.score])
    assert_allclose(*choices, rtol=0.1)
    assert_allclose(choices[0][-1], choices[1][-1], rtol=1e-3)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e3])
def test_calibration_minimises_the_log_loss(classes, scale):
    random = np.random.default_rng(0)
    codes = np.minimum(random.geometric(0.6, 600) - 1, classes - 1)
    truth, weights = codes == np.arange(classes)[:, None], random.uniform(0.5, 2, 600)
    outputs = scale * (truth + random.normal(size=truth.shape))[-1 if classes == 2 else 0 :] - 1
    sample = Sample(None, outputs, weights, weights, np.ones(600), np.ones(600, int), codes=codes)
    slope, offsets = calibrate(sample, HeldOut(np.arange(600), outputs, weights))
    decisions = slope * outputs.T + offsets
    doubt = 1 / (np.bincount(codes)[codes] + 2)
    surplus = probabilities(decisions.squeeze()).T - np.where(truth, 1 - doubt, doubt / (classes - 1))
    assert_allclose(surplus @ weights / 600, 0, atol=1e-6)  # the gradient by the offsets, and by the slope
    assert_allclose((surplus[-len(outputs) :] * (outputs + 1) / scale).sum(axis=0) @ weights / 600, 0, atol=1e-6)


def test_the_trials_gammas_are_given_whole_but_kept_once():
    X, y, _ = problem(60, 3000)
    model = LSSVMRegressorCV(gamma="standard").fit(X, y)
    assert len(pickle.dumps(model)) < 1.1 * X.nbytes
    results = model.cv_results_
    assert_allclose(results["param_gamma"], results["gamma_multiple"][:, None] / (3000 * X.var(axis=0)))
