"""The one-vs-one vote, from sums[class, place, row] in the layout of `_svm/pairs.py`.

The pair of classes i < j decides by sums[i, j − 1] + sums[j, i] + its intercept, which is positive for class i.
"""
import numpy as np

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check

cdef enum:
    ROWS_PER_TASK = 64

cdef double DECISION_COST = 40  # multiply-adds of a matrix product that take as long as one decision


cdef struct Vote:
    const double* sums
    const double* intercepts
    const double* errors  # of each line of the sums, or NULL
    Py_ssize_t classes, rows
    double least  # a pair's first class wins with more than this
    double* tallies  # two for each class and row


cdef inline void tally_pair(const Vote* job, Py_ssize_t i, Py_ssize_t j, double intercept, Py_ssize_t top,
                            Py_ssize_t bottom) noexcept nogil:
    """Wins, and then summed decisions. With `errors`: wins that are sure, and then losses that are."""
    cdef Py_ssize_t r, line_i = i * (job.classes - 1) + j - 1, line_j = j * (job.classes - 1) + i
    cdef const double* from_i = job.sums + line_i * job.rows
    cdef const double* from_j = job.sums + line_j * job.rows
    cdef double* of_i = job.tallies + 2 * i * job.rows
    cdef double* of_j = job.tallies + 2 * j * job.rows
    cdef double decision, won, lost, margin
    if job.errors:
        margin = job.errors[line_i] + job.errors[line_j]
        for r in range(top, bottom):
            decision = from_i[r] + from_j[r] + intercept
            won = 1.0 if decision > margin else 0.0
            lost = 1.0 if decision < -margin else 0.0
            of_i[r] += won
            of_j[r] += lost
            of_i[job.rows + r] += lost
            of_j[job.rows + r] += won
    else:
        for r in range(top, bottom):
            decision = from_i[r] + from_j[r] + intercept
            won = 1.0 if decision > job.least else 0.0
            of_i[r] += won
            of_j[r] += 1 - won
            of_i[job.rows + r] += decision
            of_j[job.rows + r] -= decision


cdef int tally_rows(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Vote* job = <Vote*>data
    cdef Py_ssize_t i, j, pair = 0, top = index * ROWS_PER_TASK
    for i in range(job.classes):
        for j in range(i + 1, job.classes):
            tally_pair(job, i, j, job.intercepts[pair], top, min(top + ROWS_PER_TASK, job.rows))
            pair += 1
    return OK


cdef object tally(sums, intercepts, errors, double least):
    cdef Py_ssize_t classes = sums.shape[0], rows = sums.shape[2], lines = classes * (classes - 1)
    sums, intercepts = np.ascontiguousarray(sums), np.ascontiguousarray(intercepts, np.float64)
    tallies = np.zeros((classes, 2, rows))
    cdef Vote job = Vote(doubles(sums, lines * rows), doubles(intercepts, lines // 2), NULL, classes, rows, least,
                         doubles(tallies, tallies.size))
    if errors is not None:
        job.errors = doubles(errors, lines)
    with nogil:
        check(run_tasks(tally_rows, &job, (rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK,
                        workers_for(DECISION_COST * lines / 2 * rows)))
    return tallies[:, 0], tallies[:, 1]


def count_votes(sums, intercepts, bint with_confidence):
    """A line for each class: its wins, moved by less than a third of a vote if `with_confidence`.

    These are scikit-learn's rules. In its scores an exact 0 goes to the first class, and in its plain vote it does not.
    """
    votes, confidence = tally(sums, intercepts, None, -5e-324 if with_confidence else 0)  # the number just below 0
    return votes + confidence / (3 * (np.abs(confidence) + 1)) if with_confidence else votes


def has_sure_winner(sums, intercepts, errors):
    """For each row, whether one class wins the vote outright, even if each line of the sums is off by its error."""
    wins, losses = tally(sums, intercepts, errors, 0)
    most_possible = len(sums) - 1 - losses
    return (most_possible >= wins.max(axis=0)).sum(axis=0) == 1
