import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DEFINITE, gram, model_gram, problem, thirds
from scipy import sparse
from scipy.linalg import lstsq

from lssvm_fast import LSSVMClassifier, LSSVMRegressor, SparseLSSVMClassifier, SparseLSSVMRegressor
from lssvm_fast._sparse import sizes


def least_objective(K, support, Y, C, weights, bias="free"):
    """The sparse objective's minimum on these vectors, and the outputs, by one stacked least squares."""
    values, vectors = np.linalg.eigh(K[np.ix_(support, support)])
    penalty = np.pad((vectors * np.sqrt(np.maximum(values, 0) / C)).T, ((0, 1), (0, 1)))
    penalty[-1, -1] = (bias == "penalized") / np.sqrt(C)
    design = np.column_stack([K[:, support], np.full(len(K), bias != "none")])
    A = np.vstack([design * np.sqrt(weights)[:, None], penalty])
    B = np.vstack([Y * np.sqrt(weights)[:, None], np.zeros((len(penalty), Y.shape[1]))])
    solution = lstsq(A, B, cond=1e-14)[0]
    return ((A @ solution - B) ** 2).sum() / (weights.sum() * Y.shape[1]), design @ solution


@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
def test_each_vector_lowers_the_objective_most(bias):
    X, y, signs = problem(60)
    Y, weights = np.column_stack([y + 1, signs]), np.linspace(0.5, 2, 60)
    model = SparseLSSVMRegressor(5, 3.0, bias=bias).fit(X, Y, weights)
    K, chosen = model_gram(model, X, X), []
    for step in range(5):
        objectives = [least_objective(K, [*chosen, row], Y, 3, weights, bias)[0] for row in range(60)]
        chosen.append(np.argmin(objectives))
        assert_allclose(model.error_path_[step], min(objectives))
    assert_array_equal(model.support_, chosen)


@pytest.mark.parametrize("kernel", DEFINITE)
@pytest.mark.parametrize("options", [{}, {"refine": True}, {"selection": "random"}, {"C": 1e9}])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_minimises_the_objective_on_all_rows(monkeypatch, kernel, options, container):
    monkeypatch.setattr(sizes, "BLOCK_VALUES", 1)
    X, y, _ = problem(1500, 3)
    X[750:] = X[:750] + 1e-7  # nearly equal vectors
    weights = np.linspace(0.5, 2, 1500)
    model = SparseLSSVMRegressor(40, kernel=kernel, **options).fit(container(X), y, weights)
    assert len(model.support_) <= 40 and np.allclose(
        model.gamma_, LSSVMRegressor(kernel=kernel).fit(X, y, weights).gamma_
    )
    least, outputs = least_objective(model_gram(model, X, X), model.support_, y[:, None], model.C, weights)
    if options.get("selection") != "random" and model.C == 1:  # where the minimiser is well determined
        assert_allclose(model.predict(X), outputs[:, 0], atol=1e-6)
    assert_allclose(model.error_path_[-1], least, rtol=1e-2 if "selection" in options else 1e-5)
    assert np.average((model.predict(X) - y) ** 2, weights=weights) <= model.error_path_[-1] * (1 + 1e-6)


@pytest.mark.parametrize("kernel", [*DEFINITE, gram])
@pytest.mark.parametrize("rows", [90, 1100])
def test_with_every_row_it_is_the_exact_model(kernel, rows):
    X, y, _ = problem(rows, 2)
    options = {"C": 100, "kernel": kernel, "class_weight": "balanced"}
    exact, whole = LSSVMClassifier(**options), SparseLSSVMClassifier(rows, **options)
    outputs = [model.fit(X, np.digitize(y, [0, 1])).decision_function(X + 0.1) for model in (exact, whole)]
    assert_allclose(*outputs, atol=1e-5)


@pytest.mark.parametrize("rows", [500, 6000])
def test_the_search_and_its_second_stage_help(rows):
    X, y, _ = problem(rows, 4)
    options = [{"selection": "random"}, {}, {"refine": True}]
    random, greedy, refined = (SparseLSSVMRegressor(25, 100, **o).fit(X, y).error_path_[-1] for o in options)
    assert refined < greedy < 0.5 * random


@pytest.mark.parametrize("max_support", [500, "auto"])
def test_the_linear_kernel_keeps_features_of_small_scale(max_support):
    X = problem(2000, 3)[0]
    y, X = X @ [1, 2, 3], X * [1e5, 1, 1]
    assert SparseLSSVMRegressor(max_support, kernel="linear").fit(X, y).score(X, y) > 0.999


def test_auto_stops_where_held_out_error_does():
    (X, y, _), (X_new, y_new, _) = problem(3000, 2, noise=0.3), problem(3000, 2, 1, noise=0.3)
    model, exact = SparseLSSVMRegressor("auto", 10).fit(X, y), LSSVMRegressor(10).fit(X, y)
    assert 3 < len(model.support_) < 60 and len(model.validation_path_) > len(model.support_)
    assert model.score(X_new, y_new) > exact.score(X_new, y_new) - 0.01


def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for rows in (600_000, 1_800_000):
        X, y, _ = problem(rows, 2)
        np.save(tmp_path / f"{rows}.npy", X.astype(np.float32))
        X, labels = np.load(tmp_path / f"{rows}.npy", mmap_mode="r"), thirds(y)
        tracemalloc.start()
        model = SparseLSSVMClassifier(20).fit(X, labels)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert model.score(X[:5000], labels[:5000]) > 0.8
    assert peaks[1] < 1.05 * peaks[0]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernel": "precomputed"}, "precomputed"),
        ({"kernel": "sigmoid"}, "not positive semi-definite"),
        ({"kernel": lambda a, b: -gram(a, b)}, "not positive semi-definite"),
        ({"max_support": 0}, "max_support"),
        ({"selection": "best"}, "selection"),
        ({"max_memory": 0.1}, "MB of memory"),
    ],
)
def test_refusals_name_their_cause(parameters, message):
    with pytest.raises(ValueError, match=message):
        SparseLSSVMRegressor(**parameters).fit(*problem()[:2])


@pytest.mark.parametrize(("C", "weight"), [(1e150, 1e160), (1e-149, 1e-190)])
def test_a_free_bias_follows_an_offset_at_any_c_times_weight(C, weight):
    X, y, _ = problem(200)
    model = SparseLSSVMRegressor(10, C)
    plain = model.fit(X, y, sample_weight=weight).predict(X)
    assert_allclose(model.fit(X, y + 100, sample_weight=weight).predict(X), plain + 100)
    assert_allclose(plain.mean(), y.mean(), atol=1e-9)
