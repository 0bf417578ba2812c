"""Bringing an earlier release's model up to date. Model files and pickles both come through here.

A state is a model's `vars`: its parameters and its fitted attributes. A step may rename and rearrange those, but never
changes what the model predicts, nor the parameters that it has.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

State: TypeAlias = dict[str, Any]


def _from_version_1(state: State, kind: str) -> None:
    if "_formula" in state:  # it was a list, with a degree and a coef0 for every kernel
        name, degree, coef0, centred = state.pop("_formula")
        parameters = {
            "poly": {"degree": degree, "coef0": coef0},
            "sigmoid": {"coef0": coef0},
            "callable": {"function": state.pop("_function", None)},
        }
        state["_kernel"] = {"name": name, "parameters": parameters.get(name, {}), "centred": centred}
        state["_kernel"] |= {"origin": None, "scales": None}
    if "_noise" in state:
        state["_noise"] = state["_noise"] | {"scales": None}
    if "cv_results_" in state:  # each trial had its whole gamma
        trials = state.pop("cv_results_")
        state["_trials"] = trials | {"gamma_scale": np.ones(len(trials["param_C"]))}
        state["cv_"] = state["cv"]  # which is all that is known of its folds


def _from_version_2(state: State, kind: str) -> None:
    if kind in ("LSSVMClassifierCV", "LSSVMRegressorCV"):
        state["max_support"] = None
    if kind == "LSSVMRegressorCV":
        state |= {"weighting": None, "C_per_target": False}
    if "dual_coef_" in state and kind in ("LSSVMRegressor", "LSSVMRegressorCV", "RobustLSSVMRegressor"):
        state["_process"] = None  # its weights were not kept
    if "_noise" in state:
        state["_noise"] = state["_noise"] | {"vectors": None, "remoteness": None}
    if "_trials" in state:
        trials, predictions = state["_trials"], state.pop("cv_predictions_")
        count = len(trials["param_C"])
        state["_trials"] = trials | {
            "param_kernel": [state["_kernel"]["name"]] * count,
            "is_exact": np.ones(count, bool),
        }
        state["_held"] = {"size": len(predictions), "rows": np.arange(len(predictions)), "outputs": predictions}
        state.pop("cv_results_", None)  # a pickle has it, if it had been read


def _from_version_3(state: State, kind: str) -> None:
    is_fitted = "n_features_in_" in state or "dual_coef_" in state
    if kind in ("SVC", "NuSVC"):
        state["probability"] = False
        if is_fitted:
            state |= {"probA_": np.empty(0), "probB_": np.empty(0)}
    if "history_" in state:
        figures = state.pop("history_")
        state["_history"] = {"steps": np.arange(1, len(figures) + 1), "work": None, "residuals": figures}
    if is_fitted and kind in ("LSSVMClassifier", "LSSVMClassifierCV", "SparseLSSVMClassifier"):
        state["_is_multilabel"] = False
    if is_fitted and kind in ("AutoLSSVMClassifier", "AutoLSSVMRegressor"):
        state["_scores"] = []
        if state["_encodings"] is not None:  # each kind had one notation, of the same name
            state["_encodings"] = [own | {"notation": own["kind"]} for own in state["_encodings"]]
    if is_fitted and kind == "AutoLSSVMClassifier":
        state |= {"svc_": None, "svc_weight_": 0.0}


STEPS: dict[int, Callable[[State, str], None]] = {1: _from_version_1, 2: _from_version_2, 3: _from_version_3}
FORMAT_VERSION = len(STEPS) + 1


def upgraded(state: State, version: int, kind: str) -> State:
    """`kind` is the name of its class."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, which is newer than the {FORMAT_VERSION} that this release "
            "reads. Upgrade lssvm_fast."
        )
    state = dict(state)
    for old_version in range(version, FORMAT_VERSION):
        STEPS[old_version](state, kind)
    return state
