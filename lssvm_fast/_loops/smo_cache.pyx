"""Kernel columns that SMO keeps, where an entry costs far more to compute than to read.

Columns are added until the memory is full, and never evicted. They cover the variables given to `cover`, so that
after shrinking the same memory can hold more and shorter columns.
"""
from libc.string cimport memset

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.tiles.interface cimport PANEL, pieces, select
from lssvm_fast._loops.tiles.sweeps cimport block

cdef enum:
    STRETCH = 1024  # entries of each column in one task
    STREAMS = 4  # columns that are read from memory at once

# Multiply-adds that take as long as these do for one entry. They only decide how many threads are worth waking.
cdef double READ_COST = 8, GATHER_COST = 30


cdef int open_cache(Cache* cache, const Kernel* kernel, const Py_ssize_t* rows, Py_ssize_t variables,
                    double budget) noexcept nogil:
    cdef Py_ssize_t scratch_size = 2 * variables + PANEL  # two numbers for each member of a padded working set
    cache.kernel = kernel
    cache.rows = rows
    cache.variables = variables
    cache.entries = <Py_ssize_t>min(budget / sizeof(float), <double>variables * variables)
    cache.columns = <float*>allocate(cache.entries * sizeof(float))
    cache.sums = <double*>allocate(variables * sizeof(double))
    cache.place_of = <Py_ssize_t*>allocate((3 * variables + scratch_size) * sizeof(Py_ssize_t))
    if not (cache.columns and cache.place_of and cache.sums):
        return NO_MEMORY
    cache.slot_of = cache.place_of + variables
    cache.covered_rows = cache.place_of + 2 * variables
    cache.scratch = cache.place_of + 3 * variables
    return OK


cdef void close_cache(Cache* cache) noexcept nogil:
    release(cache.columns)
    release(cache.place_of)
    release(cache.sums)
    memset(cache, 0, sizeof(Cache))


cdef void cover(Cache* cache, const Py_ssize_t* variables, Py_ssize_t count) noexcept nogil:
    """Empty the cache. From now on, only these variables may be asked about."""
    cdef Py_ssize_t i
    cache.height = count
    cache.slots = cache.entries // max(count, 1)
    cache.used = 0
    for i in range(cache.variables):
        cache.slot_of[i] = -1
    for i in range(count):
        cache.place_of[variables[i]] = i
        cache.covered_rows[i] = cache.rows[variables[i]]


cdef struct Combination:
    const Cache* cache
    const Py_ssize_t* sources
    const double* x
    Py_ssize_t count


