"""Separate the two spirals with an exact LS-SVM, with 60 vectors that FLR chooses, and with an SVM."""

import numpy as np
from matplotlib import pyplot

from lssvm_fast import SVC, LSSVMClassifier, SparseLSSVMClassifier
from lssvm_fast.datasets import two_spirals

X, y = two_spirals()
models = [LSSVMClassifier(C=50, gamma=1), SparseLSSVMClassifier(60, C=50, gamma=0.5, refine=True), SVC(C=50, gamma=0.5)]
grid = np.meshgrid(*[np.linspace(-7, 7, 200)] * 2)

figure, axes = pyplot.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
for ax, model in zip(axes, models, strict=True):
    values = model.fit(X, y).decision_function(np.dstack(grid).reshape(-1, 2))
    ax.contourf(*grid, values.reshape(200, 200), 12, cmap="RdBu", vmin=-2, vmax=2)
    ax.scatter(*X.T, c=y, s=10, cmap="RdBu")
    ax.scatter(*model.support_vectors_.T, s=45, facecolors="none", edgecolors="black", linewidths=0.5)
    ax.set(
        title=f"{type(model).__name__}: {len(model.support_)} vectors, {model.score(X, y):.0%} right", aspect="equal"
    )
figure.savefig("two_spirals.png", dpi=80)
