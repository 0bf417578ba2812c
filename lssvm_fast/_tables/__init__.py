"""From a raw table to numbers, and to the kernels that suit it."""

from lssvm_fast._tables.blending import POWERS, blend_weights, fit_stack, stacked
from lssvm_fast._tables.columns import Column, columns_of
from lssvm_fast._tables.encoding import KINDS, Layout, encode, fit_encoding, layout_of
from lssvm_fast._tables.learning import Candidate, importances_of, learn_kernels
from lssvm_fast._tables.notations import NOTATIONS
from lssvm_fast._tables.scores import fit_scores, scored, with_scores
from lssvm_fast._tables.warps import warped

__all__ = [
    "KINDS",
    "NOTATIONS",
    "POWERS",
    "Candidate",
    "Column",
    "Layout",
    "blend_weights",
    "columns_of",
    "encode",
    "fit_encoding",
    "fit_scores",
    "fit_stack",
    "importances_of",
    "layout_of",
    "learn_kernels",
    "scored",
    "stacked",
    "warped",
    "with_scores",
]
