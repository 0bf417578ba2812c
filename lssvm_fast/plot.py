"""Pictures that scikit-learn's displays do not draw. They need matplotlib: install the `plot` extra.

Each function draws on the given `Axes`, or on a new one, and returns it.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._linalg import History
from lssvm_fast._validation import check_choice, check_count, check_floats, check_length

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "error_path", "importances", "interval", "tuning_surface"]


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _attribute(model: Any, name: str, kinds: str) -> Any:
    if hasattr(model, "fit"):
        check_is_fitted(model)
    if not hasattr(model, name):
        raise ValueError(f"This picture is of {kinds}, not of {type(model).__name__}.")
    return getattr(model, name)


def _course_of(result: Any) -> tuple[History, str, str]:
    """With the solver's name, and that of its figure."""
    kinds = "a solver's result or an exact LS-SVM"
    if hasattr(result, "fit"):
        return History(**_attribute(result, "_history", kinds)), result.solver_, "relative residual"
    figures, name = _attribute(result, "history", kinds), type(result).__name__.removesuffix("Result").lower()
    history = History(np.arange(1, len(figures) + 1), result.work, figures)
    return history, name, "KKT gap" if name == "smo" else "residual norm"


def convergence(result: Any, ax: "Axes | None" = None, *, label: str | None = None, against: str = "steps") -> "Axes":
    """Draw the residual, or the gap of `solvers.smo`. Call it again with the same `ax` to compare solvers.

    Parameters
    ----------
    result : a solver's result, or a fitted exact LS-SVM
    ax : Axes, default=None
    label : str, default=None
        For the legend. None is the solver's name.
    against : {"steps", "work"}, default="steps"
        Solvers' steps differ in cost by thousands of times. Work is their arithmetic, that of any factor included,
        in units of one product of the matrix with a vector.
    """
    history, name, figure = _course_of(result)
    is_by_work = check_choice(against, "against", ("steps", "work")) == "work"
    if is_by_work and history.work is None:
        raise ValueError("An earlier release fitted this model, and did not count its work. Fit it again.")
    ax, shown = _axes(ax), np.where(history.residuals > 0, history.residuals, np.nan)
    x, x_label = (history.work, "work, in products with the matrix") if is_by_work else (history.steps, "step")
    ax.semilogy(x, shown, marker="o" if len(shown) < 30 else "", label=label or name)
    ax.set(xlabel=x_label, ylabel=figure if ax.get_ylabel() in ("", figure) else "residual or gap")
    ax.legend()
    return ax


