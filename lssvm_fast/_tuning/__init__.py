"""Folds, the search over C and gamma, and what is calibrated on held-out outputs."""

from lssvm_fast._tuning.criterion import Criterion, Scorer
from lssvm_fast._tuning.folds import Fold, classes_taught, folds_of_groups, make_fold, restricted
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.intervals import HeldErrors, Intervals, fit_noise
from lssvm_fast._tuning.job import Job, Tuned
from lssvm_fast._tuning.ladder import search_exact
from lssvm_fast._tuning.merging import MANY_COPIES, Merged, merged, merging_bytes, numbered, observations
from lssvm_fast._tuning.nested import flattery
from lssvm_fast._tuning.per_target import search_per_target
from lssvm_fast._tuning.probabilities import calibrate, probabilities
from lssvm_fast._tuning.relevance import Relevance, learn_gammas, rows_to_learn_on
from lssvm_fast._tuning.remoteness import MOST_REFERENCE_ROWS
from lssvm_fast._tuning.robust import fit_robustly, tune_robustly
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Space
from lssvm_fast._tuning.series import TimeOrder, time_order
from lssvm_fast._tuning.sparse import DRAW_COPIES, LEAST_DRAWN, tune_sparse
from lssvm_fast._tuning.tuning import ROW_COPIES, tune, vouching_outputs

__all__ = [
    "DRAW_COPIES",
    "LEAST_DRAWN",
    "MANY_COPIES",
    "MOST_REFERENCE_ROWS",
    "ROW_COPIES",
    "Criterion",
    "Fold",
    "HeldErrors",
    "HeldOut",
    "Intervals",
    "Job",
    "Merged",
    "Relevance",
    "Sample",
    "Scorer",
    "Space",
    "TimeOrder",
    "Tuned",
    "calibrate",
    "classes_taught",
    "fit_noise",
    "fit_robustly",
    "flattery",
    "folds_of_groups",
    "learn_gammas",
    "make_fold",
    "merged",
    "merging_bytes",
    "numbered",
    "observations",
    "probabilities",
    "restricted",
    "rows_to_learn_on",
    "search_exact",
    "search_per_target",
    "time_order",
    "tune",
    "tune_robustly",
    "tune_sparse",
    "vouching_outputs",
]
