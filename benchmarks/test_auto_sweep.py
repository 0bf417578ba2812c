"""`solver="auto"` beside the named solvers, over sizes, C, gamma, features, targets and kernels."""

import numpy as np
import pytest

from lssvm_fast import LSSVMRegressor
from lssvm_fast.bench._cases import generated

# rows, features, targets, kernel, C, gamma as a multiple of 1 / features
SWEEP = [
    (100, 5, 1, "rbf", 1, 1),
    (350, 20, 1, "rbf", 0.01, 1),
    (500, 10, 1, "rbf", 10, 1),
    (700, 10, 1, "rbf", 0.01, 1),
    (700, 50, 8, "rbf", 1e3, 1),
    (1200, 10, 1, "rbf", 1, 30),
    (1200, 5, 1, "rbf", 10, 0.05),
    (1500, 300, 1, "rbf", 1, 1),
    (1500, 10, 40, "rbf", 1, 1),
    (2000, 20, 1, "laplacian", 10, 1),
    (2000, 10, 1, "rbf", 1e6, 1),
    (2500, 8, 3, "poly", 1, 1),
    (3000, 30, 1, "linear", 1, 1),
    (3000, 1000, 1, "linear", 0.001, 1),
    (3000, 500, 1, "rbf", 100, 1),
    (3000, 20, 1, "sigmoid", 0.1, 0.02),
    (4000, 5, 1, "rbf", 1e5, 0.1),
    (4000, 40, 1, "rbf", 0.05, 1),
    (4000, 15, 12, "rbf", 10, 0.5),
    (5000, 10, 1, "rbf", 100, 20),
    (5000, 30, 1, "poly", 0.1, 1),
    (6000, 6, 1, "laplacian", 1, 1),
    (6000, 12, 1, "rbf", 300, 1),
    (8000, 100, 2, "rbf", 3, 1),
    (12_000, 8, 1, "laplacian", 1e3, 1),
]


def sweep_problem(rows, features, targets, kernel, C, width):
    X = generated(rows, features, regression=True).X
    Y = np.sin(X @ np.random.default_rng(0).normal(size=(features, targets)) / features**0.5) + 0.3 * np.sign(X[:, :1])
    return X, Y, {"kernel": kernel, "C": C, "gamma": width / features, "coef0": 1.0 * (kernel == "poly")}


@pytest.mark.filterwarnings("ignore:gamma is so large")
@pytest.mark.parametrize("solver", ["auto", "cholesky", "pcg", "cg"])
@pytest.mark.parametrize("point", SWEEP, ids=lambda point: "-".join(map(str, point)))
def test_sweep(benchmark, point, solver):
    if solver == "cg" and point[4] > 100:
        pytest.skip("plain CG needs thousands of steps")
    X, Y, parameters = sweep_problem(*point)
    benchmark.group = f"sweep {point}"
    model = benchmark(LSSVMRegressor(solver=solver, **parameters).fit, X, Y)
    assert model.residual_ <= 1e-8
