"""Forward Linear Regression: section 5 of Xia, Li and Fei's paper, with the corrections in docs/algorithms.md.

It minimises ‖A x − b‖ by taking, one at a time, the column that lowers the squared error most. Write a for a column and
y for the target b, both with the chosen columns projected out. The paper projects the columns themselves. Here only
the numbers aᵀa and aᵀy are kept, and the matrix is seen only through rows of G = AᵀA.

    for k = 0, 1, ...
        Υ[j] = (aᵀy)[j]² / (aᵀa)[j]                      the drop in squared error, for each candidate j
        swap the candidate with the largest Υ into place k
        R[k, k] = √(aᵀa)[k]
        R[k, j] = (G[k, j] − Σ R[i, k] R[i, j] over i < k) / R[k, k]
        t[k] = (aᵀy)[k] / R[k, k]
        (aᵀa)[j] −= R[k, j]²                             the projection, for each candidate j
        (aᵀy)[j] −= R[k, j] t[k]

Then A = Q R in the order of the places, t = Qᵀb, and back-substitution in R θ = t gives the coefficients θ. The paper's
C and t are ours with row k multiplied by R[k, k]. With several targets, Υ is summed over them.
"""
import numpy as np

from libc.math cimport INFINITY, hypot, sqrt
from libc.string cimport memmove, memset

from lssvm_fast._loops.flr_gram cimport GramRows
from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.blas cimport rotate
from lssvm_fast._loops.runtime.loop cimport CONVERGED, RUNNING, STALLED, Loop
from lssvm_fast._loops.runtime.signals cimport OK, check, check_signals
from lssvm_fast._loops.runtime.vectors cimport add_scaled
from lssvm_fast._loops.tiles.dispatch cimport tiles_for

cdef double UNSCORED = -1  # the Υ of a candidate that is at its floor
cdef double CLEAR_GAIN = 1e-6  # relative; a swap that gains less may be rounding, and could be undone for ever