cdef int combine_stretch(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """sums = Σ x[k] · column of source k, over the sources that have a column."""
    cdef Combination* job = <Combination*>data
    cdef const Cache* cache = job.cache
    cdef Py_ssize_t first = index * STRETCH, length = min(cache.height - first, <Py_ssize_t>STRETCH)
    cdef Py_ssize_t i, c, slot, k = 0
    cdef float partial[STRETCH]
    cdef float weights[STREAMS]
    cdef const float* columns[STREAMS]
    memset(cache.sums + first, 0, length * sizeof(double))
    if not cache.used:
        return OK
    memset(partial, 0, sizeof(partial))
    while k < job.count:
        for c in range(STREAMS):  # a source without a column reads the first one, with weight 0
            slot = cache.slot_of[job.sources[k + c]] if k + c < job.count else -1
            weights[c] = <float>job.x[k + c] if slot >= 0 else 0
            columns[c] = cache.columns + max(slot, 0) * cache.height + first
        for i in range(length):
            partial[i] += ((weights[0] * columns[0][i] + weights[1] * columns[1][i])
                           + (weights[2] * columns[2][i] + weights[3] * columns[3][i]))
        k += STREAMS
        if k % PANEL == 0 or k >= job.count:  # float32 adds as many terms as in a tile, so the same error bound holds
            for i in range(length):
                cache.sums[first + i] += partial[i]
                partial[i] = 0
    return OK


cdef int add_columns(Cache* cache, const Py_ssize_t* variables, Py_ssize_t count) noexcept nogil:
    """For those that have none, while there is room."""
    cdef Py_ssize_t i, added = 0
    cdef float* free_columns = cache.columns + cache.used * cache.height
    for i in range(count):
        if cache.slot_of[variables[i]] < 0 and cache.used < cache.slots:
            cache.slot_of[variables[i]] = cache.used
            cache.scratch[added] = cache.rows[variables[i]]
            cache.used += 1
            added += 1
    cache.computed_entries += added * cache.height
    return block(cache.kernel, select(cache.kernel.rows, cache.scratch, added),
                 select(cache.kernel.rows, cache.covered_rows, cache.height), free_columns, cache.height)


cdef int cached_product(Cache* cache, const Py_ssize_t* targets, Py_ssize_t count, Py_ssize_t* sources, double* x,
                        Py_ssize_t* remaining, double* out) noexcept nogil:
    """out = K[targets, sources] · x over the sources that are cached or fit. The others stay in `sources` and `x`."""
    cdef Py_ssize_t i, total = remaining[0], left = 0
    cdef Combination job = Combination(cache, sources, x, total)
    cdef int workers = workers_for(READ_COST * total * cache.height)
    cdef int code = add_columns(cache, sources, total)
    code = code or run_tasks(combine_stretch, &job, pieces(cache.height, STRETCH), workers)
    for i in range(count):
        out[i] = cache.sums[cache.place_of[targets[i]]]
    for i in range(total):
        if cache.slot_of[sources[i]] < 0:
            sources[left] = sources[i]
            x[left] = x[i]
            left += 1
    remaining[0] = left
    return code


cdef struct Square:
    const Cache* cache
    const Py_ssize_t* members
    const Py_ssize_t* places
    const Py_ssize_t* missing
    Py_ssize_t size, missed
    float* out
    const float* computed


cdef int gather_row(void* data, Py_ssize_t i, int worker) noexcept nogil:
    cdef Square* job = <Square*>data
    cdef Py_ssize_t j
    cdef const float* column
    if job.members[i] < 0:
        memset(job.out + i * job.size, 0, job.size * sizeof(float))
    elif job.cache.slot_of[job.members[i]] >= 0:
        column = job.cache.columns + job.cache.slot_of[job.members[i]] * job.cache.height
        for j in range(job.size):
            job.out[i * job.size + j] = column[job.places[j]]
    return OK


cdef int complete_row(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """A member without a column: by symmetry from those with one, and from the computed square for the rest."""
    cdef Square* job = <Square*>data
    cdef Py_ssize_t j, i = job.missing[index], other = 0
    for j in range(job.size):
        if other < job.missed and job.missing[other] == j:
            job.out[i * job.size + j] = job.computed[index * job.missed + other]
            other += 1
        else:
            job.out[i * job.size + j] = job.out[j * job.size + i]
    return OK


cdef int cached_square(Cache* cache, const Py_ssize_t* members, Py_ssize_t size, float* square) noexcept nogil:
    """K among the members, where -1 is padding."""
    cdef Py_ssize_t* places = cache.scratch
    cdef Py_ssize_t* missing = cache.scratch + size
    cdef Py_ssize_t* missing_rows = <Py_ssize_t*>cache.sums
    cdef Py_ssize_t i, missed = 0
    for i in range(size):
        places[i] = cache.place_of[members[i]] if members[i] >= 0 else 0
        if members[i] >= 0 and cache.slot_of[members[i]] < 0:
            missing[missed] = i
            missing_rows[missed] = cache.rows[members[i]]
            missed += 1
    cdef float* computed = <float*>allocate(missed * missed * sizeof(float))
    if not computed:
        return NO_MEMORY
    cdef Square job = Square(cache, members, places, missing, size, missed, square, computed)
    cdef int workers = workers_for(GATHER_COST * size * size)
    cdef int code = block(cache.kernel, select(cache.kernel.rows, missing_rows, missed),
                          select(cache.kernel.rows, missing_rows, missed), computed, missed)
    cache.computed_entries += missed * missed
    code = code or run_tasks(gather_row, &job, size, workers)
    code = code or run_tasks(complete_row, &job, missed, workers)
    release(computed)
    return code
