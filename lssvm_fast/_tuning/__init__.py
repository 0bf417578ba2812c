"""Folds, the search over C and gamma, and what is calibrated on held-out outputs."""

from lssvm_fast._tuning.criterion import Criterion, Scorer
from lssvm_fast._tuning.folds import Fold, classes_taught, folds_of_groups, make_fold, restricted
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.intervals import fit_noise, half_widths
from lssvm_fast._tuning.merging import Merged, merged, merging_bytes
from lssvm_fast._tuning.probabilities import calibrate, probabilities
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Space
from lssvm_fast._tuning.series import TimeOrder, time_order
from lssvm_fast._tuning.tuning import ROW_COPIES, Tuned, tune, vouching_outputs

__all__ = [
    "ROW_COPIES",
    "Criterion",
    "Fold",
    "HeldOut",
    "Merged",
    "Sample",
    "Scorer",
    "Space",
    "TimeOrder",
    "Tuned",
    "calibrate",
    "classes_taught",
    "fit_noise",
    "folds_of_groups",
    "half_widths",
    "make_fold",
    "merged",
    "merging_bytes",
    "probabilities",
    "restricted",
    "time_order",
    "tune",
    "vouching_outputs",
]
