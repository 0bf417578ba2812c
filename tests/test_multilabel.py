"""Several labels a row."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from models import quick
from numpy.testing import assert_allclose, assert_array_equal
from oracles import problem
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score

from lssvm_fast import AutoLSSVMClassifier, LSSVMClassifier, LSSVMClassifierCV, SparseLSSVMClassifier, load, save


def labelled(rows, seed=0, labels=3):
    X, y, _ = problem(rows, seed=seed, noise=0.3)
    return X, np.column_stack([y > 0, y > 0.8, X[:, 2] > 0.5][:labels]).astype(int)


MODELS = [
    LSSVMClassifier(),
    quick(SparseLSSVMClassifier),
    LSSVMClassifierCV(),
    LSSVMClassifierCV(max_support=40),
    LSSVMClassifierCV(ard=True, cv=3),
    AutoLSSVMClassifier(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.mark.parametrize("make", [LSSVMClassifier, SparseLSSVMClassifier])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("labels", [2, 3])
def test_a_linear_model_is_ridge_classifiers(make, class_weight, labels):
    X, Y = labelled(200, labels=labels)
    ours = make(C=0.5, kernel="linear", class_weight=class_weight).fit(X, Y)
    theirs = RidgeClassifier(2, class_weight=class_weight).fit(X, Y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
    assert_array_equal(ours.classes_, theirs.classes_)


@every_model
@pytest.mark.parametrize("labels", [2, 3])
def test_it_learns_saves_and_can_go_back_to_classes(model, labels, tmp_path):
    (X, Y), (X_new, Y_new) = labelled(300, labels=labels), labelled(2000, 1, labels)
    predicted = model.fit(X, Y).predict(X_new)
    assert (predicted == Y_new).mean() > 0.8
    assert_array_equal(predicted, model.decision_function(X_new) > 0)
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(X_new)
        assert_allclose(model.predict_proba(X).mean(axis=0), Y.mean(axis=0), atol=0.03)
        assert np.maximum(chances, 1 - chances).mean() == pytest.approx((predicted == Y_new).mean(), abs=0.03)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X_new), predicted)
    assert model.fit(X, Y[:, 0]).predict(X).shape == (300,)


@every_model
def test_any_container_and_labels_that_never_vary(model):
    X, Y = labelled(100)
    Y = np.column_stack([Y, np.zeros(100, int), np.ones(100, int)])
    expected = model.fit(X, Y).decision_function(X)
    assert_array_equal(model.predict(X)[:, 3:], Y[:, 3:])
    for given in (sparse.csr_array(Y), Y.astype(bool), Y.tolist(), pd.DataFrame(Y)):
        assert_array_equal(model.fit(X, given).decision_function(X), expected)
    for wrong in (2 * Y, Y.astype(str).astype(object) + "a", np.where(Y, np.nan, 0)):
        with pytest.raises(ValueError, match="each must be a label"):
            model.fit(X, wrong)


def test_a_scorer_sees_the_labels():
    X, Y = labelled(200)
    model = LSSVMClassifierCV(scoring="f1_macro").fit(X, Y)
    decisions = model.calibration_slope_ * model.cv_predictions_ + model.calibration_offset_
    assert model.best_score_ == pytest.approx(f1_score(Y, decisions > 0, average="macro"))
    plain = LSSVMClassifierCV().fit(X, Y)
    assert plain.best_score_ == pytest.approx(-np.mean((plain.cv_predictions_ - (2 * Y - 1)) ** 2))


def test_labels_stream_from_dask():
    X, Y = labelled(600)
    model = quick(SparseLSSVMClassifier, class_weight="balanced")
    expected = model.fit(X, Y).predict(X)
    rows = da.from_array(X, (200, -1))
    assert_array_equal(model.fit(rows, da.from_array(Y, (200, -1))).predict(rows).compute(), expected)