def tuning_surface(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the held-out score of each trial of the chosen kernel over C and gamma, and mark the choice.

    Parameters
    ----------
    model : a fitted LSSVMClassifierCV or LSSVMRegressorCV
    ax : Axes, default=None
    """
    results = _attribute(model, "cv_results_", "a tuned LS-SVM")
    from matplotlib.colors import BoundaryNorm
    from scipy.interpolate import griddata

    kernels = np.array(results["param_kernel"])
    own = np.flatnonzero(kernels == kernels[results["rank_test_score"].argmin()])
    results = {
        name: values[own] if isinstance(values, np.ndarray) else [values[i] for i in own]
        for name, values in results.items()
    }
    ax, scores, best = _axes(ax), results["mean_test_score"], results["rank_test_score"].argmin()
    gammas, gamma_label = results["gamma_multiple"], "gamma, as a multiple of the base"
    if np.isnan(gammas).any():
        gammas, gamma_label = np.array([1.0 if g is None else np.mean(g) for g in results["param_gamma"]]), "gamma"
    Cs, usable = results["param_C"], np.isfinite(scores) & (gammas > 0)
    star: dict[str, Any] = {
        "marker": "*",
        "s": 220,
        "color": "tab:red",
        "edgecolors": "white",
        "zorder": 3,
        "label": "chosen",
    }
    if not usable.any():
        raise ValueError("No trial has a finite score and a positive gamma, so there is nothing to draw.")
    logs = np.log10(np.column_stack([Cs, gammas])[usable])
    if np.linalg.matrix_rank(logs - logs[0], 1e-6) < 2:
        x, x_label = (Cs, "C") if np.ptp(Cs) > 0 and np.ptp(gammas) == 0 else (gammas, gamma_label)
        ax.plot(np.sort(x), scores[x.argsort()], "o-")
        ax.scatter(x[best], scores[best], **star)
        ax.set(xscale="log", xlabel=x_label, ylabel="held-out score")
    else:
        # Levels at quantiles show the valley near the best, which even spacing would flatten.
        quantiles = np.quantile(scores[usable], np.linspace(0, 1, 9))
        levels = np.unique([*quantiles[:-1], quantiles[-1] + 1e-9 * abs(quantiles[-1]) + 1e-300])
        grid = np.meshgrid(*np.linspace(logs.min(axis=0), logs.max(axis=0), 200).T)
        surface = griddata(logs, scores[usable], tuple(grid))
        filled = ax.contourf(10 ** grid[0], 10 ** grid[1], surface, levels, norm=BoundaryNorm(levels, 256))
        ax.figure.colorbar(filled, ax=ax, label="held-out score", format="%.4g")
        ax.scatter(Cs, gammas, s=14, color="white", edgecolors="black", linewidths=0.6, label="tried", clip_on=False)
        ax.scatter(Cs[best], gammas[best], clip_on=False, **star)
        ax.set(xscale="log", yscale="log", xlabel="C", ylabel=gamma_label)
    ax.legend()
    return ax


def interval(
    model: Any, X: Any, y: Any = None, ax: "Axes | None" = None, *, coverage: float = 0.9, in_order: bool = False
) -> "Axes":
    """Draw a fit with its prediction interval: over the feature if there is one, and otherwise row by row.

    Parameters
    ----------
    model : a fitted LSSVMRegressorCV or AutoLSSVMRegressor of one target
    X : array-like of shape (n_rows, n_features)
    y : array-like of shape (n_rows,), default=None
        Observations to draw as points.
    ax : Axes, default=None
    coverage : float, default=0.9
    in_order : bool, default=False
        With several features, keep the rows in their order, as for a time series. Otherwise they are sorted by
        their predictions.
    """
    ends = _attribute(model, "predict_interval", "an LSSVMRegressorCV")(X, coverage)
    if ends[0].size != 2:
        raise ValueError("This picture is of a model of one target.")
    one_feature, names = model.n_features_in_ == 1, getattr(model, "feature_names_in_", ["x"])
    x, x_label = np.arange(len(ends), dtype=float), "row"
    if one_feature:
        try:
            x, x_label = check_floats(X, "X", (2,))[:, 0], names[0]
        except ValueError:  # an automatic model's may be text, or have gaps
            one_feature = False
    if not (one_feature or in_order):
        x, x_label = x[ends.reshape(-1, 2).sum(axis=1).argsort().argsort()], "row, by rank of its prediction"
    y_label = getattr(y, "name", None) or "y"
    ax, order = _axes(ax), x.argsort()
    low, high = ends.reshape(-1, 2)[order].T
    ax.fill_between(x[order], low, high, alpha=0.25, linewidth=0, label=f"{100 * coverage:g}% interval")
    ax.plot(x[order], (low + high) / 2, label="prediction")
    if y is not None:
        check_length(y := check_floats(y, "y"), "y", len(x), "X")
        ax.plot(x, y, ".", color="black", markersize=3, label="observed")
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    ax.legend()
    return ax


def error_path(model: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a sparse LS-SVM's error after each support vector, and mark how many it kept.

    Parameters
    ----------
    model : a fitted SparseLSSVMClassifier or SparseLSSVMRegressor
    ax : Axes, default=None
    """
    path, ax = _attribute(model, "error_path_", "a sparse LS-SVM"), _axes(ax)
    ax.plot(np.arange(1, len(path) + 1), path, label="training, with the penalty")
    if (held_out := model.validation_path_) is not None:
        ax.plot(np.arange(1, len(held_out) + 1), held_out, label="held out")
    ax.axvline(len(model.support_), color="gray", linestyle=":", label=f"{len(model.support_)} kept")
    ax.set(xlabel="support vectors", ylabel="mean squared error", yscale="log" if path.all() else "linear")
    ax.legend()
    return ax


def importances(model: Any, ax: "Axes | None" = None, *, most: int = 20) -> "Axes":
    """Draw the columns that matter most to an automatic model.

    Parameters
    ----------
    model : a fitted AutoLSSVMClassifier or AutoLSSVMRegressor
    ax : Axes, default=None
    most : int, default=20
        Columns to show.
    """
    shares = _attribute(model, "feature_importances_", "an automatic model")
    names = getattr(model, "feature_names_in_", [f"x{number}" for number in range(len(shares))])
    shown = np.argsort(-shares, kind="stable")[: check_count(most, "most")][::-1]
    ax = _axes(ax)
    ax.barh(range(len(shown)), shares[shown])
    ax.set_yticks(range(len(shown)), [names[number] for number in shown], parse_math=False)
    ax.set(xlabel="share of the distance between rows")
    return ax
