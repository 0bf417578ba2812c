"""A sparse G with Gᵀ G ≈ R⁻¹, for the remainder R = K − F Fᵀ + diag(ridge) of a low-rank factor F.

If R = L Lᵀ, a row of L⁻¹ takes out of that row all that the earlier rows predict of it. Vecchia's approximation lets
only a few of them predict. Here the rows go in groups, and each group has its own few earlier rows, its neighbours:

    for each group, independently
        S = its neighbours, and then its own rows
        R[S, S] = L Lᵀ
        G[own, S] = [0 I] L⁻¹
        W[own] = G[own, S] F[S]

So W = G F, and (F Fᵀ + R)⁻¹ ≈ Gᵀ (W Wᵀ + I)⁻¹ G. The rows of G and W are in the order of the groups.
"""
import numpy as np

from cython cimport floating
from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, positions, release
from lssvm_fast._loops.runtime.pool cimport DEALT, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check
from lssvm_fast._loops.runtime.sums cimport Sums, begin_sums, end_sums, sums_of
from lssvm_fast._loops.tiles.cholesky cimport divide_rows, factor_triangle
from lssvm_fast._loops.tiles.interface cimport (
    ADD, PANEL, TILE, VECTORS_AT_ONCE, Selection, panels_for, pieces, rows_in, select)
from lssvm_fast._loops.tiles.kernel cimport TiledKernel
from lssvm_fast._loops.tiles.matrices cimport Matrix
from lssvm_fast._loops.tiles.operators cimport Operator
from lssvm_fast._loops.tiles.panels cimport Layout, add_outer, add_to_diagonal, clear, part_of, tile_at, transpose
from lssvm_fast._loops.tiles.sweeps cimport Kernel, fill

cdef enum:
    NOT_DEFINITE = 1  # a task's code that ends the job, and is no error
    PARTIAL_SUMS = 8  # side by side, which the compiler can put in vectors
    BATCH_TASKS = 4  # for each worker, in a batch of Gᵀ V: few enough that their terms stay in cache

cdef double READ_COST = 8  # multiply-adds that take as long as reading one entry of G


cdef struct Groups:
    const Layout* G  # a group's panels hold G[own, S]
    const Py_ssize_t* members  # each group's S, in a line as long as G's rows
    Py_ssize_t height  # rows in a group
    Py_ssize_t count


cdef struct Group:
    Layout G
    const Py_ssize_t* members
    Py_ssize_t top  # its first row of G
    Py_ssize_t neighbours


cdef Group group_at(const Groups* groups, Py_ssize_t number) noexcept nogil:
    """The first groups have all of the earlier rows as neighbours, and so a shorter S."""
    cdef Py_ssize_t top = number * groups.height
    cdef Py_ssize_t rows = min(groups.height, groups.G.rows - top)
    cdef Py_ssize_t neighbours = min(top, groups.G.columns - groups.height)
    return Group(part_of(groups.G, top, rows, neighbours + rows), groups.members + number * groups.G.columns, top,
                 neighbours)


cdef struct Building:
    const Groups* groups
    const Kernel* kernel
    const double* ridge
    const Layout* F_transposed  # in which a row of F lies together
    const Layout* W
    char* scratch
    Py_ssize_t scratch_bytes  # for each worker


cdef void gather_columns(const Layout* source, const Py_ssize_t* index, const Layout* target) noexcept nogil:
    cdef Py_ssize_t panel, c, line = PANEL * source.tiles.itemsize
    cdef Py_ssize_t padding = panels_for(target.columns) * PANEL - target.columns
    for panel in range(panels_for(source.rows)):
        for c in range(target.columns):
            memcpy(tile_at(target, panel, 0) + c * line, tile_at(source, panel, 0) + index[c] * line, line)
        memset(tile_at(target, panel, 0) + target.columns * line, 0, padding * line)