cdef inline void swap(double* values, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    values[i], values[j] = values[j], values[i]


cdef inline void move_first_to_last(double* values, Py_ssize_t count) noexcept nogil:
    cdef double first = values[0]
    memmove(values, values + 1, (count - 1) * sizeof(double))
    values[count - 1] = first


cdef class ForwardSelection(Loop):
    """Choose up to `limit` terms, given each candidate's aᵀa (`norms`) and aᵀb (`dots`, a row for each target).

    Downdating loses digits, so a candidate whose aᵀa has fallen to its floor can no longer be scored. With `strict`
    the loop then stops as STALLED; otherwise it passes over that candidate. An infinite floor rules one out.
    `forced` terms are taken first. The recorded figure is each term's Υ.
    """
    cdef GramRows gram
    cdef object kept_labels, kept_R, kept_t, kept_others
    cdef Py_ssize_t size, targets, limit
    cdef bint strict
    cdef bint has_lost_one  # some candidate that was not ruled out is at its floor
    cdef const Py_ssize_t* forced
    cdef Py_ssize_t forced_count
    # For each term.
    cdef double* R
    cdef double* t
    cdef Py_ssize_t* origins  # the place that it came from
    cdef Py_ssize_t* swaps_done  # how many of the terms' swaps its row of R has had
    # For each place.
    cdef Py_ssize_t* labels  # the column of A that is there
    cdef double* aTa
    cdef double* aTy  # a row for each target
    cdef double* upsilon
    cdef double* floor

    def __init__(self, GramRows gram not None, norms, dots, floors, Py_ssize_t limit, bint strict, forced=()):
        cdef Py_ssize_t n = gram.size, targets = len(dots)
        limit = min(limit, n)
        self.gram = gram
        self.size = n
        self.targets = targets
        self.limit = limit
        self.strict = strict

        self.kept_labels = np.arange(n)
        self.kept_R = np.empty((limit, n))
        self.kept_t = np.empty((limit, targets))
        forced = np.array(forced, np.intp)
        by_term = np.zeros((2, limit), np.intp)
        by_place = np.empty((3 + targets, n))
        by_place[0] = norms
        by_place[1] = floors
        by_place[3:] = dots
        self.kept_others = forced, by_term, by_place

        self.forced = positions(forced, n)
        self.forced_count = len(forced)
        self.R = doubles(self.kept_R, limit * n)
        self.t = doubles(self.kept_t, limit * targets)
        self.origins = positions(by_term[0], 1)
        self.swaps_done = positions(by_term[1], 1)
        self.labels = positions(self.kept_labels, n)
        self.aTa = doubles(by_place[0], n)
        self.floor = doubles(by_place[1], n)
        self.upsilon = doubles(by_place[2], n)
        self.aTy = doubles(by_place[3:], targets * n)

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        cdef Py_ssize_t place
        cdef int code = OK
        while self.status == RUNNING and code == OK:
            self.score_candidates()
            place = self.choose()
            if self.steps < self.limit and self.strict and self.has_lost_one:
                self.status = STALLED
            elif self.steps == self.limit or place < 0:
                self.status = CONVERGED
            elif budget == 0:
                break
            else:
                code = self.record(self.upsilon[place]) or self.take(place)
                if code == OK and self.steps < self.limit:
                    code = self.gram.offer(self.R, self.steps) or check_signals()
                budget -= 1
        return code

    cdef void score_candidates(self) noexcept nogil:
        """Υ"""
        cdef Py_ssize_t j, target, n = self.size, k = self.steps
        cdef double* upsilon = self.upsilon
        cdef const double* aTa = self.aTa
        cdef const double* floor = self.floor
        cdef const double* aTy
        cdef double drop, unscored = UNSCORED
        memset(upsilon + k, 0, (n - k) * sizeof(double))
        for target in range(self.targets):
            aTy = self.aTy + target * n
            for j in range(k, n):
                upsilon[j] += aTy[j] * aTy[j]
        for j in range(k, n):
            drop = upsilon[j] / aTa[j]
            upsilon[j] = drop if aTa[j] > floor[j] else unscored

    cdef Py_ssize_t best_candidate(self) noexcept nogil:
        """The place with the largest Υ, or -1 if there is none."""
        cdef Py_ssize_t j, best = -1
        cdef const double* upsilon = self.upsilon
        cdef double most = UNSCORED
        cdef bint has_lost_one = False
        for j in range(self.steps, self.size):
            if 0 <= upsilon[j] <= most:  # nearly always, and so well predicted
                continue
            if upsilon[j] > most:
                best = j
                most = upsilon[j]
            elif self.floor[j] < INFINITY:
                has_lost_one = True
        self.has_lost_one = has_lost_one
        return best

    cdef Py_ssize_t choose(self) noexcept nogil:
        """The next forced term, if it can be scored; or else the best."""
        cdef Py_ssize_t j, best = self.best_candidate()
        if self.steps < self.forced_count:
            for j in range(self.steps, self.size):
                if self.labels[j] == self.forced[self.steps] and self.upsilon[j] >= 0:
                    return j
        return best

    cdef void swap_in(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t i, k = self.steps, n = self.size
        self.labels[k], self.labels[place] = self.labels[place], self.labels[k]
        self.origins[k] = place
        swap(self.aTa, k, place)
        swap(self.floor, k, place)
        swap(self.upsilon, k, place)
        for i in range(self.targets):
            swap(self.aTy + i * n, k, place)
        for i in range(self.gram.absorbed, k):  # earlier rows are not read again until `terms`
            swap(self.R + i * n, k, place)
            self.swaps_done[i] = k + 1

    cdef int take(self, Py_ssize_t place) noexcept nogil:
        """Make the candidate at this place term k."""
        cdef Py_ssize_t target, k = self.steps, n = self.size
        cdef Py_ssize_t first = self.gram.absorbed  # the sum's earlier terms are already out of G
        cdef double* R_k = self.R + k * n
        self.swap_in(place)
        cdef double R_kk = sqrt(self.aTa[k])
        cdef int code = self.gram.fetch(k, place, self.labels, self.upsilon, R_k)
        tiles_for(False).eliminate(R_k + k, n - k, self.R + first * n + k, k - first, n, 1 / R_kk)
        memset(R_k, 0, k * sizeof(double))
        R_k[k] = R_kk
        self.swaps_done[k] = k + 1
        for target in range(self.targets):
            self.t[k * self.targets + target] = self.aTy[target * n + k] / R_kk
        self.project(-1)
        self.steps = k + 1
        return code

    cdef void project(self, double sign) noexcept nogil:
        """Take row k of R out of the candidates (sign -1), or put it back (+1)."""
        cdef Py_ssize_t j, target, n = self.size, k = self.steps
        cdef const double* R_k = self.R + k * n
        cdef double* aTa = self.aTa
        for target in range(self.targets):
            add_scaled(sign * self.t[k * self.targets + target], R_k + k, self.aTy + target * n + k, n - k)
        for j in range(k, n):
            aTa[j] += sign * R_k[j] * R_k[j]

    def terms(self):
        """Views of the chosen columns, of R's rows and of t. R's first columns are the terms' upper triangle."""
        cdef Py_ssize_t k, step
        for k in range(self.gram.absorbed):  # rows that the loop no longer reads catch up here, each while in cache
            for step in range(self.swaps_done[k], self.steps):
                swap(self.R + k * self.size, step, self.origins[step])
            self.swaps_done[k] = self.steps
        return self.kept_labels[:self.steps], self.kept_R[:self.steps], self.kept_t[:self.steps]

    cdef void release_first(self) noexcept nogil:
        """Move the first term to the last place, and return it to the candidates."""
        cdef Py_ssize_t k, n = self.size, count = self.steps, label = self.labels[0]
        cdef double length, cosine, sine
        cdef double* diagonal
        memmove(self.labels, self.labels + 1, (count - 1) * sizeof(Py_ssize_t))
        self.labels[count - 1] = label
        move_first_to_last(self.floor, count)
        for k in range(count):
            move_first_to_last(self.R + k * n, count)
        # That left an entry under each of R's diagonal ones. Givens rotations of neighbouring rows clear them.
        for k in range(count - 1):
            diagonal = self.R + k * n + k
            length = hypot(diagonal[0], diagonal[n])
            cosine = diagonal[0] / length
            sine = diagonal[n] / length
            rotate(diagonal, diagonal + n, n - k, cosine, sine)
            rotate(self.t + k * self.targets, self.t + (k + 1) * self.targets, self.targets, cosine, sine)
            diagonal[n] = 0
        self.steps = count - 1
        self.aTa[count - 1] = 0
        for k in range(self.targets):
            self.aTy[k * n + count - 1] = 0
        self.project(1)

    def revisit(self, double least_gain):
        """One round of the second stage, and its number of swaps.

        Each term in turn gives way to the best candidate, if that gains more than `least_gain`.
        """
        cdef Py_ssize_t _visit, place, swaps = 0
        cdef double own_drop
        if self.gram.absorbed:
            raise ValueError("Terms that the Gram matrix has absorbed cannot be revisited.")
        with nogil:
            for _visit in range(self.steps):
                self.release_first()
                self.score_candidates()
                place = self.best_candidate()
                own_drop = self.upsilon[self.steps]
                if place >= 0 and 0 <= own_drop < (self.upsilon[place] - least_gain) * (1 - CLEAR_GAIN):
                    swaps += 1
                    check(self.take(place))
                else:  # its row of R is still in place
                    self.project(-1)
                    self.steps += 1
                check(check_signals())
        return swaps


cdef class BackwardElimination(ForwardSelection):
    """Drop terms from a least-squares fit, one at a time, always the one whose loss costs least.

    With H = G⁻¹, dropping term j raises the squared error by θ[j]² / H[j, j], and changes θ and H just as taking a term
    changes aᵀy and G. So this is the same loop, given H, its diagonal and θ, but it takes the smallest Υ.
    """

    cdef Py_ssize_t best_candidate(self) noexcept nogil:
        cdef Py_ssize_t j, best = -1
        for j in range(self.steps, self.size):
            if self.upsilon[j] >= 0 and (best < 0 or self.upsilon[j] < self.upsilon[best]):
                best = j
        return best
