"""Takahashi and Nishi's Algorithm 1 as printed: every variable is a candidate at every step, in float64.

    1. Set α = 0.
    2. If no pair is τ-violating (their condition 6), stop.
    3. Solve the problem exactly on one τ-violating pair, and go to 2.

tiles/smo_steps.pxi takes the steps. Their running gradient gathers rounding, so step 2 believes only a fresh one.
"""
import numpy as np

from libc.math cimport INFINITY

from lssvm_fast._loops.runtime.arrays cimport aligned_empty, doubles
from lssvm_fast._loops.runtime.loop cimport BROKE_DOWN, CONVERGED, RUNNING, STALLED, Loop
from lssvm_fast._loops.runtime.signals cimport OK, check_signals
from lssvm_fast._loops.runtime.vectors cimport add_scaled
from lssvm_fast._loops.smo_conditions cimport MOST_REFRESHES, Optimality, optimality
from lssvm_fast._loops.tiles.dispatch cimport tiles_for
from lssvm_fast._loops.tiles.interface cimport (
    STEPS_OPTIMAL, STEPS_REMAIN, STEPS_UNBOUNDED, WIDEST_VECTOR, Step, StepStatus, WorkingSet, pieces)

cdef enum:
    LOG_SIZE = 1024  # steps between looks at Ctrl-C


cdef class PaperSMO(Loop):
    """A programme of one group that starts from 0, on the kernel matrix K.

    It records the gap after each step; if `traced`, the Step's other four numbers come before that.
    """
    cdef WorkingSet ws
    cdef Step[LOG_SIZE] log
    cdef object arrays, coef
    cdef const double* linear
    cdef Py_ssize_t size, max_steps
    cdef bint traced, stuck
    cdef int refreshes
    cdef readonly double gap, bias

    def __init__(self, K, programme, double tau, Py_ssize_t max_steps, bint second_order, bint traced):
        cdef Py_ssize_t n = len(K), padded = pieces(n, WIDEST_VECTOR) * WIDEST_VECTOR
        square = aligned_empty(padded * padded, False).reshape(padded, padded)
        square[:n, :n] = K
        square[:n, n:] = square[n:] = 0
        if programme.ridge is not None:
            square[np.diag_indices(n)] += programme.ridge
        linear, low, high, gradient, self.coef = np.zeros((5, padded))
        linear[:n] = programme.linear
        low[:n] = programme.low
        high[:n] = programme.high
        vectors = aligned_empty(4 * padded, False)
        self.arrays = square, linear, vectors

        self.size = n
        self.max_steps = max_steps
        self.traced = traced
        self.linear = doubles(linear, padded)
        self.ws.size = self.ws.split = padded
        self.ws.square = doubles(square, padded * padded)
        self.ws.vectors = doubles(vectors, 4 * padded)
        self.ws.gradient = doubles(gradient, padded)
        self.ws.coef = doubles(self.coef, padded)
        self.ws.low = doubles(low, padded)
        self.ws.high = doubles(high, padded)
        self.ws.tau = tau
        self.ws.second_order = second_order
        self.ws.log = &self.log[0]
        self.judge()

    @property
    def solution(self):
        return self.coef[:self.size].copy()

    cdef void judge(self) noexcept nogil:
        """Step 2, with gradient = linear − K β."""
        cdef WorkingSet* ws = &self.ws
        cdef Py_ssize_t v
        for v in range(self.size):
            ws.gradient[v] = self.linear[v]
        for v in range(self.size):
            if ws.coef[v] != 0:
                add_scaled(-ws.coef[v], <double*>ws.square + v * ws.size, ws.gradient, self.size)
        cdef Optimality found = optimality(ws.gradient, ws.coef, ws.low, ws.high, 0, 0, self.size)
        self.gap = found.gap
        self.bias = found.bias
        self.refreshes += 1
        if self.gap == INFINITY:
            self.status = BROKE_DOWN
        elif self.gap <= ws.tau:
            self.status = CONVERGED
        elif self.stuck or self.steps == self.max_steps or self.refreshes > MOST_REFRESHES:
            self.status = STALLED
        else:
            tiles_for(False).begin_steps(ws)

    cdef int record_step(self, Step step) noexcept nogil:
        cdef int code = OK
        if self.traced:
            code = self.record(step.i) or self.record(step.j) or self.record(step.length) or self.record(step.drop)
        return code or self.record(step.gap)

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t allowed, taken, k
        cdef StepStatus outcome
        cdef int code = OK
        while self.status == RUNNING and code == OK and budget > 0:
            allowed = min(budget, self.max_steps - self.steps, <Py_ssize_t>LOG_SIZE)
            outcome = tiles_for(False).take_steps(&self.ws, self.ws.tau, allowed, &taken)
            self.steps += taken
            budget -= taken
            for k in range(taken):
                code = code or self.record_step(self.log[k])
            if outcome == STEPS_UNBOUNDED:
                self.status = BROKE_DOWN
            elif outcome != STEPS_REMAIN or self.steps == self.max_steps:
                self.stuck = outcome != STEPS_OPTIMAL
                self.judge()
            code = code or check_signals()
        return code
