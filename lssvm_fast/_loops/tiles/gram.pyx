"""Adding Sᵀ S to a triangle, where S is a tall matrix with its rows scaled. A few rows at a time are transposed.

A large triangle has tiles enough to share between the threads. With a small one, each thread sums some of the rows into
a triangle of its own, and those are added at the end.
"""
from cython cimport floating
from libc.string cimport memset

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport DEALT, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for, pieces
from lssvm_fast._loops.tiles.panels cimport TASKS_PER_WORKER, add_outer, part_of, tile_at, transpose

cdef double OWN_SHARE = 1 / 4.0  # of the source's memory, at most, goes to the threads' own triangles and transposes
OWN_GRAM_SHARE = OWN_SHARE


cdef struct Gram:
    const Layout* triangle
    const Layout* source
    const double* row_scale
    Py_ssize_t height  # rows that are transposed at a time
    int workers  # that have their own sums
    char* scratch  # for each of them: a transpose, and then, but for the first, a triangle
    Py_ssize_t transpose_bytes, triangle_bytes


cdef inline char* scratch_of(const Gram* job, int worker) noexcept nogil:
    return job.scratch + worker * job.transpose_bytes + max(worker - 1, 0) * job.triangle_bytes


cdef inline Layout triangle_of(const Gram* job, int worker) noexcept nogil:
    cdef Layout triangle = job.triangle[0]
    if worker:
        triangle.data = scratch_of(job, worker) + job.transpose_bytes
    return triangle


cdef int add_rows(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Gram* job = <Gram*>data
    cdef Py_ssize_t top = index * job.height
    cdef Layout rows = part_of(job.source, top, min(job.source.rows - top, job.height), job.source.columns)
    cdef Layout transposed = Layout(rows.tiles, scratch_of(job, worker), rows.columns, rows.rows, job.height // PANEL)
    cdef Layout triangle = triangle_of(job, worker)
    if worker and index == worker:  # its first task
        memset(triangle.data, 0, job.triangle_bytes)
    return transpose(&rows, &transposed, job.row_scale + top) or add_outer(&triangle, &transposed, False)


cdef inline void add_tile(floating* total, const floating* part) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(TILE):
        total[i] += part[i]


cdef int add_own_tiles(void* data, Py_ssize_t tile, int worker) noexcept nogil:
    cdef const Gram* job = <Gram*>data
    cdef int other
    for other in range(1, job.workers):
        if job.triangle.tiles.itemsize == sizeof(float):
            add_tile(<float*>job.triangle.data + tile * TILE, <float*>triangle_of(job, other).data + tile * TILE)
        else:
            add_tile(<double*>job.triangle.data + tile * TILE, <double*>triangle_of(job, other).data + tile * TILE)
    return OK


cdef int own_workers(const Gram* job, Py_ssize_t tiles) noexcept nogil:
    """1 means that the threads share each sum instead."""
    cdef const Layout* source = job.source
    cdef int wanted = workers_for(<double>source.rows * tiles * TILE)
    cdef double room = OWN_SHARE * (tile_at(source, panels_for(source.rows), 0) - source.data)
    cdef Py_ssize_t workers = 1 + <Py_ssize_t>(room / (job.transpose_bytes + job.triangle_bytes))
    workers = min(workers, <Py_ssize_t>wanted, pieces(source.rows, job.height))
    cdef bint is_even = pieces(source.rows, job.height) >= TASKS_PER_WORKER * workers
    if (workers == wanted and is_even) or workers > tiles // 2:
        return <int>max(workers, 1)
    return 1


cdef int add_gram(const Layout* triangle, const Layout* source, const double* row_scale) noexcept nogil:
    cdef Py_ssize_t blocks = panels_for(source.columns), tiles = blocks * (blocks + 1) // 2
    cdef Py_ssize_t height = source.tiles.blocks.gram_rows, itemsize = source.tiles.itemsize
    cdef Gram job = Gram(triangle, source, row_scale, height, workers=1, scratch=NULL,
                         transpose_bytes=blocks * PANEL * height * itemsize, triangle_bytes=tiles * TILE * itemsize)
    job.workers = own_workers(&job, tiles)
    job.scratch = <char*>allocate(job.workers * job.transpose_bytes + (job.workers - 1) * job.triangle_bytes)
    if not job.scratch:
        return NO_MEMORY
    cdef int code = run_tasks(add_rows, &job, pieces(source.rows, height), job.workers, DEALT)
    if job.workers > 1:
        code = code or run_tasks(add_own_tiles, &job, tiles, job.workers)
    release(job.scratch)
    return code
