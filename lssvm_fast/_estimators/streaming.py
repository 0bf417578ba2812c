"""Reading X and y a block at a time, for the sparse LS-SVMs and for the tuned ones with `max_support`."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, LeastSquaresModel, LeastSquaresRegressor
from lssvm_fast._estimators.targets import (
    check_indicators,
    check_labels,
    check_targets,
    encode_labels,
    has_several_labels,
    indicator_weights,
    label_column,
    label_totals,
    one_vs_rest,
    outputs_for,
    require_y,
)
from lssvm_fast._kernels import Kernel, make_kernel, takes_matrix, warn_if_identity
from lssvm_fast._linalg import BIASES
from lssvm_fast._machine import Budget
from lssvm_fast._sparse import (
    Block,
    DaskSource,
    Encode,
    LocalSource,
    Request,
    Source,
    SparseFit,
    Trainer,
    as_rows,
    is_dask,
    is_dask_frame,
    total_of,
)
from lssvm_fast._validation import (
    Floats,
    Rows,
    check_choice,
    check_count,
    check_length,
    check_rows,
    dense,
    refuse_zero_weights,
)

LABEL_VALUES = 8  # that counting the classes makes of each row
MOST_COLUMN_RATIO = 100  # of two columns' sizes. The search's sums hold its fourth power, and need digits to spare
FREE_OF_PENALTY = 1e6  # C · total weight · variance: a column is scaled down only to here, which changes a sixth digit


def _sliceable(values: Any) -> Any:
    """Without copying or computing anything that is already an array."""
    if is_dask_frame(values):
        is_text = values.ndim == 1 and not isinstance(values.dtype, np.dtype) and values.dtype.kind in "OU"
        return (values.astype(object) if is_text else values).to_dask_array(lengths=True)
    if not is_dask(values):
        return np.atleast_1d(np.asarray(dense(values)))
    return values[:].compute_chunk_sizes() if np.isnan(values.shape).any() else values


def is_lazy(X: Any) -> bool:
    return is_dask(X) or is_dask_frame(X)


class StreamingModel(LeastSquaresModel):
    max_support: Any
    bias: str
    error_path_: Floats

    def _request(self, budget: Budget) -> Request:
        if takes_matrix(self.kernel):
            raise ValueError('kernel="precomputed" cannot stream. Give a sparse LS-SVM the features, or a callable.')
        is_auto = isinstance(self.max_support, str) and self.max_support == "auto"
        max_support = None if is_auto else check_count(self.max_support, 'max_support, unless "auto",')
        return Request(max_support, check_choice(self.bias, "bias", BIASES), budget)

    def _streamed_kernel(self, trainer: Trainer, name: Any, gamma: Any, C: float) -> Kernel:
        X, moments = trainer.draw.X, trainer.survey.features
        parameters = name, gamma, self.degree, self.coef0, self.kernel_params
        kernel = make_kernel(X, *parameters, moments=(moments.means, moments.variances))
        if kernel.has_formula and not kernel.is_definite:
            raise ValueError(f"kernel={kernel.name!r} with these parameters is not positive semi-definite.")
        if kernel.has_formula and not isinstance(gamma, str):
            warn_if_identity(kernel, kernel.operator(X, brief=True), X)
        least_size = math.sqrt(FREE_OF_PENALTY / C / moments.weight)
        return kernel.with_even_columns(X, MOST_COLUMN_RATIO, least_size, may_move=self.bias == "free")

    def _shaped_targets(self, y: Any) -> Any:
        return y

    def _encoder(self, source: Source, y: Any) -> tuple[Encode, int, bool]:
        """How to read a block's targets, how many there are, and whether the output is flat."""
        raise NotImplementedError

    def _source(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, Any]:
        """With y as it is there."""
        if is_dask_frame(X) and X.ndim == 2:
            rows, columns = _sliceable(X), X._meta  # an empty pandas frame
        elif (is_dask(X) or isinstance(X, np.ndarray)) and X.ndim == 2 and X.size != 0:
            rows = columns = _sliceable(X)
        else:
            rows, columns = check_rows(X), X
        self._note_columns(columns, rows.shape[1], reset=True)
        require_y(y)
        y = self._shaped_targets(_sliceable(y))
        check_length(y, "y", rows.shape[0], "X")
        if isinstance(sample_weight, Real):
            sample_weight = np.broadcast_to(float(sample_weight), rows.shape[0])
        if sample_weight is not None:
            sample_weight = _sliceable(sample_weight)
            check_length(sample_weight, "sample_weight", rows.shape[0], "X")
        kind = DaskSource if is_dask(rows) else LocalSource
        return kind(rows, y, sample_weight), y

    def _set_sparse_fit(self, fit: SparseFit, validation_path: Floats | None, flat: bool) -> None:
        self._set_model(fit.kernel, fit.support, fit.vectors, fit.coef, fit.intercepts, flat)
        self._return_to_origin(fit.kernel)
        self.error_path_ = fit.error_path
        self.validation_path_ = validation_path

    def _stays_lazy(self, X: Any) -> bool:
        """Whether the outputs for this X are a Dask array. An exact model's never are."""
        return is_lazy(X) and ("error_path_" in self.__dict__ or not self.__sklearn_is_fitted__())

    def _by_chunks(self, method: str, X: Any, *arguments: Any) -> Any:
        check_is_fitted(self)
        if X.ndim != 2:
            raise ValueError(f"X must have 2 dimensions, but its shape is {X.shape}.")
        model = copy(self)  # the result is lazy, and the model may be refitted first
        if is_dask_frame(X):
            self._note_columns(X._meta, len(X.columns), reset=False)
            model.__dict__.pop("feature_names_in_", None)  # the chunks have none
            X = X.to_dask_array()

        def call(rows: Rows) -> Any:
            return getattr(model, method)(rows, *arguments)

        empty = call(np.zeros((1, X.shape[1])))[:0]
        return X.rechunk({1: -1}).map_blocks(
            lambda chunk: call(as_rows(chunk)) if chunk.shape[0] else empty,
            chunks=(X.chunks[0], *empty.shape[1:]),
            drop_axis=[1] if empty.ndim == 1 else [],
            new_axis=list(range(2, empty.ndim)),
            meta=empty,
        )


