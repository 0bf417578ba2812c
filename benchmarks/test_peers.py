"""Each job beside its nearest peer. The fits are the bench's own cases and contestants."""

from functools import cache, partial

import numpy as np
import pytest
import sklearn.kernel_ridge
import sklearn.svm
from scipy.linalg import eigh, lstsq
from scipy.sparse.linalg import cg
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.pipeline import make_pipeline

import lssvm_fast
from lssvm_fast import solvers
from lssvm_fast.bench._cases import DEFAULT_CASES, generated
from lssvm_fast.bench._contestants import contestants
from lssvm_fast.bench._paper import METHODS, paper_model

CASES = DEFAULT_CASES | {
    "regression": partial(generated, 10_000, regression=True),
    "large C": partial(generated, 6000, C=1000.0),
    "400 features": partial(generated, 6000, 400),
}
NAMED_SOLVERS = ("cholesky", "cg", "flr", "smo")  # the bench itself has those
both = pytest.mark.parametrize("peer", [False, True], ids=["ours", "peer"])


@cache
def case_named(name):
    return CASES[name]()


@pytest.mark.parametrize(
    "contestant", [c for c in contestants() if not c.name.endswith(NAMED_SOLVERS)], ids=lambda c: c.name
)
@pytest.mark.parametrize("name", CASES)
def test_fit(race, name, contestant):
    case = case_named(name)
    group = f"{contestant.family} fit: {name}, {case.size:,} rows"
    race(group, contestant.name, contestant.is_peer, partial(contestant.fit, case))


@pytest.mark.parametrize("contestant", [c for c in contestants() if c.family == "SVM"], ids=lambda c: c.name)
@pytest.mark.parametrize("rows", [1, 5000])
def test_predict(race, rows, contestant):
    case = case_named("generated")
    race(
        f"SVM predict: {rows:,} row(s)",
        contestant.name,
        contestant.is_peer,
        partial(contestant.fit(case).predict, case.X[:rows]),
    )


@both
@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_other_svms(race, name, peer):
    case, module = case_named("generated"), sklearn.svm if peer else lssvm_fast
    race(f"{name} fit: 6,000 rows", module.__name__, peer, partial(getattr(module, name)(nu=0.3).fit, case.X, case.y))


@both
@pytest.mark.filterwarnings("ignore:.*deprecated:FutureWarning")
@pytest.mark.parametrize("name", ["breast_cancer", "digits", "generated"])
def test_probabilities(race, name, peer):
    case, module = case_named(name), sklearn.svm if peer else lssvm_fast
    model = module.SVC(C=case.C, gamma=case.gamma, probability=True, random_state=0)
    race(f"SVC with probabilities: {name}", module.__name__, peer, partial(model.fit, case.X, case.y))
    chances = model.fit(case.X[::2], case.y[::2]).predict_proba(case.X[1::2])
    assert log_loss(case.y[1::2], chances) < np.log(len(model.classes_)) / 2


@both
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_kernel_ridge(race, kernel, peer):
    case, module = generated(4000, regression=True), sklearn.kernel_ridge if peer else lssvm_fast
    model, name = module.KernelRidge(0.1, kernel=kernel), "scikit-learn" if peer else "lssvm_fast"
    race(f"KernelRidge: {kernel}, 4,000 rows", name, peer, partial(model.fit, case.X, case.y))


@pytest.mark.parametrize("warm", [True, False])
def test_path_over_C(race, warm):
    case = generated(10_000)

    def path():
        model = lssvm_fast.SVC(warm_start=warm)
        return [model.set_params(C=C).fit(case.X, case.y) for C in np.logspace(-1, 1, 10)]

    race("SVC, warm start: ten values of C", "warm" if warm else "cold fits", not warm, path)


@both
@pytest.mark.parametrize(
    ("kernel", "features"), [("rbf", 5), ("rbf", 50), ("rbf", 500), ("linear", 50), ("laplacian", 20)]
)
def test_kernel_matrix(race, kernel, features, peer):
    X, Z = np.random.default_rng(0).normal(size=(2, 5000, features))
    call = partial(pairwise_kernels if peer else lssvm_fast.kernel_matrix, X, Z, kernel)
    race(
        f"kernel_matrix: {kernel}, 5,000 rows, {features} features",
        "scikit-learn" if peer else "lssvm_fast",
        peer,
        call,
    )


