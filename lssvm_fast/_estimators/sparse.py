"""The LS-SVMs with few support vectors."""

from typing import Any, Self

from sklearn.utils import check_random_state

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import MODEL, documented
from lssvm_fast._estimators.streaming import StreamingClassifier, StreamingModel, StreamingRegressor
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._sparse import (
    training,
)
from lssvm_fast._validation import (
    check_choice,
    check_flag,
    check_number,
)

PARAMETERS = {
    'max_support: int or "auto"': (
        'The most support vectors. "auto" stops where the error on held-out rows stops falling, at 2,048 at most.'
    ),
    'selection: {"flr", "random"}': 'How they are chosen: greedily, or "random" to skip the search.',
    "refine: bool": "After the greedy search, revisit each vector and swap it while that lowers the error.",
    "kernel: str or callable": 'Any positive semi-definite kernel that `LSSVMRegressor` takes, but not "precomputed".',
    "random_state: int or RandomState": "Draws the candidates and the sample of rows. None is a fixed seed.",
}
ATTRIBUTES = MODEL | {
    "support_: ndarray of shape (n_support,)": "The support vectors' places in X, in the order of their choice.",
    "error_path_: ndarray of shape (n_support,)": (
        "After each vector, the weighted mean squared error on all rows, plus the penalty in the same units."
    ),
    "validation_path_: ndarray or None": 'With `max_support="auto"`, the held-out error after each vector tried.',
}


class _SparseLSSVM(StreamingModel):
    C: float
    selection: str
    refine: bool
    random_state: Any
    verbose: bool
    _sums_to_zero = False

    def __init__(
        self,
        max_support: int | str = 500,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        gamma: Any = "robust",
        degree: int = 3,
        coef0: float = 0.0,
        kernel_params: dict[str, Any] | None = None,
        bias: str = "free",
        selection: str = "flr",
        refine: bool = False,
        max_memory: float | str = "auto",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. An array, memory map, Dask array or Dask frame is read in blocks, and never copied whole."""
        C = check_number(self.C, "C", 1e-150, 1e150)
        request = self._request(Budget.of(self.max_memory))._replace(
            greedy=check_choice(self.selection, "selection", ("flr", "random")) == "flr",
            refine=check_flag(self.refine, "refine"),
            seed=0 if self.random_state is None else int(check_random_state(self.random_state).randint(2**31)),
        )
        source, y = self._source(X, y, sample_weight)
        encode, targets, flat = self._encoder(source, y)
        with (
            Progress(check_flag(self.verbose, "verbose"), type(self).__name__) as progress,
            training(source, targets, encode, request, progress) as trainer,
        ):
            kernel = self._streamed_kernel(trainer, self.kernel, self.gamma, C)
            terms, validation_path = trainer.count(kernel, C)
            fit = trainer.solve(trainer.sum_rows(kernel, trainer.choose(kernel, C, terms)), C)
        self._set_sparse_fit(fit, validation_path, flat)
        return self


@documented(ATTRIBUTES, PARAMETERS)
class SparseLSSVMRegressor(StreamingRegressor, _SparseLSSVM):
    """Least-squares support vector regression on all rows, with a few support vectors that FLR chooses."""


@documented(ATTRIBUTES, PARAMETERS)
class SparseLSSVMClassifier(StreamingClassifier, _SparseLSSVM):
    """Least-squares support vector classification on all rows, with a few support vectors that FLR chooses.

    All classes share the vectors.
    """

    def __init__(
        self,
        max_support: int | str = 500,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        gamma: Any = "robust",
        degree: int = 3,
        coef0: float = 0.0,
        kernel_params: dict[str, Any] | None = None,
        bias: str = "free",
        selection: str = "flr",
        refine: bool = False,
        max_memory: float | str = "auto",
        random_state: Any = None,
        verbose: bool = False,
        class_weight: Any = None,
    ) -> None:
        self._set_parameters(locals())
