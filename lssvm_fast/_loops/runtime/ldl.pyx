"""LAPACK's symmetric indefinite factorisation, in pieces, so that Ctrl-C is seen between them."""
import numpy as np

from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, release
from lssvm_fast._loops.runtime.blas cimport blas_int, ldl_columns, ldl_solve
from lssvm_fast._loops.runtime.signals cimport check, check_signals

cdef enum:
    COLUMNS = 64  # factored at once, as in dsytrf
    LEAST_VECTORS = 32  # solved at once, so that the factor is not read for too few

cdef double OPERATIONS_PER_PIECE = 4e9  # multiply-adds: a fraction of a second on one core


cdef class LDL:
    """The inverse of a symmetric array, which becomes its factor. Raises LinAlgError if that is singular."""
    cdef readonly Py_ssize_t size
    cdef object array
    cdef double* factor
    cdef blas_int* pivots

    def __init__(self, array):
        cdef Py_ssize_t n = len(array), first = 0, done = 1
        self.size = n
        self.array = array
        self.factor = doubles(array, n * n)
        self.pivots = <blas_int*>allocate(n * sizeof(blas_int))
        if not self.pivots:
            raise MemoryError()
        room = np.empty(n * COLUMNS)
        cdef double* work = doubles(room, n * COLUMNS)
        with nogil:
            while first < n and done:
                done = ldl_columns(self.factor, n, first, COLUMNS, self.pivots, work)
                first += done
                check(check_signals())
        if not done:
            raise np.linalg.LinAlgError("The matrix is singular.")

    def __dealloc__(self):
        release(self.pivots)

    def __call__(self, vectors):
        """Solve for each row."""
        cdef Py_ssize_t n = self.size, count = len(vectors), first = 0
        cdef Py_ssize_t piece = max(<Py_ssize_t>LEAST_VECTORS, <Py_ssize_t>(OPERATIONS_PER_PIECE / n / n))
        solutions = np.array(vectors, np.float64, order="C")
        room = np.empty(n)
        cdef double* x = doubles(solutions, count * n)
        cdef double* work = doubles(room, n)
        with nogil:
            while first < count:
                ldl_solve(self.factor, n, self.pivots, x + first * n, min(piece, count - first), work)
                first += piece
                check(check_signals())
        return solutions
