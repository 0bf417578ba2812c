"""Tune a regression in one call, and get intervals that follow the noise."""

import numpy as np
from matplotlib import pyplot

from lssvm_fast import LSSVMRegressorCV, plot

random = np.random.default_rng(0)
X = random.uniform(0, 10, (3400, 1))
y = np.sin(X[:, 0] ** 1.3) + (0.05 + 0.05 * X[:, 0]) * random.normal(size=3400)

model = LSSVMRegressorCV().fit(X[:400], y[:400])
low, high = model.predict_interval(X[400:], coverage=0.9).T
print(f"C = {model.C_:.3g}; the 90% intervals hold {((low <= y[400:]) & (y[400:] <= high)).mean():.1%} of new rows")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4.4), layout="constrained")
plot.interval(model, X[:400], y[:400], left)
plot.tuning_surface(model, right)
figure.savefig("intervals.png", dpi=80)
