"""Inputs that have broken other kernel libraries, on every estimator and solver that they can reach."""

import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import CLASSES, ESTIMATORS, EXACT, outputs, quick, target_for
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, lssvm_residual, pair_gap, problem, svm_gap, thirds
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

import lssvm_fast
from lssvm_fast import SVC, SVR, LSSVMClassifier, LSSVMRegressor, NuSVR, solvers

SOLVERS = ["auto", "cholesky", "cg", "pcg", "flr", "smo"]
CLASSIFIERS = [make for make in CLASSES if is_classifier(make())]
every_estimator = pytest.mark.parametrize("make", ESTIMATORS)
every_class = pytest.mark.parametrize("make", CLASSES)
X, y, signs = problem(60)


@contextmanager
def shortfalls():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("always", ConvergenceWarning)
        yield caught


@every_estimator
@pytest.mark.parametrize("case", ["two rows", "overlap"])
def test_unscaled_features_end_with_an_answer_or_advice(make, case):
    if case == "two rows":
        model, rows, target = quick(make, kernel="poly", degree=2, gamma="auto"), [[1, 8e4], [2, 8e4]], [0, 1]
    else:
        model, rows, target = quick(make, kernel="linear"), 1000 * problem(200, 2)[0], np.arange(200) % 2
    with shortfalls() as caught:
        try:
            assert np.isfinite(outputs(model.fit(rows, target), rows)).all()
        except ValueError as error:
            assert "scal" in str(error).lower()
    assert all("scal" in str(warning.message).lower() for warning in caught)


@pytest.mark.parametrize("make", [make for make in ESTIMATORS if hasattr(make(), "C")])
def test_equal_rows_with_opposite_labels_and_infinite_C(make):
    with pytest.raises(ValueError, match="C"):
        make(C=np.inf).fit([[1.0], [1.0]], [0, 1])


@every_estimator
@pytest.mark.parametrize(
    ("scale", "parameters"),
    [
        (1, {"kernel": "poly", "degree": 9, "gamma": 5000}),
        *((1e200, {"kernel": kernel}) for kernel in ("rbf", "linear", "laplacian")),
        (1e200, {"gamma": 1}),
        (1e-200, {}),
    ],
)
def test_overflow_never_gives_nan(make, scale, parameters):
    rows, target = load_iris(return_X_y=True)
    with shortfalls():
        try:
            assert np.isfinite(
                outputs(quick(make, max_iter=10**5, **parameters).fit(rows * scale, target), rows * scale)
            ).all()
        except ValueError as error:
            assert "overflow" in str(error) or "scal" in str(error).lower()


@every_estimator
def test_overflow_in_prediction_is_named(make):
    with pytest.raises(ValueError, match="overflow"):
        quick(make, kernel="poly").fit(X, target_for(make(), y)).predict(X * 1e200)


@every_estimator
@pytest.mark.parametrize("features", [4, 40])
def test_an_offset_in_the_features_changes_nothing(make, features):
    rows, target, _ = problem(400, features)
    rows, model = (rows + 1e8) - 1e8, quick(make, tol=1e-8, Cs=[3], gammas="standard")
    expected = outputs(model.fit(rows, target_for(model, target)), rows)
    assert_allclose(outputs(model.fit(rows + 1e8, target_for(model, target)), rows + 1e8), expected, atol=1e-4)


@pytest.mark.parametrize("make", EXACT)
def test_an_offset_with_the_linear_kernel(make):
    if make is not lssvm_fast.OneClassSVM:  # whose model does depend on the origin
        model, target = quick(make, kernel="linear", tol=1e-8, nu=0.8, Cs=[3]), target_for(make(), y)
        expected, weights = outputs(model.fit(X, target), X), model.coef_
        assert_allclose(outputs(model.fit(X + 1e6, target), X + 1e6), expected, atol=1e-5)
        assert_allclose(model.coef_, weights, atol=1e-6)


def test_shifted_float32_keeps_the_promise():
    rows, target, labels = problem(1500, 20)
    rows = (rows + 1000).astype(np.float32)
    assert svm_gap(SVC(C=10).fit(rows, labels), rows, labels) <= 1e-3
    assert lssvm_residual(LSSVMRegressor(C=10).fit(rows, target), rows, target) <= 1e-8


