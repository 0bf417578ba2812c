"""Sparse LS-SVMs: choosing the support vectors, and fitting them to rows that stream past in blocks."""

from lssvm_fast._sparse.sizes import Request
from lssvm_fast._sparse.sources import Block, DaskSource, LocalSource, Source, as_rows, is_dask, is_dask_frame, total_of
from lssvm_fast._sparse.survey import Encode, Moments
from lssvm_fast._sparse.training import train

__all__ = [
    "Block",
    "DaskSource",
    "Encode",
    "LocalSource",
    "Moments",
    "Request",
    "Source",
    "as_rows",
    "is_dask",
    "is_dask_frame",
    "total_of",
    "train",
]
