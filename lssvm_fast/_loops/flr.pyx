"""Forward Linear Regression: choose, one at a time, the column that lowers the squared error most.

For each candidate a, with the chosen columns projected out, the loop keeps aᵀa and aᵀr and downdates them. It sees
the matrix only through rows of the Gram matrix AᵀA. Chosen term k leaves row k of R and of t, where A = QR, t = Qᵀb.
"""
import numpy as np

from libc.math cimport INFINITY, hypot, sqrt
from libc.string cimport memcpy, memset

from lssvm_fast._loops.blas cimport add_combination, rotate
from lssvm_fast._loops.interface cimport PANEL, panels_for, rows_in
from lssvm_fast._loops.panels cimport Panels, Triangle, add_outer, entry_at, product, tile_at
from lssvm_fast._loops.runtime cimport (
    CONVERGED, OK, RUNNING, STALLED, Loop, check, check_signals, doubles, positions)
from lssvm_fast._loops.vectors cimport add_scaled


cdef class GramRows:
    cdef Py_ssize_t size

    cdef int fetch(self, Py_ssize_t column, const double* scores, double* out) noexcept nogil:
        return OK

    cdef Py_ssize_t absorbed(self) noexcept nogil:
        """How many rows of R the fetched rows are already free of."""
        return 0

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        return OK


