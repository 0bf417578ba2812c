"""Sweeps over the tiles of a kernel matrix, which store them or multiply by them on the fly."""
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport DEALT, FIRST_FREE, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.runtime.sums cimport Sums, begin_direct, begin_sums, end_sums, sums_of
from lssvm_fast._loops.tiles.interface cimport GIVEN, PANEL, TILE, Packed, panel_of, panels_for, pieces, rows_in
from lssvm_fast._loops.tiles.linear cimport linear_product
from lssvm_fast._loops.tiles.panels cimport is_triangle, tile_at

cdef enum:
    WIDE = 1024  # sparse rows with more features than this are packed without their unused ones
    PAGE = 4096
    FEW_ROWS = 16  # one vector of float32 lanes
    FORMULA_COST = 24  # multiply-adds that take about as long as an entry's exponential
    MIRROR_COST = 60  # computing an entry that costs less is quicker than copying its mirror image,
    MIRROR_ROWS = 320  # unless the matrix is small enough to stay in a core's own cache
    # Tiles in one task of `block`. Each task packs its panel anew, which is dearer for sparse rows and cheap for few.
    FEW_ROWS_SPAN = 4
    DENSE_SPAN = 16
    SPARSE_SPAN = 64
    # A product with few rows splits its columns too. The split depends only on the sizes, and so do the sums' bits.
    PRODUCT_TASKS = 64
    COLUMNS_PER_PACKED_ROW = 8  # in a part, at least, to repay packing the rows once more

cdef double LEAST_PART_COST = 1e6  # multiply-adds

cdef enum Sink:
    TO_ARRAY, TO_PANELS, TO_PRODUCT


cdef struct Scratch:
    Packed packed
    void* tile


cdef struct Sweep:
    const Kernel* kernel
    Selection rows, columns  # the rows are packed, and the columns read where they lie
    Sink sink
    bint symmetric  # rows and columns are the same, and only the lower tiles are computed
    Scratch* scratch  # one for each worker, pointing into the next two
    char* memory
    int32_t* slots
    Py_ssize_t span  # a task is one panel and `span` tiles of it
    # TO_ARRAY
    char* array
    Py_ssize_t stride
    bint row_major
    char* prepacked  # if not NULL, the norms and then the features of each panel
    # TO_PANELS
    const Layout* panels
    Py_ssize_t first_block
    # TO_PRODUCT: `count` vectors, with a separate result for each segment of the columns
    const double* x
    Py_ssize_t count, segments
    const Py_ssize_t* bounds
    Sums sums
    bint parts_are_segments  # a task's `span` counts segments, not tiles


cdef double entry_cost(const Kernel* kernel) noexcept nogil:
    """In multiply-adds of a matrix product, roughly."""
    cdef const Rows* rows = kernel.rows
    if kernel.spec.measure == GIVEN:
        return FORMULA_COST
    if rows.indices:  # a sparse term needs its own load, and so costs twice a dense one
        return FORMULA_COST + 2.0 * rows.starts[rows.count] / max(rows.count, 1)
    return FORMULA_COST + rows.features


def packed_columns(features, longest=None):
    """Of the panel in each thread's scratch memory. For sparse rows, `longest` is the most non-zeros in one."""
    return features if longest is None or features <= WIDE else min(features, PANEL * longest)


