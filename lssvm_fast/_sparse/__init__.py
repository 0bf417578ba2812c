"""Sparse LS-SVMs: choosing the support vectors, and fitting them to rows that stream past in blocks."""

from lssvm_fast._sparse.sizes import Request
from lssvm_fast._sparse.sources import Block, DaskSource, LocalSource, Source, is_dask, total_of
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
    "is_dask",
    "total_of",
    "train",
]
