"""Sequential minimal optimisation for the estimators. Every SVM, and the LS-SVM, is this problem:

    minimise    ½ βᵀ (K + diag(ridge)) β − linearᵀ β + epsilon ‖β‖₁
    subject to  low ≤ β ≤ high, and a fixed sum of β in each of one or two groups of variables.

Takahashi and Nishi's Problem 1 has β = y α and linear = y. Variable v stands for row `rows[v]` of the kernel.
`gradient` is linear − (K + diag(ridge)) β, which is −F in their paper. In each group,

    top = the largest −F in I_up,    bottom = the least −F in I_low,    gap = top − bottom,

and their condition 6 is gap ≤ τ. Their theorem lets any τ-violating pair be next, so the steps can go in rounds:

    repeat
        set aside the variables that are far from violating                            (smo_gradient.pxi)
        choose a working set among the rest, and compute its square of K
        step on its τ-violating pairs until its own gap has fallen tenfold             (tiles/smo_steps.pxi)
        update the gradient of the variables that are not set aside
    until gap ≤ τ, with every variable back

Rounds start in float32, and `slack` bounds the error that this leaves in each gradient. At the end, each gradient that
could decide the gap is recomputed in float64, and any further rounds are in float64.
"""
import numpy as np

from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.string cimport memcpy

from lssvm_fast._loops.platt cimport Sigmoid, fit_sigmoid
from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, positions, release
from lssvm_fast._loops.runtime.heap cimport Leaders, Scored, enter
from lssvm_fast._loops.runtime.loop cimport BROKE_DOWN, CONVERGED, RUNNING, STALLED, Loop, Status
from lssvm_fast._loops.runtime.pool cimport run_tasks
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check, check_signals
from lssvm_fast._loops.smo_cache cimport Cache, cached_product, cached_square, close_cache, cover, open_cache
from lssvm_fast._loops.smo_conditions cimport MOST_REFRESHES, optimality
from lssvm_fast._loops.smo_warm_start cimport restore_sum
from lssvm_fast._loops.tiles.interface cimport (
    STEPS_OPTIMAL, STEPS_REMAIN, STEPS_UNBOUNDED, WIDEST_VECTOR, StepStatus, WorkingSet, down_shift, pieces, select,
    up_shift)
from lssvm_fast._loops.tiles.kernel cimport TiledKernel
from lssvm_fast._loops.tiles.sweeps cimport Kernel, block, entry_cost, is_linear, product

cdef enum:
    # The working set's size. Small sets waste the gradient's updates, and large ones make each step slow.
    LARGEST_SET = 1024  # its float32 square stays in cache
    FEW_VARIABLES = 320  # so few are solved as one working set
    ACTIVE_PER_NEWCOMER = 16  # a round takes in one new variable for so many active ones,
    LEAST_NEWCOMERS = 64  # within these limits
    MOST_NEWCOMERS = 384
    # A round's steps, for each variable of its set. The other variables' gradients go stale meanwhile.
    STEPS_AMONG_SOME = 10
    STEPS_AMONG_ALL = 200
    STEPS_PER_LOOK = 1024  # at Ctrl-C
    RECORDS_PER_SWEEP = 8  # of the history, within as many steps as there are variables
    CACHED_COST = 100  # multiply-adds for an entry, from which columns are worth keeping
    STEP_COST = 6000  # multiply-adds that take as long as one step

cdef double ROUND_GAIN = 0.1  # a round ends when its own gap has fallen to this share
cdef double SINGLE_GAIN = 1e-4  # or, with every active variable in it, as far as float32 can follow
cdef double SINGLE_AIM = 0.9  # of τ: float32 aims a little low, so that its noise seldom leaves work for float64
cdef double KEPT_SHARE = 0.6  # of a working set, at most, comes from the last one
cdef double EARLY_RESTORE = 10  # at this many τ, all variables come back once, as in LIBSVM