@pytest.mark.parametrize(
    "model",
    [quick(make, tol=1e-8, Cs=[3], gammas=0.3) for make in ESTIMATORS if is_regressor(make())]
    + [LSSVMRegressor(solver=solver) for solver in SOLVERS],
)
def test_an_offset_in_the_target_moves_the_predictions(model):
    assert_allclose(model.fit(X, y + 1e6).predict(X) - 1e6, model.fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed"])
def test_indefinite_kernels(solver, kernel):
    K = gram(X, X, "sigmoid", 2.0, coef0=-1.0)
    assert np.linalg.eigvalsh(K)[0] < -1
    rows, options = K if kernel == "precomputed" else X, {"kernel": kernel, "gamma": 2.0, "coef0": -1.0, "C": 10}
    if solver in ("auto", "flr"):
        assert lssvm_residual(LSSVMRegressor(solver=solver, **options).fit(rows, y), X, y, K=K) <= 1e-8
    else:
        with pytest.raises(ValueError, match="indefinite"):
            LSSVMRegressor(solver=solver, **options).fit(rows, y)
    assert svm_gap(SVC(**options).fit(rows, signs), X, signs, K=K) <= 1e-3
    coef = solvers.smo(K, signs, 10).x * signs
    assert pair_gap(signs - K @ coef, coef, np.minimum(10 * signs, 0), np.maximum(10 * signs, 0)) <= 1e-3


NEAR_SINGULAR = {
    "duplicates": (np.tile(X[:30], (2, 1)), {"C": 1e12}),
    "constant": (np.ones((60, 4)), {}),
    "one row": (X[:1], {}),
    "wide": (X, {"gamma": 1e-12}),
    "narrow": (X, {"gamma": 1e12}),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", NEAR_SINGULAR)
def test_near_singular_systems_are_right_or_say_so(solver, case):
    rows, parameters = NEAR_SINGULAR[case]
    with shortfalls() as caught:
        model = LSSVMRegressor(solver=solver, **parameters).fit(rows, y[: len(rows)])
    residual = lssvm_residual(model, rows, y[: len(rows)])
    if caught:
        assert f"{model.residual_:.2g}" in str(caught[0].message) and 0.1 < residual / model.residual_ < 10
    else:
        assert residual <= (1e-3 if case == "duplicates" else 1e-8)


@every_class
@pytest.mark.parametrize("case", NEAR_SINGULAR)
def test_near_singular_inputs_give_finite_models_or_clear_errors(make, case):
    rows, parameters = NEAR_SINGULAR[case]
    with shortfalls():
        try:
            model = quick(make, **parameters).fit(rows, target_for(make(), y)[: len(rows)])
        except ValueError as error:
            assert any(cause in str(error) for cause in ("1 class", "1 sample", "no margin"))
        else:
            assert np.isfinite(outputs(model, X)).all()


@pytest.mark.parametrize("make", [make for make in ESTIMATORS if hasattr(make(), "bias")])
def test_the_papers_gamma_is_noticed(make):
    rows, target, _ = problem(200, 8)
    with pytest.warns(UserWarning, match="papers.*is C"):
        quick(make, gamma=100, gammas=[100]).fit(rows, target_for(make(), target))


@every_estimator
@pytest.mark.parametrize("precomputed", [False, True])
def test_rows_of_zero_weight_are_left_out(make, precomputed):
    precomputed &= not hasattr(make(), "max_support")
    model = quick(make, tol=1e-9, max_support=60, kernel="precomputed" if precomputed else "rbf")
    rows, target = gram(X, X) if precomputed else X, target_for(model, y)
    target = target if is_classifier(model) else np.where(np.arange(60) < 10, 1e20, target)
    found = outputs(model.fit(rows, target, sample_weight=np.arange(60) >= 10), rows)
    assert model.support_.min() >= 10 and (precomputed or np.array_equal(X[model.support_], model.support_vectors_))
    rows = rows[:, 10:] if precomputed else rows
    assert_allclose(
        found, outputs(model.fit(rows[10:], target[10:]), rows), atol=1e-2 if hasattr(model, "cv") else 1e-6
    )


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("dropped", "abc")
def test_a_class_of_zero_weight_is_never_predicted(make, dropped):
    labels = np.array(list("abc"))[thirds(y)]
    kept = labels != dropped
    for model in (quick(make).fit(X, labels, kept), quick(make, class_weight={dropped: 0}).fit(X, labels)):
        assert dropped not in model.predict(X) and model.score(X[kept], labels[kept]) > 0.7


@every_class
@pytest.mark.parametrize("weights", [np.append(-1, np.ones(59)), np.zeros(60), np.ones(59), np.full(60, np.nan)])
def test_bad_weights(make, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        make().fit(X, signs, sample_weight=weights)


@pytest.mark.parametrize("make", [make for make in ESTIMATORS if hasattr(make(), "bias")])
def test_whole_weights_are_repeated_rows(make):
    counts, target = 1 + np.arange(60) % 3, target_for(make(), y)
    repeated = make().fit(X.repeat(counts, axis=0), target.repeat(counts))
    assert_allclose(outputs(make().fit(X, target, counts), X), outputs(repeated, X), atol=1e-7)


def test_degenerate_problems_give_valid_models():
    assert not len((model := SVR(epsilon=100).fit(X, y)).support_)
    assert np.abs(model.predict(X) - y).max() <= 100
    assert svm_gap(SVC(tol=1).fit(X, signs), X, signs) <= 1
    assert np.isfinite(SVC(tol=5).fit(X, thirds(y)).decision_function(X)).all()
    for model in (quick(make) for make in CLASSES if is_regressor(make()) and not hasattr(make(), "alpha")):
        assert_allclose(
            model.fit(X, np.full(60, 0.1)).predict(X + 1), 0.1, atol=1e-3 if isinstance(model, NuSVR) else 1e-12
        )


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("step", [1, 0.37])
def test_a_quantity_given_to_a_classifier(make, step):
    with pytest.raises(ValueError, match="regressor"):
        make().fit(np.zeros((40_000, 1)), np.arange(40_000) * step)


def test_sizes_past_32_bits_and_past_memory():
    rows, target, _ = problem(47_000, 1)
    assert LSSVMRegressor(C=0.01, max_memory=200).fit(rows, target).residual_ <= 1e-8
    with pytest.raises(ValueError, match=r'needs 8,4\d\d.\d MB.*solver="auto"'):
        LSSVMRegressor(solver="cholesky", max_memory=2000).fit(rows, target)
    with pytest.raises(ValueError, match="MB of memory"):
        lssvm_fast.kernel_matrix(np.zeros((3_000_000, 1)))


def untidy_csr(rows):
    """64-bit indices, in reverse order, each entry stored as two halves."""
    tidy = sparse.csr_array(rows[:, ::-1])
    matrix = sparse.csr_array(((tidy.data / 2).repeat(2), (3 - tidy.indices).repeat(2), 2 * tidy.indptr), rows.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


CONTAINERS = {
    "csr": untidy_csr,
    "coo": sparse.coo_matrix,
    "fortran": np.asfortranarray,
    "strided": lambda rows: rows.repeat(2, axis=1)[::-1, ::2][::-1],
    "big-endian": lambda rows: rows.astype(">f8"),
    "list": np.ndarray.tolist,
    "int": lambda rows: rows.astype(np.int8),
    "float32": np.float32,
    "object": lambda rows: rows.astype(object),
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).astype("Int64"),
    "polars": pl.DataFrame,
}


@every_class
@pytest.mark.parametrize("container", [*CONTAINERS, "memmap", "bool"])
def test_containers(make, container, tmp_path):
    rows, target = np.round(2 * X) if container != "bool" else 1.0 * (X > 0), target_for(make(), y)
    if container == "memmap":
        np.save(tmp_path / "X.npy", rows)
        given = np.load(tmp_path / "X.npy", mmap_mode="r")
    else:
        given = CONTAINERS.get(container, np.bool_)(rows)
    before = (given.data.copy(), given.indices.copy()) if container == "csr" else None
    labels = {"pandas": pd.Series, "polars": pl.Series, "list": list}.get(container, np.asarray)(target)
    assert_allclose(
        outputs(quick(make).fit(given, labels), given), outputs(quick(make).fit(rows, target), rows), atol=1e-9
    )
    assert before is None or (np.array_equal(given.data, before[0]) and np.array_equal(given.indices, before[1]))


@every_class
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_model_owns_its_data(make, container):
    rows, target, weights = container(X), target_for(make(), y).copy(), np.ones(60)
    model = quick(make, warm_start=True).fit(rows, target, sample_weight=weights)
    assert_array_equal(sparse.csr_array(rows).toarray(), X)
    (rows.data if sparse.issparse(rows) else rows)[:], target[:], weights[:] = 0, 0, 0
    assert_allclose(outputs(model, X), outputs(quick(make).fit(X, target_for(make(), y)), X), atol=1e-9)


@every_estimator
def test_bad_values_are_named(make):
    model, broken = quick(make).fit(X, signs), sparse.csr_array(X)
    expected, broken.indices[5] = outputs(model, X), 99
    for rows in (X * np.nan, X + np.inf, X[:0], X[:, 0], X[None], [["a"]], broken, X * 1j):
        for call in (lambda rows: model.fit(rows, signs), model.predict):
            with pytest.raises(ValueError, match="X"):
                call(rows)
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(X[:, :3])
    for target in (signs[:-1], signs * np.nan, signs * np.inf, None) if make is not lssvm_fast.OneClassSVM else ():
        with pytest.raises(ValueError, match=r"\by\b"):
            model.fit(X, target)
    assert_array_equal(outputs(model, X), expected)


@pytest.mark.parametrize("make", EXACT)
def test_bad_kernel_matrices_are_named(make):
    for K, message in [(gram(X, X[:9]), "X.*square"), (np.triu(gram(X, X)), "X.*symmetric")]:
        with pytest.raises(ValueError, match=message):
            make(kernel="precomputed").fit(K, signs)
    with pytest.raises(ValueError, match=r"kernel.*symmetric"):
        make(kernel=lambda a, b: gram(a + 1, b)).fit(X, signs)


@pytest.mark.parametrize("labels", [["a", None] * 30, ["a", np.nan] * 30, pd.array(["a", None] * 30, "string")])
def test_missing_labels_are_refused(labels):
    with pytest.raises(ValueError, match=r"\by\b"):
        LSSVMClassifier().fit(X, pd.Series(labels))


def test_a_frames_bad_columns_are_named():
    frame = pd.DataFrame({"fine": y, "town": "a", "gap": np.nan, "day": pd.Timestamp(0)})
    with pytest.raises(ValueError, match="'town', 'gap', 'day'"):
        LSSVMRegressor().fit(frame, y)
