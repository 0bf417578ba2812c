"""Random shapes, layouts, kernels, weights and extreme parameters.

Each draw must end in an answer that an independent check accepts, a warning with the true figure, or a clear error.
`--hypothesis-profile=long` draws many more.
"""

import re
import warnings
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from models import ESTIMATORS, outputs, quick, target_for
from numpy.testing import assert_allclose
from oracles import DISTANCES, KERNELS, dense, gram, lssvm_residual, model_gram, svm_gap
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import SVC, SVR, LSSVMRegressor, kernel_matrix

EPS = np.finfo(float).eps
CLEAR = re.compile("overflow|indefinite|semi-definite|singular|infeasible|no margin|class|hold out")
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda X: X.repeat(2, axis=0)[::2], sparse.csr_array]


def powers(low, high):
    return st.one_of(st.just(0), st.integers(low, high)).map(lambda exponent: 10.0**exponent)


@st.composite
def problems(draw):
    rows = draw(st.sampled_from([2, 3, 15, 16, 17, 63, 64, 65, 127, 129, 257, 321, 513, 705, 1089]))
    features = draw(st.sampled_from([1, 2, 3, 12, 13, 33, 128, 129, 1025][: 9 if rows < 300 else 8]))
    random = np.random.default_rng(draw(st.integers(0, 2**20)))
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < draw(st.sampled_from([1, 0.1])))
    y = np.sin(X[:, :3].sum(axis=1)) + 0.3 * random.normal(size=rows)
    scale = draw(powers(-6, 6))
    X = scale * (
        X[random.integers(0, rows, rows) if draw(st.booleans()) else slice(None)] + draw(st.sampled_from([0, 0, 100]))
    )
    X = X.astype(draw(st.sampled_from([np.float64, np.float32])))
    weights = draw(
        st.sampled_from([np.ones(rows), random.integers(0, 3, rows) * 1.0, 10 ** random.uniform(-4, 2, rows)])
    )
    weights[:2] = 1
    kernel = {
        "kernel": draw(st.sampled_from(KERNELS)),
        "gamma": draw(st.one_of(st.just("scale"), powers(-8, 4).map(lambda gamma: gamma / features / scale**2))),
        "degree": draw(st.integers(0, 5)),
        "coef0": draw(st.sampled_from([0.0, 1.0, -1.0])),
    }
    return SimpleNamespace(X=draw(st.sampled_from(LAYOUTS))(X), y=y, weights=weights, kernel=kernel)


def fit(model, p, y):
    """The warnings of a shortfall, or None after a clear error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("always", ConvergenceWarning)
        try:
            model.fit(p.X, y, sample_weight=p.weights)
        except ValueError as error:
            assert CLEAR.search(str(error)), error
            return None
    return [str(warning.message) for warning in caught]


def entry_size(model, X):
    """What a kernel entry's rounding is relative to."""
    if model.kernel in DISTANCES:
        return 30
    X = np.abs(dense(X))
    kernel, degree = ("poly", 1) if model.kernel == "sigmoid" else (model.kernel, model.degree)
    return (4 + X.shape[1] ** 0.5) * gram(X, X, kernel, model.gamma_, degree, abs(model.coef0)).max()


@given(problems())
def test_kernel_matrix(p):
    if p.kernel["gamma"] != "scale":
        X, model = dense(p.X), SimpleNamespace(gamma_=p.kernel["gamma"], **p.kernel)
        for Z in (p.X, p.X[:17]):
            assert_allclose(
                kernel_matrix(p.X, Z, **p.kernel), model_gram(model, X, Z), 0, 15 * EPS * entry_size(model, X)
            )


@given(
    problems(),
    powers(-8, 12),
    powers(-100, 100),
    st.sampled_from(["auto", "auto", "auto", "cholesky", "cg", "pcg", "flr", "smo"]),
    st.sampled_from(["free", "penalized", "none"]),
)
def test_exact_lssvm(p, C, size, solver, bias):
    limit = 3000 if solver in ("cg", "smo") else None
    model = LSSVMRegressor(C, solver=solver, bias="free" if solver == "smo" else bias, max_iter=limit, **p.kernel)
    if (caught := fit(model, p, size * p.y)) is None:
        return
    X, y, weights = dense(p.X)[model.support_], size * p.y[model.support_], p.weights[model.support_]
    residual = lssvm_residual(model, X, y, weights)
    spread = np.sqrt(np.average((y - np.average(y, weights=weights) * (model.bias == "free")) ** 2, weights=weights))
    entries = entry_size(model, X) + 5 * (bias == "penalized")
    noise = 4 * EPS * (entries * np.abs(model.dual_coef_).sum() + np.abs(y).max()) / spread
    assert abs(residual - model.residual_) <= noise + 1e-6 * residual
    assert f"{model.residual_:.2g}" in caught[0] if caught else model.residual_ <= max(1e-8, min(noise, 1e-4))
    if caught and solver in ("auto", "cholesky", "flr"):
        condition = C * weights.sum() * entry_size(model, X)
        assert noise > 1e-8 or condition > 1e12 or model.kernel == "sigmoid" or model.coef0 < 0


@given(problems(), powers(-6, 6), st.sampled_from([1e-1, 1e-3, 1e-8]), st.sampled_from([SVC, SVR]))
def test_svm(p, C, tol, make):
    model, y = make(C=C, tol=tol, max_iter=50_000, **p.kernel), np.where(p.y > 0, 1.0, -1.0) if make is SVC else p.y
    if (caught := fit(model, p, y)) is None:
        return
    noise = 20 * EPS * (entry_size(model, p.X) * np.abs(dense(model.dual_coef_)).sum() + 1)
    assert abs(svm_gap(model, p.X, y, p.weights) - model.kkt_gap_) <= noise + 1e-6 * tol
    assert f"{model.kkt_gap_:.3g}" in caught[0] if caught else model.kkt_gap_ <= tol


@given(problems(), powers(-4, 8), st.sampled_from(ESTIMATORS))
def test_outputs_are_the_stated_expansion(p, C, make):
    model = quick(make, C=C, max_iter=20_000, decision_function_shape="ovo", **p.kernel)
    y = target_for(model, p.y)
    if fit(model, p, y > 0 if hasattr(model, "break_ties") else y) is None:
        return
    coef = dense(model.dual_coef_)[0] if hasattr(model, "shrinking") else model.dual_coef_
    expected = model_gram(model, p.X, model.support_vectors_) @ coef + model.intercept_
    slope = getattr(model, "calibration_slope_", 1)
    noise = 20 * EPS * slope * (entry_size(model, p.X) * np.abs(coef).sum() + np.abs(model.intercept_).max())
    assert_allclose(outputs(model, p.X), slope * expected + getattr(model, "calibration_offset_", 0), 1e-9, noise)
