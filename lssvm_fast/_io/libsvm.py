"""Models in LIBSVM's text format."""

import os
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from lssvm_fast._estimators import SupportVectorModel
from lssvm_fast._io.atomic import replacing
from lssvm_fast._io.model_file import require_fitted_model
from lssvm_fast._validation import Floats, Indices

TYPES = {"NuSVC": "nu_svc", "NuSVR": "nu_svr", "OneClassSVM": "one_class"}


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"LIBSVM's format cannot hold {what}. lssvm_fast.save or pickle can.")


def _kernel_lines(model: Any) -> dict[str, Any]:
    kernel = model._fitted_kernel
    if kernel.libsvm_name is None:
        _refuse(f"a {kernel.name} kernel")
    lines: dict[str, Any] = {"kernel_type": kernel.libsvm_name} | kernel.parameters
    if kernel.uses_gamma:
        if np.ptp(kernel.gamma) > 1e-14 * np.max(kernel.gamma):
            _refuse(
                'a gamma for each feature, as gamma="standard" gives: scale X, and fit with gamma="scale" or a number'
            )
        lines["gamma"] = float(np.max(kernel.gamma))
    return lines


def _expansion(model: Any) -> tuple[Floats, Floats]:
    """A row of coefficients for each of LIBSVM's columns, and the intercepts."""
    coef, intercepts = model._coefficient_rows()[0], np.atleast_1d(model.intercept_)
    if not isinstance(model, SupportVectorModel) and len(coef) > 1:
        _refuse("an LS-SVM of several targets, or of more than two classes")
    if len(coef) > 1 and model.break_ties:
        _refuse("break_ties=True")
    slope = getattr(model, "calibration_slope_", 1.0)
    return slope * coef, slope * intercepts + getattr(model, "calibration_offset_", 0.0)


def _labels(classes: Any) -> list[int]:
    if not all(isinstance(label, int | float) and label % 1 == 0 and abs(label) < 2**31 for label in classes.tolist()):
        _refuse("labels that are not 32-bit whole numbers")
    return [int(label) for label in classes]


def _vector_texts(model: Any, order: Indices) -> Iterator[str]:
    if model._fitted_kernel.takes_matrix:
        yield from (f"0:{row + 1}" for row in model.support_[order].tolist())
        return
    rows = sparse.csr_array(model.support_vectors_)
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
    svm_type = TYPES.get(type(model).__name__, "c_svc" if is_classifier(model) else "epsilon_svr")
    header = {"svm_type": svm_type} | _kernel_lines(model)
    coef, intercepts = _expansion(model)
    order = np.arange(coef.shape[1])
    classes = _labels(model.classes_) if is_classifier(model) else []
    header |= {"nr_class": len(classes) or 2, "total_sv": len(order), "rho": (-intercepts).tolist()}
    if len(classes) == 2:  # LIBSVM's first label is the positive one, and its vectors come first
        order, positives = np.argsort(coef[0] <= 0, kind="stable"), int(np.count_nonzero(coef > 0))
        header |= {"label": classes[::-1], "nr_sv": [positives, len(order) - positives]}
    elif classes:
        header |= {"label": classes, "nr_sv": model.n_support_.tolist()}
    with replacing(path) as file:
        for name, value in header.items():
            file.write(f"{name} {' '.join(map(str, value)) if isinstance(value, list) else value}\n".encode())
        file.write(b"SV\n")
        for values, text in zip(coef.T[order], _vector_texts(model, order), strict=True):
            file.write(f"{' '.join(map(repr, values.tolist()))} {text}\n".encode())
