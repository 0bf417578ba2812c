"""Sequential minimal optimisation. Every SVM, and the LS-SVM, is this problem in signed coefficients β:

    minimise    ½ βᵀ (K + diag(ridge)) β − linearᵀ β + epsilon ‖β‖₁
    subject to  low ≤ β ≤ high, and a fixed sum of β in each of one or two groups of variables.

Variable v stands for row `rows[v]` of the kernel. `gradient` is linear − (K + diag(ridge)) β, which is −F in
Takahashi and Nishi's paper. In each group, `top` is the most that raising a variable pays and `bottom` the least that
lowering one costs. The gap is top − bottom, and their condition 6 is gap ≤ tol.

A round takes a working set, fills its square of K, steps on it (smo_steps.pxi), and updates the gradient of the
active variables. Rounds start in float32, and `slack` bounds the error that this leaves in each gradient. At the
end, each gradient that could decide the gap is recomputed in float64, and any further rounds are in float64.
"""
import numpy as np

from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdlib cimport free
from libc.string cimport memcpy

from lssvm_fast._loops.cache cimport Cache, cached_product, cached_square, close_cache, cover, open_cache
from lssvm_fast._loops.heap cimport Leaders, Scored, enter
from lssvm_fast._loops.interface cimport (
    LINEAR, STEPS_OPTIMAL, STEPS_REMAIN, STEPS_UNBOUNDED, Step, StepStatus, WorkingSet, down_shift, select,
    up_shift)
from lssvm_fast._loops.kernel cimport Kernel, TiledKernel, block, entry_cost, product
from lssvm_fast._loops.runtime cimport (
    BROKE_DOWN, CONVERGED, NO_MEMORY, OK, RUNNING, STALLED, Loop, allocate, check, check_signals, doubles,
    positions, run_tasks, workers_for)


cdef extern from "platform.h" nogil:
    Py_ssize_t add_shared(Py_ssize_t* counter, Py_ssize_t value)

cdef enum:
    MOST_REFRESHES = 30  # recomputed gradients that keep reopening the gap are rounding noise
    LARGEST_SET = 1024  # its float32 square stays in cache
    FEW_VARIABLES = 320  # so few are solved as one working set
    LOG_SIZE = 1024
    CACHED_COST = 100  # multiply-adds for an entry, from which columns are worth keeping
    STEP_COST = 6000  # multiply-adds that take as long as one step

cdef double ROUND_GAIN = 0.1  # a round ends when its own gap has fallen to this share
cdef double KEPT_SHARE = 0.6  # of a working set, at most, comes from the last one


include "smo_gradient.pxi"


