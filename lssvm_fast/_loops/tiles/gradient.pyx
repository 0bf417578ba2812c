"""The sums from which a distance kernel's derivatives by each feature's gamma follow.

A distance is a sum of terms D[i, j, f] = |u[i, f] − u[j, f]|ᵖ over the features f, with p of 1 or 2. For a symmetric S,

    out[i, f] = Σ S[i, j] · x[j] · D[i, j, f] over all j                   (`terms_times_vector`)
    out[i, f] = Σ S[i, j] · W[i, j] · D[i, j, f] over one triangle, twice   (`terms_times_matrix`)

A task is one panel of `out`. For each tile, it multiplies S's entries by their weights, and then adds the terms.
"""
from cython cimport floating
from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for, rows_in
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.panels cimport Layout, tile_at

cdef double TERM_COST = 3  # multiply-adds that take as long as a term


cdef struct Terms:
    const Layout* S
    const Layout* u
    bint absolute  # p is 1
    const Layout* out
    const Layout* W  # NULL if there is an x
    const double* x
    char* scratch  # a tile for each worker


cdef inline void weigh(const Terms* job, Py_ssize_t panel, Py_ssize_t block, floating* tile) noexcept nogil:
    cdef const floating* weights
    cdef floating factor
    cdef Py_ssize_t i, column
    if job.W:
        weights = <const floating*>tile_at(job.W, panel, block)
        factor = 1 if block == panel else 2
        for i in range(TILE):
            tile[i] *= factor * weights[i]
        return
    for column in range(rows_in(job.S.rows, block)):
        factor = <floating>job.x[block * PANEL + column]
        for i in range(column * PANEL, (column + 1) * PANEL):
            tile[i] *= factor


cdef int sum_panel(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Terms* job = <Terms*>data
    cdef const Layout* S = job.S
    cdef Py_ssize_t block, panels = panels_for(S.rows), tile_bytes = TILE * S.tiles.itemsize
    cdef Py_ssize_t panel = panels - 1 - index  # longest first
    cdef char* tile = job.scratch + worker * tile_bytes
    memset(tile_at(job.out, panel, 0), 0, job.out.width * tile_bytes)
    for block in range(panel + 1 if job.W else panels):
        if block <= panel:
            memcpy(tile, tile_at(S, panel, block), tile_bytes)
        else:
            S.tiles.transpose(tile_at(S, block, panel), NULL, rows_in(S.rows, block), PANEL, tile)
        if S.tiles.itemsize == sizeof(float):
            weigh(job, panel, block, <float*>tile)
        else:
            weigh(job, panel, block, <double*>tile)
        S.tiles.add_terms(tile_at(job.out, panel, 0), tile, rows_in(S.rows, block), tile_at(job.u, panel, 0),
                          tile_at(job.u, block, 0), job.u.columns, job.absolute)
    return OK


cdef Matrix sum_terms(SymmetricMatrix S, Matrix u, bint absolute, const Layout* W, const double* x):
    S.check_fit(u, u.layout.rows)
    cdef Matrix out = Matrix(S.size, u.layout.columns, S.single)
    cdef Terms job = Terms(&S.layout, &u.layout, absolute, &out.layout, W, x, scratch=NULL)
    cdef Py_ssize_t panels = panels_for(S.size)
    cdef int code, workers = <int>min(<Py_ssize_t>workers_for(TERM_COST * S.size * S.size * u.layout.columns), panels)
    with nogil:
        job.scratch = <char*>allocate(workers * TILE * S.layout.tiles.itemsize)
        code = run_tasks(sum_panel, &job, panels, workers) if job.scratch else NO_MEMORY
        release(job.scratch)
        check(code)
    return out


def terms_times_vector(SymmetricMatrix S not None, Matrix u not None, bint absolute, x):
    return sum_terms(S, u, absolute, NULL, doubles(x, S.size))


def terms_times_matrix(SymmetricMatrix S not None, Matrix u not None, bint absolute, SymmetricMatrix W not None):
    W.check_fit(u, u.layout.rows)
    return sum_terms(S, u, absolute, &W.layout, NULL)
