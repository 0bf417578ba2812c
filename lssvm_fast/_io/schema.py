"""What a fitted model of each class holds, and the check that the parts agree with each other."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from lssvm_fast._estimators import (
    MOST_CLASSES,
    SVC,
    SVR,
    AutoLSSVMClassifier,
    AutoLSSVMRegressor,
    KernelRidge,
    LSSVMClassifier,
    LSSVMClassifierCV,
    LSSVMRegressor,
    LSSVMRegressorCV,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RobustLSSVMRegressor,
    SparseLSSVMClassifier,
    SparseLSSVMRegressor,
    SupportVectorModel,
)
from lssvm_fast._kernels import KERNEL_NAMES, Pairwise, takes_matrix
from lssvm_fast._linalg import BIASES
from lssvm_fast._tables import KINDS, NOTATIONS, POWERS
from lssvm_fast._tuning import MOST_REFERENCE_ROWS
from lssvm_fast._validation import UNLIMITED, check_choice, check_count, check_flag, check_number

_EVERY = "n_features_in_ gamma_ _kernel support_ support_vectors_ dual_coef_ intercept_"
_SOLVER = "n_products_ _history solver_ residual_"
_LABELS = "classes_ _is_multilabel"
_PATHS = "error_path_ validation_path_"
_EXACT = f"{_EVERY} n_iter_ {_SOLVER}"
_TUNED = f"{_EVERY} n_iter_ C_ best_score_ cv_ _held _trials"
_SPARSE = f"{_EVERY} {_PATHS}"
_SVM = f"{_EVERY} n_support_ n_iter_ kkt_gap_ fit_status_ shape_fit_"
_COLUMNS = "n_features_in_ feature_importances_ feature_kinds_ _numbers _encodings _scores"
_AUTO = f"{_COLUMNS} estimator_weights_ cv_ _warps _stack _flattery"
MEMBER_CLASSES: dict[Any, Any] = {AutoLSSVMClassifier: LSSVMClassifierCV, AutoLSSVMRegressor: LSSVMRegressorCV}
ATTRIBUTES: dict[Any, list[str]] = {
    AutoLSSVMClassifier: f"{_AUTO} svc_weight_".split(),
    AutoLSSVMRegressor: _AUTO.split(),
    KernelRidge: f"{_EVERY} residual_ _matrix".split(),
    LSSVMClassifier: f"{_EXACT} {_LABELS}".split(),
    LSSVMRegressor: f"{_EXACT} _process".split(),
    LSSVMClassifierCV: f"{_TUNED} {_LABELS} calibration_slope_ calibration_offset_".split(),
    LSSVMRegressorCV: f"{_TUNED} _noise _process".split(),
    RobustLSSVMRegressor: f"{_EXACT} weights_ n_reweights_ _process".split(),
    SparseLSSVMClassifier: f"{_SPARSE} {_LABELS}".split(),
    SparseLSSVMRegressor: _SPARSE.split(),
    SVC: f"{_SVM} classes_ class_weight_ probA_ probB_".split(),
    NuSVC: f"{_SVM} classes_ class_weight_ probA_ probB_".split(),
    SVR: _SVM.split(),
    NuSVR: _SVM.split(),
    OneClassSVM: f"{_SVM} offset_".split(),
}


def attributes_of(kind: type, state: dict[str, Any]) -> list[str]:
    """With those that depend on how the model was fitted, as its state shows."""
    names = ATTRIBUTES[kind] + ["feature_names_in_"] * ("feature_names_in_" in state)
    if "_trials" in names:
        names += (_PATHS if "error_path_" in state else _SOLVER).split()
        names += ["weights_"] * ("weights_" in state)
    return names


def _expect(name: str, value: Any, shape: tuple[int, ...], kinds: str = "f") -> None:
    values = value.data if sparse.issparse(value) else np.asarray(value)
    if isinstance(value, list | tuple) or np.shape(value) != shape:
        raise ValueError(f"{name} has shape {np.shape(value)}, where the rest of the model calls for {shape}")
    if values.dtype.kind not in kinds or (
        kinds == "f" and not (values.dtype == np.float64 and np.isfinite(values).all())
    ):
        raise ValueError(f"{name} has values of the wrong type, or that are not finite")


def _expect_places(name: str, places: Any, limit: int) -> None:
    _expect(name, places, (len(places),), "i")
    if len(places) and not 0 <= places.min() <= places.max() < limit:
        raise ValueError(f"{name} points outside the rows")


def _expect_gamma(gamma: Any, features: int) -> None:
    _expect("gamma_", gamma, () if isinstance(gamma, float) else (features,))
    check_number(float(np.min(gamma)), "gamma_", 0, closed=True)


def _expect_if_given(name: str, values: Any, features: int) -> None:
    if values is not None:
        _expect(name, values, (features,))


def _check_svm(model: Any, count: int) -> None:
    classes = len(model.classes_) if is_classifier(model) else 2
    _expect("dual_coef_", model.dual_coef_, (classes - 1, count))
    _expect("intercept_", model.intercept_, (classes * (classes - 1) // 2,))
    _expect("n_support_", model.n_support_, (classes if is_classifier(model) else 1,), "i")
    if not 0 <= model.n_support_.min() <= model.n_support_.max() <= count == model.n_support_.sum():
        raise ValueError("n_support_ does not add up to the number of support vectors")
    # Prediction makes the coefficients dense, which must not take far more memory than the file did.
    if sparse.issparse(model.dual_coef_) and model.dual_coef_.nnz < count:
        raise ValueError("dual_coef_ leaves out support vectors")
    if len(model.shape_fit_) != 2 or model.shape_fit_[1] != model.n_features_in_:
        raise ValueError("shape_fit_ does not match the number of features")
    if is_classifier(model):
        sigmoids = model.intercept_.shape if len(model.probA_) else (0,)
        _expect("probA_", model.probA_, sigmoids)
        _expect("probB_", model.probB_, sigmoids)
    if isinstance(model, OneClassSVM):
        _expect("offset_", model.offset_, (1,))


def _expect_positive(name: str, values: Any, shape: tuple[int, ...]) -> None:
    _expect(name, values, shape)
    check_number(float(np.min(values)), name, 0)


def _check_noise(noise: dict[str, Any], features: int, count: int, outputs: int) -> None:
    if noise["vectors"] is not None:
        count = noise["vectors"].shape[0]
        _expect("noise vectors", noise["vectors"], (count, features))
    rows = len(noise["rows"])
    _expect_places("noise rows", noise["rows"], count)
    shapes = {"coef": (outputs + 1, rows), "overall": (outputs,), "ratios": (outputs, rows), "levels": (outputs, rows)}
    for name, shape in shapes.items():
        _expect(f"noise {name}", noise[name], shape)
    if noise["gamma"] is not None:
        _expect_gamma(noise["gamma"], features)
    _expect_if_given("noise scales", noise["scales"], features)
    if (remoteness := noise["remoteness"]) is not None:
        _expect_places("reference rows", remoteness["rows"], count)
        rows = check_count(len(remoteness["rows"]), "the number of reference rows", 1, MOST_REFERENCE_ROWS)
        _expect_positive("reference ridge", remoteness["ridge"], (rows,))
        check_choice(remoteness["bias"], "reference bias", BIASES)
        _expect("usual doubt", remoteness["usual"], ())
        _expect("reference scales", remoteness["scales"], (outputs,))


def _check_process(process: dict[str, Any], count: int, outputs: int) -> None:
    _expect_positive("its fit's C", process["C"], () if isinstance(process["C"], float) else (outputs,))
    check_choice(process["bias"], "its fit's bias", BIASES)
    if process["weights"] is not None:
        _expect_positive("its fit's weights", process["weights"], (count,))
    _expect_if_given("its fit's trust", process["trust"], count)
    if (sums := process["sparse"]) is not None:
        shapes = {
            "gram": (count, count),
            "feature_sums": (count,),
            "weight": (),
            "noise": (outputs,),
            "spreads": (outputs,),
        }
        for name in sums.keys() | shapes.keys():
            _expect(f"its fit's {name}", sums[name], shapes[name])


def _check_least_squares(model: Any, count: int) -> None:
    targets = model.dual_coef_.shape[1:2]
    if is_classifier(model):
        is_flat = len(model.classes_) == 2 and not check_flag(model._is_multilabel, "its kind of labels")
        targets = () if is_flat else (len(model.classes_),)
    if sparse.issparse(model.dual_coef_) or not count or 0 in targets:
        raise ValueError("dual_coef_ is sparse or empty")
    _expect("dual_coef_", model.dual_coef_, (count, *targets))
    _expect("intercept_", model.intercept_, targets)
    outputs = targets[0] if targets else 1
    if isinstance(model, LSSVMClassifierCV):
        _expect("calibration_slope_", model.calibration_slope_, targets if model._is_multilabel else ())
        _expect("calibration_offset_", model.calibration_offset_, (outputs,))
    if "_history" in vars(model):
        steps = model._history["steps"]
        _expect_places("its history's steps", steps, max(model.n_iter_, len(steps)) + 1)
        if model._history["residuals"].shape != steps.shape or (np.diff(steps, prepend=0) <= 0).any():
            raise ValueError("its history does not match its steps")
    if "_trials" in ATTRIBUTES[type(model)]:
        rows = model._held["rows"]
        _expect_places("the held-out rows", rows, check_count(model._held["size"], "the number of rows"))
        if model._held["outputs"].shape != (len(rows), *targets):
            raise ValueError("the held-out outputs do not match their rows")
    if isinstance(model, LSSVMRegressorCV):
        _check_noise(model._fitted_noise(), model.support_vectors_.shape[1], count, outputs)
    if getattr(model, "_process", None) is not None:
        _check_process(model._process, count, outputs)


def _check_encoding(encoding: dict[str, Any]) -> None:
    kind = check_choice(encoding["kind"], "a column's kind", KINDS)
    texts = () if kind == "ignored" else encoding["levels" if kind == "level" else "words"]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("a column's levels are not text")
    if kind in ("number", "time"):
        check_choice(encoding["notation"], "a column's notation", NOTATIONS)
        _expect("a column's fill", encoding["fill"], ())
        check_flag(encoding["has_gaps"], "a column's gaps")
        for cycle in encoding["cycles"]:
            check_number(cycle, "a column's cycle", 0)


def _check_scores(all_scores: list[dict[str, Any]], columns: int) -> None:
    least = 0
    for scores in all_scores:
        least = 1 + check_count(scores["column"], "a scored column", least, columns - 1)
        _expect("a column's scores", scores["means"], (len(scores["levels"]), scores["means"].shape[-1]))
        if not scores["levels"] or not all(isinstance(level, str) for level in scores["levels"]):
            raise ValueError("a column's scored levels are not text")


def _check_partner(model: Any, features: int) -> None:
    check_model(model.svc_)
    check_number(model.svc_weight_, "svc_weight_", 0, 1)
    suits_blend = model.svc_.n_features_in_ == features and len(model.svc_.classes_) == len(model.classes_)
    if not (suits_blend and hasattr(model.svc_, "predict_proba") and len(model.svc_.probA_)):
        raise ValueError("its SVC does not match its features and classes, or has no probabilities")


def _check_blend(model: Any, columns: int) -> None:
    members = model.estimators_
    _expect("estimator_weights_", model.estimator_weights_, (check_count(len(members), "the number of its models"),))
    _expect("feature_importances_", model.feature_importances_, (columns,))
    check_number(model._flattery, "its flattery", 0)
    features = columns
    if model._encodings is not None:
        if len(model._encodings) != columns or len(model._warps) != len(members):
            raise ValueError("its encodings or warps do not match its columns and models")
        for encoding in model._encodings:
            _check_encoding(encoding)
        _check_scores(model._scores, columns)
        features = len(model._layout.columns)
    for member in members:
        check_model(member)
        if member.n_features_in_ != features or member.dual_coef_.shape[1:] != members[0].dual_coef_.shape[1:]:
            raise ValueError("its models do not match its features, or each other")
    for warps in model._warps:
        if len(warps) != features:
            raise ValueError("its warps do not match its features")
        for warp in warps:
            _expect("a warp", warp, (2, check_count(warp.shape[-1], "a warp's cuts", 2)))
            _expect_positive("a warp's pieces", np.diff(warp[0]), (warp.shape[1] - 1,))
    if getattr(model, "svc_", None) is not None:
        _check_partner(model, features)
    if model._stack is not None:
        outputs = len(members[0].calibration_offset_)
        _expect("its stack", model._stack["coef"], (outputs, len(POWERS) * len(members) * outputs))
        _expect("its stack's intercepts", model._stack["intercepts"], (outputs,))


def _check_kernel_model(model: Any, features: int) -> None:
    name = check_choice(model._kernel["name"], "its kernel", (*KERNEL_NAMES, Pairwise.name))
    check_flag(model._kernel["centred"], "its centring")
    count = len(model.support_)
    if takes_matrix(model._kernel["name"]):
        _expect_places("support_", model.support_, features)
        _expect("support_vectors_", model.support_vectors_, (0, 0))
    else:
        _expect_places("support_", model.support_, UNLIMITED)
        _expect("support_vectors_", model.support_vectors_, (count, features))
        if name != Pairwise.name:
            _expect_gamma(model.gamma_, features)
    _expect_if_given("its kernel's origin", model._kernel["origin"], features)
    _expect_if_given("its kernel's scales", model._kernel["scales"], features)
    _ = model._fitted_kernel  # which checks its own parameters
    if is_classifier(model):
        most = UNLIMITED if getattr(model, "_is_multilabel", False) else MOST_CLASSES
        classes = check_count(len(model.classes_), "the number of classes", 2, most)
        _expect("classes_", model.classes_, (classes,), "biufUSMmO")
    if isinstance(model, SupportVectorModel):
        _check_svm(model, count)
    else:
        _check_least_squares(model, count)


def check_model(model: Any) -> None:
    """Raise ValueError unless everything that prediction reads has the right type and shape."""
    features = check_count(model.n_features_in_, "n_features_in_", 1, 2**31 - 1)
    if hasattr(model, "feature_names_in_"):
        _expect("feature_names_in_", model.feature_names_in_, (features,), "O")
    (_check_blend if type(model) in MEMBER_CLASSES else _check_kernel_model)(model, features)
