"""Matrices stored as panels (see interface.pxd), and their products. Padding is always zero."""
import numpy as np

cimport numpy as cnp
from cython cimport floating
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from lssvm_fast._loops.interface cimport panels_for, rows_in
from lssvm_fast._loops.runtime cimport (
    DEALT, FIRST_FREE, NO_MEMORY, OK, aligned_empty, allocate, check, doubles, run_tasks, tiles_for, workers_for)
from lssvm_fast._loops.vectors cimport add_scaled

cnp.import_array()

cdef enum:
    GRAM_DEPTH = 512  # rows that are transposed at a time


cdef int begin_sums(Sums* sums, double* result, Py_ssize_t size, int workers) noexcept nogil:
    sums.result, sums.size, sums.workers = result, size, workers
    memset(result, 0, size * sizeof(double))
    sums.buffers = <double*>calloc((workers - 1) * size + 1, sizeof(double))
    return OK if sums.buffers else NO_MEMORY


cdef double* sums_of(const Sums* sums, int worker) noexcept nogil:
    return sums.buffers + (worker - 1) * sums.size if worker else sums.result


cdef void end_sums(Sums* sums) noexcept nogil:
    cdef int worker
    for worker in range(1, sums.workers):
        add_scaled(1, sums_of(sums, worker), sums.result, sums.size)
    free(sums.buffers)


cdef struct Product:
    const Layout* matrix
    const double* x
    Py_ssize_t count
    bint transposed
    Sums sums


cdef int multiply_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Product* job = <Product*>data
    cdef const Layout* matrix = job.matrix
    cdef Py_ssize_t block, rows = rows_in(matrix.rows, panel), columns
    cdef double* out = sums_of(&job.sums, worker if job.sums.workers > 1 else 0)
    cdef const char* tile
    for block in range(panels_for(matrix.columns) if matrix.width else panel + 1):
        tile, columns = tile_at(matrix, panel, block), rows_in(matrix.columns, block)
        if not job.transposed:
            matrix.tiles.apply(tile, rows, columns, job.x + block * PANEL, matrix.columns, out + panel * PANEL,
                               matrix.rows, job.count, 1)
        if job.transposed or (not matrix.width and block < panel):
            matrix.tiles.apply_transposed(tile, rows, columns, job.x + panel * PANEL, matrix.rows,
                                          out + block * PANEL, matrix.columns, job.count, 1)
    return OK


cdef int product(const Layout* matrix, const double* x, double* out, Py_ssize_t count, bint transposed) noexcept nogil:
    """The matrix or its transpose times `count` vectors. A triangle stands for the symmetric matrix."""
    cdef Product job
    cdef int workers = workers_for(<double>matrix.rows * matrix.columns * (count + 3))
    cdef bint shared = transposed or not matrix.width  # different panels add to the same outputs
    job.matrix, job.x, job.count, job.transposed = matrix, x, count, transposed
    if begin_sums(&job.sums, out, count * (matrix.columns if transposed else matrix.rows), workers if shared else 1):
        return NO_MEMORY
    cdef int code = run_tasks(multiply_panel, &job, panels_for(matrix.rows), workers, DEALT if shared else FIRST_FREE)
    end_sums(&job.sums)
    return code


cdef struct Outer:
    const Layout* triangle
    const Layout* factor
    Py_ssize_t skipped, side, blocks  # a task is `side` tiles square, so that its operands stay in cache
    bint subtract


