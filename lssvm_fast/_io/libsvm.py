"""Models in LIBSVM's text format."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from lssvm_fast._estimators import SupportVectorModel
from lssvm_fast._io.atomic import replacing
from lssvm_fast._io.model_file import require_fitted_model
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices, dense

TYPES = {"NuSVC": "nu_svc", "NuSVR": "nu_svr", "OneClassSVM": "one_class"}


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"LIBSVM's format cannot hold {what}. lssvm_fast.save or pickle can.")


def _kernel_lines(model: Any) -> dict[str, Any]:
    kernel = model._fitted_kernel
    if kernel.libsvm_name is None:
        _refuse(f"a {kernel.name} kernel")
    lines: dict[str, Any] = {"kernel_type": kernel.libsvm_name} | kernel.parameters
    if kernel.uses_gamma:
        if np.ptp(kernel.gamma) > 1e-14 * np.max(kernel.gamma) or kernel.transform.scales is not None:
            _refuse('a gamma for each feature, as the default gives: scale X, and fit with gamma="scale" or a number')
        lines["gamma"] = float(np.max(kernel.gamma))
    return lines


class _Sums(NamedTuple):
    """A model as LIBSVM holds it."""

    vectors: Any  # rows, or for a precomputed kernel their places
    coef: Floats  # a row for each of its columns
    intercepts: Floats
    counts: Any = None  # of each class's vectors, with more than two classes


def _as_weights(model: Any) -> _Sums:
    """A linear model as one vector for each problem. LIBSVM's own sum would cancel on rows far from the origin."""
    weights, intercepts = np.atleast_2d(dense(model.coef_)), np.atleast_1d(model.intercept_)
    if len(weights) == 1:
        return _Sums(weights, np.ones((1, 1)), intercepts)
    # The pair (i, j) has its vector among those of class i, where row j − 1 of the coefficients is for that pair.
    classes = len(model.classes_)
    firsts, seconds = np.triu_indices(classes, 1)
    coef = np.zeros((classes - 1, len(weights)))
    coef[seconds - 1, np.arange(len(weights))] = 1
    return _Sums(weights, coef, intercepts, np.bincount(firsts, minlength=classes))


def _sums(model: Any) -> _Sums:
    coef = model._coefficient_rows()[0]
    if not isinstance(model, SupportVectorModel) and len(coef) > 1:
        _refuse("an LS-SVM of several targets, or of more than two classes")
    if len(coef) > 1 and model.break_ties:
        _refuse("break_ties=True")
    kernel = model._fitted_kernel
    is_moved = model._kernel["centred"] or kernel.transform.origin is not None or kernel.transform.scales is not None
    if is_moved and not kernel.uses_gamma:
        sums = _as_weights(model)
    else:
        vectors = model.support_ if kernel.takes_matrix else model.support_vectors_
        sums = _Sums(vectors, coef, np.atleast_1d(model.intercept_), getattr(model, "n_support_", None))
    slope, offset = getattr(model, "calibration_slope_", 1.0), getattr(model, "calibration_offset_", 0.0)
    return sums._replace(coef=slope * sums.coef, intercepts=slope * sums.intercepts + offset)


def _labels(classes: Any) -> list[int]:
    if not all(isinstance(label, int | float) and label % 1 == 0 and abs(label) < 2**31 for label in classes.tolist()):
        _refuse("labels that are not 32-bit whole numbers")
    return [int(label) for label in classes]


def _sigmoid_lines(model: Any) -> dict[str, Any]:
    """In each pair, the first label's probability is 1 / (1 + exp(A · sum + B))."""
    if hasattr(model, "calibration_slope_"):  # its sums are the log-odds already
        return {"probA": -1.0, "probB": 0.0}
    if not len(getattr(model, "probA_", ())):
        return {}
    is_turned_round = len(model.classes_) == 2
    return {"probA": model.probA_.tolist(), "probB": (-model.probB_ if is_turned_round else model.probB_).tolist()}


def _vector_texts(vectors: Any, order: Indices) -> Iterator[str]:
    if vectors.ndim == 1:
        yield from (f"0:{row + 1}" for row in vectors[order].tolist())
        return
    rows = sparse.csr_array(vectors)
    for row in order:
        part = slice(*rows.indptr[row : row + 2])
        yield " ".join(
            f"{i + 1}:{value!r}" for i, value in zip(rows.indices[part].tolist(), rows.data[part].tolist(), strict=True)
        )


def export_libsvm(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as a LIBSVM model file, whose features count from 1. A failed export keeps the old file.

    Parameters
    ----------
    model : a fitted SVM, or a fitted LS-SVM of one target or two classes
    path : str or path-like

    Raises
    ------
    ValueError
        If the format cannot hold the model: a kernel that LIBSVM lacks, a gamma for each feature, or labels that
        are not whole numbers. The message names the cause.
    """
    require_fitted_model(model)
    if hasattr(model, "estimators_"):
        raise ValueError("LIBSVM's format cannot hold an automatic model's encoding and blend. Use save.")
    svm_type = TYPES.get(type(model).__name__, "c_svc" if is_classifier(model) else "epsilon_svr")
    header = {"svm_type": svm_type} | _kernel_lines(model)
    vectors, coef, intercepts, counts = _sums(model)
    order = np.arange(coef.shape[1])
    classes = _labels(model.classes_) if is_classifier(model) else []
    if len(classes) == 2:
        classes = classes[::-1]  # LIBSVM gives its first label where the sum is above 0
        if isinstance(model, SupportVectorModel):  # which also gives it at exactly 0, so that gets one bit more
            intercepts = np.nextafter(intercepts, np.inf) + ALMOST_ZERO * (intercepts == 0)
    header |= {"nr_class": len(classes) or 2, "total_sv": len(order), "rho": (-intercepts).tolist()}
    if len(classes) == 2:  # the first label's vectors come first
        order = np.argsort(coef[0] <= 0, kind="stable")
        counts = np.bincount(coef[0] <= 0, minlength=2)
    if classes:
        header["label"] = classes
        header |= _sigmoid_lines(model)
        header["nr_sv"] = counts.tolist()
    with replacing(path) as file:
        for name, value in header.items():
            file.write(f"{name} {' '.join(map(str, value)) if isinstance(value, list) else value}\n".encode())
        file.write(b"SV\n")
        for values, text in zip(coef.T[order], _vector_texts(vectors, order), strict=True):
            file.write(f"{' '.join(map(repr, values.tolist()))} {text}\n".encode())
