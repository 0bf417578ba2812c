import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from oracles import gram, problem

from lssvm_fast import LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor, plot, solvers

matplotlib.use("agg")
X, y, signs = problem(80, 1)


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    figure.canvas.draw()
    pyplot.close("all")


def test_convergence_compares_solvers(ax):
    model = LSSVMRegressor(solver="cg").fit(X, y)
    assert plot.convergence(solvers.smo(gram(X, X), signs), plot.convergence(model, ax)) is ax
    assert [line.get_label() for line in ax.lines] == ["cg", "smo"]
    assert_allclose(ax.lines[0].get_ydata(), model.history_)


@pytest.mark.parametrize(
    "options", [{}, {"Cs": [1, 10], "gammas": [0.1, 1]}, {"kernel": "linear"}, {"Cs": 1, "gammas": 1}]
)
def test_tuning_surface_marks_the_choice(ax, options):
    model = LSSVMRegressorCV(**options).fit(X, y)
    assert plot.tuning_surface(model, ax) is ax
    assert np.isclose(ax.collections[-1].get_offsets()[0, 0], model.C_)


def test_interval(ax):
    model = LSSVMRegressorCV().fit(X, y)
    assert_allclose(plot.interval(model, X, y, ax).lines[0].get_ydata(), model.predict(np.sort(X, axis=0)))
    with pytest.raises(ValueError, match="LSSVMRegressorCV"):
        plot.interval(LSSVMRegressor().fit(X, y), X)


def test_error_path_makes_its_own_axes(ax):
    model = SparseLSSVMRegressor("auto").fit(X, y)
    assert_allclose(plot.error_path(model).lines[0].get_ydata(), model.error_path_)
