"""Sweeps over the tiles of a kernel matrix, which store them or multiply by them on the fly."""
import numpy as np

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from lssvm_fast._loops.interface cimport (
    LAPLACIAN, LINEAR, PANEL, POLYNOMIAL, PRECOMPUTED, RBF, SIGMOID, TILE, Packed, panel_of, panels_for, row_at,
    rows_in, select)
from lssvm_fast._loops.panels cimport Layout, Panels, Sums, Triangle, begin_sums, end_sums, sums_of, tile_at
from lssvm_fast._loops.runtime cimport (
    DEALT, FIRST_FREE, NO_MEMORY, OK, allocate, check, check_signals, doubles, positions, run_tasks, tiles_for,
    workers_for)
from lssvm_fast._loops.vectors cimport dot

cnp.import_array()

FORMULAS = {"linear": LINEAR, "poly": POLYNOMIAL, "sigmoid": SIGMOID, "rbf": RBF, "laplacian": LAPLACIAN,
            "precomputed": PRECOMPUTED}

cdef enum:
    WIDE = 1024  # sparse rows with more features than this are packed without their unused ones
    FEW_ROWS = 16
    MIRROR_COST = 96  # computing an entry that costs less is quicker than copying its mirror image

cdef enum Sink:
    TO_ARRAY, TO_PANELS, TO_PRODUCT


cdef struct Scratch:
    Packed packed
    void* tile


cdef struct Sweep:
    const Kernel* kernel
    Selection rows, columns
    Sink sink
    bint symmetric  # rows and columns are the same, and only the lower tiles are computed
    Scratch* scratch
    Py_ssize_t span  # a task is one panel and `span` tiles of it
    char* array  # TO_ARRAY
    Py_ssize_t stride
    bint row_major
    char* prepacked  # if not NULL, the norms and then the features of each panel
    const Layout* panels  # TO_PANELS: from this block of columns on
    Py_ssize_t first_block
    const double* x  # TO_PRODUCT: `count` vectors, with a separate result for each segment of the columns
    Py_ssize_t count, segments
    const Py_ssize_t* bounds
    Sums sums


cdef double entry_cost(const Kernel* kernel) noexcept nogil:
    """In multiply-adds of a matrix product, roughly."""
    cdef const Rows* rows = kernel.rows
    if kernel.spec.formula == PRECOMPUTED:
        return 24
    return 24 + (2.0 * rows.starts[rows.count] / max(rows.count, 1) if rows.indices else rows.features)


cdef int prepare_scratch(const Sweep* job, Scratch* scratch) noexcept nogil:
    cdef const Rows* rows = job.rows.rows
    cdef Py_ssize_t size = job.kernel.tiles.itemsize, depth = rows.features if rows.norms else 0, hits = 0
    if rows.indices and rows.features > WIDE:
        depth, hits = min(depth, PANEL * rows.longest) + 1, job.columns.rows.longest + 1
        scratch.packed.slot_of_feature = <int32_t*>calloc(rows.features, sizeof(int32_t))
        if not scratch.packed.slot_of_feature:
            return NO_MEMORY
    scratch.tile = allocate((TILE + (depth + 1) * PANEL + hits) * size + hits * sizeof(int32_t))
    if not scratch.tile:
        return NO_MEMORY
    scratch.packed.unpadded = job.sink == TO_ARRAY
    scratch.packed.norms = <char*>scratch.tile + TILE * size
    scratch.packed.panel = <char*>scratch.packed.norms + PANEL * size
    scratch.packed.hit_values = <char*>scratch.packed.panel + depth * PANEL * size
    scratch.packed.hit_slots = <int32_t*>(<char*>scratch.packed.hit_values + hits * size)
    return OK


cdef void multiply_tiles(const Sweep* job, Scratch* scratch, Py_ssize_t panel, int worker) noexcept nogil:
    cdef const Tiles* tiles = job.kernel.tiles
    cdef Py_ssize_t rows = scratch.packed.selection.count, n = job.rows.count, top = panel * PANEL
    cdef Py_ssize_t segment, first, stop
    cdef Selection columns = job.columns
    cdef double* out = sums_of(&job.sums, worker if job.symmetric else 0)
    for segment in range(job.segments):
        first, stop = job.bounds[segment], top + rows if job.symmetric else job.bounds[segment + 1]
        while first < stop:
            columns.start, columns.count = job.columns.start + first, min(stop - first, <Py_ssize_t>PANEL)
            tiles.evaluate(&job.kernel.spec, &scratch.packed, columns, scratch.tile)
            tiles.apply(scratch.tile, rows, columns.count, job.x + first, job.columns.count,
                        out + segment * job.count * n + top, n, job.count, 1)
            if job.symmetric and first < top:
                tiles.apply_transposed(scratch.tile, rows, columns.count, job.x + top, n, out + first, n, job.count, 1)
            first += PANEL


