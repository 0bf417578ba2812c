"""Running SMO: in rounds on the estimators' programmes, or as the paper prints it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, NoReturn

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import _core
from lssvm_fast._kernels import SINGLE_ROUNDING, KernelOperator, not_definite
from lssvm_fast._machine import thread_count
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._svm.primal import with_primal_start
from lssvm_fast._svm.programmes import Programme, Solution
from lssvm_fast._validation import Floats, Indices, extremes
from lssvm_fast._warn import warn

PAUSE = 200_000  # steps, or their worth in kernel entries, between looks at the progress bar
BATCH_VARIABLES = 2**17  # of all the problems that are held at once: some tens of megabytes
PROBLEM_OVERHEAD = 100  # a problem's own objects take as much memory as so many variables
SHARED_SIZE = 20_000  # a smaller problem, among others, gets one thread
SINGLE_SIZE = 100  # up to here, the float64 check at the end costs more than float32 saves

# Where the termination theorem does not hold, or is of no comfort, this cap ends the loop. LIBSVM's is of this order.
CAP_STEPS, CAP_STEPS_PER_VARIABLE = 20_000_000, 5_000


class Settings(NamedTuple):
    tol: float
    max_iter: int | None
    shrinking: bool = True
    cache_bytes: float = 0.0
    calibrated: bool = False  # each problem is a pair of classes, and gets a sigmoid

    def step_limit(self, size: int) -> int:
        return CAP_STEPS + CAP_STEPS_PER_VARIABLE * size if self.max_iter is None else self.max_iter


class Shortfall(NamedTuple):
    """Of the problem with the largest gap."""

    gap: float
    steps: int


def worst_of(solutions: list[Solution]) -> Shortfall:
    return max(Shortfall(solution.gap, solution.steps) for solution in solutions)


def _suits_single(operator: KernelOperator, programme: Programme, tol: float) -> bool:
    """float32 helps only while its rounding of the gradient's largest change, by a full-length step, is under tol."""
    if len(programme.rows) <= SINGLE_SIZE or not operator.allows_single:
        return False
    longest_step = max(extremes(programme.high)[1], -extremes(programme.low)[0])
    largest_value = longest_step * operator.bound + 10 * programme.epsilon  # epsilon is added to each gradient
    return largest_value * SINGLE_ROUNDING < tol


def start_smo(operator: KernelOperator, programme: Programme, settings: Settings, alone: bool = True) -> _core.SMO:
    rough, rough_error = None, 0.0
    if _suits_single(operator, programme, settings.tol):
        rough, rough_error = operator.tiled(single=True), operator.product_error(single=True)
    errors = operator.product_error(single=False), rough_error
    limit = settings.step_limit(len(programme.rows))
    kind = _core.CalibratedSMO if settings.calibrated else _core.SMO
    return kind(
        programme, operator.tiled(), rough, errors, settings.tol, limit, settings.shrinking, settings.cache_bytes, alone
    )


def refuse_unbounded() -> NoReturn:
    raise ValueError(
        "The SVM's objective is unbounded, or overflows. With C=inf, no kernel separates equal rows that have "
        "different targets: use a finite C, and scale X."
    )


def _refuse_breakdown(programme: Programme, loop: _core.Loop) -> None:
    if loop.broke_down and programme.ridge is not None:
        raise not_definite("smo")
    if loop.broke_down:
        refuse_unbounded()


def _next_batch(waiting: Iterator[Programme]) -> list[Programme]:
    batch, variables = [], 0
    for programme in waiting:
        batch.append(programme)
        variables += len(programme.rows) + PROBLEM_OVERHEAD
        if variables > BATCH_VARIABLES:
            break
    return batch


def _run_side_by_side(loops: list[_core.SMO]) -> None:
    """Until at most one is unfinished."""
    while len(loops) > 1:
        _core.advance_together(loops, PAUSE)
        loops = [loop for loop in loops if loop.running]


def _solution_of(loop: _core.SMO, programme: Programme, operator: KernelOperator) -> Solution:
    groups = 1 if programme.split is None else 2
    state = loop.state
    return Solution(
        rows=programme.rows,
        coef=state[0],
        biases=[programme.offset + bias for bias in loop.biases[:groups]],
        gap=loop.gap,
        steps=loop.steps,
        history=loop.history,
        sigmoid=loop.sigmoid_parameters if isinstance(loop, _core.CalibratedSMO) else None,
        programme=programme,
        state=state,
        operator=operator,
    )


def solve_programmes(
    operator: KernelOperator,
    programmes: Iterable[Programme],
    count: int,
    settings: Settings,
    progress: Progress = SILENT,
) -> Iterator[Solution]:
    """Solve `count` programmes on one kernel, side by side where that is faster."""
    settings = settings._replace(cache_bytes=settings.cache_bytes / min(count, thread_count()))
    compiled, waiting, done = operator.compiled, iter(programmes), 0
    while batch := _next_batch(waiting):
        if settings.max_iter is None:  # a limit on the steps is a limit on all the work
            batch = [with_primal_start(operator, programme, settings.tol) for programme in batch]
        started = [(programme, start_smo(compiled, programme, settings, alone=count == 1)) for programme in batch]
        _run_side_by_side([loop for programme, loop in started if len(programme.rows) < SHARED_SIZE])
        for programme, loop in started:
            while loop.running:
                loop.advance(PAUSE)
                if count == 1:
                    progress.approach("gap", loop.gap, settings.tol)
            done += 1
            if count > 1:
                progress.show(done / count, f"gap {loop.gap:.1e}")
            _refuse_breakdown(programme, loop)
            yield _solution_of(loop, programme, operator)


class Trace(NamedTuple):
    pairs: Indices
    lengths: Floats
    objective: Floats


def solve_as_printed(
    K: Floats,
    programme: Programme,
    settings: Settings,
    second_order: bool,
    traced: bool,
    report: Callable[[Floats], object] | None,
) -> tuple[Solution, Trace | None]:
    """Takahashi and Nishi's Algorithm 1. The history is the gap after each step, and `report` sees each step's β."""
    loop = _core.PaperSMO(K, programme, settings.tol, settings.step_limit(len(K)), second_order, traced)
    while loop.running:
        steps_before = loop.steps
        loop.advance(1 if report else PAUSE)
        if report and loop.steps > steps_before:
            report(loop.solution)
    _refuse_breakdown(programme, loop)
    gaps, trace = loop.history, None
    if traced:
        i, j, lengths, drops, gaps = gaps.reshape(-1, 5).T.copy()
        trace = Trace(np.column_stack([i, j]).astype(np.intp), lengths, -np.cumsum(drops))
    return Solution(programme.rows, loop.solution, [loop.bias], loop.gap, loop.steps, gaps), trace


def warn_of_gap(solution: Solution | Shortfall, settings: Settings) -> None:
    if solution.gap <= settings.tol:
        return
    cause = "too little progress; try scaling, or a lower C"
    if solution.steps == settings.max_iter:
        cause = f"max_iter={settings.max_iter}"
    message = (
        f"Solver terminated early ({cause}).  Consider pre-processing your data with StandardScaler or MinMaxScaler. "
        f"It reached a KKT gap of {solution.gap:.3g}, with tol={settings.tol:g}."
    )
    warn(message, ConvergenceWarning)