cdef void put_ones(const Group* group) noexcept nogil:
    """Zeros become [0 I]."""
    cdef const Layout* G = &group.G
    cdef Layout own_columns = G[0]
    cdef Py_ssize_t i
    own_columns.data = tile_at(G, 0, group.neighbours // PANEL)
    for i in range(G.rows):
        add_to_diagonal(&own_columns, i, 1)


cdef void whiten(const Group* group, const Layout* F_S_transposed, const Layout* W) noexcept nogil:
    cdef Py_ssize_t panel, block, depth
    cdef char* tile
    for panel in range(panels_for(group.G.rows)):
        depth = min(group.neighbours + (panel + 1) * PANEL, group.G.columns)  # G is zero from there on
        for block in range(panels_for(W.columns)):
            tile = tile_at(W, group.top // PANEL + panel, block)
            memset(tile, 0, TILE * W.tiles.itemsize)
            W.tiles.multiply(tile, tile_at(&group.G, panel, 0), tile_at(F_S_transposed, block, 0), depth,
                             rows_in(group.G.rows, panel), rows_in(W.columns, block), ADD)


cdef int build_group(void* data, Py_ssize_t number, int worker) noexcept nogil:
    cdef const Building* job = <Building*>data
    cdef Group group = group_at(job.groups, number)
    cdef Py_ssize_t i, size = group.G.columns, rank = job.W.columns
    cdef Selection S = select(job.kernel.rows, group.members, size)
    cdef Layout R = Layout(group.G.tiles, job.scratch + worker * job.scratch_bytes, size, size, 0)
    cdef Layout F_S = Layout(R.tiles, tile_at(&R, panels_for(size), 0), size, rank, job.W.width)
    cdef Layout F_S_transposed = Layout(R.tiles, tile_at(&F_S, panels_for(size), 0), rank, size, panels_for(size))
    cdef bint is_definite = False

    gather_columns(job.F_transposed, group.members, &F_S_transposed)
    cdef int code = transpose(&F_S_transposed, &F_S) or fill(job.kernel, S, S, &R, 0) or add_outer(&R, &F_S, True)
    for i in range(size):
        add_to_diagonal(&R, i, job.ridge[group.members[i]])
    code = code or factor_triangle(&R, &is_definite)
    if not is_definite:
        return code or NOT_DEFINITE
    code = code or clear(&group.G)
    put_ones(&group)
    code = code or divide_rows(&group.G, &R, True)
    whiten(&group, &F_S_transposed, job.W)
    return code


cdef struct Product:
    const Groups* groups
    const double* x
    Py_ssize_t count
    bint transposed
    Sums sums


cdef void multiply_columns(const Product* job, const Group* group, Py_ssize_t block, const double* x, double* out,
                           Py_ssize_t count) noexcept nogil:
    """The part of G x, or of Gᵀ x, that one tile column of the group gives."""
    cdef double gathered[VECTORS_AT_ONCE * PANEL]
    cdef const Layout* G = &group.G
    cdef const Py_ssize_t* members = group.members + block * PANEL
    cdef Py_ssize_t t, c, panel, top, n = job.groups.G.rows, columns = rows_in(G.columns, block)
    for t in range(count):
        for c in range(columns):
            gathered[t * PANEL + c] = 0 if job.transposed else x[t * n + members[c]]
    for panel in range(max(block - group.neighbours // PANEL, 0), panels_for(G.rows)):
        top = group.top + panel * PANEL
        if job.transposed:
            G.tiles.apply_transposed(tile_at(G, panel, block), rows_in(G.rows, panel), columns, x + top, n, gathered,
                                     PANEL, count, 1)
        else:
            G.tiles.apply(tile_at(G, panel, block), rows_in(G.rows, panel), columns, gathered, PANEL, out + top, n,
                          count, 1)
    if job.transposed:
        for t in range(count):
            for c in range(columns):
                out[t * n + members[c]] += gathered[t * PANEL + c]


cdef int multiply_group(void* data, Py_ssize_t number, int worker) noexcept nogil:
    cdef const Product* job = <Product*>data
    cdef Group group = group_at(job.groups, number)
    cdef Py_ssize_t block, first = 0, n = job.groups.G.rows
    while first < job.count:
        for block in range(panels_for(group.G.columns)):
            multiply_columns(job, &group, block, job.x + first * n, sums_of(&job.sums, worker) + first * n,
                             min(job.count - first, <Py_ssize_t>VECTORS_AT_ONCE))
        first += VECTORS_AT_ONCE
    return OK


cdef int product(const Groups* groups, const double* x, double* out, Py_ssize_t count, bint transposed) noexcept nogil:
    cdef Product job
    job.groups = groups
    job.x = x
    job.count = count
    job.transposed = transposed
    cdef int workers = workers_for(<double>groups.G.rows * groups.G.columns * (count + READ_COST))
    workers = <int>min(<Py_ssize_t>workers, groups.count)
    cdef int code = begin_sums(&job.sums, out, count * groups.G.rows, workers if transposed else 1)
    code = code or run_tasks(multiply_group, &job, groups.count, workers, DEALT)
    return end_sums(&job.sums, code)


cdef inline void add_squares(const Group* group, const floating* entries, double* out) noexcept nogil:
    """Of each column of one panel of the group."""
    cdef const floating* column
    cdef floating sums[PARTIAL_SUMS]
    cdef Py_ssize_t c, r, k
    for c in range(group.G.columns):
        memset(sums, 0, sizeof(sums))
        for r in range(PANEL // PARTIAL_SUMS):
            column = entries + c * PANEL + r * PARTIAL_SUMS
            for k in range(PARTIAL_SUMS):
                sums[k] += column[k] * column[k]
        for k in range(PARTIAL_SUMS):
            out[group.members[c]] += sums[k]


# out = Gᵀ V, a batch of groups at a time. Groups share their neighbours, so they cannot each add to the result.
# Instead, each writes its own terms down. Then each task adds those that belong to its own stretch of the rows.
cdef struct Spreading:
    const Groups* groups
    const Layout* V_transposed
    const Layout* out_transposed
    Layout terms  # transposed too, with a column for each member of the batch's groups
    Py_ssize_t first, stop  # the batch
    Py_ssize_t stretch


cdef int write_terms(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """Of one group, for 64 columns of V."""
    cdef const Spreading* job = <Spreading*>data
    cdef const Layout* V = job.V_transposed
    cdef Py_ssize_t panel = index % panels_for(V.rows), place = index // panels_for(V.rows), block, own
    cdef Group group = group_at(job.groups, job.first + place)
    cdef char* tile
    for block in range(panels_for(group.G.columns)):
        tile = tile_at(&job.terms, panel, place * job.groups.G.width + block)
        memset(tile, 0, TILE * V.tiles.itemsize)
        for own in range(max(block - group.neighbours // PANEL, 0), panels_for(group.G.rows)):
            V.tiles.multiply_across(tile, tile_at(V, panel, group.top // PANEL + own), tile_at(&group.G, own, block),
                                    rows_in(group.G.rows, own), PANEL, rows_in(group.G.columns, block), ADD)
    return OK


cdef inline void scatter_columns(const Spreading* job, const floating* terms, floating* out,
                                 Py_ssize_t top) noexcept nogil:
    cdef Py_ssize_t number, c, r, row
    cdef Group group
    for number in range(job.first, job.stop):
        group = group_at(job.groups, number)
        for c in range(group.G.columns):
            row = group.members[c]
            if top <= row < top + job.stretch:
                for r in range(PANEL):
                    out[row * PANEL + r] += terms[c * PANEL + r]
        terms += job.groups.G.columns * PANEL


cdef int add_terms(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Spreading* job = <Spreading*>data
    cdef Py_ssize_t panels = panels_for(job.terms.rows), panel = index % panels, top = index // panels * job.stretch
    cdef const char* terms = tile_at(&job.terms, panel, 0)
    cdef char* out = tile_at(job.out_transposed, panel, 0)
    if job.terms.tiles.itemsize == sizeof(float):
        scatter_columns(job, <const float*>terms, <float*>out, top)
    else:
        scatter_columns(job, <const double*>terms, <double*>out, top)
    return OK


cdef int spread(Spreading* job, int workers) noexcept nogil:
    cdef Py_ssize_t panels = panels_for(job.terms.rows), batch = job.terms.columns // job.groups.G.columns
    cdef Py_ssize_t stretches = pieces(workers, panels)
    cdef int code = clear(job.out_transposed)
    job.stretch = pieces(job.groups.G.rows, stretches)
    while job.stop < job.groups.count and code == OK:
        job.first = job.stop
        job.stop = min(job.first + batch, job.groups.count)
        code = run_tasks(write_terms, job, (job.stop - job.first) * panels, workers)
        code = code or run_tasks(add_terms, job, stretches * panels, workers)
    return code


cdef class SparseFactor:
    """`members` has each group's S in a line. Both its length and `height`, a group's rows, are multiples of 64."""
    cdef Matrix G
    cdef object members
    cdef Groups groups

    def __init__(self, members, Py_ssize_t size, Py_ssize_t height, bint single):
        cdef Py_ssize_t count = members.shape[0], length = members.shape[1]
        if not 0 < height <= length or height % PANEL or length % PANEL or count != pieces(size, height):
            raise ValueError("The groups do not suit these sizes.")
        self.G = Matrix(size, length, single)
        self.members = members.ravel()
        self.groups = Groups(&self.G.layout, positions(self.members, size), height, count)

    def build(self, TiledKernel kernel not None, Matrix F not None, ridge):
        """Compute G, and return W; or None if rounding leaves some R[S, S] indefinite."""
        cdef Py_ssize_t size = self.G.layout.rows, rank = F.layout.columns
        if not (kernel.size == F.layout.rows == size and kernel.points.single == F.single == self.G.single):
            raise ValueError("The matrices differ in size or precision.")
        cdef Matrix F_transposed = Matrix(rank, size, F.single), W = Matrix(size, rank, F.single)
        cdef Py_ssize_t side = self.G.layout.width
        cdef Py_ssize_t tiles = side * (side + 1) // 2 + 2 * side * W.layout.width
        cdef Building job = Building(&self.groups, &kernel.kernel, doubles(ridge, size), &F_transposed.layout,
                                     &W.layout, scratch=NULL, scratch_bytes=tiles * TILE * W.layout.tiles.itemsize)
        cdef int code, workers = <int>min(<Py_ssize_t>workers_for(<double>size * tiles * TILE), self.groups.count)
        with nogil:
            job.scratch = <char*>allocate(workers * job.scratch_bytes)
            code = transpose(&F.layout, &F_transposed.layout) if job.scratch else NO_MEMORY
            code = code or run_tasks(build_group, &job, self.groups.count, workers)
            release(job.scratch)
            check(code)
        return W if code == OK else None

    def column_norms(self):
        """The diagonal of Gᵀ G."""
        norms = np.zeros(self.G.layout.rows)
        cdef double* out = doubles(norms, len(norms))
        cdef Py_ssize_t number, panel
        cdef Group group
        with nogil:
            for number in range(self.groups.count):
                group = group_at(&self.groups, number)
                for panel in range(panels_for(group.G.rows)):
                    if self.G.single:
                        add_squares(&group, <float*>tile_at(&group.G, panel, 0), out)
                    else:
                        add_squares(&group, <double*>tile_at(&group.G, panel, 0), out)
        return norms

    def multiply_transposed(self, Matrix V not None):
        """V becomes Gᵀ V."""
        cdef Py_ssize_t size = V.layout.rows, rank = V.layout.columns
        if size != self.G.layout.rows or V.single != self.G.single:
            raise ValueError("The matrices differ in size or precision.")
        cdef Matrix V_transposed = Matrix(rank, size, V.single), out_transposed = Matrix(rank, size, V.single)
        cdef int workers = workers_for(<double>size * rank * self.G.layout.columns)
        cdef Py_ssize_t batch = pieces(BATCH_TASKS * workers, panels_for(rank))
        cdef Matrix terms = Matrix(rank, batch * self.G.layout.columns, V.single)
        cdef Spreading job = Spreading(&self.groups, &V_transposed.layout, &out_transposed.layout, terms.layout,
                                       first=0, stop=0, stretch=0)
        with nogil:
            check(transpose(&V.layout, &V_transposed.layout))
            check(spread(&job, workers))
            check(transpose(&out_transposed.layout, &V.layout))


cdef class Whitened(Operator):
    """Gᵀ · inner · G"""
    cdef SparseFactor factor
    cdef Operator inner

    def __init__(self, SparseFactor factor not None, Operator inner not None):
        if inner.size != factor.G.layout.rows:
            raise ValueError("The matrices differ in size.")
        self.size = inner.size
        self.factor = factor
        self.inner = inner

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef double* solved = <double*>allocate(count * self.size * sizeof(double))
        cdef int code = product(&self.factor.groups, x, out, count, False) if solved else NO_MEMORY
        code = code or self.inner.apply(out, solved, count)
        code = code or product(&self.factor.groups, solved, out, count, True)
        release(solved)
        return code
