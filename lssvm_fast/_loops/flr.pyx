"""Forward Linear Regression: choose, one at a time, the column that lowers the squared error most.

For each candidate a, with the chosen columns projected out, the loop keeps aᵀa and aᵀr and downdates them. It sees
the matrix only through rows of the Gram matrix AᵀA. As in the paper, term k is swapped into place k. It leaves row k
of R and of t, where A = QR in the order of the places, and t = Qᵀb.
"""
import numpy as np

from libc.math cimport INFINITY, hypot, sqrt
from libc.string cimport memmove, memset

from lssvm_fast._loops.blas cimport rotate
from lssvm_fast._loops.gram cimport GramRows
from lssvm_fast._loops.runtime cimport (
    CONVERGED, OK, RUNNING, STALLED, Loop, check, check_signals, doubles, positions, tiles_for)
from lssvm_fast._loops.vectors cimport add_scaled


cdef inline void cycle(double* values, Py_ssize_t count) noexcept nogil:
    cdef double first = values[0]
    memmove(values, values + 1, (count - 1) * sizeof(double))
    values[count - 1] = first


cdef class ForwardSelection(Loop):
    """Choose up to `limit` terms, given each candidate's aᵀa (`norms`) and aᵀb (`dots`, a row for each target).

    Downdating loses digits, so a candidate whose aᵀa has fallen to its floor can no longer be scored. With `strict`
    the loop then stops as STALLED; otherwise it passes over that candidate. An infinite floor rules one out.
    `forced` terms are taken first. The recorded figure is each term's drop in squared error.
    """
    cdef GramRows gram
    cdef object arrays
    cdef Py_ssize_t size, targets, limit, forced_count
    cdef bint strict, doubtful
    cdef const Py_ssize_t* forced
    cdef Py_ssize_t* origins  # the place that each term came from
    cdef Py_ssize_t* swaps_done  # for each row of R, how many of the terms' swaps it has had
    cdef double* R
    cdef double* t
    # By place.
    cdef Py_ssize_t* labels
    cdef double* norm
    cdef double* floor
    cdef double* scores
    cdef double* dots

    def __init__(self, GramRows gram not None, norms, dots, floors, Py_ssize_t limit, bint strict, forced=()):
        cdef Py_ssize_t n = gram.size
        self.gram, self.size, self.targets, self.strict = gram, n, len(dots), strict
        self.limit = limit = min(limit, n)
        labels, counts, forced = np.arange(n), np.zeros(2 * limit, np.intp), np.array(forced, np.intp)
        rows, projections, state = np.empty((limit, n)), np.empty((limit, self.targets)), np.empty((3 + len(dots), n))
        state[0], state[1], state[3:] = norms, floors, dots
        self.arrays = labels, rows, projections, counts, state, forced
        self.labels, self.forced, self.forced_count = positions(labels, n), positions(forced, n), len(forced)
        self.origins, self.norm = positions(counts, 1), doubles(state, state.size)
        self.swaps_done, self.floor, self.scores = self.origins + limit, self.norm + n, self.norm + 2 * n
        self.dots, self.R, self.t = self.norm + 3 * n, doubles(rows, rows.size), doubles(projections, projections.size)

    def terms(self):
        """Views of the chosen columns, of R's rows and of t. R's first columns are the terms' upper triangle."""
        cdef Py_ssize_t k, step
        cdef double* row
        for k in range(self.gram.absorbed):  # rows that the loop no longer reads catch up here, each while in cache
            row = self.R + k * self.size
            for step in range(self.swaps_done[k], self.steps):
                row[step], row[self.origins[step]] = row[self.origins[step]], row[step]
            self.swaps_done[k] = self.steps
        return self.arrays[0][:self.steps], self.arrays[1][:self.steps], self.arrays[2][:self.steps]

    cdef Py_ssize_t best_candidate(self) noexcept nogil:
        """The one selection rule: the largest (aᵀr)² / aᵀa, summed over the targets. -1 if there is none."""
        cdef Py_ssize_t i, target, best = -1, n = self.size, first = self.steps
        cdef double* scores = self.scores
        cdef const double* norm = self.norm
        cdef const double* floor = self.floor
        cdef const double* dots
        cdef double most = -1, ratio
        cdef bint doubtful = False
        memset(scores + first, 0, (n - first) * sizeof(double))
        for target in range(self.targets):
            dots = self.dots + target * n
            for i in range(first, n):
                scores[i] += dots[i] * dots[i]
        for i in range(first, n):
            ratio = scores[i] / norm[i]
            scores[i] = ratio if norm[i] > floor[i] else -1
        for i in range(first, n):
            if not 0 <= scores[i] <= most:  # seldom true, and so well predicted
                if scores[i] > most:
                    best, most = i, scores[i]
                else:
                    doubtful |= floor[i] < INFINITY
        self.doubtful = doubtful
        return best

    cdef void downdate(self, double sign) noexcept nogil:
        """Take row `steps` of R out of the candidates (sign -1), or put it back (+1)."""
        cdef Py_ssize_t i, target, n = self.size, k = self.steps
        cdef const double* row = self.R + k * n
        cdef double* norm = self.norm
        for target in range(self.targets):
            add_scaled(sign * self.t[k * self.targets + target], row + k, self.dots + target * n + k, n - k)
        for i in range(k, n):
            norm[i] += sign * row[i] * row[i]

    cdef int take(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t i, k = self.steps, n = self.size, first = self.gram.absorbed
        cdef double* row
        self.labels[k], self.labels[place], self.origins[k] = self.labels[place], self.labels[k], place
        for i in range(3 + self.targets):
            row = self.norm + i * n
            row[k], row[place] = row[place], row[k]
        for i in range(first, k):
            row = self.R + i * n
            row[k], row[place], self.swaps_done[i] = row[place], row[k], k + 1
        cdef double length = sqrt(self.norm[k])
        row = self.R + k * n
        cdef int code = self.gram.fetch(k, place, self.labels, self.scores, row)
        tiles_for(False).eliminate(row + k, n - k, self.R + first * n + k, k - first, n, 1 / length)
        memset(row, 0, k * sizeof(double))
        row[k], self.swaps_done[k] = length, k + 1
        for i in range(self.targets):
            self.t[k * self.targets + i] = self.dots[i * n + k] / length
        self.downdate(-1)
        self.steps = k + 1
        return code

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t place, i
        cdef int code = OK
        while self.status == RUNNING and code == OK:
            place = self.best_candidate()
            for i in range(self.steps, self.size if self.steps < self.forced_count else 0):
                if self.labels[i] == self.forced[self.steps] and self.scores[i] >= 0:
                    place = i
            if self.steps < self.limit and self.strict and self.doubtful:
                self.status = STALLED
            elif self.steps == self.limit or place < 0:
                self.status = CONVERGED
            elif budget == 0:
                break
            else:
                code = self.record(self.scores[place]) or self.take(place)
                if code == OK and self.steps < self.limit:
                    code = self.gram.offer(self.R, self.steps) or check_signals()
                budget -= 1
        return code

    cdef void release_first(self) noexcept nogil:
        """Rotate the first term to the last place, and return it to the candidates."""
        cdef Py_ssize_t k, n = self.size, count = self.steps, label = self.labels[0]
        cdef double length, cosine, sine
        cdef double* upper
        memmove(self.labels, self.labels + 1, (count - 1) * sizeof(Py_ssize_t))
        self.labels[count - 1] = label
        cycle(self.floor, count)
        for k in range(count):
            cycle(self.R + k * n, count)
        for k in range(count - 1):
            upper = self.R + k * n + k
            length = hypot(upper[0], upper[n])
            cosine, sine = upper[0] / length, upper[n] / length
            rotate(upper, upper + n, n - k, cosine, sine)
            rotate(self.t + k * self.targets, self.t + (k + 1) * self.targets, self.targets, cosine, sine)
            upper[n] = 0
        self.steps = count - 1
        self.norm[count - 1] = 0
        for k in range(self.targets):
            self.dots[k * n + count - 1] = 0
        self.downdate(1)

    def revisit(self, double least_gain):
        """One round of the second stage: swap each term for the best candidate, if that gains more than
        `least_gain`. Return the number of swaps."""
        cdef Py_ssize_t _visit, place, swaps = 0
        if self.gram.absorbed:
            raise ValueError("Terms that the Gram matrix has absorbed cannot be revisited.")
        with nogil:
            for _visit in range(self.steps):
                self.release_first()
                place = self.best_candidate()
                if place >= 0 and 0 <= self.scores[self.steps] < (self.scores[place] - least_gain) * (1 - 1e-6):
                    swaps += 1
                    check(self.take(place))
                else:  # its row of R is still in place
                    self.downdate(-1)
                    self.steps += 1
                check(check_signals())
        return swaps
