"""Figures that LS-SVMlab computed under Octave, on unscaled inputs: gam is C, and gamma is 1 / (2 sig2)."""

from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_iris

from lssvm_fast import LSSVMRegressor
from lssvm_fast.datasets import two_spirals

# The first three coefficients, and the outputs at the first three rows with 0.1 added to every feature.
Reference = namedtuple("Reference", "data parameters bias alpha outputs loo_error weights", defaults=[None])
iris, diabetes = load_iris(return_X_y=True), load_diabetes(return_X_y=True)
DATA = {
    "spirals": two_spirals(),
    "iris": (iris[0][50:], 2 * iris[1][50:] - 3),
    "diabetes": (diabetes[0][:120], diabetes[1][:120]),
}
REFERENCES = [
    Reference(
        "spirals",
        {"kernel": "rbf", "C": 11.33, "gamma": 3.1191515907673115},
        0.0,
        [0.9529414603, -0.9529414603, 0.9465810339],
        [0.8849360919, -0.8213894653, 0.8832257891],
        0.5067908993,
    ),
    Reference(
        "spirals",
        {"kernel": "rbf", "C": 50.0, "gamma": 1.0},
        0.0,
        [1.570526351, -1.570526351, 1.2487471],
        [1.151355502, -0.7203072638, 1.117982744],
        0.2893440504,
    ),
    Reference(
        "iris",
        {"kernel": "linear", "C": 10.0},
        -1.867502788,
        [0.1659246996, -1.984021158, -3.71777303],
        [-0.9041432341, -0.6891486483, -0.5157734612],
        None,
    ),
    Reference(
        "iris",
        {"kernel": "poly", "C": 0.1, "gamma": 1.0, "degree": 3, "coef0": 1.0},
        -0.315516679,
        [0.01204185603, -0.01183070806, -0.03423816064],
        [-0.939010147, -0.7470171695, -0.4874544776],
        None,
    ),
    Reference(
        "diabetes",
        {"kernel": "rbf", "C": 10.0, "gamma": 10.0},
        214.382295984,
        [-429.58271, 30.17993034, -307.7600996],
        [298.2871097, 153.0652966, 283.4686751],
        3360.33341,
    ),
    Reference(
        "diabetes",
        {"kernel": "rbf", "C": 10.0, "gamma": 10.0},
        182.245594489,
        [-394.4597127, -5.845664791, -854.4214913],
        [312.0983875, 141.5826045, 293.0265711],
        None,
        1 + np.arange(120) % 3,
    ),
]


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg", "pcg", "flr", "smo"])
@pytest.mark.parametrize("reference", REFERENCES)
def test_every_solver_gives_lssvmlabs_model(reference, solver):
    X, y = DATA[reference.data]
    model = LSSVMRegressor(solver=solver, **reference.parameters).fit(X, y, reference.weights)
    found = [model.intercept_, *model.dual_coef_[:3], *model.predict(X[:3] + 0.1)]
    expected = [reference.bias, *reference.alpha, *reference.outputs]
    assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