cdef void export_tile(const Sweep* job, const void* tile, Py_ssize_t panel, Py_ssize_t block) noexcept nogil:
    cdef const Tiles* tiles = job.kernel.tiles
    cdef Py_ssize_t rows = rows_in(job.rows.count, panel), columns = rows_in(job.columns.count, block)
    if not job.row_major:
        tiles.export(tile, rows, columns, job.array + (block * job.stride + panel) * PANEL * tiles.itemsize,
                     job.stride, False)
    if job.row_major or (job.symmetric and block < panel):
        tiles.export(tile, rows, columns, job.array + (panel * job.stride + block) * PANEL * tiles.itemsize,
                     job.stride, True)


cdef int sweep_panel(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Sweep* job = <Sweep*>data
    cdef const Tiles* tiles = job.kernel.tiles
    cdef Scratch* scratch = job.scratch + worker
    cdef Py_ssize_t panels = panels_for(job.rows.count), block
    cdef Py_ssize_t panel = panels - 1 - index % panels, first = index // panels * job.span  # longest first
    cdef Py_ssize_t stop = min(first + job.span, panel + 1 if job.symmetric else panels_for(job.columns.count))
    cdef Selection rows = panel_of(job.rows, panel), columns
    if first >= stop:
        return OK
    if not scratch.tile and prepare_scratch(job, scratch):
        return NO_MEMORY
    tiles.pack(&scratch.packed, rows)
    if job.sink == TO_PRODUCT:
        multiply_tiles(job, scratch, panel, worker)
        return OK
    for block in range(first, stop):
        columns = panel_of(job.columns, block)
        if job.sink == TO_PANELS:
            tiles.evaluate(&job.kernel.spec, &scratch.packed, columns,
                           tile_at(job.panels, panel, job.first_block + block))
        else:
            tiles.evaluate(&job.kernel.spec, &scratch.packed, columns, scratch.tile)
            export_tile(job, scratch.tile, panel, block)
    return OK


cdef Packed prepacked(const Sweep* job, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t line = PANEL * job.kernel.tiles.itemsize
    cdef char* memory = job.prepacked + panel * (job.rows.rows.features + 1) * line
    return Packed(panel_of(job.rows, panel), memory + line, memory, NULL, NULL, NULL, True, NULL, 0)


cdef int prepack_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Packed packed = prepacked(<Sweep*>data, panel)
    (<Sweep*>data).kernel.tiles.pack(&packed, packed.selection)
    return OK


cdef int sweep_prepacked(void* data, Py_ssize_t block, int worker) noexcept nogil:
    """Write 64 whole rows of the array, while the pages that the system has just cleared are still in cache."""
    cdef const Sweep* job = <Sweep*>data
    cdef Scratch* scratch = job.scratch + worker
    cdef Py_ssize_t panel
    cdef Packed packed
    if not scratch.tile and prepare_scratch(job, scratch):
        return NO_MEMORY
    for panel in range(panels_for(job.rows.count)):
        packed = prepacked(job, panel)
        packed.stride = job.stride * job.kernel.tiles.itemsize
        packed.destination = job.array + (block * packed.stride + panel * job.kernel.tiles.itemsize) * PANEL
        job.kernel.tiles.evaluate(&job.kernel.spec, &packed, panel_of(job.columns, block), scratch.tile)
        export_tile(job, scratch.tile, panel, block)
    return OK


cdef Sweep plan(const Kernel* kernel, Selection rows, Selection columns, Sink sink) noexcept nogil:
    cdef Sweep job
    memset(&job, 0, sizeof(job))
    job.kernel, job.rows, job.columns, job.sink = kernel, rows, columns, sink
    job.span = max(1, panels_for(columns.count))
    return job


cdef int workers_of(const Sweep* job) noexcept nogil:
    return workers_for((entry_cost(job.kernel) + job.count) * (job.rows.count + 16) * (job.columns.count + 16) / 4)


cdef int sweep(Sweep* job) noexcept nogil:
    cdef int worker, workers = workers_of(job), code
    cdef Py_ssize_t spans = (panels_for(job.columns.count) + job.span - 1) // job.span
    if not spans:
        return OK
    job.scratch = <Scratch*>calloc(workers, sizeof(Scratch))
    if not job.scratch:
        return NO_MEMORY
    if job.prepacked:
        code = (run_tasks(prepack_panel, job, panels_for(job.rows.count), workers)
                or run_tasks(sweep_prepacked, job, panels_for(job.columns.count), workers))
    else:
        code = run_tasks(sweep_panel, job, panels_for(job.rows.count) * spans, workers,
                         DEALT if job.sink == TO_PRODUCT and job.symmetric else FIRST_FREE)
    for worker in range(workers):
        free(job.scratch[worker].tile)
        free(job.scratch[worker].packed.slot_of_feature)
    free(job.scratch)
    return code


cdef bint same(Selection first, Selection second) noexcept nogil:
    return (first.rows == second.rows and first.index == second.index and first.start == second.start
            and first.count == second.count)


cdef int block(const Kernel* kernel, Selection first, Selection second, void* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t features = kernel.rows.features
    # Packing moves each feature once. Packing the other side moves each entry once more, and may waste lanes.
    cdef bint few = first.count < second.count and first.count <= max(<Py_ssize_t>FEW_ROWS, 0 if (
        kernel.rows.indices or not kernel.rows.norms) else min(features, second.count // 4))
    cdef Sweep job = plan(kernel, first, second, TO_ARRAY) if few else plan(kernel, second, first, TO_ARRAY)
    job.array, job.stride, job.row_major = <char*>out, stride, few
    job.span = 4 if first.count <= FEW_ROWS else 64 if kernel.rows.indices else 16
    job.symmetric = same(first, second) and entry_cost(kernel) > MIRROR_COST
    if kernel.rows.norms and not (job.symmetric or few) and features <= min(first.count // 4, <Py_ssize_t>WIDE):
        job.prepacked = <char*>allocate(panels_for(second.count) * (features + 1) * PANEL * kernel.tiles.itemsize)
    cdef int code = sweep(&job)
    free(job.prepacked)
    return code


cdef void combine_rows(const Selection* selection, const floating* values, double* row_values, double* features,
                       bint gather) noexcept nogil:
    """features += Σ row_values[i] · row i; or, to gather, row_values[i] = row i · features."""
    cdef const Rows* rows = selection.rows
    cdef Py_ssize_t i, k, row, first, count = rows.features
    cdef double total, weight
    for i in range(selection.count):
        row, total = row_at(selection, i), 0
        first = row * rows.features
        if rows.indices:
            first, count = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
        if gather:
            if rows.indices:
                for k in range(first, first + count):
                    total += values[k] * features[rows.indices[k]]
            else:
                total = dot(values + first, features, count)
            row_values[i] = total
            continue
        weight = row_values[i]
        if rows.indices:
            for k in range(first, first + count):
                features[rows.indices[k]] += weight * values[k]
        else:
            for k in range(count):
                features[k] += weight * values[first + k]


cdef int linear_product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                        Py_ssize_t count) noexcept nogil:
    """X (Zᵀ x), which needs no kernel entries."""
    cdef Py_ssize_t _t
    cdef double* features
    cdef int code
    for _t in range(count):
        features = <double*>calloc(rows.rows.features, sizeof(double))
        if not features:
            return NO_MEMORY
        if kernel.tiles.itemsize == 4:
            combine_rows(&columns, <const float*>columns.rows.values, <double*>x, features, False)
            combine_rows(&rows, <const float*>rows.rows.values, out, features, True)
        else:
            combine_rows(&columns, <const double*>columns.rows.values, <double*>x, features, False)
            combine_rows(&rows, <const double*>rows.rows.values, out, features, True)
        free(features)
        x += columns.count
        out += rows.count
        code = check_signals()
        if code != OK:
            return code
    return OK


cdef int segmented_product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                           Py_ssize_t count, const Py_ssize_t* bounds, Py_ssize_t segments) noexcept nogil:
    if kernel.spec.formula == LINEAR and segments == 1:
        return linear_product(kernel, rows, columns, x, out, count)
    cdef Sweep job = plan(kernel, rows, columns, TO_PRODUCT)
    job.x, job.count, job.bounds, job.segments = x, count, bounds, segments
    job.symmetric = segments == 1 and same(rows, columns)
    if begin_sums(&job.sums, out, segments * count * rows.count, workers_of(&job) if job.symmetric else 1):
        return NO_MEMORY
    cdef int code = sweep(&job)
    end_sums(&job.sums)
    return code


cdef int product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                 Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t bounds[2]
    bounds[:] = [0, columns.count]
    return segmented_product(kernel, rows, columns, x, out, count, bounds, 1)


cdef class TiledKernel(Operator):
    """A kernel formula on prepared points. As an operator, it is their kernel matrix, computed on the fly.

    In the methods, `others` are points prepared in the same way, and `index` picks some of the kernel's own.
    """

    def __init__(self, Points points not None, formula, gamma=1.0, coef0=0.0, degree=1, differences=False, far=np.inf):
        if (formula == "precomputed") != (points.norms is None) or degree < 0:
            raise ValueError("The formula does not suit the points.")
        self.points, self.size = points, len(points)
        self.kernel = Kernel(KernelSpec(FORMULAS[formula], gamma, coef0, degree, differences, far),
                             tiles_for(points.single), &points.rows)

    cdef Selection selection(self, Points points, object index) except *:
        cdef const Rows* own = self.kernel.rows
        if points is None:
            points = self.points
        if (points.single != self.points.single or points.rows.features != own.features
                or (points.rows.indices == NULL) != (own.indices == NULL)
                or (points is not self.points and not (own.norms and points.rows.norms))):
            raise ValueError("The points were not prepared for this kernel.")
        if index is None:
            return select(&points.rows, NULL, points.rows.count)
        return select(&points.rows, positions(index, points.rows.count), len(index))

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Selection everything = select(self.kernel.rows, NULL, self.size)
        return product(&self.kernel, everything, everything, x, out, count)

    @property
    def entry_cost(self):
        return entry_cost(&self.kernel)

    def block(self, Points others=None, index=None):
        """k(others, own), or without `others` the square on `index`, as an array."""
        cdef Selection second = self.selection(None, index)
        cdef Selection first = second if others is None else self.selection(others, None)
        result = np.empty((first.count, second.count), np.float32 if self.points.single else np.float64)
        cdef void* out = cnp.PyArray_DATA(result)
        with nogil:
            check(block(&self.kernel, first, second, out, second.count))
        return result

    def product(self, Points others, vectors, bounds):
        """k(others, own) times each row of `vectors`, summed apart over each segment between `bounds`."""
        cdef Selection rows = self.selection(others, None), columns = self.selection(None, None)
        vectors = np.ascontiguousarray(vectors)
        cdef Py_ssize_t count = len(vectors), segments = len(bounds) - 1
        result = np.empty((segments, count, rows.count))
        cdef const Py_ssize_t* edges = positions(bounds, self.size + 1)
        cdef const double* x = doubles(vectors, count * self.size)
        cdef double* out = doubles(result, result.size)
        with nogil:
            check(segmented_product(&self.kernel, rows, columns, x, out, count, edges, segments))
        return result

    def triangle(self, index=None):
        """The kernel matrix on `index`."""
        cdef Selection rows = self.selection(None, index)
        cdef Triangle triangle = Triangle(rows.count, self.points.single)
        cdef Sweep job = plan(&self.kernel, rows, rows, TO_PANELS)
        job.panels, job.symmetric = &triangle.layout, True
        with nogil:
            check(sweep(&job))
        return triangle

    def fill(self, Panels panels not None, Points others=None, index=None, Py_ssize_t first=0):
        """Write k(others, own) into the columns of `panels` from `first`, a multiple of 64, to the last."""
        cdef Sweep job = plan(&self.kernel, self.selection(others, None), self.selection(None, index), TO_PANELS)
        if (panels.shape != (job.rows.count, first + job.columns.count) or first < 0 or first % PANEL
                or panels.layout.tiles != self.kernel.tiles):
            raise ValueError("The panels do not suit this block of the kernel matrix.")
        job.panels, job.first_block = &panels.layout, first // PANEL
        with nogil:
            check(sweep(&job))
