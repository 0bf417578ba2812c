"""Conjugate gradients, with or without a preconditioner."""
import numpy as np

from libc.math cimport INFINITY, isfinite

from lssvm_fast._loops.operators cimport Operator
from lssvm_fast._loops.runtime cimport (
    BROKE_DOWN, CONVERGED, OK, RUNNING, STALLED, Loop, check_signals, doubles, positions)
from lssvm_fast._loops.vectors cimport add_scaled, dot, weighted_norm


cdef class ConjugateGradient(Loop):
    """Solve A x = b from x = 0 for each row b of `right_sides`, until its residual's norm is at most its goal.

    The rows are separate runs that share each product. Norms weigh squares by `weights`, if given. The recorded
    figure is the largest of the norms times `figure_scales`. The status is BROKE_DOWN if A or the preconditioner
    is not positive definite, and STALLED if the residual has stopped falling.
    """
    cdef Operator matrix, preconditioner
    cdef readonly object solution, norms
    cdef readonly Py_ssize_t products
    cdef object arrays
    cdef Py_ssize_t size, count, active, best_step
    cdef double best
    # One vector or number for each unfinished run, at the front; `row_of` says whose.
    cdef Py_ssize_t* row_of
    cdef double* residual
    cdef double* direction
    cdef double* image
    cdef double* search
    cdef double* energy
    cdef double* length
    # One for each row.
    cdef double* x
    cdef double* norm
    cdef const double* goal
    cdef const double* figure_scale
    cdef const double* weights

    def __init__(self, Operator matrix not None, right_sides, goals, figure_scales, Operator preconditioner=None,
                 weights=None):
        cdef Py_ssize_t n = matrix.size, count = len(right_sides)
        if preconditioner is not None and preconditioner.size != n:
            raise ValueError("The preconditioner and the matrix differ in size.")
        self.matrix, self.preconditioner, self.size, self.count, self.active = matrix, preconditioner, n, count, count
        self.solution, self.norms, self.best = np.zeros((count, n)), np.empty(count), INFINITY
        vectors, numbers, rows = np.zeros((4, count, n)), np.zeros((2, count)), np.arange(count)
        vectors[0] = right_sides
        self.arrays = vectors, numbers, rows, goals, figure_scales, weights
        self.residual = doubles(vectors, 4 * count * n)
        self.direction, self.image = self.residual + count * n, self.residual + 2 * count * n
        self.search = self.residual if preconditioner is None else self.residual + 3 * count * n
        self.energy = doubles(numbers, 2 * count)
        self.length, self.row_of = self.energy + count, positions(rows, count)
        self.x, self.norm = doubles(self.solution, count * n), doubles(self.norms, count)
        self.goal, self.figure_scale = doubles(goals, count), doubles(figure_scales, count)
        if weights is not None:
            self.weights = doubles(weights, n)
        self.retire_finished()

    cdef void retire_finished(self) noexcept nogil:
        cdef Py_ssize_t run, row, i, n = self.size, last
        for run in range(self.active - 1, -1, -1):
            row = self.row_of[run]
            self.norm[row] = weighted_norm(self.residual + run * n, self.weights, n)
            if self.norm[row] <= self.goal[row]:
                self.active = last = self.active - 1
                self.row_of[run], self.energy[run] = self.row_of[last], self.energy[last]
                self.length[run] = self.length[last]
                for i in range(n):
                    self.residual[run * n + i] = self.residual[last * n + i]
                    self.direction[run * n + i] = self.direction[last * n + i]
                    self.image[run * n + i] = self.image[last * n + i]
        if not self.active:
            self.status = CONVERGED

    cdef int turn(self) noexcept nogil:
        """The next search directions."""
        cdef Py_ssize_t run, i, n = self.size
        cdef double energy, overlap, memory
        cdef int code = OK
        if self.preconditioner is not None:
            code = self.preconditioner.apply(self.residual, self.search, self.active)
        for run in range(self.active):
            overlap = energy = dot(self.residual + run * n, self.search + run * n, n)
            if self.preconditioner is not None:  # Polak and Ribière's form bears a float32 preconditioner's noise
                overlap = -self.length[run] * dot(self.image + run * n, self.search + run * n, n)
            if not energy > 0:
                self.status = BROKE_DOWN
            memory = overlap / self.energy[run] if self.steps else 0
            self.energy[run] = energy
            for i in range(run * n, (run + 1) * n):
                self.direction[i] = self.search[i] + memory * self.direction[i]
        return code

    cdef int step(self) noexcept nogil:
        cdef Py_ssize_t run, row, n = self.size
        cdef double figure = 0
        cdef int code = self.matrix.apply(self.direction, self.image, self.active)
        if code != OK:
            return code
        self.products += self.active
        for run in range(self.active):
            self.length[run] = self.energy[run] / dot(self.direction + run * n, self.image + run * n, n)
            if not (self.length[run] > 0 and isfinite(self.length[run])):
                self.status = BROKE_DOWN
                return OK
        for run in range(self.active):
            add_scaled(self.length[run], self.direction + run * n, self.x + self.row_of[run] * n, n)
            add_scaled(-self.length[run], self.image + run * n, self.residual + run * n, n)
        self.steps += 1
        self.retire_finished()
        for row in range(self.count):
            figure = max(figure, self.norm[row] * self.figure_scale[row])
        if figure < self.best:
            self.best, self.best_step = figure, self.steps
        elif self.status == RUNNING and self.steps > 2 * self.best_step + 20 * n + 200:  # plateaus can be long
            self.status = STALLED
        return self.record(figure)

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef int code = OK
        while budget > 0 and self.status == RUNNING and code == OK:
            code = self.turn()
            if code == OK and self.status == RUNNING:
                code = self.step() or check_signals()
            budget -= 1
        return code
