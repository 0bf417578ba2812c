"""Telling rows apart, whether they are stored as dense or as sparse."""
import numpy as np

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport address, positions
from lssvm_fast._loops.runtime.table cimport Table, sign, table_of

cnp.import_array()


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


cdef Py_ssize_t sort_distinct(const Table* X, Py_ssize_t* rows, Py_ssize_t count, Py_ssize_t* spare) noexcept nogil:
    """A merge sort that keeps one of any equal rows. It returns how many are left."""
    if count < 2:
        return count
    cdef Py_ssize_t half = count // 2, i = 0, j = half, kept = 0
    cdef Py_ssize_t left_end = sort_distinct(X, rows, half, spare)
    cdef Py_ssize_t right_end = half + sort_distinct(X, rows + half, count - half, spare)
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


def distinct_rows(shape, values, structure=None):
    """One place of each distinct row, in dictionary order."""
    cdef Py_ssize_t count = shape[0]
    cdef Table X = table_of(shape, values, structure)
    rows, spare = np.arange(count), np.zeros(count, np.intp)
    cdef Py_ssize_t* row = positions(rows, count)
    cdef Py_ssize_t* room = positions(spare, count)
    with nogil:
        count = sort_distinct(&X, row, count, room)
    return rows[:count]
