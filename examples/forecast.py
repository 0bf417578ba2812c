"""Forecast a series 12 steps ahead from its last 24 values, tuned on folds that respect time."""

import numpy as np
from matplotlib import pyplot
from numpy.lib.stride_tricks import sliding_window_view

from lssvm_fast import LSSVMRegressorCV, plot

LAGS, AHEAD = 24, 12
series = [1.2] * 18  # Mackey and Glass's chaotic delay equation, observed with noise
for _ in range(1500):
    series.append(0.9 * series[-1] + 0.2 * series[-18] / (1 + series[-18] ** 10))
observed = np.array(series[200:]) + 0.03 * np.random.default_rng(0).normal(size=len(series) - 200)

windows = sliding_window_view(observed, LAGS + AHEAD)
X, y = windows[:, :LAGS], windows[:, -1]
past, future = slice(1000 - AHEAD), slice(1000, None)
model = LSSVMRegressorCV().fit(X[past], y[past])
print(f"The folds: {model.cv_}")
low, high = model.predict_interval(X[future]).T
covered = ((low <= y[future]) & (y[future] <= high)).mean()
print(f"R2 {model.score(X[future], y[future]):.3f}; the 90% intervals hold {covered:.1%} of the future")

figure, ax = pyplot.subplots(figsize=(12, 4), layout="constrained")
plot.interval(model, X[future], y[future], ax, in_order=True).set(xlabel="step", title=f"{AHEAD} steps ahead")
figure.savefig("forecast.png", dpi=80)
