"""FLR on a small matrix, where the drivers in Python would take longer than the arithmetic.

flr.pyx has the equations and the names. Here each term is taken out of the columns themselves, as in the paper, by a
reflection. That is slower for each entry, but it loses no digits, and so needs no stages and no polishing.
"""
import numpy as np

from libc.math cimport sqrt

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.blas cimport reflect
from lssvm_fast._loops.runtime.vectors cimport add_scaled, dot

cdef double TRUSTED_SHARE = 1e-6  # of a candidate's aᵀa when it was last measured: below, it is measured again


cdef struct Work:
    Py_ssize_t rows, columns, targets
    double* lines  # each column, by place, and then each target. After k terms, their first k entries are R's and t's
    Py_ssize_t* labels
    # For each place.
    double* aTa
    double* measured
    double* floor
    double* aTy  # the targets of a place lie together
    double* scratch


cdef inline double* line(const Work* work, Py_ssize_t place) noexcept nogil:
    return work.lines + place * work.rows


cdef inline void swap(double* first, double* second, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        first[i], second[i] = second[i], first[i]


cdef void measure(Work* work, Py_ssize_t j, Py_ssize_t k) noexcept nogil:
    """aᵀa and aᵀy of the candidate at place j, after k terms."""
    cdef Py_ssize_t target, left = work.rows - k
    cdef const double* a = line(work, j) + k
    work.aTa[j] = work.measured[j] = dot(a, a, left)
    for target in range(work.targets):
        work.aTy[j * work.targets + target] = dot(a, line(work, work.columns + target) + k, left)


cdef Py_ssize_t best_candidate(Work* work, Py_ssize_t k) noexcept nogil:
    """The place with the largest Υ; or -1 if any candidate is at its floor."""
    cdef Py_ssize_t j, best = k
    cdef double drop, most = -1
    for j in range(k, work.columns):
        if work.aTa[j] < TRUSTED_SHARE * work.measured[j]:
            measure(work, j, k)
        if not work.aTa[j] > work.floor[j]:
            return -1
        drop = dot(work.aTy + j * work.targets, work.aTy + j * work.targets, work.targets) / work.aTa[j]
        if drop > most:
            best = j
            most = drop
    return best


cdef void take(Work* work, Py_ssize_t place, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t j, target
    cdef double R_kj
    work.labels[k], work.labels[place] = work.labels[place], work.labels[k]
    swap(line(work, k), line(work, place), work.rows)
    work.floor[place] = work.floor[k]
    measure(work, place, k)
    reflect(line(work, k) + k, work.columns + work.targets - k, work.rows - k, work.rows, work.scratch)
    for j in range(k + 1, work.columns):
        R_kj = line(work, j)[k]
        work.aTa[j] -= R_kj * R_kj
        for target in range(work.targets):
            work.aTy[j * work.targets + target] -= R_kj * line(work, work.columns + target)[k]


cdef void finish_target(Work* work, Py_ssize_t target, Py_ssize_t terms, double* x, double* errors) noexcept nogil:
    """Add its squared error after each term to `errors`, and solve R θ = t."""
    cdef double* t = line(work, work.columns + target)
    cdef double theta, error = dot(t + terms, t + terms, work.rows - terms)
    cdef Py_ssize_t k
    for k in reversed(range(terms)):
        errors[k] += error
        error += t[k] * t[k]
    for k in reversed(range(terms)):
        theta = t[k] / line(work, k)[k]
        x[work.labels[k] * work.targets + target] = theta
        add_scaled(-theta, line(work, k), t, k)


def small_regression(A, b, Py_ssize_t terms, double least_share, double least_square, double most_square):
    """(x, order, history), with b's columns as targets. None leaves the matrix to the general code.

    That is where a line's squared length is out of range, or a candidate's falls to `least_share` of that.
    """
    cdef Work work
    work.rows, work.columns = A.shape
    work.targets = b.size // work.rows
    if not 0 < terms <= min(work.rows, work.columns):
        raise ValueError("The matrix has no room for so many terms.")
    cdef Py_ssize_t i, j, k, place, lines = work.columns + work.targets
    cdef const double* matrix = doubles(A, work.rows * work.columns)
    cdef const double* sides = doubles(b, work.rows * work.targets)
    cdef Py_ssize_t size = lines * (work.rows + 4) + work.columns * work.targets
    memory, labels = np.empty(size), np.arange(work.columns)
    work.labels = positions(labels, work.columns)
    work.lines = doubles(memory, size)
    work.aTa = line(&work, lines)
    work.measured = work.aTa + lines
    work.floor = work.measured + lines
    work.scratch = work.floor + lines
    work.aTy = work.scratch + lines

    for i in range(work.rows):
        for j in range(work.columns):
            line(&work, j)[i] = matrix[i * work.columns + j]
        for j in range(work.targets):
            line(&work, work.columns + j)[i] = sides[i * work.targets + j]
    for j in range(lines):
        work.floor[j] = dot(line(&work, j), line(&work, j), work.rows)
        if not least_square < work.floor[j] < most_square:
            return None
        work.floor[j] *= least_share
    for j in range(work.columns):
        measure(&work, j, 0)

    for k in range(terms):
        place = best_candidate(&work, k)
        if place < 0:
            return None
        take(&work, place, k)

    x, history = np.zeros((work.columns, *b.shape[1:])), np.zeros(terms)
    cdef double* errors = doubles(history, terms)
    for j in range(work.targets):
        finish_target(&work, j, terms, doubles(x, work.columns * work.targets), errors)
    for k in range(terms):
        errors[k] = sqrt(errors[k])
    return x, labels[:terms], history
