"""The one-vs-one vote, from sums[class, place, row] in the layout of `_svm/pairs.py`.

The pair of classes i < j decides by sums[i, j − 1] + sums[j, i] + its intercept, which is positive for class i.
"""
import numpy as np

from libc.float cimport DBL_MIN

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.runtime.sums cimport Sums, begin_sums, end_sums, parts_for, sums_of

cdef enum:
    ROWS_PER_TASK = 256

cdef double DECISION_COST = 40  # multiply-adds of a matrix product that take as long as one decision


cdef struct Vote:
    const double* sums
    const double* intercepts
    const double* errors  # of each line of the sums, or NULL
    Py_ssize_t classes, rows
    double least  # a pair's first class wins with more than this
    Sums tallies  # two for each class and row. The pairs are dealt out, by their first class, to parts with their own


cdef inline void tally_pair(const Vote* job, Py_ssize_t i, Py_ssize_t j, double* tallies, Py_ssize_t top,
                            Py_ssize_t bottom) noexcept nogil:
    """Wins, and then summed decisions. With `errors`: wins that are sure, and then losses that are."""
    cdef Py_ssize_t r, rows = job.rows, line_i = i * (job.classes - 1) + j - 1, line_j = j * (job.classes - 1) + i
    cdef double intercept = job.intercepts[line_i - i * (i + 1) // 2], least = job.least
    cdef const double* from_i = job.sums + line_i * rows + top
    cdef const double* from_j = job.sums + line_j * rows + top
    cdef double* of_i = tallies + 2 * i * rows + top
    cdef double* of_j = tallies + 2 * j * rows + top
    cdef double decisions[ROWS_PER_TASK]
    cdef double margin
    cdef Py_ssize_t count = bottom - top
    for r in range(count):  # compilers vectorise several short loops, but not one that writes to four arrays
        decisions[r] = from_i[r] + from_j[r] + intercept
    if job.errors:
        margin = job.errors[line_i] + job.errors[line_j]
        for r in range(count):
            of_i[r] += 1.0 if decisions[r] > margin else 0.0
            of_j[rows + r] += 1.0 if decisions[r] > margin else 0.0
        for r in range(count):
            of_j[r] += 1.0 if decisions[r] < -margin else 0.0
            of_i[rows + r] += 1.0 if decisions[r] < -margin else 0.0
    else:
        for r in range(count):
            of_i[r] += 1.0 if decisions[r] > least else 0.0
            of_j[r] += 0.0 if decisions[r] > least else 1.0
        for r in range(count):
            of_i[rows + r] += decisions[r]
            of_j[rows + r] -= decisions[r]


cdef int tally_rows(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Vote* job = <Vote*>data
    cdef Py_ssize_t i, j, parts = job.tallies.workers, part = index % parts, top = index // parts * ROWS_PER_TASK
    for i in range(job.classes):
        if i % parts == part:
            for j in range(i + 1, job.classes):
                tally_pair(job, i, j, sums_of(&job.tallies, part), top, min(top + ROWS_PER_TASK, job.rows))
    return OK


cdef object tally(sums, intercepts, errors, double least):
    """Each class's two tallies, as `tally_pair` gives them."""
    cdef Py_ssize_t classes = sums.shape[0], rows = sums.shape[2], lines = classes * (classes - 1)
    sums, intercepts = np.ascontiguousarray(sums), np.ascontiguousarray(intercepts, np.float64)
    tallies = np.empty((classes, 2, rows))
    cdef Vote job
    job.sums = doubles(sums, lines * rows)
    job.intercepts = doubles(intercepts, lines // 2)
    job.errors = NULL if errors is None else doubles(errors, lines)
    job.classes = classes
    job.rows = rows
    job.least = least
    cdef int code, parts = parts_for(sums.size, tallies.size)
    cdef double* result = doubles(tallies, tallies.size)
    with nogil:
        code = begin_sums(&job.tallies, result, 2 * classes * rows, parts)
        code = code or run_tasks(tally_rows, &job, parts * ((rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK),
                                 workers_for(DECISION_COST * lines / 2 * rows))
        check(end_sums(&job.tallies, code))
    return tallies[:, 0], tallies[:, 1]


def count_votes(sums, intercepts, bint with_confidence):
    """A line for each class: its wins, moved by less than a third of a vote if `with_confidence`.

    These are scikit-learn's rules. In its scores an exact 0 goes to the first class, and in its plain vote it does not.
    """
    votes, confidence = tally(sums, intercepts, None, -DBL_MIN if with_confidence else 0)  # tasks have no subnormals
    return votes + confidence / (3 * (np.abs(confidence) + 1)) if with_confidence else votes


def has_sure_winner(sums, intercepts, errors):
    """For each row, whether one class wins the vote outright, even if each line of the sums is off by its error."""
    wins, losses = tally(sums, intercepts, errors, 0)
    most_possible = len(sums) - 1 - losses
    return (most_possible >= wins.max(axis=0)).sum(axis=0) == 1
