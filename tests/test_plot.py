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


def test_work_puts_the_solvers_on_one_scale(ax):
    models = {name: LSSVMRegressor(C=30, solver=name).fit(X, y) for name in ("cg", "smo", "flr", "cholesky")}
    for model in models.values():
        plot.convergence(model, ax, against="work")
    cg, smo, flr, cholesky = (line.get_xdata()[-1] for line in ax.lines)
    assert cg == pytest.approx(models["cg"].n_products_) and cholesky == pytest.approx(80 / 6 + 2)
    assert smo == pytest.approx(2 * models["smo"].n_iter_ / 80, abs=6) and flr == pytest.approx(1.5 * 80, rel=0.05)
    assert ax.get_ylabel() == "relative residual"
    assert plot.convergence(models["smo"]).lines[0].get_xdata()[-1] == models["smo"].n_iter_

    A = gram(X, X) + np.eye(80)
    for result, work in [(solvers.cg(A, y), None), (solvers.flr(A, y), 119.5), (solvers.smo(A, signs), None)]:
        expected = work or getattr(result, "n_products", result.n_iter / 40)
        assert plot.convergence(result, against="work").lines[0].get_xdata()[-1] == pytest.approx(expected)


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
