"""Every estimator, and uniform ways to fit it and to read it."""

from oracles import problem, thirds
from sklearn.base import BaseEstimator, is_classifier

import lssvm_fast

PUBLIC = [getattr(lssvm_fast, name) for name in lssvm_fast.__all__]
CLASSES = [item for item in PUBLIC if isinstance(item, type) and issubclass(item, BaseEstimator)]
# The LS-SVMs and the SVMs. test_auto*.py and test_kernel_ridge.py have the others.
ESTIMATORS = [make for make in CLASSES if hasattr(make(), "kernel") and make is not lssvm_fast.KernelRidge]
EXACT = [make for make in ESTIMATORS if getattr(make(), "max_support", None) is None]


def quick(make, **parameters):
    """An estimator with those of the parameters that it has."""
    parameters, defaults = {"max_support": 40, "random_state": 0} | parameters, make().get_params()
    if defaults.get("max_support") is None:  # a tuned model stays exact
        del parameters["max_support"]
    return make(**{name: value for name, value in parameters.items() if name in defaults})


def target_for(model, y):
    return thirds(y) if is_classifier(model) else y


def fitted(make, **parameters):
    X, y, _ = problem(90)
    return quick(make, **parameters).fit(X, target_for(make(), y)), X


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)