cdef int prepare_scratch(Sweep* job, int workers) noexcept nogil:
    """For each worker: a tile, the norms, the panel and, for wide sparse rows, one column's hits and the slots.

    The calling thread allocates it all. What helpers allocate, the C library keeps apart for each of them.
    """
    cdef const Rows* rows = job.rows.rows
    cdef Py_ssize_t size = job.kernel.tiles.itemsize, hits = 0, slots = 0
    cdef Py_ssize_t depth = rows.features if rows.norms else 0
    if rows.indices and rows.features > WIDE:
        depth = min(depth, PANEL * rows.longest) + 1
        hits = job.columns.rows.longest + 1
        slots = rows.features
    cdef Py_ssize_t each = (TILE + (depth + 1) * PANEL + hits) * size + hits * sizeof(int32_t)
    each = (each // PAGE + 1) * PAGE  # so that no two workers write to one cache line, or fetch each other's
    job.scratch = <Scratch*>calloc(workers, sizeof(Scratch))
    job.memory = <char*>allocate(workers * each)
    job.slots = <int32_t*>calloc(workers * slots + 1, sizeof(int32_t))
    if not (job.scratch and job.memory and job.slots):
        return NO_MEMORY
    cdef Packed* packed
    cdef int worker
    for worker in range(workers):
        job.scratch[worker].tile = job.memory + worker * each
        packed = &job.scratch[worker].packed
        packed.unpadded = job.sink == TO_ARRAY
        packed.norms = job.memory + worker * each + TILE * size
        packed.panel = <char*>packed.norms + PANEL * size
        packed.hit_values = <char*>packed.panel + depth * PANEL * size
        packed.hit_slots = <int32_t*>(<char*>packed.hit_values + hits * size)
        if slots:
            packed.slot_of_feature = job.slots + worker * slots
    return OK


cdef void multiply_columns(const Sweep* job, Scratch* scratch, Py_ssize_t top, Py_ssize_t first, Py_ssize_t stop,
                           double* out) noexcept nogil:
    """Add what the packed rows, from `top` on, and the columns from `first` to `stop` give to one segment's product."""
    cdef const Tiles* tiles = job.kernel.tiles
    cdef Py_ssize_t rows = scratch.packed.selection.count, n = job.rows.count
    cdef Selection columns = job.columns
    while first < stop:
        columns.start = job.columns.start + first
        columns.count = min(stop - first, <Py_ssize_t>PANEL)
        tiles.evaluate(&job.kernel.spec, &scratch.packed, columns, scratch.tile)
        tiles.apply(scratch.tile, rows, columns.count, job.x + first, job.columns.count, out + top, n, job.count, 1)
        if job.symmetric and first < top:  # the tile's mirror image
            tiles.apply_transposed(scratch.tile, rows, columns.count, job.x + top, n, out + first, n, job.count, 1)
        first += PANEL


cdef inline void clear_rows(const Sweep* job, Py_ssize_t panel, double* out) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(job.count):
        memset(out + t * job.rows.count + panel * PANEL, 0, rows_in(job.rows.count, panel) * sizeof(double))


cdef int multiply_part(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """One panel's part of the product, over some of the segments or some of the columns."""
    cdef const Sweep* job = <Sweep*>data
    cdef Scratch* scratch = job.scratch + worker
    cdef Py_ssize_t panels = panels_for(job.rows.count), part = index // panels
    cdef Py_ssize_t panel = panels - 1 - index % panels  # longest first
    cdef Py_ssize_t segment, first_segment = 0, stop_segment = job.segments, first = 0, stop = job.columns.count
    if job.symmetric:
        stop = panel * PANEL + rows_in(job.rows.count, panel)
    elif job.parts_are_segments:
        first_segment = part * job.span
        stop_segment = min(first_segment + job.span, job.segments)
    else:
        first = part * job.span * PANEL
        stop = first + job.span * PANEL
    cdef double* out = sums_of(&job.sums, worker if job.symmetric else part)
    job.kernel.tiles.pack(&scratch.packed, panel_of(job.rows, panel))
    for segment in range(first_segment, stop_segment):
        if job.parts_are_segments:
            clear_rows(job, panel, out + segment * job.count * job.rows.count)
        multiply_columns(job, scratch, panel * PANEL, max(first, job.bounds[segment]),
                         min(stop, job.bounds[segment + 1]), out + segment * job.count * job.rows.count)
    return OK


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
    cdef Py_ssize_t panel = panels - 1 - index % panels  # longest first
    cdef Py_ssize_t blocks = panel + 1 if job.symmetric else panels_for(job.columns.count)
    cdef Py_ssize_t first = index // panels * job.span, stop = min(first + job.span, blocks)
    cdef Selection rows = panel_of(job.rows, panel), columns
    if first >= stop:
        return OK
    tiles.pack(&scratch.packed, rows)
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
    return Packed(selection=panel_of(job.rows, panel), panel=memory + line, norms=memory, slot_of_feature=NULL,
                  hit_slots=NULL, hit_values=NULL, unpadded=True, destination=NULL, stride=0)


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
    for panel in range(panels_for(job.rows.count)):
        packed = prepacked(job, panel)
        packed.stride = job.stride * job.kernel.tiles.itemsize
        packed.destination = job.array + (block * packed.stride + panel * job.kernel.tiles.itemsize) * PANEL
        job.kernel.tiles.evaluate(&job.kernel.spec, &packed, panel_of(job.columns, block), scratch.tile)
        export_tile(job, scratch.tile, panel, block)
    return OK


cdef Sweep new_sweep(const Kernel* kernel, Selection rows, Selection columns, Sink sink) noexcept nogil:
    cdef Sweep job
    memset(&job, 0, sizeof(job))
    job.kernel = kernel
    job.rows = rows
    job.columns = columns
    job.sink = sink
    job.span = max(1, panels_for(columns.count))
    return job


cdef double cost_of(const Sweep* job) noexcept nogil:
    """A few rows cost as much as a whole vector of them."""
    cdef double entries = <double>(job.rows.count + FEW_ROWS) * (job.columns.count + FEW_ROWS)
    return (entry_cost(job.kernel) + job.count) * entries


cdef int workers_of(const Sweep* job) noexcept nogil:
    return workers_for(cost_of(job) / 4)  # sharing pays only from four times the usual work


cdef inline Py_ssize_t parts_of(const Sweep* job) noexcept nogil:
    """Tasks for each panel."""
    return pieces(job.segments if job.parts_are_segments else panels_for(job.columns.count), job.span)


cdef int sweep(Sweep* job, int workers) noexcept nogil:
    cdef Py_ssize_t panels = panels_for(job.rows.count), blocks = panels_for(job.columns.count)
    cdef Py_ssize_t tasks = panels * parts_of(job)
    if not tasks:
        return OK
    if not job.prepacked:
        workers = <int>min(<Py_ssize_t>workers, tasks)
    cdef int code = prepare_scratch(job, workers)
    if job.prepacked:
        code = code or run_tasks(prepack_panel, job, panels, workers)
        code = code or run_tasks(sweep_prepacked, job, blocks, workers)
    elif job.sink == TO_PRODUCT:
        code = code or run_tasks(multiply_part, job, tasks, workers, DEALT if job.symmetric else FIRST_FREE)
    else:
        code = code or run_tasks(sweep_panel, job, tasks, workers)
    free(job.scratch)
    release(job.memory)
    free(job.slots)
    return code


cdef bint same(Selection first, Selection second) noexcept nogil:
    return (first.rows == second.rows and first.index == second.index and first.start == second.start
            and first.count == second.count)


cdef bint should_pack_first(const Rows* rows, Selection first, Selection second) noexcept nogil:
    """Tiles of packed `second` rows go straight into the array, but each of their features must be moved.

    Packing `first` instead moves each entry once more, and may waste lanes. So that suits only few rows.
    """
    if first.count >= second.count:
        return False
    if first.count <= FEW_ROWS:
        return True
    cdef bint is_dense = rows.norms != NULL and rows.indices == NULL
    return is_dense and first.count <= min(rows.features, second.count // 4)


cdef int block(const Kernel* kernel, Selection first, Selection second, void* out, Py_ssize_t stride) noexcept nogil:
    cdef const Rows* rows = kernel.rows
    cdef bint packs_first = should_pack_first(rows, first, second)
    cdef Sweep job
    if packs_first:
        job = new_sweep(kernel, first, second, TO_ARRAY)
    else:
        job = new_sweep(kernel, second, first, TO_ARRAY)
    job.array = <char*>out
    job.stride = stride
    job.row_major = packs_first
    job.symmetric = same(first, second) and (entry_cost(kernel) > MIRROR_COST or first.count <= MIRROR_ROWS)
    if first.count <= FEW_ROWS:
        job.span = FEW_ROWS_SPAN
    else:
        job.span = SPARSE_SPAN if rows.indices else DENSE_SPAN
    # Packing all rows once is worth it while that takes at most a quarter of the result's memory. It may fail.
    cdef bint is_narrow = rows.norms != NULL and rows.features <= min(first.count // 4, <Py_ssize_t>WIDE)
    if is_narrow and not job.symmetric and not packs_first:
        job.prepacked = <char*>allocate(panels_for(second.count) * (rows.features + 1) * PANEL * kernel.tiles.itemsize)
    cdef int code = sweep(&job, workers_of(&job))
    release(job.prepacked)
    return code


cdef int fill(const Kernel* kernel, Selection rows, Selection columns, const Layout* matrix,
              Py_ssize_t left) noexcept nogil:
    cdef Sweep job = new_sweep(kernel, rows, columns, TO_PANELS)
    job.panels = matrix
    job.first_block = left
    job.symmetric = is_triangle(matrix)
    return sweep(&job, workers_of(&job))


cdef void split_columns(Sweep* job) noexcept nogil:
    cdef Py_ssize_t panels = max(panels_for(job.rows.count), 1)
    cdef Py_ssize_t parts = min(pieces(PRODUCT_TASKS, panels), <Py_ssize_t>(cost_of(job) / panels / LEAST_PART_COST))
    cdef Py_ssize_t least_columns = COLUMNS_PER_PACKED_ROW * (min(job.rows.count, <Py_ssize_t>PANEL) + FEW_ROWS)
    parts = max(1, min(parts, job.columns.count // least_columns))
    if job.count >= PANEL:  # so many vectors repay packing for any segment
        parts = max(parts, min(job.segments, pieces(PRODUCT_TASKS, panels)))
    job.parts_are_segments = job.segments >= parts  # then the parts need no sums of their own
    job.span = max(1, pieces(job.segments if job.parts_are_segments else panels_for(job.columns.count), parts))


cdef int segmented_product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                           Py_ssize_t count, const Py_ssize_t* bounds, Py_ssize_t segments) noexcept nogil:
    cdef bint is_whole = segments == 1 and bounds[0] == 0 and bounds[1] == columns.count
    if is_linear(kernel) and is_whole:
        return linear_product(kernel.tiles, rows, columns, x, out, count)
    cdef Sweep job = new_sweep(kernel, rows, columns, TO_PRODUCT)
    job.x = x
    job.count = count
    job.bounds = bounds
    job.segments = segments
    job.symmetric = is_whole and same(rows, columns)
    cdef int workers = workers_of(&job), own_sums, code = OK
    if job.symmetric:
        workers = own_sums = <int>max(1, min(<Py_ssize_t>workers, panels_for(rows.count)))
    else:
        split_columns(&job)
        own_sums = <int>parts_of(&job)
    if job.parts_are_segments:
        begin_direct(&job.sums, out)
    else:
        code = begin_sums(&job.sums, out, segments * count * rows.count, own_sums)
    return end_sums(&job.sums, code or sweep(&job, workers))


cdef int product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                 Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t bounds[2]
    bounds[:] = [0, columns.count]
    return segmented_product(kernel, rows, columns, x, out, count, bounds, 1)
