"""Telling rows apart, whether they are stored as dense or as sparse."""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport address, positions
from lssvm_fast._loops.runtime.pool cimport keep_subnormals, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.runtime.table cimport Table, sign, table_of

cnp.import_array()

cdef double ROW_COST = 1000  # multiply-adds of a matrix product that take as long as sorting one row


cdef inline uint64_t hash_entry(double value, uint64_t column) noexcept nogil:
    """SplitMix64's mixing, of the value's bits moved by a multiple of its column. A zero of either sign gives 0."""
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    bits += (column + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return (bits ^ (bits >> 31)) * (value != 0)


cdef uint64_t hash_row(const Table* X, Py_ssize_t row, uint64_t first_column) noexcept nogil:
    cdef uint64_t total = 0
    cdef int64_t k
    if X.indices:
        for k in range(X.starts[row], X.starts[row + 1]):
            total += hash_entry(X.values[k], first_column + X.indices[k])
    else:
        for k in range(X.features):
            total += hash_entry(X.values[row * X.features + k], first_column + k)
    return total


def row_hashes(shape, values, structure, Py_ssize_t first_column):
    """The sum of the hashes of each row's entries. Its columns are numbered from `first_column`."""
    cdef Py_ssize_t row, count = shape[0]
    cdef Table X = table_of(shape, values, structure)
    hashes = np.empty(count, np.uint64)
    cdef uint64_t* out = <uint64_t*>address(hashes, cnp.NPY_UINT64, count)
    with nogil:
        for row in range(count):
            out[row] = hash_row(&X, row, first_column)
    return hashes


cdef int compare_sparse(const Table* X, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t i = X.starts[a], j = X.starts[b], column_a, column_b
    cdef double difference = 0
    while difference == 0 and (i < X.starts[a + 1] or j < X.starts[b + 1]):
        column_a = X.indices[i] if i < X.starts[a + 1] else X.features
        column_b = X.indices[j] if j < X.starts[b + 1] else X.features
        if column_a <= column_b:
            difference += X.values[i]
            i += 1
        if column_b <= column_a:
            difference -= X.values[j]
            j += 1
    return sign(difference)


cdef inline int compare(const Table* X, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """By the first column in which rows a and b differ."""
    cdef Py_ssize_t k
    if X.indices:
        return compare_sparse(X, a, b)
    for k in range(X.features):
        if X.values[a * X.features + k] != X.values[b * X.features + k]:
            return sign(X.values[a * X.features + k] - X.values[b * X.features + k])
    return 0


cdef Py_ssize_t merge_distinct(const Table* X, Py_ssize_t* rows, Py_ssize_t left_end, Py_ssize_t half,
                               Py_ssize_t right_end, Py_ssize_t* spare) noexcept nogil:
    """Merge the sorted rows[:left_end] and rows[half:right_end], keeping one of equal rows. Return their count."""
    cdef Py_ssize_t i = 0, j = half, kept = 0
    cdef int order
    while i < left_end or j < right_end:
        if i < left_end and j < right_end:
            order = compare(X, rows[i], rows[j])
        else:
            order = -1 if i < left_end else 1
        spare[kept] = rows[i] if order <= 0 else rows[j]
        kept += 1
        i += order <= 0
        j += order >= 0
    for i in range(kept):
        rows[i] = spare[i]
    return kept


cdef Py_ssize_t sort_distinct(const Table* X, Py_ssize_t* rows, Py_ssize_t count, Py_ssize_t* spare) noexcept nogil:
    """A merge sort. It returns how many rows are left."""
    if count < 2:
        return count
    cdef Py_ssize_t half = count // 2
    cdef Py_ssize_t left_end = sort_distinct(X, rows, half, spare)
    cdef Py_ssize_t right_end = half + sort_distinct(X, rows + half, count - half, spare)
    return merge_distinct(X, rows, left_end, half, right_end, spare)


cdef struct Sorting:  # Each worker sorts a part. Then neighbouring runs are merged, until one is left
    Table X
    Py_ssize_t* rows
    Py_ssize_t* spare
    Py_ssize_t count, height  # rows in all, and in a part
    Py_ssize_t span  # parts in a run
    Py_ssize_t* kept  # rows, of the run that begins at each part


cdef int sort_part(void* data, Py_ssize_t part, int worker) noexcept nogil:
    cdef const Sorting* job = <Sorting*>data
    cdef Py_ssize_t top = part * job.height
    keep_subnormals()
    job.kept[part] = sort_distinct(&job.X, job.rows + top, min(job.height, job.count - top), job.spare + top)
    return OK


cdef int merge_runs(void* data, Py_ssize_t pair, int worker) noexcept nogil:
    cdef const Sorting* job = <Sorting*>data
    cdef Py_ssize_t part = 2 * pair * job.span, top = part * job.height, half = job.span * job.height
    cdef Py_ssize_t right_end = half + job.kept[part + job.span]
    keep_subnormals()
    job.kept[part] = merge_distinct(&job.X, job.rows + top, job.kept[part], half, right_end, job.spare + top)
    return OK


def distinct_rows(shape, values, structure=None):
    """The first place of each distinct row, in dictionary order."""
    cdef Sorting job
    job.X = table_of(shape, values, structure)
    job.count = shape[0]
    cdef int workers = workers_for(ROW_COST * job.count)
    job.height = job.count // workers + 1
    cdef Py_ssize_t parts = (job.count + job.height - 1) // job.height
    rows, spare, kept = np.arange(job.count), np.zeros(job.count, np.intp), np.zeros(parts + 1, np.intp)
    job.rows = positions(rows, job.count)
    job.spare = positions(spare, job.count)
    job.kept = positions(kept, 1)
    job.span = 1
    with nogil:
        check(run_tasks(sort_part, &job, parts, workers))
        while job.span < parts:
            check(run_tasks(merge_runs, &job, (parts + job.span - 1) // (2 * job.span), workers))
            job.span *= 2
    return rows[:kept[0]]
