"""The linear kernel's product, X (Zᵀ x), which needs no kernel entries."""
from cython cimport floating

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.runtime.sums cimport Sums, begin_sums, end_sums, parts_for, sums_of
from lssvm_fast._loops.runtime.vectors cimport dot
from lssvm_fast._loops.tiles.interface cimport Rows, pieces, row_at

cdef enum:
    VALUES_PER_TASK = 32768

cdef double DENSE_COST = 8, SPARSE_COST = 24  # multiply-adds of a matrix product that take as long as one value


cdef struct Pass:  # over some rows, which the tasks share out
    Selection selection
    bint single
    Py_ssize_t height  # rows in a task
    const double* x
    Sums w
    double* out


cdef inline double values_in(Selection selection) noexcept nogil:
    cdef const Rows* rows = selection.rows
    if rows.indices:
        return <double>selection.count * rows.starts[rows.count] / max(rows.count, 1)
    return <double>selection.count * rows.features


cdef inline int workers_of(Selection selection) noexcept nogil:
    return workers_for(values_in(selection) * (SPARSE_COST if selection.rows.indices else DENSE_COST))


cdef void add_rows(const Pass* job, const floating* values, Py_ssize_t part) noexcept nogil:
    """w += Σ x[i] · row i"""
    cdef const Rows* rows = job.selection.rows
    cdef double* w = sums_of(&job.w, part)
    cdef Py_ssize_t i, k, row
    cdef double weight
    for i in range(part * job.height, min((part + 1) * job.height, job.selection.count)):
        row = row_at(&job.selection, i)
        weight = job.x[i]
        if rows.indices:
            for k in range(rows.starts[row], rows.starts[row + 1]):
                w[rows.indices[k]] += weight * values[k]
        else:
            for k in range(rows.features):
                w[k] += weight * values[row * rows.features + k]


cdef inline double sparse_dot(const Rows* rows, const floating* values, Py_ssize_t row, const double* w) noexcept nogil:
    """In two running sums, so that each addition need not wait for the last."""
    cdef Py_ssize_t k = rows.starts[row], stop = rows.starts[row + 1]
    cdef double even = 0, odd = 0
    while k + 1 < stop:
        even += values[k] * w[rows.indices[k]]
        odd += values[k + 1] * w[rows.indices[k + 1]]
        k += 2
    if k < stop:
        even += values[k] * w[rows.indices[k]]
    return even + odd


cdef void dot_rows(const Pass* job, const floating* values, Py_ssize_t part) noexcept nogil:
    """out[i] = row i · w"""
    cdef const Rows* rows = job.selection.rows
    cdef Py_ssize_t i, row
    for i in range(part * job.height, min((part + 1) * job.height, job.selection.count)):
        row = row_at(&job.selection, i)
        if rows.indices:
            job.out[i] = sparse_dot(rows, values, row, job.w.result)
        else:
            job.out[i] = dot(values + row * rows.features, job.w.result, rows.features)


cdef int add_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Pass* job = <Pass*>data
    if job.single:
        add_rows(job, <const float*>job.selection.rows.values, part)
    else:
        add_rows(job, <const double*>job.selection.rows.values, part)
    return OK


cdef int dot_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Pass* job = <Pass*>data
    if job.single:
        dot_rows(job, <const float*>job.selection.rows.values, part)
    else:
        dot_rows(job, <const double*>job.selection.rows.values, part)
    return OK


cdef int one_product(bint single, Selection rows, Selection columns, const double* x, double* w,
                     double* out) noexcept nogil:
    cdef int parts = parts_for(values_in(columns), rows.rows.features)
    cdef Pass job
    job.single = single
    job.x = x
    job.out = out
    job.selection = columns
    job.height = pieces(columns.count, parts)
    cdef int code = begin_sums(&job.w, w, rows.rows.features, parts)
    code = code or run_tasks(add_part, &job, parts, workers_of(columns))
    code = end_sums(&job.w, code)

    job.selection = rows
    job.height = 1 + <Py_ssize_t>(rows.count * VALUES_PER_TASK / (values_in(rows) + 1))
    return code or run_tasks(dot_part, &job, pieces(rows.count, job.height), workers_of(rows))


cdef int linear_product(const Tiles* tiles, Selection rows, Selection columns, const double* x, double* out,
                        Py_ssize_t count) noexcept nogil:
    cdef double* w = <double*>allocate(rows.rows.features * sizeof(double))
    cdef Py_ssize_t t
    cdef int code = OK if w else NO_MEMORY
    for t in range(count):
        code = code or one_product(tiles.itemsize == sizeof(float), rows, columns, x + t * columns.count, w,
                                   out + t * rows.count)
    release(w)
    return code
