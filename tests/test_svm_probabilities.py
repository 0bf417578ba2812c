"""`probability=True`, against LIBSVM itself and against folds that are solved from nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, problem, thirds
from scipy import optimize, sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from lssvm_fast import SVC, NuSVC, export_libsvm, load, save

both = pytest.mark.parametrize("make", [SVC, NuSVC])


def labelled(rows, classes, seed=0, features=4):
    X, y, signs = problem(rows, features, seed, noise=0.3)
    return X, (signs > 0).astype(int) if classes == 2 else thirds(y)


def libsvm_chances(svmutil, model, X):
    chances = np.array(svmutil.svm_predict([0] * len(X), X.tolist(), model, "-b 1 -q")[2])
    return chances[:, np.argsort(model.get_labels())]


@both
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("rows", "features"), [(60, 4), (300, 4), (1800, 4), (900, 150)])
def test_it_changes_nothing_else(make, classes, rows, features):
    X, y = labelled(rows, classes, features=features)
    plain, model = make().fit(X, y), make(probability=True).fit(X, y)
    for name in ("dual_coef_", "intercept_", "support_", "n_iter_", "kkt_gap_"):
        assert_array_equal(getattr(model, name), getattr(plain, name))
    assert_allclose(np.exp(model.predict_log_proba(X)).sum(axis=1), 1)
    assert model.probA_.shape == model.probB_.shape == model.intercept_.shape


@pytest.mark.parametrize(("rows", "features"), [(90, 4), (300, 4), (700, 4), (400, 150)])
def test_the_sigmoid_is_that_of_cold_folds(rows, features):
    X, y = labelled(rows, 2, features=features)
    model = SVC(C=3, gamma=1 / features, probability=True).fit(X, y)
    folds, outputs = np.empty(rows, int), np.empty(rows)
    for label in (0, 1):
        folds[y == label] = np.arange(np.sum(y == label)) * (np.sqrt(5) - 1) / 2 * 5 % 5
    for fold in range(5):
        cold = SVC(C=3, gamma=1 / features).fit(X[folds != fold], y[folds != fold])
        shift = np.mean(model.decision_function(cold.support_vectors_) - cold.decision_function(cold.support_vectors_))
        outputs[folds == fold] = -cold.decision_function(X[folds == fold]) - shift
    doubts = 1 / (np.bincount(y) + 2)
    targets = np.where(y == 0, 1 - doubts[0], doubts[1])

    def loss(point):
        z = -(point[0] * outputs + point[1])
        return np.sum(np.logaddexp(0, z) - targets * z)

    assert_allclose([*model.probA_, *model.probB_], optimize.minimize(loss, [-1, 0]).x, 0.03, 0.03)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (SVC(C=3), "-c 3"),
        (SVC(C=0.01), "-c 0.01"),
        (SVC(class_weight={0: 8}), "-w0 8"),
        (SVC(kernel="linear"), "-t 0"),
        (NuSVC(nu=0.4), "-s 1 -n 0.4"),
    ],
)
def test_log_loss_is_as_low_as_libsvms(svmutil, classes, model, options):
    (X, y), (X_new, y_new) = labelled(1200, classes), labelled(2000, classes, 1)
    ours = model.set_params(probability=True, gamma=0.25).fit(X, y).predict_proba(X_new)
    theirs = libsvm_chances(svmutil, svmutil.svm_train(y.tolist(), X.tolist(), f"-b 1 -q -g 0.25 {options}"), X_new)
    assert log_loss(y_new, ours) < 1.03 * log_loss(y_new, theirs)


@both
@pytest.mark.parametrize("each", [1, 2, 3])
def test_a_few_rows_of_each_class_are_better_than_a_guess(make, each):
    X, y = load_wine(return_X_y=True)
    X, rows = scale(X), np.concatenate([np.flatnonzero(y == label)[-each:] for label in range(3)])
    assert log_loss(y, make(probability=True).fit(X[rows], y[rows]).predict_proba(X)) < 0.95 * np.log(3)


def test_a_useless_model_gives_the_classes_shares():
    X, y = problem(400)[0], np.arange(400) % 4 == 0
    chances = SVC(C=100, gamma=3, probability=True).fit(X, y).predict_proba(problem(500, seed=1)[0])
    assert_allclose(chances[:, 1], 0.25, atol=0.15)


@both
@pytest.mark.parametrize("classes", [2, 3])
def test_any_way_to_the_same_model_gives_the_same_probabilities(make, classes):
    X, y = labelled(300, classes)
    options = {"probability": True, "gamma": 0.3, "tol": 1e-6}
    expected, K = make(**options).fit(X, y).predict_proba(X), gram(X, X, gamma=0.3)
    padded = np.vstack([X[:9] + 1, X]), np.append(y[:9], y), np.arange(309) >= 9
    for found in (
        make(**options).fit(sparse.csr_array(X), y).predict_proba(X),
        make(**options).fit(*padded).predict_proba(X),
        make(**options, kernel="precomputed").fit(K, y).predict_proba(K),
        make(**options, warm_start=True).fit(X + 1, y).fit(X, y).predict_proba(X),
    ):
        assert_allclose(found, expected, atol=0.02)


@both
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 0), ("linear", 1e4)])
def test_files_keep_the_probabilities(svmutil, make, classes, kernel, offset, tmp_path):
    X, y = labelled(200, classes)
    X += offset
    model = make(kernel=kernel, probability=True).fit(X, y, 1 + y)
    save(model, tmp_path / "ours")
    export_libsvm(model, tmp_path / "theirs")
    assert_array_equal(load(tmp_path / "ours").predict_proba(X), model.predict_proba(X))
    exported = svmutil.svm_load_model(str(tmp_path / "theirs"))
    assert_allclose(libsvm_chances(svmutil, exported, X), model.predict_proba(X), atol=1e-6)


def test_without_it_there_are_no_probabilities():
    X, y = labelled(60, 2)
    model = SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba") and not hasattr(model, "predict_log_proba") and not model.probA_.size
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)
    with pytest.raises(ValueError, match="probability"):
        SVC(probability="yes").fit(X, y)


@pytest.mark.parametrize("max_iter", [0, 3])
def test_a_fit_that_is_cut_short_still_has_probabilities(max_iter):
    X, y = labelled(200, 3)
    with pytest.warns(ConvergenceWarning):
        assert np.isfinite(SVC(probability=True, max_iter=max_iter).fit(X, y).predict_log_proba(X)).all()
