"""The two kinds of stored matrix. Python sees rows and columns; only compiled code sees the panels.

`single` means float32 entries. Vectors, which are the rows of an array, are always float64.
"""
import numpy as np

cimport numpy as cnp

from lssvm_fast._loops.runtime.arrays cimport aligned_empty, allocate, doubles, release
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, check
from lssvm_fast._loops.tiles.batches cimport MANY_VECTORS, product, read_array
from lssvm_fast._loops.tiles.dispatch cimport tiles_for
from lssvm_fast._loops.tiles.gram cimport add_gram
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for
from lssvm_fast._loops.tiles.panels cimport (
    add_outer, add_to_diagonal, clear, copy_tiles, entry_at, squared_norms)

cnp.import_array()

PANEL_ROWS = PANEL
BATCH_VECTORS = MANY_VECTORS


cdef class Matrix:
    """A rectangular matrix, at first unset."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, bint single=False):
        cdef Py_ssize_t width = max(1, panels_for(columns)), panels = panels_for(rows)
        self.single = single
        # array[p, column, r] is the entry in row 64 p + r.
        self.array = aligned_empty(panels * width * TILE, single).reshape(panels, width * PANEL, PANEL)
        self.layout = Layout(tiles_for(single), <char*>cnp.PyArray_DATA(self.array), rows, columns, width)

    @staticmethod
    def from_array(array, bint single=False):
        cdef Matrix matrix = Matrix(array.shape[0], array.shape[1], single)
        cdef bint by_columns = array.flags.f_contiguous and not single
        array = np.ascontiguousarray(array.T if by_columns else array, np.float64)
        cdef const double* values = doubles(array, array.size)
        with nogil:
            check(read_array(values, &matrix.layout, by_columns))
        return matrix

    def set_block(self, Py_ssize_t top, Py_ssize_t left, block):
        """Rows from `top`, a multiple of 64, and their columns from `left` to the last.

        The block must end at a multiple of 64 too, or at the last row.
        """
        rows, columns = block.shape
        if top % PANEL or left + columns != self.layout.columns or (rows % PANEL and top + rows != self.layout.rows):
            raise ValueError("The block does not suit this place in the matrix.")
        cdef Py_ssize_t whole = rows // PANEL
        panels = self.array[top // PANEL:panels_for(top + rows), left:]
        panels[:, columns:] = 0
        panels[:whole, :columns] = block[:whole * PANEL].reshape(whole, PANEL, columns).transpose(0, 2, 1)
        panels[whole:] = 0
        panels[whole:, :columns, :rows % PANEL] = block[whole * PANEL:].T

    def to_array(self):
        rows, columns = self.shape
        return self.array[:, :columns].transpose(0, 2, 1).reshape(len(self.array) * PANEL, columns)[:rows]

    def rows(self, index, Py_ssize_t left=0):
        """An array of these rows, from column `left` on."""
        return self.array[index // PANEL, left:self.layout.columns, index % PANEL]

    def widened(self, Py_ssize_t columns):
        """A copy with so many columns, of which the new ones are unset."""
        cdef Matrix wider = Matrix(self.layout.rows, columns, self.single)
        if columns < self.layout.columns:
            raise ValueError("The matrix has more columns already.")
        with nogil:
            check(copy_tiles(&self.layout, &wider.layout))
        return wider

    @property
    def shape(self):
        return self.layout.rows, self.layout.columns

    @property
    def nbytes(self):
        return self.array.nbytes

    def squared_norms(self, Py_ssize_t left=0):
        """Of each row, from column `left` on."""
        norms = np.zeros(len(self.array) * PANEL)
        cdef double* out = doubles(norms, len(norms))
        with nogil:
            check(squared_norms(&self.layout, max(left, 0), out))
        return norms[:self.layout.rows]

    def product(self, vectors, bint transposed=False):
        """The matrix, or its transpose, times each vector."""
        vectors = np.ascontiguousarray(vectors)
        cdef Py_ssize_t count = len(vectors)
        cdef Py_ssize_t inputs = self.layout.rows if transposed else self.layout.columns
        cdef Py_ssize_t outputs = self.layout.columns if transposed else self.layout.rows
        result = np.empty((count, outputs))
        cdef const double* x = doubles(vectors, count * inputs)
        cdef double* out = doubles(result, count * outputs)
        with nogil:
            check(product(&self.layout, x, out, count, transposed))
        return result


cdef class SymmetricMatrix(Operator):
    """The tiles on and below the diagonal, at first unset. A Cholesky factor takes their place."""

    def __init__(self, Py_ssize_t size, bint single=False):
        cdef Py_ssize_t panels = panels_for(size)
        self.size = size
        self.single = single
        self.array = aligned_empty(panels * (panels + 1) // 2 * TILE, single)
        self.layout = Layout(tiles_for(single), <char*>cnp.PyArray_DATA(self.array), size, size, 0)

    @staticmethod
    def bytes_for(size, bint single=False):
        panels = -(-size // PANEL)  # in Python's integers, since it may be asked about any size
        return panels * (panels + 1) // 2 * TILE * (sizeof(float) if single else sizeof(double))

    @staticmethod
    def zeros(size, single=False):
        cdef SymmetricMatrix matrix = SymmetricMatrix(size, single)
        with nogil:
            check(clear(&matrix.layout))
        return matrix

    @staticmethod
    def from_array(array):
        matrix = SymmetricMatrix.zeros(len(array))
        matrix.set_rows(0, array)
        return matrix

    def __reduce__(self):  # Dask's workers send their sums
        return SymmetricMatrix, (self.size, self.single), self.array

    def __setstate__(self, array):
        self.array[:] = array

    @property
    def nbytes(self):
        return self.array.nbytes

    def copy(self, bint single=False):
        """With `single`, rounded to float32."""
        cdef SymmetricMatrix copy = SymmetricMatrix(self.size, single or self.single)
        with nogil:
            check(copy_tiles(&self.layout, &copy.layout))
        return copy

    cdef object panel(self, Py_ssize_t top):
        """A view of up to 64 rows from `top`, as far as the end of their diagonal tile."""
        cdef Py_ssize_t index = top // PANEL, first = index * (index + 1) // 2 * TILE
        return self.array[first:first + (index + 1) * TILE].reshape(-1, PANEL).T[:self.size - top, :self.size]

    def set_rows(self, Py_ssize_t top, block):
        """Rows from `top`, a multiple of 64, of a matrix of zeros. The block ends at its last row's diagonal."""
        for first in range(0, len(block), PANEL):
            panel = self.panel(top + first)
            panel[:] = block[first:first + PANEL, :panel.shape[1]]

    def to_array(self, out=None):
        """Both triangles."""
        if out is None:
            out = np.empty((self.size, self.size), self.array.dtype)
        for top in range(0, self.size, PANEL):
            panel = self.panel(top)
            rows, columns = slice(top, top + panel.shape[0]), slice(panel.shape[1])
            out[columns, rows] = panel.T
            out[rows, columns] = panel
        return out

    def is_finite(self):
        return bool(np.isfinite(self.array.min()) and np.isfinite(self.array.max()))

    def diagonal(self):
        values = np.empty(self.size)
        cdef double* value = doubles(values, self.size)
        cdef Py_ssize_t i
        for i in range(self.size):
            value[i] = entry_at(&self.layout, i, i)
        return values

    def add_diagonal(self, values):
        cdef const double* value = doubles(values, self.size)
        cdef Py_ssize_t i
        for i in range(self.size):
            add_to_diagonal(&self.layout, i, value[i])

    def scale(self, double factor):
        self.array *= factor

    def add(self, SymmetricMatrix other not None):
        if other.size != self.size:
            raise ValueError("The matrices differ in size.")
        self.array += other.array

    def add_outer(self, Matrix factor not None, bint subtract=False, bint upper=False):
        """Add or subtract factor · factorᵀ. `upper` says that the factor is upper triangular."""
        self.check_fit(factor, factor.layout.rows)
        with nogil:
            check(add_outer(&self.layout, &factor.layout, subtract, 0, upper))

    def add_gram(self, Matrix factor not None, row_scale):
        """Add factorᵀ · diag(row_scale)² · factor."""
        self.check_fit(factor, factor.layout.columns)
        cdef const double* scale = doubles(row_scale, factor.layout.rows)
        with nogil:
            check(add_gram(&self.layout, &factor.layout, scale))

    cdef int check_fit(self, Matrix other, Py_ssize_t size) except -1:
        if size != self.size or other.single != self.single:
            raise ValueError("The matrices differ in size or precision.")
        return 0

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        return product(&self.layout, x, out, count, False)


cdef class OuterProduct(Operator):
    """factor · factorᵀ, which is never formed."""
    cdef Matrix factor

    def __init__(self, Matrix factor not None):
        self.size = factor.layout.rows
        self.factor = factor

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef double* reduced = <double*>allocate(count * self.factor.layout.columns * sizeof(double))
        cdef int code = product(&self.factor.layout, x, reduced, count, True) if reduced else NO_MEMORY
        code = code or product(&self.factor.layout, reduced, out, count, False)
        release(reduced)
        return code
