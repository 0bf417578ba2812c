"""Aligned memory, and checked pointers into NumPy's arrays."""
import numpy as np

cimport numpy as cnp
from libc.stdlib cimport free, malloc

from lssvm_fast._loops.runtime.system cimport advise_huge_pages, trim_heap

cnp.import_array()

cdef enum:
    CACHE_LINE = 64
    PAGE = 4096
    HUGE_PAGES_FROM = 1 << 22  # NumPy's own threshold


cdef inline char* aligned(char* address, size_t alignment) noexcept nogil:
    """The first multiple of the alignment that lies past the address."""
    return address + alignment - <size_t>address % alignment


cdef void* allocate(size_t size) noexcept nogil:
    """Memory that starts on a cache line and has one to spare, or NULL. Hand it back by `release`.

    posix_memalign would not reuse the blocks that it had freed, and the process would grow.
    """
    cdef char* block = <char*>malloc(size + 2 * CACHE_LINE + sizeof(void*))
    if not block:
        return NULL
    if size >= HUGE_PAGES_FROM:
        advise_huge_pages(aligned(block, PAGE), size - PAGE)
    cdef void** memory = <void**>aligned(block + sizeof(void*), CACHE_LINE)
    (memory - 1)[0] = block  # for `release`
    return memory


cdef void release(void* memory) noexcept nogil:
    if memory:
        free((<void**>memory - 1)[0])


def return_freed_memory():
    """To the system. The C library keeps freed blocks of up to 32 MB, and they count as the process's."""
    trim_heap()


cdef object aligned_empty(Py_ssize_t size, bint single):
    """An array that starts on a cache line."""
    cdef cnp.ndarray memory = np.empty(size + CACHE_LINE // sizeof(float), np.float32 if single else np.float64)
    cdef size_t past_a_line = <size_t>cnp.PyArray_DATA(memory) % CACHE_LINE
    cdef Py_ssize_t skip = (CACHE_LINE - past_a_line) % CACHE_LINE // cnp.PyArray_ITEMSIZE(memory)
    return memory[skip:skip + size]


cdef void* address(object array, int type_number, Py_ssize_t size) except NULL:
    """Every array enters C here, so a wrong type, layout or size is an exception and never a stray access."""
    cdef cnp.ndarray checked = <cnp.ndarray?>array
    if not (cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(checked), type_number) and cnp.PyArray_ISCARRAY_RO(checked)):
        raise ValueError(f"Expected a C-contiguous array of {cnp.PyArray_DescrFromType(type_number)}.")
    if cnp.PyArray_SIZE(checked) != size:
        raise ValueError(f"Expected {size} values, not {cnp.PyArray_SIZE(checked)}.")
    return cnp.PyArray_DATA(checked)


cdef double* doubles(object array, Py_ssize_t size) except NULL:
    return <double*>address(array, cnp.NPY_DOUBLE, size)


cdef Py_ssize_t* positions(object array, Py_ssize_t limit) except NULL:
    """Indices, each of which must be below `limit`."""
    cdef Py_ssize_t i, count = len(array)
    cdef Py_ssize_t* index = <Py_ssize_t*>address(array, cnp.NPY_INTP, count)
    for i in range(count):
        if not 0 <= index[i] < limit:
            raise ValueError(f"Index {index[i]} is outside 0 to {limit - 1}.")
    return index
