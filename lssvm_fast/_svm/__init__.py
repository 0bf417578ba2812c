"""The classical SVMs: each as a quadratic programme, SMO on those, and the pairs of classes."""

from lssvm_fast._svm.pairs import (
    Pairs,
    are_small,
    class_probabilities,
    class_scores,
    is_vote_in_doubt,
    pair_values,
    solve_small_pairs,
)
from lssvm_fast._svm.programmes import (
    Programme,
    Solution,
    classification_programme,
    lssvm_programme,
    nu_classification_programmes,
    nu_classifier,
    nu_regression_programme,
    one_class_programme,
    pair_programmes,
    regression_programme,
    resumed,
)
from lssvm_fast._svm.smo import Settings, Shortfall, Trace, solve_as_printed, solve_programmes, warn_of_gap

__all__ = [
    "Pairs",
    "Programme",
    "Settings",
    "Shortfall",
    "Solution",
    "Trace",
    "are_small",
    "class_probabilities",
    "class_scores",
    "classification_programme",
    "is_vote_in_doubt",
    "lssvm_programme",
    "nu_classification_programmes",
    "nu_classifier",
    "nu_regression_programme",
    "one_class_programme",
    "pair_programmes",
    "pair_values",
    "regression_programme",
    "resumed",
    "solve_as_printed",
    "solve_programmes",
    "solve_small_pairs",
    "warn_of_gap",
]
