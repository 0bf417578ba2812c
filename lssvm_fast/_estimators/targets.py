"""Labels, regression targets and class weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from lssvm_fast._validation import Floats, Indices, check_floats, check_length, dense

MOST_CLASSES = 2000  # more are nearly always quantities, and would take hours or terabytes


def require_y(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_targets(y: Any, rows: int, several: bool = True) -> Floats:
    require_y(y)
    if getattr(getattr(y, "dtype", None), "kind", None) in ("m", "M"):
        raise ValueError("y holds times or durations. Convert it to numbers, in the unit that you want.")
    y = check_floats(y, "y")
    check_length(y, "y", rows, "X")
    return y if several or y.ndim == 1 else column_or_1d(y, warn=True)


@dataclass(frozen=True)
class Labels:
    classes: Any  # those that have a row of positive weight
    codes: Indices  # each row's place in `classes`; arbitrary where its weight is 0
    class_weights: Floats
    weights: Floats  # each row's own weight times its class's

    def signs(self) -> Floats:
        return one_vs_rest(self.codes, len(self.classes))


def outputs_for(classes: int) -> int:
    return 1 if classes == 2 else classes


def one_vs_rest(codes: Indices, classes: int) -> Floats:
    """±1 targets, a row each: one for two classes, with the second as +1; otherwise one for each class."""
    if classes == 2:
        return np.array([[-1.0, 1.0]]).take(codes, axis=1)
    return np.where(codes == np.arange(classes)[:, None], 1.0, -1.0)


def codes_of(signs: Floats) -> Indices:
    """The class that targets, or outputs, point to. They have a row each."""
    return (signs[0] > 0).astype(np.intp) if len(signs) == 1 else signs.argmax(axis=0)


def labels_of(decisions: Floats, classes: Any, is_multilabel: bool = False) -> Any:
    if is_multilabel:
        return (decisions > 0).astype(int)
    return classes[codes_of(decisions.reshape(len(decisions), -1).T)]


def label_column(y: Any) -> Any:
    if isinstance(y, list | tuple) and any(label != label for label in y if isinstance(label, float)):
        raise ValueError("Input y contains NaN, which is no label.")  # among text, NumPy would make it one
    return y if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuUf" else column_or_1d(y, warn=True)


def _refuse_other_than_labels(classes: Any) -> None:
    if classes.dtype.kind in "biuU":
        return
    if classes.dtype.kind == "f" and all(float(label).is_integer() for label in classes[:MOST_CLASSES].tolist()):
        return
    with np.errstate(invalid="ignore"):
        assert_all_finite(classes, input_name="y")
    # From 20 values on, scikit-learn would warn that they are all distinct.
    kind = "continuous" if classes.dtype.kind == "f" else type_of_target(classes[:19], input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. y must hold whole numbers or text. For quantities, use the regressor."
        )


def encode_labels(y: Any, rows: int) -> tuple[Any, Indices]:
    """The sorted classes, and each row's place among them."""
    require_y(y)
    y = label_column(y)
    check_length(y, "y", rows, "X")
    try:
        ordered = np.sort(y)  # as numpy.unique, in a third of its time on small arrays
        is_first = np.empty(len(ordered), bool)
        is_first[:1], is_first[1:] = True, ordered[1:] != ordered[:-1]
        classes = ordered[is_first]
    except TypeError:
        raise ValueError("y has labels that cannot be sorted: some are missing, or of different types.") from None
    _refuse_other_than_labels(classes)
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct labels, and the limit is {MOST_CLASSES:,} classes. "
            "If they are quantities, use the regressor."
        )
    return classes, classes.searchsorted(y)


def _class_weights(class_weight: Any, classes: Any, codes: Indices, weights: Floats | None) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights)
        return np.divide(totals.sum() / np.count_nonzero(totals), totals, np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    values = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(values).all() and values.min() >= 0):
        raise ValueError("class_weight must hold finite values of at least 0.")
    return values


def check_labels(y: Any, sample_weights: Floats, class_weight: Any, balance_weights: bool = True) -> Labels:
    """With `balance_weights`, "balanced" evens the classes' total sample weights, not their counts."""
    classes, codes = encode_labels(y, len(sample_weights))
    class_weights = _class_weights(class_weight, classes, codes, sample_weights if balance_weights else None)
    weights = sample_weights if class_weight is None else sample_weights * class_weights[codes]
    if np.count_nonzero(weights) < len(weights):
        present = np.bincount(codes, weights) > 0
        if len(classes) > 1 and np.count_nonzero(present) < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class. "
                "Check y against sample_weight and class_weight."
            )
        classes, class_weights = classes[present], class_weights[present]
        codes = np.maximum(np.cumsum(present) - 1, 0)[codes]
    if len(classes) < 2:
        raise ValueError(f"The number of classes has to be greater than one; got {len(classes)} class in y.")
    return Labels(classes, codes, class_weights, weights)


# Several labels a row: y has a column for each, of 0 or 1


def has_several_labels(y: Any) -> bool:
    try:
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    except ValueError:
        raise ValueError("y has rows of different lengths. For sets of labels, use MultiLabelBinarizer.") from None
    return len(shape) == 2 and shape[1] > 1


def check_indicators(y: Any, rows: int) -> Floats:
    """As targets of ±1, with a column for each label."""
    advice = "y has several columns, so each must be a label, of 0 or 1. For other classes, use MultiOutputClassifier."
    try:
        indicators = check_floats(dense(y), "y", (2,))
    except ValueError as error:
        raise ValueError(f"{advice} {error}") from None
    check_length(indicators, "y", rows, "X")
    if not ((indicators == 0) | (indicators == 1)).all():
        raise ValueError(f"Unknown label type: {advice}")
    return 2 * indicators - 1


def label_totals(signs: Floats, weights: Floats) -> Floats:
    """The weight of the rows without each label, and of those with it."""
    return np.array([np.einsum("rl,r->l", is_counted, weights) for is_counted in (signs < 0, signs > 0)])


def indicator_weights(class_weight: Any, signs: Floats, totals: Floats) -> Floats | float:
    """Each row's. As in `RidgeClassifier`, "balanced" is the product of what it would be for each label alone."""
    if class_weight is None:
        return 1.0
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError('With several labels a row, class_weight must be None or "balanced". Use sample_weight.')
    own_totals = np.where(signs > 0, totals[1], totals[0])
    even_totals = totals.sum(axis=0) / np.count_nonzero(totals, axis=0)
    return np.prod(even_totals / np.where(own_totals > 0, own_totals, even_totals), axis=1)