cdef class StoredGram(GramRows):
    """A whole Gram matrix. With `absorb`, chosen terms are taken out of it 64 at a time, as one matrix product."""
    cdef Triangle gram
    cdef Panels batch
    cdef Py_ssize_t done

    def __init__(self, Triangle gram not None, bint absorb):
        self.gram, self.size = gram, gram.size
        self.batch = Panels(self.size, PANEL) if absorb else None
        gram.check_fit(Panels(0, 0), self.size)
        if absorb:
            self.batch.array.fill(0)

    cdef int fetch(self, Py_ssize_t column, const double* scores, double* out) noexcept nogil:
        cdef Py_ssize_t i, panel
        for i in range(column // PANEL * PANEL):
            out[i] = entry_at(&self.gram.layout, column, i)
        for panel in range(column // PANEL, panels_for(self.size)):
            memcpy(out + panel * PANEL, <double*>tile_at(&self.gram.layout, panel, 0) + column * PANEL,
                   rows_in(self.size, panel) * sizeof(double))
        return OK

    cdef Py_ssize_t absorbed(self) noexcept nogil:
        return self.done

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t panel, k
        if self.batch is None or count - self.done < PANEL:
            return OK
        for panel in range(panels_for(self.size)):
            for k in range(PANEL):
                memcpy(<double*>tile_at(&self.batch.layout, panel, 0) + k * PANEL,
                       rows + (self.done + k) * self.size + panel * PANEL, rows_in(self.size, panel) * sizeof(double))
        self.done += PANEL
        return add_outer(&self.gram.layout, &self.batch.layout, True)


cdef class LazyGram(GramRows):
    """Rows of AᵀA on demand, from the panels of Aᵀ. A pass over A also computes those of the likeliest next picks."""
    cdef Panels columns
    cdef object arrays
    cdef Py_ssize_t batch, slots, next_slot
    cdef Py_ssize_t* slot_of  # 1 + where a column's row is kept, or 0
    cdef Py_ssize_t* owner
    cdef double* kept
    cdef double* gathered
    cdef readonly Py_ssize_t passes

    def __init__(self, Panels columns not None, Py_ssize_t batch, Py_ssize_t batches):
        self.columns, self.size, self.batch, self.slots = columns, columns.layout.rows, batch, batch * batches
        self.arrays = (np.zeros(self.size + 1, np.intp), np.full(self.slots, self.size, np.intp),
                       np.empty((self.slots, self.size)), np.empty((batch, columns.layout.columns)))
        self.slot_of, self.owner = positions(self.arrays[0], 1), positions(self.arrays[1], self.size + 1)
        self.kept = doubles(self.arrays[2], self.slots * self.size)
        self.gathered = doubles(self.arrays[3], batch * columns.layout.columns)

    cdef int fetch(self, Py_ssize_t column, const double* scores, double* out) noexcept nogil:
        cdef Py_ssize_t depth = self.columns.layout.columns, count = 0, guess = column, slot, i
        cdef int code = OK
        if not self.slot_of[column]:
            while count < self.batch and guess >= 0:
                slot = self.next_slot + count
                self.slot_of[self.owner[slot]] = 0
                self.slot_of[guess], self.owner[slot] = slot + 1, guess
                for i in range(depth):
                    self.gathered[count * depth + i] = entry_at(&self.columns.layout, guess, i)
                count, guess = count + 1, -1
                for i in range(self.size):
                    if scores[i] >= 0 and not self.slot_of[i] and (guess < 0 or scores[i] > scores[guess]):
                        guess = i
            code = product(&self.columns.layout, self.gathered, self.kept + self.next_slot * self.size, count, False)
            self.next_slot = (self.next_slot + self.batch) % self.slots
            self.passes += 1
        memcpy(out, self.kept + (self.slot_of[column] - 1) * self.size, self.size * sizeof(double))
        return code


cdef class ForwardSelection(Loop):
    """Choose up to `limit` terms, given each candidate's aᵀa (`norms`) and aᵀb (`dots`, a row for each target).

    Downdating loses digits, so a candidate whose aᵀa has fallen to its floor can no longer be scored. With `strict`
    the loop then stops as STALLED; otherwise it passes over that candidate. `forced` terms are taken first.
    The recorded figure is each term's drop in squared error.
    """
    cdef GramRows gram
    cdef readonly object order, rows, projections
    cdef object arrays
    cdef Py_ssize_t size, targets, limit, forced
    cdef bint strict, doubtful
    cdef Py_ssize_t* chosen
    cdef double* R
    cdef double* t
    cdef double* norm
    cdef double* dots
    cdef double* floor  # infinite once chosen
    cdef const double* first_floor
    cdef double* scores

    def __init__(self, GramRows gram not None, norms, dots, floors, Py_ssize_t limit, bint strict, forced=()):
        cdef Py_ssize_t n = gram.size
        self.gram, self.size, self.targets, self.strict = gram, n, len(dots), strict
        self.limit, self.forced = min(limit, n), len(forced)
        self.order, self.rows = np.zeros(self.limit, np.intp), np.empty((self.limit, n))
        self.order[:self.forced] = forced
        self.projections = np.empty((self.limit, self.targets))
        self.arrays = np.array(norms), np.array(dots, order="C"), np.array(floors), np.empty(n), floors
        self.norm, self.dots = doubles(self.arrays[0], n), doubles(self.arrays[1], self.targets * n)
        self.floor, self.scores = doubles(self.arrays[2], n), doubles(self.arrays[3], n)
        self.first_floor, self.chosen = doubles(floors, n), positions(self.order, n)
        self.R, self.t = doubles(self.rows, self.limit * n), doubles(self.projections, self.limit * self.targets)

    cdef Py_ssize_t best_candidate(self) noexcept nogil:
        """The one selection rule: the largest (aᵀr)² / aᵀa, summed over the targets. -1 if there is none."""
        cdef Py_ssize_t i, target, best = -1, n = self.size
        cdef double* scores = self.scores
        cdef double most = -1
        memset(scores, 0, n * sizeof(double))
        for target in range(self.targets):
            for i in range(n):
                scores[i] += self.dots[target * n + i] * self.dots[target * n + i]
        self.doubtful = False
        for i in range(n):
            scores[i] = scores[i] / self.norm[i] if self.norm[i] > self.floor[i] else -1
        for i in range(n):
            if scores[i] > most:
                best, most = i, scores[i]
            self.doubtful |= (scores[i] < 0) & (self.floor[i] < INFINITY)
        return best

    cdef void downdate(self, double sign) noexcept nogil:
        """Take row `steps` of R out of the candidates (sign -1), or put it back (+1)."""
        cdef Py_ssize_t i, target, n = self.size
        cdef const double* row = self.R + self.steps * n
        for target in range(self.targets):
            add_scaled(sign * self.t[self.steps * self.targets + target], row, self.dots + target * n, n)
        for i in range(n):
            self.norm[i] += sign * row[i] * row[i]

    cdef int take(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t i, target, k = self.steps, n = self.size, first = self.gram.absorbed()
        cdef double* row = self.R + k * n
        cdef double length = sqrt(self.norm[column]), inverse = 1 / length
        cdef int code = self.gram.fetch(column, self.scores, row)
        add_combination(-1, self.R + first * n, k - first, n, self.R + first * n + column, n, row)
        for i in range(n):
            row[i] *= inverse
        for i in range(k):
            row[self.chosen[i]] = 0
        row[column] = length
        for target in range(self.targets):
            self.t[k * self.targets + target] = self.dots[target * n + column] * inverse
        self.downdate(-1)
        self.chosen[k], self.floor[column], self.steps = column, INFINITY, k + 1
        return code

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t column
        cdef int code = OK
        while self.status == RUNNING and code == OK:
            column = self.best_candidate()
            if self.steps < self.forced and self.scores[self.chosen[self.steps]] >= 0:
                column = self.chosen[self.steps]
            if self.steps < self.limit and self.strict and self.doubtful:
                self.status = STALLED
            elif self.steps == self.limit or column < 0:
                self.status = CONVERGED
            elif budget == 0:
                break
            else:
                code = (self.record(self.scores[column]) or self.take(column) or self.gram.offer(self.R, self.steps)
                        or check_signals())
                budget -= 1
        return code

    cdef Py_ssize_t release_first(self) noexcept nogil:
        """Rotate the first term to the last place, and return it to the candidates."""
        cdef Py_ssize_t k, column, n = self.size, released = self.chosen[0]
        cdef double length, cosine, sine
        for k in range(self.steps - 1):
            self.chosen[k] = column = self.chosen[k + 1]
            length = hypot(self.R[k * n + column], self.R[(k + 1) * n + column])
            cosine, sine = self.R[k * n + column] / length, self.R[(k + 1) * n + column] / length
            rotate(self.R + k * n, self.R + (k + 1) * n, n, cosine, sine)
            rotate(self.t + k * self.targets, self.t + (k + 1) * self.targets, self.targets, cosine, sine)
        self.steps -= 1
        self.downdate(1)
        self.floor[released] = self.first_floor[released]
        self.norm[released] = self.R[self.steps * n + released] * self.R[self.steps * n + released]
        return released

    def revisit(self, double least_gain):
        """One round of the second stage: swap each term for the best candidate, if that gains more than
        `least_gain`. Return the number of swaps."""
        cdef Py_ssize_t _visit, released, column, swaps = 0
        cdef double own
        if self.gram.absorbed():
            raise ValueError("Terms that the Gram matrix has absorbed cannot be revisited.")
        with nogil:
            for _visit in range(self.steps):
                released = self.release_first()
                column, own = self.best_candidate(), self.scores[released]
                if column >= 0 and own >= 0 and self.scores[column] > own * (1 + 1e-6) + least_gain:
                    swaps += 1
                    check(self.take(column))
                else:  # its row of R is still in place
                    self.downdate(-1)
                    self.chosen[self.steps], self.floor[released] = released, INFINITY
                    self.steps += 1
                check(check_signals())
        return swaps
