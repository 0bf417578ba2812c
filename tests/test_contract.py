"""scikit-learn's contract, for every estimator."""

import inspect
import pickle
import re

import pytest
from models import CLASSES, ESTIMATORS, fitted, outputs, quick, target_for
from numpy.testing import assert_array_equal
from oracles import problem
from sklearn.base import is_outlier_detector
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import lssvm_fast
from lssvm_fast import LSSVMClassifierCV, LSSVMRegressor, LSSVMRegressorCV, solvers

VARIANTS = [
    LSSVMRegressor(kernel="precomputed"),
    LSSVMRegressor(solver="flr"),
    LSSVMRegressorCV(max_support=30),
    LSSVMRegressorCV(weighting="huber"),
    LSSVMRegressorCV(C_per_target=True, kernel=("linear", "rbf")),
    LSSVMClassifierCV(max_support=30),
    LSSVMClassifierCV(ard=True),
    lssvm_fast.KernelRidge(kernel="precomputed"),
    lssvm_fast.SVC(probability=True),
]


def excused(model):
    if not hasattr(model, "shrinking"):
        return {}
    reason = "As for scikit-learn's SVMs: gamma='scale' ignores weights, and tol is looser than the check."
    excuses = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if isinstance(model, lssvm_fast.NuSVC):
        excuses["check_class_weight_classifiers"] = "scikit-learn's NuSVC ignores class_weight too."
    return excuses


@estimator_checks.parametrize_with_checks(
    [make() for make in CLASSES] + VARIANTS,
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", [*ESTIMATORS, lssvm_fast.KernelRidge])
def test_column_names(make):
    estimator_checks.check_dataframe_column_names_consistency(make.__name__, make())


@pytest.mark.parametrize("make", CLASSES)
def test_pickles_hold_no_private_classes(make):
    model, X = fitted(make)
    expected, data = outputs(model, X), pickle.dumps(model, protocol=0)
    assert set(re.findall(rb"c(lssvm_fast\S*)\n\w+\n", data)) == {b"lssvm_fast"}
    assert_array_equal(outputs(pickle.loads(data), X), expected)


@pytest.mark.parametrize("make", [make for make in ESTIMATORS if not is_outlier_detector(make())])
def test_in_a_pipeline_and_a_search(make):
    X, y, _ = problem(200)
    pipeline = make_pipeline(StandardScaler(), quick(make))
    search = GridSearchCV(pipeline, {f"{make.__name__.lower()}__kernel": ["linear", "rbf"]}, cv=3)
    assert search.fit(X, target_for(make(), y)).best_index_ == 1


@pytest.mark.parametrize("item", [*CLASSES, lssvm_fast.kernel_matrix, solvers.cg, solvers.flr, solvers.smo])
def test_docstrings_list_the_parameters(item):
    section = inspect.getdoc(item).split("Parameters\n----------\n")[1].split("\n\n")[0]
    assert re.findall(r"^(\w+) :", section, re.MULTILINE) == list(inspect.signature(item).parameters)
