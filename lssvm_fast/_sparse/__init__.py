"""Sparse LS-SVMs: choosing the support vectors, and fitting them to rows that stream past in blocks."""

from lssvm_fast._sparse.normal_equations import Sums, factor_equations, features_of, sums_over, whitener_of
from lssvm_fast._sparse.sizes import Request
from lssvm_fast._sparse.sources import Block, DaskSource, LocalSource, Source, as_rows, is_dask, is_dask_frame, total_of
from lssvm_fast._sparse.survey import Encode, Moments
from lssvm_fast._sparse.training import SparseFit, Summed, Trainer, training

__all__ = [
    "Block",
    "DaskSource",
    "Encode",
    "LocalSource",
    "Moments",
    "Request",
    "Source",
    "SparseFit",
    "Summed",
    "Sums",
    "Trainer",
    "as_rows",
    "factor_equations",
    "features_of",
    "is_dask",
    "is_dask_frame",
    "sums_over",
    "total_of",
    "training",
    "whitener_of",
]
