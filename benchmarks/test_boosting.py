"""The automatic models beside gradient boosting, both at their defaults, on data that comes with scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

from lssvm_fast import AutoLSSVMClassifier, AutoLSSVMRegressor


def mixed(rows, by_rules):
    """Skewed numbers, gaps and categories. The target is a smooth quantity, or a class that three thresholds decide."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(np.exp(random.normal(size=(rows, 8)))).add_prefix("x")
    X["kind"] = pd.Categorical(random.choice(list("abcdef"), rows))
    if by_rules:
        y = ((X.x0 > 1.5) & (X.x1 < 1)) | ((X.kind == "a") & (X.x2 > 0.8))
    else:
        y = np.log(X.x0) * np.sqrt(X.x1) + X.kind.cat.codes % 3 * np.tanh(X.x2) + 0.3 * random.normal(size=rows)
    X.loc[random.random(rows) < 0.1, "x2"] = np.nan
    return X, y.to_numpy()


TABLES = {
    "diabetes, 442 rows": partial(datasets.load_diabetes, return_X_y=True),
    "Friedman, 3,000 rows": partial(datasets.make_friedman1, 3000, noise=1.0, random_state=0),
    "mixed columns, 3,000 rows": partial(mixed, 3000, by_rules=False),
    "breast cancer, 569 rows": partial(datasets.load_breast_cancer, return_X_y=True),
    "digits, 1,797 rows": partial(datasets.load_digits, return_X_y=True),
    "sharp rules, 3,000 rows": partial(mixed, 3000, by_rules=True),
}


@pytest.mark.parametrize("peer", [False, True], ids=["ours", "peer"])
@pytest.mark.parametrize("name", TABLES)
def test_beside_boosting(race, benchmark, name, peer):
    X, X_new, y, y_new = train_test_split(*TABLES[name](), test_size=1 / 3, random_state=0)
    if y.dtype.kind == "f":
        model = HistGradientBoostingRegressor() if peer else AutoLSSVMRegressor()
    else:
        model = HistGradientBoostingClassifier() if peer else AutoLSSVMClassifier()
    race(f"Table: {name}", "boosting" if peer else "lssvm_fast", peer, partial(model.fit, X, y))
    if y.dtype.kind == "f":
        errors = model.predict(X_new) - y_new
    else:
        errors = model.predict_proba(X_new) - (y_new[:, None] == model.classes_)
    benchmark.extra_info["error"] = float(np.sqrt((errors**2).sum() / len(y_new)))
    assert np.isfinite(errors).all()
