"""Conjugate gradients: section 3 of Xia, Li and Fei's paper, with a preconditioner M⁻¹ that may be the identity.

    x = 0;  r = b
    repeat
        z = M⁻¹ r
        β = rᵀz / (the last step's rᵀz), or 0 at first
        p = z + β p
        α = rᵀz / pᵀAp
        x = x + α p
        r = r − α Ap
    until ‖r‖ is at most its goal

With a preconditioner, β's numerator is Polak and Ribière's zᵀ(r − last r) = −α zᵀAp. In exact arithmetic that is the
same number, but it bears a float32 preconditioner's noise.
"""
import numpy as np

from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.loop cimport BROKE_DOWN, CONVERGED, RUNNING, STALLED, Loop
from lssvm_fast._loops.runtime.signals cimport OK, check_signals
from lssvm_fast._loops.runtime.vectors cimport add_scaled, dot, weighted_norm
from lssvm_fast._loops.tiles.operators cimport Operator

cdef enum:
    # In floating point, the residual can rest for many times n steps and then fall again. CG has stalled only once
    # it has gone without a new best for as long as that best took, and for this long as well.
    PLATEAU_PER_ROW = 20
    SHORTEST_PLATEAU = 200


cdef class ConjugateGradient(Loop):
    """Solve A x = b for each row b of `right_sides`. The rows are separate runs that share each product with A.

    Norms weigh squares by `weights`, if given. The recorded figure is the largest of the norms times `figure_scales`.
    The status is BROKE_DOWN if A or the preconditioner is not positive definite, and STALLED if the residual has
    stopped falling.
    """
    cdef Operator A, preconditioner
    cdef readonly object solution
    cdef readonly Py_ssize_t products
    cdef object arrays
    cdef Py_ssize_t size, count
    cdef double best_figure
    cdef Py_ssize_t best_step
    cdef const double* weights
    # A vector or a number for each of the `active` runs that are unfinished. `row_of` says which b is theirs.
    cdef Py_ssize_t active
    cdef Py_ssize_t* row_of
    cdef double* r
    cdef double* z
    cdef double* p
    cdef double* Ap
    cdef double* rz
    cdef double* alpha
    # One for each b.
    cdef double* x
    cdef double* norm
    cdef const double* goal
    cdef const double* figure_scale

    def __init__(self, Operator matrix not None, right_sides, goals, figure_scales, Operator preconditioner=None,
                 weights=None):
        cdef Py_ssize_t n = matrix.size, count = len(right_sides)
        if preconditioner is not None and preconditioner.size != n:
            raise ValueError("The preconditioner and the matrix differ in size.")
        self.A = matrix
        self.preconditioner = preconditioner
        self.size = n
        self.count = self.active = count
        self.best_figure = INFINITY
        self.solution = np.zeros((count, n))

        vectors = np.zeros((4, count, n))
        numbers = np.zeros((3, count))
        rows = np.arange(count)
        vectors[0] = right_sides
        self.arrays = vectors, numbers, rows, goals, figure_scales, weights
        self.r = doubles(vectors[0], count * n)
        self.p = doubles(vectors[1], count * n)
        self.Ap = doubles(vectors[2], count * n)
        self.z = self.r if preconditioner is None else doubles(vectors[3], count * n)
        self.rz = doubles(numbers[0], count)
        self.alpha = doubles(numbers[1], count)
        self.norm = doubles(numbers[2], count)
        self.row_of = positions(rows, count)
        self.x = doubles(self.solution, count * n)
        self.goal = doubles(goals, count)
        self.figure_scale = doubles(figure_scales, count)
        self.weights = NULL if weights is None else doubles(weights, n)
        self.retire_finished()

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef int code = OK
        while budget > 0 and self.status == RUNNING and code == OK:
            code = self.choose_directions()
            if code == OK and self.status == RUNNING:
                code = self.step() or check_signals()
            budget -= 1
        return code

    cdef int choose_directions(self) noexcept nogil:
        """z, β and p."""
        cdef Py_ssize_t run, i, n = self.size
        cdef double rz, beta
        cdef int code = OK
        if self.preconditioner is not None:
            code = self.preconditioner.apply(self.r, self.z, self.active)
        for run in range(self.active):
            rz = dot(self.r + run * n, self.z + run * n, n)
            if not rz > 0:
                self.status = BROKE_DOWN
            if self.steps == 0:
                beta = 0
            elif self.preconditioner is None:
                beta = rz / self.rz[run]
            else:
                beta = -self.alpha[run] * dot(self.Ap + run * n, self.z + run * n, n) / self.rz[run]
            self.rz[run] = rz
            for i in range(run * n, (run + 1) * n):
                self.p[i] = self.z[i] + beta * self.p[i]
        return code

    cdef int step(self) noexcept nogil:
        """α, x and r."""
        cdef Py_ssize_t run, n = self.size
        cdef int code = self.A.apply(self.p, self.Ap, self.active)
        if code != OK:
            return code
        self.products += self.active
        for run in range(self.active):
            self.alpha[run] = self.rz[run] / dot(self.p + run * n, self.Ap + run * n, n)
            if not (self.alpha[run] > 0 and isfinite(self.alpha[run])):
                self.status = BROKE_DOWN
                return OK
        for run in range(self.active):
            add_scaled(self.alpha[run], self.p + run * n, self.x + self.row_of[run] * n, n)
            add_scaled(-self.alpha[run], self.Ap + run * n, self.r + run * n, n)
        self.steps += 1
        self.retire_finished()
        return self.record_progress()

    cdef void retire_finished(self) noexcept nogil:
        """Measure each residual. The last active run takes the place of one that has reached its goal."""
        cdef Py_ssize_t run, row
        for run in reversed(range(self.active)):
            row = self.row_of[run]
            self.norm[row] = weighted_norm(self.r + run * self.size, self.weights, self.size)
            if self.norm[row] <= self.goal[row]:
                self.active -= 1
                if run < self.active:
                    self.move_run(self.active, run)
        if not self.active:
            self.status = CONVERGED

    cdef void move_run(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t n = self.size
        self.row_of[target] = self.row_of[source]
        self.rz[target] = self.rz[source]
        self.alpha[target] = self.alpha[source]
        memcpy(self.r + target * n, self.r + source * n, n * sizeof(double))
        memcpy(self.p + target * n, self.p + source * n, n * sizeof(double))
        memcpy(self.Ap + target * n, self.Ap + source * n, n * sizeof(double))

    cdef int record_progress(self) noexcept nogil:
        cdef Py_ssize_t row
        cdef Py_ssize_t longest_plateau = self.best_step + PLATEAU_PER_ROW * self.size + SHORTEST_PLATEAU
        cdef double figure = 0
        for row in range(self.count):
            figure = max(figure, self.norm[row] * self.figure_scale[row])
        if figure < self.best_figure:
            self.best_figure = figure
            self.best_step = self.steps
        elif self.status == RUNNING and self.steps - self.best_step > longest_plateau:
            self.status = STALLED
        return self.record(figure)