def _regression_targets(block: Block) -> tuple[Floats, Floats]:
    y = check_targets(block.y, len(block.y))
    return y.reshape(len(y), -1).T, block.sample_weights


class StreamingRegressor(LeastSquaresRegressor, StreamingModel):
    def _encoder(self, source: Source, y: Any) -> tuple[Encode, int, bool]:
        return _regression_targets, y.shape[-1] if y.ndim > 1 else 1, y.ndim == 1

    def predict(self, X: Any) -> Any:
        """`K @ dual_coef_ + intercept_` for each row of X.

        A sparse model answers a Dask array lazily.
        """
        return self._by_chunks("predict", X) if self._stays_lazy(X) else super().predict(X)


@dataclass
class _ClassTotals:
    classes: Any
    weights: Floats

    @staticmethod
    def of(y: Any, weights: Floats) -> "_ClassTotals":
        classes, codes = encode_labels(y, len(weights))
        return _ClassTotals(classes, np.bincount(codes, weights).astype(float))

    def __add__(self, other: "_ClassTotals") -> "_ClassTotals":
        return self.of(np.append(self.classes, other.classes), np.append(self.weights, other.weights))


def _class_totals(blocks: Iterator[Block]) -> _ClassTotals:
    return total_of(_ClassTotals.of(block.y, block.sample_weights) for block in blocks)


def _class_targets(block: Block, seen: Any, codes: Any, class_weights: Floats) -> tuple[Floats, Floats]:
    places = seen.searchsorted(block.y)
    return one_vs_rest(codes[places], codes.max() + 1), block.sample_weights * class_weights[places]


def _label_totals(blocks: Iterator[Block]) -> Floats:
    return total_of(label_totals(check_indicators(block.y, len(block.y)), block.sample_weights) for block in blocks)


def _label_targets(block: Block, class_weight: Any, totals: Floats) -> tuple[Floats, Floats]:
    signs = check_indicators(block.y, len(block.y))
    return signs.T, block.sample_weights * indicator_weights(class_weight, signs, totals)


class StreamingClassifier(LeastSquaresClassifier, StreamingModel):
    def _shaped_targets(self, y: Any) -> Any:
        self._is_multilabel = has_several_labels(y)
        if y.ndim == 1 or self._is_multilabel:
            return y
        return y[:, 0] if is_dask(y) and y.shape[1:] == (1,) else label_column(y)

    def _encoder(self, source: Source, y: Any) -> tuple[Encode, int, bool]:
        if self._is_multilabel:
            labels_count = y.shape[1]
            self.classes_ = np.arange(labels_count)
            by_label = source.summarize(_label_totals, LABEL_VALUES * labels_count, with_X=False)
            return partial(_label_targets, class_weight=self.class_weight, totals=by_label), labels_count, False
        totals = source.summarize(_class_totals, LABEL_VALUES, with_X=False)
        if not totals.weights.any():
            refuse_zero_weights()
        labels = check_labels(totals.classes, totals.weights, self.class_weight)
        self.classes_ = labels.classes
        class_weights = labels.class_weights[labels.codes] * (labels.weights > 0)
        encode = partial(_class_targets, seen=totals.classes, codes=labels.codes, class_weights=class_weights)
        return encode, outputs_for(len(labels.classes)), len(labels.classes) == 2

    def decision_function(self, X: Any) -> Any:
        """One value a row that is positive for `classes_[1]`, or a column for each class or label.

        A sparse model answers a Dask array lazily.
        """
        return self._by_chunks("decision_function", X) if self._stays_lazy(X) else super().decision_function(X)

    def predict(self, X: Any) -> Any:
        """The class with the largest decision value. With several labels a row, 1 for each positive value.

        A sparse model answers a Dask array lazily.
        """
        return self._by_chunks("predict", X) if self._stays_lazy(X) else super().predict(X)