def variant_system(rows):
    case = generated(rows)
    return rbf_kernel(case.X, gamma=case.gamma) + np.eye(rows) / case.C + 1, case.targets[:, 0].copy()


@both
@pytest.mark.parametrize("rows", [200, 2000])
def test_flr(race, rows, peer):
    A, b = variant_system(rows)
    call = partial(lstsq, A, b, lapack_driver="gelsy", check_finite=False) if peer else partial(solvers.flr, A, b)
    race(f"solvers.flr: {rows:,} rows", "pivoted QR" if peer else "lssvm_fast", peer, call)


@both
@pytest.mark.parametrize("rows", [200, 2000])
def test_cg(race, rows, peer):
    A, b = variant_system(rows)
    call = partial(cg, A, b, rtol=1e-8) if peer else partial(solvers.cg, A, b)
    race(f"solvers.cg: {rows:,} rows", "SciPy's cg" if peer else "lssvm_fast", peer, call)


def best_on_a_grid(case):
    """The best hand-written search: leave-one-out at 11 values of C from each of 6 eigendecompositions."""
    errors = []
    for gamma in case.gamma * np.logspace(-1.5, 1, 6):
        values, vectors = eigh(rbf_kernel(case.X, gamma=gamma), driver="evd", check_finite=False)
        shrunk = 1 / (values[:, None] + np.logspace(1, -4, 11))
        eta, v = (vectors @ (shrunk * (side @ vectors)[:, None]) for side in (np.ones(case.size), case.y))
        alpha, diagonal = v - eta * v.sum(0) / eta.sum(0), vectors**2 @ shrunk - eta**2 / eta.sum(0)
        errors.append(((alpha / diagonal) ** 2).mean(axis=0).min())
    return min(errors)


@both
def test_tuning(race, peer):
    case = generated(2000, regression=True)
    call = partial(best_on_a_grid, case) if peer else partial(lssvm_fast.LSSVMRegressorCV().fit, case.X, case.y)
    result = race("Tuning: 2,000 rows", "eigh grid" if peer else "lssvm_fast", peer, call)
    assert peer or -result.best_score_ <= 1.005 * best_on_a_grid(case)


@both
@pytest.mark.parametrize(("rows", "features"), [(4500, 57), (100_000, 50)])
def test_linear_tuning(race, peer, rows, features):
    case = generated(rows, features, regression=True)
    ours, theirs = lssvm_fast.LSSVMRegressorCV(kernel="linear"), RidgeCV(np.logspace(-3, 5, 13))
    name, model = ("RidgeCV, 13 values", theirs) if peer else ("lssvm_fast", ours)
    race(f"Linear tuning: {rows:,} × {features}", name, peer, partial(model.fit, case.X, case.y))
    assert peer or ours.best_score_ >= 1.002 * theirs.fit(case.X, case.y).best_score_


@both
def test_sparse_model(race, peer):
    case = generated(105_000, regression=True)
    ours = lssvm_fast.SparseLSSVMRegressor(300, case.C, gamma=case.gamma)
    theirs = make_pipeline(Nystroem(gamma=case.gamma, n_components=600, random_state=0), Ridge(1 / case.C))
    train, test = (case.X[5000:], case.y[5000:]), (case.X[:5000], case.y[:5000])
    name, model = ("Nystroem, 600 vectors", theirs) if peer else ("lssvm_fast", ours)
    race("Sparse LS-SVM: 100,000 rows, 300 vectors", name, peer, partial(model.fit, *train))
    assert peer or ours.score(*test) >= theirs.fit(*train).score(*test)


@pytest.mark.parametrize("method", METHODS)
def test_two_spirals(race, method):
    call = partial(paper_model(method).fit, *lssvm_fast.datasets.two_spirals())
    race("Two spirals", method, method == "classical CG", call)
