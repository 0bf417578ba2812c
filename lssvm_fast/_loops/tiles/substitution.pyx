"""Solves with a Cholesky factor L, and the inverses that are made of them.

    forward     x[p] = L[p, p]⁻¹ (x[p] − Σ L[p, k] x[k] over k < p)
    backward    x[p] = L[p, p]⁻ᵀ (x[p] − Σ L[k, p]ᵀ x[k] over k > p)

A few panels of x are solved for at a time. Their terms are then taken out of all the panels that are still to come,
which is nearly all of the work, and gives each thread a part of x of its own. Many vectors go as a batch
through cholesky.pyx instead.
"""
from libc.string cimport memmove

from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.tiles.batches cimport MANY_VECTORS, new_batch, product, read_array, write_array
from lssvm_fast._loops.tiles.cholesky cimport divide_rows
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for, pieces, rows_in
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.operators cimport Operator
from lssvm_fast._loops.tiles.panels cimport Layout, tile_at

cdef enum:
    BLOCK = 3  # panels that are solved for at a time: more would be serial work, and fewer would wake threads for less

cdef double READ_COST = 8  # multiply-adds that take as long as reading one entry of the factor


cdef struct Substitution:
    const Layout* factor
    double* x
    Py_ssize_t count
    bint backward
    Py_ssize_t first, stop  # the block, in places: the order in which the panels are solved for
    Py_ssize_t share  # of the places after it, for each worker


cdef inline Py_ssize_t panel_at(const Substitution* job, Py_ssize_t place) noexcept nogil:
    return panels_for(job.factor.rows) - 1 - place if job.backward else place


cdef void subtract_terms(const Substitution* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """From the places between `first` and `stop`, the block's terms that come before those. It reads L in order."""
    cdef const Layout* L = job.factor
    cdef Py_ssize_t n = L.rows, p, k, known = min(job.stop, first)
    if job.backward:
        for k in range(panel_at(job, known) + 1, panel_at(job, job.first) + 1):
            for p in range(panel_at(job, stop) + 1, panel_at(job, first) + 1):
                L.tiles.apply_transposed(tile_at(L, k, p), rows_in(n, k), PANEL, job.x + k * PANEL, n,
                                         job.x + p * PANEL, n, job.count, -1)
    else:
        for p in range(first, stop):
            for k in range(job.first, known):
                L.tiles.apply(tile_at(L, p, k), rows_in(n, p), PANEL, job.x + k * PANEL, n, job.x + p * PANEL, n,
                              job.count, -1)


cdef int solve_block(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Substitution* job = <Substitution*>data
    cdef const Layout* L = job.factor
    cdef Py_ssize_t place, p, t
    for place in range(job.first, job.stop):
        p = panel_at(job, place)
        subtract_terms(job, place, place + 1)
        for t in range(job.count):
            L.tiles.substitute(tile_at(L, p, p), rows_in(L.rows, p), job.x + t * L.rows + p * PANEL, job.backward)
    return OK


cdef int subtract_block(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Substitution* job = <Substitution*>data
    cdef Py_ssize_t first = job.stop + index * job.share
    subtract_terms(job, first, min(first + job.share, panels_for(job.factor.rows)))
    return OK


cdef int substitute_few(const Layout* factor, double* x, Py_ssize_t count, bint backward) noexcept nogil:
    cdef Substitution job = Substitution(factor, x, count, backward, first=0, stop=0, share=1)
    cdef Py_ssize_t to_come, panels = panels_for(factor.rows)
    cdef int workers, code = OK
    while job.stop < panels and code == OK:
        job.first = job.stop
        job.stop = min(job.stop + BLOCK, panels)
        to_come = panels - job.stop
        code = run_tasks(solve_block, &job, 1, 1)  # as a task, for its handling of subnormal numbers
        workers = workers_for(to_come * BLOCK * TILE * (count + READ_COST))
        job.share = max(1, pieces(to_come, workers))
        code = code or run_tasks(subtract_block, &job, pieces(to_come, job.share), workers)
    return code


cdef int substitute(const Layout* factor, const double* x, double* out, Py_ssize_t count, bint forward,
                    bint backward) noexcept nogil:
    """out = L⁻¹ x, L⁻ᵀ x, or the one after the other. It may be x itself."""
    cdef int code = OK
    if count < MANY_VECTORS:
        memmove(out, x, count * factor.rows * sizeof(double))
        if forward:
            code = substitute_few(factor, out, count, False)
        if backward:
            code = code or substitute_few(factor, out, count, True)
        return code
    cdef Layout batch = new_batch(factor.tiles, count, factor.rows)
    code = read_array(x, &batch) if batch.data else NO_MEMORY
    if forward:
        code = code or divide_rows(&batch, factor, False)
    if backward:
        code = code or divide_rows(&batch, factor, True)
    code = code or write_array(&batch, out)
    release(batch.data)
    return code


cdef class CholeskySolve(Operator):
    """The inverse of factor · factorᵀ. Without `forward`, it is factor⁻ᵀ alone; without `backward`, factor⁻¹."""
    cdef SymmetricMatrix factor
    cdef bint forward, backward

    def __init__(self, SymmetricMatrix factor not None, bint forward=True, bint backward=True):
        self.size = factor.size
        self.factor = factor
        self.forward = forward
        self.backward = backward

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        return substitute(&self.factor.layout, x, out, count, self.forward, self.backward)


cdef class WoodburySolve(Operator):
    """The inverse of F Fᵀ + D, given F, the diagonal D, and the Cholesky factor of M = I + Fᵀ D⁻¹ F:

        (F Fᵀ + D)⁻¹ x = D⁻¹ (x − F M⁻¹ Fᵀ D⁻¹ x)
    """
    cdef Matrix low_rank
    cdef SymmetricMatrix factor
    cdef object array
    cdef const double* diagonal

    def __init__(self, Matrix low_rank not None, diagonal, SymmetricMatrix factor not None):
        factor.check_fit(low_rank, low_rank.layout.columns)
        self.size = low_rank.layout.rows
        self.low_rank = low_rank
        self.factor = factor
        self.array = diagonal
        self.diagonal = doubles(diagonal, self.size)

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t t, i, n = self.size
        cdef double* reduced = <double*>allocate(count * self.factor.size * sizeof(double))
        if not reduced:
            return NO_MEMORY
        for t in range(count):
            for i in range(n):
                out[t * n + i] = x[t * n + i] / self.diagonal[i]
        cdef int code = product(&self.low_rank.layout, out, reduced, count, True)
        code = code or substitute(&self.factor.layout, reduced, reduced, count, True, True)
        code = code or product(&self.low_rank.layout, reduced, out, count, False)
        for t in range(count):
            for i in range(n):
                out[t * n + i] = (x[t * n + i] - out[t * n + i]) / self.diagonal[i]
        release(reduced)
        return code