cdef class SMO(TrackedGradient):
    """`errors` bounds the error of a product with K, for each unit of ‖β‖₁, in `exact` and in `rough` (float32).

    Variables from `split` on are the second group. The recorded figure is the gap before each round. With `whole`,
    the working set is every variable and it is the gap after each step, preceded if `traced` by the rest of the Step.

    `state` has three rows: coefficients, their gradient, and its slack. `known` is such a state, from which the
    start's gradient is quicker to reach than from zero. Unless `alone`, no sum's order depends on the number of
    threads, since that of a problem among others is a matter of timing.
    """
    cdef object arrays
    cdef readonly object state
    cdef readonly double[2] biases
    cdef Py_ssize_t max_steps
    cdef double cache_bytes
    cdef bint whole, traced, second_order, shrinking, single, started, stuck, restored_early
    cdef int refreshes
    cdef const double* start
    cdef char* memory  # for all of the working arrays, held only while the loop runs
    cdef char* taken
    cdef WorkingSet ws
    cdef Py_ssize_t capacity, square_room, round_steps
    cdef Py_ssize_t* members  # -1 is padding
    cdef Py_ssize_t* previous
    cdef Scored* leaders
    cdef bint in_round
    cdef double target

    def __init__(self, TiledKernel exact not None, TiledKernel rough, errors, rows, linear, low, high, start,
                 double tol, Py_ssize_t max_steps, double epsilon=0, split=None, ridge=None, bint whole=False,
                 bint second_order=True, bint shrinking=True, bint traced=False, double cache_bytes=0,
                 known=None, bint alone=True):
        cdef Py_ssize_t n = len(rows)
        if exact.points.single or (rough is not None and (rough.size != exact.size or not rough.points.single)):
            raise ValueError("SMO needs a float64 kernel, and may have the same one in float32.")
        self.exact, self.rough, self.errors, self.single = exact, rough, errors, rough is not None and ridge is None
        self.size, self.split, self.rows = n, n if split is None else min(max(split, 0), n), positions(rows, exact.size)
        self.linear, self.low, self.high = doubles(linear, n), doubles(low, n), doubles(high, n)
        self.ridge = NULL if ridge is None else doubles(ridge, n)
        self.tol, self.max_steps, self.epsilon, self.gap = tol, max_steps, epsilon, INFINITY
        self.whole, self.second_order, self.shrinking = whole, second_order, shrinking and not whole and ridge is None
        self.traced, self.cache_bytes, self.alone = traced, cache_bytes, alone
        self.state, start = np.zeros((3, n)), np.full(n, start, np.float64)
        self.state[1] = linear
        if known is not None:
            self.state[:] = known
        self.arrays = start, rows, linear, low, high, ridge
        self.start, self.coef = doubles(start, n), doubles(self.state, 3 * n)
        self.gradient, self.slack = self.coef + n, self.coef + 2 * n

    cdef void* carve(self, Py_ssize_t* used, Py_ssize_t size) noexcept nogil:
        used[0] += (size + 63) // 64 * 64
        return <void*>(<size_t>self.memory + used[0] - (size + 63) // 64 * 64)

    cdef Py_ssize_t lay_out(self) noexcept nogil:
        cdef Py_ssize_t used = 0, n = 8 * self.size, q = 8 * (self.capacity + 64)
        self.up, self.down = <double*>self.carve(&used, n), <double*>self.carve(&used, n)
        self.order, self.taken = <Py_ssize_t*>self.carve(&used, n), <char*>self.carve(&used, self.size)
        self.target_rows = <Py_ssize_t*>self.carve(&used, max(n, q))
        self.changed_variables = <Py_ssize_t*>self.carve(&used, n)
        self.changes, self.sums = <double*>self.carve(&used, n), <double*>self.carve(&used, n)
        self.snapshots = <Scored*>self.carve(&used, 4 * self.size * sizeof(Scored))
        self.members, self.previous = <Py_ssize_t*>self.carve(&used, q), <Py_ssize_t*>self.carve(&used, q)
        self.leaders, self.ws.vectors = <Scored*>self.carve(&used, 2 * q), self.carve(&used, 4 * q)
        self.ws.gradient, self.ws.coef = <double*>self.carve(&used, q), <double*>self.carve(&used, q)
        self.ws.low, self.ws.high = <double*>self.carve(&used, q), <double*>self.carve(&used, q)
        if self.whole:
            self.ws.log = <Step*>self.carve(&used, LOG_SIZE * sizeof(Step))
        return used

    cdef int begin(self) noexcept nogil:
        cdef Py_ssize_t v, changed = 0
        self.capacity = self.size if self.whole else min(self.size, <Py_ssize_t>LARGEST_SET)
        self.memory = <char*>allocate(self.lay_out())
        if not self.memory:
            return NO_MEMORY
        self.lay_out()
        self.active, self.started = self.size, True
        self.ws.epsilon, self.ws.second_order = self.epsilon, self.second_order
        for v in range(self.size):
            self.order[v], self.taken[v] = v, False
        if self.single and entry_cost(self.kernel(True)) >= CACHED_COST and self.size > FEW_VARIABLES and (
                self.exact.kernel.spec.formula != LINEAR):
            if open_cache(&self.cache, self.kernel(True), self.rows, self.size, self.cache_bytes):
                return NO_MEMORY
            cover(&self.cache, self.order, self.size)
        for v in range(self.size):
            changed = self.note_change(changed, v, self.start[v] - self.coef[v])
            self.set_coef(v, self.start[v])
        return self.apply_changes(self.single, self.order, self.active, changed)

    cdef void release(self) noexcept nogil:
        close_cache(&self.cache)
        free(self.memory)
        free(self.ws.square)
        self.memory = self.ws.square = NULL

    def __dealloc__(self):
        self.release()

    cdef inline Py_ssize_t enlist(self, Py_ssize_t count, Py_ssize_t v) noexcept nogil:
        if self.taken[v]:
            return count
        self.members[count], self.taken[v] = v, True
        return count + 1

    cdef Py_ssize_t choose_group(self, int group, Py_ssize_t count, Py_ssize_t quota,
                                 Py_ssize_t kept) noexcept nogil:
        """Add the newest of the last round's free variables, then the worst violators from each end."""
        cdef Py_ssize_t i, v, stop = count + quota, keep = 0
        cdef Leaders raising, lowering
        i = kept
        while i > 0 and keep < KEPT_SHARE * quota:
            i -= 1
            keep += (self.previous[i] >= self.split) == group
        for i in range(i, kept):
            if (self.previous[i] >= self.split) == group:
                count = self.enlist(count, self.previous[i])
        raising = Leaders(self.leaders, 0, (stop - count) // 2, self.bottom[group])
        lowering = Leaders(self.leaders + raising.room, 0, raising.room, -self.top[group])
        for i in range(self.active):
            v = self.order[i]
            if self.gradient[v] + self.up[v] > raising.threshold and not self.taken[v] and (v >= self.split) == group:
                enter(&raising, self.gradient[v] + self.up[v], v)
            if -self.gradient[v] - self.down[v] > lowering.threshold and not self.taken[v] and (
                    v >= self.split) == group:
                enter(&lowering, -self.gradient[v] - self.down[v], v)
        for i in range(raising.room):
            if i < raising.count:
                count = self.enlist(count, raising.entries[i].item)
            if i < lowering.count:
                count = self.enlist(count, lowering.entries[i].item)
        return count

    cdef bint choose_working_set(self) noexcept nogil:
        """Fill `members`, and say whether they are all of the active variables."""
        cdef Py_ssize_t i, v, kept = 0, count = 0, quota
        cdef int group, groups = 1 + (self.split < self.size)
        for i in range(self.ws.size):
            v = self.members[i]
            if v >= 0 and self.is_free(v):
                self.previous[kept] = v
                kept += 1
        quota = max(64, min(384, self.active // 16)) + 2 * kept
        if self.single and self.cache.kernel:  # then entries are cheap to apply, but dear to gather
            quota = min(quota, LARGEST_SET // 2)
        cdef Py_ssize_t affordable = min(self.capacity, max(2 * quota, <Py_ssize_t>FEW_VARIABLES))
        cdef bint everything = self.whole or self.active <= affordable
        for group in range(groups):
            if not everything:
                count = self.choose_group(group, count, min(quota, self.capacity) // groups, kept)
            for i in range(self.active if everything else 0):
                if (self.order[i] >= self.split) == group:
                    count = self.enlist(count, self.order[i])
            while count % 16:
                self.members[count] = -1
                count += 1
            if group == 0:
                self.ws.split = count
        self.ws.size = count
        return everything

    cdef inline double shifted_gradient(self, Py_ssize_t v) noexcept nogil:
        """Only differences within a group matter, so taking out the group's level saves float32's digits."""
        cdef double level = self.top[v >= self.split] + self.bottom[v >= self.split]
        return self.gradient[v] - level / 2 if self.single and isfinite(level) else self.gradient[v]

    cdef int begin_round(self) noexcept nogil:
        cdef const Kernel* kernel = self.kernel(self.single)
        cdef WorkingSet* ws = &self.ws
        cdef bint everything = self.choose_working_set()
        cdef Py_ssize_t i, v, room = ws.size * ws.size * kernel.tiles.itemsize
        for i in range(ws.size):
            v = self.members[i]
            if v < 0:
                ws.gradient[i] = ws.coef[i] = ws.low[i] = ws.high[i] = 0
            else:
                ws.gradient[i], ws.coef[i], self.taken[v] = self.shifted_gradient(v), self.coef[v], False
                ws.low[i], ws.high[i] = self.low[v], self.high[v]
            self.target_rows[i] = self.rows[max(v, 0)]
        if room > self.square_room:
            free(ws.square)
            self.square_room = room if everything else 2 * room
            ws.square = allocate(self.square_room)
            if not ws.square:
                return NO_MEMORY
        cdef int code
        if self.single and self.cache.kernel:
            self.fit_cache()
            code = cached_square(&self.cache, self.members, ws.size, <float*>ws.square)
        else:
            code = block(kernel, select(kernel.rows, self.target_rows, ws.size),
                         select(kernel.rows, self.target_rows, ws.size), ws.square, ws.size)
        for i in range(ws.size if self.ridge else 0):
            (<double*>ws.square)[i * ws.size + i] += self.ridge[max(self.members[i], 0)]
        # float32 aims a little low, so that its noise seldom leaves work for float64.
        ws.tol = 0.9 * self.tol if self.single else self.tol
        self.target = max(ws.tol, (ROUND_GAIN if not everything else 1e-4 if self.single else 0) * self.gap)
        kernel.tiles.begin_steps(ws)
        self.in_round, self.round_steps = True, 0
        self.entries += ws.size * ws.size
        return code

    cdef int end_round(self) noexcept nogil:
        cdef Py_ssize_t i, v, changed = 0
        for i in range(self.ws.size):
            v = self.members[i]
            if v >= 0 and self.ws.coef[i] != self.coef[v]:
                changed = self.note_change(changed, v, self.ws.coef[i] - self.coef[v])
                self.set_coef(v, self.ws.coef[i])
        self.in_round = False
        self.stuck |= not changed
        cdef int code = self.apply_changes(self.single, self.order, self.active, changed)
        # Steps too small for float32 to see move the coefficients but not its gradient. Then it is time for float64.
        for i in range(self.ws.size if self.single else 0):
            v = self.members[i]
            if v >= 0 and self.is_free(v):
                self.stuck |= fabs(self.shifted_gradient(v) - (<float*>self.ws.vectors)[i]) > self.gap
        return code

    cdef int continue_round(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t steps, i
        cdef Step step
        cdef Py_ssize_t left = self.max_steps - self.steps
        cdef int code = OK
        if not self.whole:  # a stale working set is not worth solving for ever
            left = min(left, (10 if self.active > self.ws.size else 200) * self.ws.size - self.round_steps)
        cdef StepStatus outcome = self.kernel(self.single).tiles.take_steps(
            &self.ws, self.target, min(budget, left, <Py_ssize_t>LOG_SIZE), &steps)
        self.steps += steps
        self.round_steps += steps
        for i in range(steps if self.whole else 0):
            step = self.ws.log[i]
            if self.traced:
                code = (code or self.record(self.members[step.raised]) or self.record(self.members[step.lowered])
                        or self.record(step.length) or self.record(step.drop))
            code = code or self.record(step.gap)
        if outcome == STEPS_UNBOUNDED:
            self.status = BROKE_DOWN
        elif outcome != STEPS_REMAIN or steps == left:
            self.stuck = outcome != STEPS_REMAIN and outcome != STEPS_OPTIMAL
            code = code or self.end_round()
        return code

    cdef int decide(self) noexcept nogil:
        """Between rounds: begin the next, widen or sharpen the view of the gap, or finish."""
        cdef Py_ssize_t doubtful
        self.measure_gap()
        if self.gap == INFINITY:
            self.status = BROKE_DOWN
            return OK
        if self.gap > self.tol and not self.stuck and self.steps < self.max_steps:
            if self.levels and not self.restored_early and self.gap <= 10 * self.tol:
                self.restored_early = True
                return self.restore()
            if self.shrinking and self.active > FEW_VARIABLES:
                self.shrink()
            return (OK if self.whole else self.record(self.gap)) or self.begin_round()
        if self.levels:
            return self.restore()
        doubtful = self.gather_doubtful()
        if doubtful or self.single:
            self.refreshes += 1
            self.stuck = (self.stuck and not self.single) or self.refreshes > MOST_REFRESHES
            self.single = False
            return self.recompute(doubtful) or self.restore()
        self.status = CONVERGED if self.gap <= self.tol else STALLED
        return OK

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        """Kernel entries count against the budget too, unless the working set is whole."""
        cdef Py_ssize_t steps = self.steps, entries = self.entries, spent = 0
        cdef int code = OK if self.started else self.begin()
        while self.status == RUNNING and code == OK and spent < budget:
            code = (self.continue_round(budget - spent) if self.in_round else self.decide()) or check_signals()
            spent = self.steps - steps
            if not self.whole:
                spent += <Py_ssize_t>((self.entries - entries) * entry_cost(&self.exact.kernel) / STEP_COST)
        if self.status != RUNNING and self.memory:
            self.settle_biases()
            self.in_round = False
            self.release()
        return code

    cdef void settle_biases(self) noexcept nogil:
        """Each group's multiplier: the mean over its free variables, or the middle of what the bounds allow."""
        cdef Py_ssize_t v, count
        cdef double total, top, bottom
        cdef int group
        for group in range(2):
            total, count, top, bottom = 0, 0, self.top[group], self.bottom[group]
            for v in range(self.split if group else 0, self.size if group else self.split):
                if self.is_free(v):
                    total += self.gradient[v] + self.up[v] - top
                    count += 1
            if count:
                self.biases[group] = top + total / count
            elif isfinite(top) and isfinite(bottom):
                self.biases[group] = (top + bottom) / 2
            else:
                self.biases[group] = top if isfinite(top) else bottom if isfinite(bottom) else 0

    @property
    def solution(self):
        """A copy of the coefficients as they now stand."""
        solution = self.state[0].copy()
        cdef double* coef = doubles(solution, self.size)
        cdef Py_ssize_t i
        for i in range(self.ws.size if self.in_round else 0):
            if self.members[i] >= 0:
                coef[self.members[i]] = self.ws.coef[i]
        return solution


cdef struct Batch:
    PyObject** loops
    Py_ssize_t count, started, budget


cdef int run_one(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Batch* batch = <Batch*>data
    cdef int code
    add_shared(&batch.started, 1)
    while True:
        code = (<SMO>batch.loops[index]).run(batch.budget)
        # Once the queue is empty, pause, so that the last problem can have all of the threads.
        if code != OK or (<SMO>batch.loops[index]).status != RUNNING or add_shared(&batch.started, 0) == batch.count:
            return code


cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object sequence)


def advance_together(loops, Py_ssize_t budget):
    """Run several problems, one to a thread. The last few may be left unfinished, for another call."""
    held = tuple([<SMO?>loop for loop in loops])
    cdef Batch batch = Batch(PySequence_Fast_ITEMS(held), len(held), 0, budget)
    with nogil:
        check(run_tasks(run_one, &batch, batch.count, workers_for(1e30)))
