"""Xia, Li and Fei's two-spiral experiment, with the same parameters for every method."""

from functools import partial
from typing import Any

import numpy as np

from lssvm_fast import LSSVMClassifier
from lssvm_fast.bench._timing import best_time, duration, print_table
from lssvm_fast.datasets import two_spirals

PAPER_GAMMA, PAPER_SIGMA2 = 11.33, 0.1603
METHODS = {"classical CG": ("free", "cg"), "variant CG": ("penalized", "cg"), "FLR": ("penalized", "flr")}
CLAIMED_SAVINGS = {"variant CG": 0.50, "FLR": 0.45}


def paper_model(method: str) -> LSSVMClassifier:
    bias, solver = METHODS[method]
    return LSSVMClassifier(C=PAPER_GAMMA, gamma=1 / (2 * PAPER_SIGMA2), bias=bias, solver=solver, tol=1e-10)


def two_spiral_experiment() -> list[dict[str, Any]]:
    """Time classical CG, variant CG and FLR, and print the paper's claims beside what was measured.

    Returns
    -------
    list of dict
        One for each method. A saving is the share of classical CG's time that the method does not need.
    """
    X, y = two_spirals()
    results: list[dict[str, Any]] = []
    rows = [["method", "time", "steps", "products", "accuracy", "residual", "paper's claim", "measured"]]
    for method in METHODS:
        seconds, model = best_time(partial(paper_model(method).fit, X, y))
        accuracy, claimed = model.score(X, y), CLAIMED_SAVINGS.get(method)
        saving = 1 - seconds / results[0]["seconds"] if results else None
        results.append(
            {"method": method, "seconds": seconds, "steps": model.n_iter_, "products": model.n_products_}
            | {"accuracy": accuracy, "residual": model.residual_}
            | {"claimed_saving": claimed, "measured_saving": saving}
        )
        savings = [
            f"{abs(s):.0%} {'less' if s > 0 else 'more'} time" if s is not None else "-" for s in (claimed, saving)
        ]
        counts = str(model.n_iter_), str(model.n_products_)
        rows.append([method, duration(seconds), *counts, f"{accuracy:.1%}", f"{model.residual_:.1e}", *savings])
    print_table(
        f"two spirals: 194 rows, the paper's gamma={PAPER_GAMMA} (C here), sigma^2={PAPER_SIGMA2}", rows, "<>>>>><<"
    )
    return results


def paper_figure() -> Any:
    """The paper's three figures: the data, and the boundaries by CG and by FLR."""
    from matplotlib.figure import Figure

    X, y = two_spirals()
    figure = Figure(figsize=(12, 4.3), layout="constrained")
    grid = np.meshgrid(*[np.linspace(-7, 7, 280)] * 2)
    for ax, method in zip(figure.subplots(1, 3), (None, "classical CG", "FLR"), strict=True):
        if method:
            values = paper_model(method).fit(X, y).decision_function(np.dstack(grid).reshape(-1, 2)).reshape(280, 280)
            ax.contourf(*grid, values, [-np.inf, 0, np.inf], colors=["#fde8d4", "#dbe9f6"])
            ax.contour(*grid, values, [0], colors="black", linewidths=0.8)
        ax.plot(*X[y > 0].T, "+", color="tab:blue", label="+1")
        ax.plot(*X[y < 0].T, "o", color="tab:orange", markersize=4, fillstyle="none", label="−1")
        ax.set(title=f"Trained by {method}" if method else "Two spirals", aspect="equal", xlim=(-7, 7), ylim=(-7, 7))
    figure.axes[0].legend(loc="upper right")
    return figure
