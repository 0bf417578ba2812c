"""The weighted mean and variance of each column. A constant column's variance is exactly 0."""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from lssvm_fast._loops.runtime.arrays cimport address, doubles, positions
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.runtime.sums cimport Sums, begin_sums, end_sums, parts_for, sums_of

cnp.import_array()

cdef double VALUE_COST = 8  # multiply-adds of a matrix product that take as long as one value


cdef struct Deviations:
    const double* values
    Py_ssize_t rows, columns, height
    const double* shares
    const double* centre
    bint squared
    Sums sums


cdef int add_deviations(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Deviations* job = <Deviations*>data
    cdef double* sums = sums_of(&job.sums, part)
    cdef const double* row
    cdef const double* centre = job.centre
    cdef Py_ssize_t i, k
    cdef double share
    for i in range(part * job.height, min((part + 1) * job.height, job.rows)):
        row = job.values + i * job.columns
        share = job.shares[i]
        if job.squared:
            for k in range(job.columns):
                sums[k] += share * (row[k] - centre[k]) * (row[k] - centre[k])
        else:
            for k in range(job.columns):
                sums[k] += share * (row[k] - centre[k])
    return OK


cdef object mean_deviations(X, shares, centre, bint squared):
    cdef Deviations job
    job.rows, job.columns = X.shape
    cdef int parts = parts_for(X.size, job.columns)
    job.values = doubles(X, X.size)
    job.height = (job.rows + parts - 1) // parts
    job.shares = doubles(shares, job.rows)
    job.centre = doubles(centre, job.columns)
    job.squared = squared
    result = np.empty(job.columns)
    cdef double* means = doubles(result, job.columns)
    cdef int code
    with nogil:
        code = begin_sums(&job.sums, means, job.columns, parts)
        code = code or run_tasks(add_deviations, &job, parts, workers_for(VALUE_COST * job.rows * job.columns))
        check(end_sums(&job.sums, code))
    return result


cdef object shares_of(Py_ssize_t rows, weights):
    if not rows:
        raise ValueError("There are no rows to measure.")
    if weights is not None:
        return weights / weights.sum()
    shares = np.empty(rows)
    shares.fill(1.0 / rows)
    return shares


def column_moments(X, weights):
    shares = shares_of(len(X), weights)
    heaviest = X[shares.argmax()]  # measured from a row, a constant stays exact; a light one could be far from the mean
    means = mean_deviations(X, shares, heaviest, False)
    means += heaviest
    return means, mean_deviations(X, shares, means, True)


def safe_centre(X, Py_ssize_t step, scale, double widest):
    """Each column's mean over every `step`-th row.

    But a mean that a huge value has dragged away would take the other rows' digits when it is subtracted. So where the
    deviation times `scale` is not below `widest`, it is the point of the column's range that lies nearest to 0.
    """
    cdef Py_ssize_t i, k, columns = X.shape[1], rows = (len(X) + step - 1) // step
    found = np.zeros((2, columns))
    cdef const double* first = doubles(X, X.size)
    cdef const double* scales = doubles(scale, columns)
    cdef double* mean = doubles(found, 2 * columns)  # at first, both are measured from the first row
    cdef double* squares = mean + columns
    cdef double offset, least, most
    for i in range(rows):
        for k in range(columns):
            offset = first[i * step * columns + k] - first[k]
            mean[k] += offset
            squares[k] += offset * offset
    for k in range(columns):
        mean[k] /= rows
        if (squares[k] / rows - mean[k] * mean[k]) * scales[k] * scales[k] < widest * widest:
            mean[k] += first[k]
        else:
            least = most = first[k]
            for i in range(rows):
                least = min(least, first[i * step * columns + k])
                most = max(most, first[i * step * columns + k])
            mean[k] = min(max(least, 0.0), most)  # which makes no value larger
    return found[0]


cdef struct Column:
    double first  # its stored value in the heaviest row, from which the others are measured
    double share, mean, variance  # of its stored values; then of all
    Py_ssize_t stored


def sparse_column_moments(shape, values, structure, weights):
    """`structure` is (indices, row starts) of canonical CSR."""
    cdef Py_ssize_t rows = shape[0], features = shape[1], place, i, k
    shares, table = shares_of(rows, weights), np.zeros((features, sizeof(Column) // sizeof(double)))
    cdef const int64_t* starts = <int64_t*>address(structure[1], cnp.NPY_INT64, rows + 1)
    cdef const int32_t* indices = <int32_t*>address(structure[0], cnp.NPY_INT32, starts[rows])
    cdef const double* value = doubles(values, starts[rows])
    cdef const double* share = doubles(shares, rows)
    cdef Column* columns = <Column*>doubles(table, table.size)
    cdef Column* column
    cdef double zeros
    by_weight = np.argsort(-shares, kind="stable")
    cdef const Py_ssize_t* order = positions(by_weight, rows)
    with nogil:
        for place in range(rows):
            i = order[place]
            for k in range(starts[i], starts[i + 1]):
                column = columns + indices[k]
                if not column.stored:
                    column.first = value[k]
                column.stored += 1
                column.share += share[i]
                column.mean += share[i] * (value[k] - column.first)
        for k in range(features):
            column = columns + k
            if column.stored == rows:  # the shares' own sum is 1 only to rounding
                column.share = 1
            zeros = max(1 - column.share, 0.0)
            column.mean += column.share * column.first
            column.variance = zeros * column.mean * column.mean
        for i in range(rows):
            for k in range(starts[i], starts[i + 1]):
                column = columns + indices[k]
                column.variance += share[i] * (value[k] - column.mean) * (value[k] - column.mean)
    return table[:, 2].copy(), table[:, 3].copy()