cdef int add_outer_block(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Outer* job = <Outer*>data
    cdef const Layout* triangle = job.triangle
    cdef Py_ssize_t top = job.skipped + (job.blocks - 1 - index // job.blocks) * job.side
    cdef Py_ssize_t k, panel, block, left = job.skipped + index % job.blocks * job.side
    for k in range(0, job.factor.columns, 128):
        for panel in range(top, min(top + job.side, panels_for(triangle.rows))):
            for block in range(left, min(left + job.side, panel + 1)):
                triangle.tiles.multiply(
                    tile_at(triangle, panel, block), tile_at(job.factor, panel, k // PANEL),
                    tile_at(job.factor, block, k // PANEL), min(job.factor.columns - k, 128),
                    rows_in(triangle.rows, panel), rows_in(triangle.rows, block), job.subtract)
    return OK


cdef int add_outer(const Layout* triangle, const Layout* factor, bint subtract, Py_ssize_t skipped=0) noexcept nogil:
    """triangle ± factor · factorᵀ, but for the first `skipped` panels and blocks of columns."""
    cdef Py_ssize_t panels = panels_for(triangle.rows) - skipped, side = max(1, min(4, panels // 4))
    cdef Outer job = Outer(triangle, factor, skipped, side, (panels + side - 1) // side, subtract)
    return run_tasks(add_outer_block, &job, job.blocks * job.blocks,
                     workers_for(0.25 * panels * panels * TILE * factor.columns))


cdef struct Transposition:
    const Layout* source
    const double* row_scale
    Py_ssize_t first_panel
    Layout target


cdef int transpose_block(void* data, Py_ssize_t block, int worker) noexcept nogil:
    cdef Transposition* job = <Transposition*>data
    cdef Py_ssize_t k, panel
    for k in range(panels_for(job.target.columns)):
        panel = job.first_panel + k
        job.source.tiles.transpose(tile_at(job.source, panel, block), job.row_scale + panel * PANEL,
                                   rows_in(job.source.rows, panel), tile_at(&job.target, block, k))
    return OK


cdef int add_gram(const Layout* triangle, const Layout* source, const double* row_scale) noexcept nogil:
    cdef Transposition job
    cdef Py_ssize_t first = 0, blocks = panels_for(source.columns)
    cdef int code = OK
    job.source, job.row_scale = source, row_scale
    job.target.tiles, job.target.rows, job.target.width = source.tiles, source.columns, GRAM_DEPTH // PANEL
    job.target.data = <char*>allocate(blocks * PANEL * GRAM_DEPTH * source.tiles.itemsize)
    if not job.target.data:
        return NO_MEMORY
    while first < source.rows and code == OK:
        job.first_panel, job.target.columns = first // PANEL, min(source.rows - first, <Py_ssize_t>GRAM_DEPTH)
        code = run_tasks(transpose_block, &job, blocks, workers_for(16.0 * source.columns * job.target.columns))
        if code == OK:
            code = add_outer(triangle, &job.target, False)
        first += GRAM_DEPTH
    free(job.target.data)
    return code


cdef struct Norms:
    const Layout* matrix
    Py_ssize_t first
    double* out


cdef inline void add_squares(const floating* panel, Py_ssize_t first, Py_ssize_t stop, double* out) noexcept nogil:
    cdef floating sums[PANEL]
    cdef Py_ssize_t column, r
    memset(sums, 0, sizeof(sums))
    for column in range(first, stop):
        for r in range(PANEL):
            sums[r] += panel[column * PANEL + r] * panel[column * PANEL + r]
    for r in range(PANEL):
        out[r] = sums[r]


cdef int measure_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Norms* job = <Norms*>data
    if job.matrix.tiles.itemsize == 4:
        add_squares(<float*>tile_at(job.matrix, panel, 0), job.first, job.matrix.columns, job.out + panel * PANEL)
    else:
        add_squares(<double*>tile_at(job.matrix, panel, 0), job.first, job.matrix.columns, job.out + panel * PANEL)
    return OK


cdef struct Copy:
    const double* source
    const Layout* target


cdef int copy_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Copy* job = <Copy*>data
    cdef Py_ssize_t i, size = (panel + 1) * TILE
    cdef const double* source = job.source + panel * size // 2
    cdef char* target = tile_at(job.target, panel, 0)
    if job.target.tiles.itemsize == 8:
        memcpy(target, source, size * sizeof(double))
    else:
        for i in range(size):
            (<float*>target)[i] = <float>source[i]
    return OK


cdef class Panels:
    """A rectangular matrix, at first unset. `array[p, column, r]` is the entry in row 64 p + r."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, bint single=False):
        cdef Py_ssize_t width = max(1, panels_for(columns)), panels = panels_for(rows)
        self.array = aligned_empty(panels * width * TILE, single).reshape(panels, width * PANEL, PANEL)
        self.layout = Layout(tiles_for(single), <char*>cnp.PyArray_DATA(self.array), rows, columns, width)

    @staticmethod
    def from_array(matrix):
        rows, columns = matrix.shape
        panels, whole = Panels(rows, columns), rows // PANEL
        panels.array[:, columns:] = panels.array[whole:] = 0
        panels.array[:whole, :columns] = matrix[:whole * PANEL].reshape(whole, PANEL, columns).transpose(0, 2, 1)
        panels.array[whole:, :columns, :rows % PANEL] = matrix[whole * PANEL:].T
        return panels

    def to_array(self):
        rows, columns = self.shape
        return self.array[:, :columns].transpose(0, 2, 1).reshape(len(self.array) * PANEL, columns)[:rows]

    @property
    def shape(self):
        return self.layout.rows, self.layout.columns

    def squared_norms(self, Py_ssize_t first=0):
        """Of each row, from column `first` on."""
        norms = np.zeros(len(self.array) * PANEL)
        cdef Norms job = Norms(&self.layout, max(first, 0), doubles(norms, len(norms)))
        with nogil:
            check(run_tasks(measure_panel, &job, panels_for(self.layout.rows),
                            workers_for(8.0 * self.layout.rows * self.layout.columns)))
        return norms[:self.layout.rows]

    def product(self, vectors, bint transposed=False):
        """The matrix, or its transpose, times each row of `vectors`."""
        vectors = np.ascontiguousarray(vectors)
        cdef Py_ssize_t count = len(vectors)
        outputs, inputs = (self.layout.columns, self.layout.rows) if transposed else self.shape
        result = np.empty((count, outputs))
        cdef const double* x = doubles(vectors, count * inputs)
        cdef double* out = doubles(result, result.size)
        with nogil:
            check(product(&self.layout, x, out, count, transposed))
        return result


cdef class Triangle(Operator):
    """The lower tiles of a symmetric matrix, at first unset, or of a Cholesky factor."""

    def __init__(self, Py_ssize_t size, bint single=False):
        cdef Py_ssize_t panels = panels_for(size)
        self.size = size
        self.array = aligned_empty(panels * (panels + 1) // 2 * TILE, single)
        self.layout = Layout(tiles_for(single), <char*>cnp.PyArray_DATA(self.array), size, size, 0)

    @staticmethod
    def zeros(size, single=False):
        triangle = Triangle(size, single)
        triangle.array.fill(0)
        return triangle

    def copy(self, bint single=False):
        """Of a float64 triangle."""
        cdef Triangle triangle = Triangle(self.size, single)
        cdef Copy job = Copy(doubles(self.array, self.array.size), &triangle.layout)
        with nogil:
            check(run_tasks(copy_panel, &job, panels_for(self.size), workers_for(4.0 * self.size * self.size)))
        return triangle

    def panel(self, Py_ssize_t index):
        """A view of rows 64 index and on, up to the end of their diagonal tile."""
        cdef Py_ssize_t first = index * (index + 1) // 2 * TILE
        return self.array[first:first + (index + 1) * TILE].reshape(-1, PANEL).T[:self.size - index * PANEL, :self.size]

    def to_array(self):
        """The whole symmetric matrix."""
        matrix = np.empty((self.size, self.size), self.array.dtype)
        for index in range(panels_for(self.size)):
            panel, first = self.panel(index), index * PANEL
            matrix[:first + PANEL, first:first + PANEL] = panel.T
            matrix[first:first + PANEL, :first + PANEL] = panel
        return matrix

    def add_diagonal(self, values):
        cdef const double* value = doubles(values, self.size)
        cdef Py_ssize_t i
        for i in range(self.size):
            add_to_diagonal(&self.layout, i, value[i])

    def diagonal(self):
        """Of a float64 triangle."""
        values = np.empty(self.size)
        cdef double* value = doubles(values, self.size)
        cdef Py_ssize_t i
        doubles(self.array, self.array.size)
        for i in range(self.size):
            value[i] = entry_at(&self.layout, i, i)
        return values

    def add_outer(self, Panels factor not None, bint subtract=False):
        """Add or subtract factor · factorᵀ."""
        self.check_fit(factor, factor.layout.rows)
        with nogil:
            check(add_outer(&self.layout, &factor.layout, subtract))

    def add_gram(self, Panels factor not None, row_scale):
        """Add factorᵀ · diag(row_scale)² · factor."""
        self.check_fit(factor, factor.layout.columns)
        cdef const double* scale = doubles(row_scale, factor.layout.rows)
        with nogil:
            check(add_gram(&self.layout, &factor.layout, scale))

    def check_fit(self, Panels other not None, Py_ssize_t size):
        if size != self.size or other.layout.tiles != self.layout.tiles:
            raise ValueError("The matrices differ in size or precision.")

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        return product(&self.layout, x, out, count, False)