include "smo_gradient.pxi"


cdef class SMO(TrackedGradient):
    """Solve a programme (see _svm/programmes.py) on a kernel, which `rough` gives in float32 if that may be used.

    `errors` bounds the error of a product with K, for each unit of ‖β‖₁, in `exact` and in `rough`. Unless `alone`,
    no sum's order depends on the number of threads, since that of a problem among others is a matter of timing.

    `state` has three rows: the coefficients, their gradient, and its slack. With a ridge it records, whenever the whole
    gradient is known, three figures: the steps so far, the entries of K that they used, and the gradient's spread.
    """
    # smo_pairs.pxi runs one loop on many problems. So `reset` must clear each field that a run leaves changed.
    cdef object arrays
    cdef readonly object state
    cdef readonly double[2] biases
    cdef Py_ssize_t max_steps
    cdef double cache_bytes
    cdef bint shrinking
    cdef const double* start
    cdef bint started, restored_early
    cdef bint single  # rounds are still in float32
    cdef bint stuck  # rounds in this precision make no progress
    cdef int refreshes
    cdef char* memory  # for all of the working arrays, held only while the loop runs
    # The round.
    cdef bint in_round
    cdef WorkingSet ws
    cdef double target  # the gap at which it ends
    cdef Py_ssize_t round_steps
    cdef double step_entries  # of the working sets' squares, that all steps have read
    cdef Py_ssize_t capacity, square_room
    cdef Py_ssize_t* members  # the variable at each place of the working set; -1 is padding
    cdef Py_ssize_t* previous  # the last round's members that ended free
    cdef char* taken  # for each variable, whether it is among the members that are being chosen
    cdef Scored* leaders

    def __init__(self, programme, TiledKernel exact not None, TiledKernel rough, errors, double tau,
                 Py_ssize_t max_steps, bint shrinking, double cache_bytes, bint alone):
        rows, linear, ridge = programme.rows, programme.linear, programme.ridge
        low, high = programme.low, programme.high
        cdef Py_ssize_t n = len(rows)
        if exact.points.single or (rough is not None and (rough.size != exact.size or not rough.points.single)):
            raise ValueError("SMO needs a float64 kernel, and may have the same one in float32.")
        self.size = n
        self.split = n if programme.split is None else min(max(programme.split, 0), n)
        self.rows = positions(rows, exact.size)
        self.linear = doubles(linear, n)
        self.low = doubles(low, n)
        self.high = doubles(high, n)
        self.ridge = NULL if ridge is None else doubles(ridge, n)
        self.epsilon = programme.epsilon

        self.exact = exact
        self.rough = rough
        self.errors = errors
        self.tau = tau
        self.max_steps = max_steps
        self.cache_bytes = cache_bytes
        self.alone = alone
        self.shrinking = shrinking and ridge is None  # without a box, no variable is ever idle
        self.reset()

        # The start's gradient is reached from a known state, or else from β = 0.
        self.state = np.zeros((3, n))
        if programme.known is None:
            self.state[1] = linear
        else:
            self.state[:] = programme.known
        self.coef = doubles(self.state, 3 * n)
        self.gradient = self.coef + n
        self.slack = self.coef + 2 * n
        start = np.full(n, programme.start, np.float64)
        self.start = doubles(start, n)
        self.arrays = start, rows, linear, low, high, ridge

    cdef void reset(self) noexcept nogil:
        """Forget any earlier run, but not the problem or its state."""
        self.reset_rounds()
        self.started = self.cache_misses_some = False
        self.recorded = self.cache_level = 0

    cdef void reset_rounds(self) noexcept nogil:
        """But keep the memory and the cache."""
        self.status = RUNNING
        self.single = self.rough is not None and self.ridge == NULL
        self.gap = INFINITY
        self.restored_early = self.stuck = self.in_round = False
        self.steps = self.refreshes = self.ws.size = self.levels = self.snapshot_size = 0

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        """Kernel entries count against the budget too."""
        cdef Py_ssize_t steps, entries
        cdef double spent = 0, steps_per_entry = entry_cost(&self.exact.kernel) / STEP_COST
        cdef int code = OK if self.started else self.begin()
        while self.status == RUNNING and code == OK and spent < budget:
            steps = self.steps
            entries = self.entries
            if self.in_round:
                code = self.continue_round(budget - <Py_ssize_t>spent)
            else:
                code = self.decide()
            spent += self.steps - steps + (self.entries - entries) * steps_per_entry
            if self.status != RUNNING and code == OK:
                code = self.conclude()
            code = code or check_signals()
        return code

    cdef void read_biases(self) noexcept nogil:
        self.biases[0] = optimality(self.gradient, self.coef, self.low, self.high, self.epsilon, 0, self.split).bias
        self.biases[1] = optimality(self.gradient, self.coef, self.low, self.high, self.epsilon, self.split,
                                    self.size).bias

    cdef int conclude(self) noexcept nogil:
        """Once the status is final. smo_folds.pxi goes on to further problems here."""
        self.read_biases()
        self.free_memory()
        return OK

    cdef int decide(self) noexcept nogil:
        """Between rounds: begin the next, widen or sharpen the view of the gap, or finish."""
        self.measure_gap()
        if self.gap == INFINITY:
            self.status = BROKE_DOWN
            return OK

        if self.gap > self.tau and not self.stuck and self.steps < self.max_steps:
            if self.levels and not self.restored_early and self.gap <= EARLY_RESTORE * self.tau:
                self.restored_early = True
                return self.restore()
            if self.shrinking and self.active > FEW_VARIABLES:
                self.shrink()
            return self.begin_round()

        # It looks finished. That counts only over all of the variables, and with gradients that are beyond doubt.
        if self.levels:
            return self.restore()
        cdef Py_ssize_t landed = self.land_on_bounds()
        if landed:
            return self.apply_changes(False, self.order, self.size, landed)
        cdef Py_ssize_t doubtful = self.gather_doubtful()
        if doubtful or self.single:
            self.refreshes += 1
            if self.single:  # float64 may get on where float32 did not
                self.stuck = self.single = False
            if self.refreshes > MOST_REFRESHES:
                self.stuck = True
            return self.recompute(doubtful) or self.restore()
        self.status = CONVERGED if self.gap <= self.tau else STALLED
        return OK

    # Choosing a working set

    cdef inline Py_ssize_t enlist(self, Py_ssize_t count, Py_ssize_t v) noexcept nogil:
        """Add v to the `count` members, if it is not among them, and return their new count."""
        if self.taken[v]:
            return count
        self.members[count] = v
        self.taken[v] = True
        return count + 1

    cdef Py_ssize_t enlist_previous(self, int group, Py_ssize_t count, Py_ssize_t kept, double most) noexcept nogil:
        """The newest of the `kept` previous members."""
        cdef Py_ssize_t i, oldest = kept, found = 0
        while oldest > 0 and found < most:
            oldest -= 1
            found += self.group_of(self.previous[oldest]) == group
        for i in range(oldest, kept):
            if self.group_of(self.previous[i]) == group:
                count = self.enlist(count, self.previous[i])
        return count

    cdef Py_ssize_t enlist_violators(self, int group, Py_ssize_t count, Py_ssize_t room) noexcept nogil:
        """The worst of I_up and of I_low, in turn."""
        cdef Py_ssize_t i, v, half = room // 2
        cdef Leaders raising = Leaders(self.leaders, count=0, room=half, threshold=self.bottom[group])
        cdef Leaders lowering = Leaders(self.leaders + half, count=0, room=half, threshold=-self.top[group])
        cdef double gain
        for i in range(self.active):
            v = self.order[i]
            gain = self.gradient[v] + self.up[v]
            if gain > raising.threshold and not self.taken[v] and self.group_of(v) == group:
                enter(&raising, gain, v)
            gain = -self.gradient[v] - self.down[v]
            if gain > lowering.threshold and not self.taken[v] and self.group_of(v) == group:
                enter(&lowering, gain, v)
        for i in range(half):
            if i < raising.count:
                count = self.enlist(count, raising.entries[i].item)
            if i < lowering.count:
                count = self.enlist(count, lowering.entries[i].item)
        return count

    cdef Py_ssize_t enlist_all(self, int group, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.active):
            if self.group_of(self.order[i]) == group:
                count = self.enlist(count, self.order[i])
        return count

    cdef bint choose_working_set(self) noexcept nogil:
        """Fill `members`, and say whether they are all of the active variables."""
        cdef Py_ssize_t i, v, first, kept = 0, count = 0
        cdef int group
        for i in range(self.ws.size):
            v = self.members[i]
            if v >= 0 and self.is_free(v):
                self.previous[kept] = v
                kept += 1

        cdef Py_ssize_t newcomers = self.active // ACTIVE_PER_NEWCOMER
        cdef Py_ssize_t quota = 2 * kept + max(<Py_ssize_t>LEAST_NEWCOMERS, min(<Py_ssize_t>MOST_NEWCOMERS, newcomers))
        if self.uses_cache():  # then entries are cheap to apply, but dear to gather
            quota = min(quota, LARGEST_SET // 2)
        cdef bint everything = self.active <= min(self.capacity, max(2 * quota, <Py_ssize_t>FEW_VARIABLES))
        quota = min(quota, self.capacity) // self.groups()

        for group in range(self.groups()):
            first = count
            if everything:
                count = self.enlist_all(group, count)
            else:
                count = self.enlist_previous(group, count, kept, KEPT_SHARE * quota)
                count = self.enlist_violators(group, count, first + quota - count)
            while count % WIDEST_VECTOR:
                self.members[count] = -1
                count += 1
            if group == 0:
                self.ws.split = count
        self.ws.size = count
        return everything

    # A round

    cdef inline bint uses_cache(self) noexcept nogil:
        return self.single and self.cache.kernel != NULL

    cdef inline double shifted_gradient(self, Py_ssize_t v) noexcept nogil:
        """Only differences within a group matter, so taking out the group's level saves float32's digits."""
        cdef double level = (self.top[self.group_of(v)] + self.bottom[self.group_of(v)]) / 2
        return self.gradient[v] - level if self.single and isfinite(level) else self.gradient[v]

    cdef void load_members(self) noexcept nogil:
        cdef WorkingSet* ws = &self.ws
        cdef Py_ssize_t i, v
        for i in range(ws.size):
            v = self.members[i]
            if v < 0:
                ws.gradient[i] = ws.coef[i] = ws.low[i] = ws.high[i] = 0
            else:
                ws.gradient[i] = self.shifted_gradient(v)
                ws.coef[i] = self.coef[v]
                ws.low[i] = self.low[v]
                ws.high[i] = self.high[v]
                self.taken[v] = False

    cdef int fill_square(self, bint everything) noexcept nogil:
        cdef const Kernel* kernel = self.kernel(self.single)
        cdef WorkingSet* ws = &self.ws
        cdef Py_ssize_t i, room = ws.size * ws.size * kernel.tiles.itemsize
        if room > self.square_room:
            release(ws.square)
            self.square_room = room if everything else 2 * room  # later sets may be larger
            ws.square = allocate(self.square_room)
            if not ws.square:
                return NO_MEMORY
        self.entries += ws.size * ws.size
        if self.uses_cache():
            self.fit_cache()
            return cached_square(&self.cache, self.members, ws.size, <float*>ws.square)
        for i in range(ws.size):
            self.target_rows[i] = self.rows[max(self.members[i], 0)]  # any row will do for padding
        cdef int code = block(kernel, select(kernel.rows, self.target_rows, ws.size),
                              select(kernel.rows, self.target_rows, ws.size), ws.square, ws.size)
        self.computed_entries += ws.size * ws.size
        if self.ridge:
            for i in range(ws.size):
                (<double*>ws.square)[i * ws.size + i] += self.ridge[max(self.members[i], 0)]
        return code

    cdef int begin_round(self) noexcept nogil:
        cdef bint everything = self.choose_working_set()
        self.load_members()
        cdef int code = self.fill_square(everything)
        if code != OK:
            return code
        self.ws.tau = SINGLE_AIM * self.tau if self.single else self.tau
        self.target = self.ws.tau
        if not everything:
            self.target = max(self.target, ROUND_GAIN * self.gap)
        elif self.single:
            self.target = max(self.target, SINGLE_GAIN * self.gap)
        self.kernel(self.single).tiles.begin_steps(&self.ws)
        self.in_round = True
        self.round_steps = 0
        return OK

    cdef int continue_round(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t steps_each = STEPS_AMONG_SOME if self.active > self.ws.size else STEPS_AMONG_ALL
        cdef Py_ssize_t left = min(self.max_steps - self.steps, steps_each * self.ws.size - self.round_steps)
        cdef Py_ssize_t taken, allowed = min(budget, left, <Py_ssize_t>STEPS_PER_LOOK)
        cdef bint is_watched = self.ridge != NULL and self.size <= self.ws.size
        if is_watched:
            allowed = min(allowed, pieces(self.size, RECORDS_PER_SWEEP))
        cdef StepStatus outcome = self.kernel(self.single).tiles.take_steps(&self.ws, self.target, allowed, &taken)
        self.step_entries += 2.0 * taken * self.ws.size
        self.steps += taken
        self.round_steps += taken
        if outcome == STEPS_UNBOUNDED:
            self.status = BROKE_DOWN
        elif outcome != STEPS_REMAIN or taken == left:
            self.stuck = outcome != STEPS_REMAIN and outcome != STEPS_OPTIMAL
            return self.end_round() or self.record_spread(self.gradient)
        elif is_watched:
            return self.record_spread(<const double*>self.ws.vectors)
        return OK

    cdef int record_spread(self, const double* gradient) noexcept nogil:
        """Its root mean square about its mean, with weights of 1 / ridge. The gradient is an LS-SVM's residual."""
        cdef double total = 0, mean = 0, squares = 0
        cdef Py_ssize_t v
        if not self.ridge:
            return OK
        for v in range(self.size):
            total += 1 / self.ridge[v]
            mean += gradient[v] / self.ridge[v]
        mean /= total
        for v in range(self.size):
            squares += (gradient[v] - mean) ** 2 / (self.ridge[v] * total)
        return self.record(self.steps) or self.record(self.entries + self.step_entries) or self.record(sqrt(squares))

    cdef int end_round(self) noexcept nogil:
        cdef Py_ssize_t i, v, changed = 0
        for i in range(self.ws.size):
            v = self.members[i]
            if v >= 0 and self.ws.coef[i] != self.coef[v]:
                changed = self.note_change(changed, v, self.ws.coef[i] - self.coef[v])
                self.set_coef(v, self.ws.coef[i])
        self.in_round = False
        cdef int code = self.apply_changes(self.single, self.order, self.active, changed)
        if not changed or (self.single and self.steps_went_unseen()):
            self.stuck = True
        return code

    cdef bint steps_went_unseen(self) noexcept nogil:
        """Steps that are too small for float32 move the coefficients, but not the working set's own gradient."""
        cdef const float* own_gradient = <const float*>self.ws.vectors
        cdef Py_ssize_t i, v
        for i in range(self.ws.size):
            v = self.members[i]
            if v >= 0 and self.is_free(v) and fabs(self.shifted_gradient(v) - own_gradient[i]) > self.gap:
                return True
        return False

    # Memory

    cdef void* carve(self, Py_ssize_t* used, Py_ssize_t count, Py_ssize_t itemsize) noexcept nogil:
        """The next part of `memory`, on a cache line."""
        cdef size_t part = <size_t>self.memory + used[0]
        used[0] += pieces(count * itemsize, 64) * 64
        return <void*>part

    cdef Py_ssize_t lay_out(self) noexcept nogil:
        """Point the working arrays into `memory`, and return how many bytes they take."""
        cdef Py_ssize_t used = 0, n = self.size
        cdef Py_ssize_t members = self.capacity + 4 * WIDEST_VECTOR  # with room for the groups' padding
        self.up = <double*>self.carve(&used, n, sizeof(double))
        self.down = <double*>self.carve(&used, n, sizeof(double))
        self.order = <Py_ssize_t*>self.carve(&used, n, sizeof(Py_ssize_t))
        self.taken = <char*>self.carve(&used, n, sizeof(char))
        self.target_rows = <Py_ssize_t*>self.carve(&used, max(n, members), sizeof(Py_ssize_t))
        self.changed_variables = <Py_ssize_t*>self.carve(&used, n, sizeof(Py_ssize_t))
        self.changes = <double*>self.carve(&used, n, sizeof(double))
        self.sums = <double*>self.carve(&used, n, sizeof(double))
        self.snapshots = <Scored*>self.carve(&used, IDLE_DIVISOR * n, sizeof(Scored))  # a geometric series
        self.members = <Py_ssize_t*>self.carve(&used, members, sizeof(Py_ssize_t))
        self.previous = <Py_ssize_t*>self.carve(&used, members, sizeof(Py_ssize_t))
        self.leaders = <Scored*>self.carve(&used, members, sizeof(Scored))
        self.ws.vectors = self.carve(&used, 4 * members, sizeof(double))
        self.ws.gradient = <double*>self.carve(&used, members, sizeof(double))
        self.ws.coef = <double*>self.carve(&used, members, sizeof(double))
        self.ws.low = <double*>self.carve(&used, members, sizeof(double))
        self.ws.high = <double*>self.carve(&used, members, sizeof(double))
        return used

    cdef bint repays_a_cache(self) noexcept nogil:
        if not self.single or self.size <= FEW_VARIABLES:
            return False
        return entry_cost(self.kernel(True)) >= CACHED_COST and not is_linear(self.kernel(True))

    cdef int begin(self) noexcept nogil:
        """Allocate, and move to the start."""
        cdef Py_ssize_t v
        self.capacity = min(self.size, <Py_ssize_t>LARGEST_SET)
        self.memory = <char*>allocate(self.lay_out())
        if not self.memory:
            return NO_MEMORY
        self.lay_out()
        self.started = True
        self.active = self.size
        self.ws.epsilon = self.epsilon
        self.ws.second_order = True
        for v in range(self.size):
            self.order[v] = v
            self.taken[v] = False
        if self.repays_a_cache():
            if open_cache(&self.cache, self.kernel(True), self.rows, self.size, self.cache_bytes):
                return NO_MEMORY
            cover(&self.cache, self.order, self.size)
        return self.move_to_start()

    cdef int move_to_start(self) noexcept nogil:
        cdef Py_ssize_t v, changed = 0
        for v in range(self.size):
            changed = self.note_change(changed, v, self.start[v] - self.coef[v])
            self.set_coef(v, self.start[v])
        return self.apply_changes(self.single, self.order, self.active, changed)

    cdef void free_memory(self) noexcept nogil:
        self.computed_entries += self.cache.computed_entries
        close_cache(&self.cache)
        release(self.memory)
        release(self.ws.square)
        self.memory = self.ws.square = NULL
        self.square_room = 0

    def __dealloc__(self):
        self.free_memory()


include "smo_folds.pxi"
include "smo_pairs.pxi"
