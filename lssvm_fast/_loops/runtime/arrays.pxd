cdef void* allocate(size_t size) noexcept nogil
cdef void release(void* memory) noexcept nogil
cdef object aligned_empty(Py_ssize_t size, bint single)
cdef void* address(object array, int type_number, Py_ssize_t size) except NULL
cdef double* doubles(object array, Py_ssize_t size) except NULL
cdef Py_ssize_t* positions(object array, Py_ssize_t limit) except NULL
