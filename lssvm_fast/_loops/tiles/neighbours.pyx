"""For each group of rows, the earlier rows that lie nearest to any of its own."""
import numpy as np

from libc.math cimport INFINITY

from lssvm_fast._loops.runtime.arrays cimport allocate, positions, release
from lssvm_fast._loops.runtime.heap cimport Leaders, Scored, enter
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check, check_signals
from lssvm_fast._loops.tiles.interface cimport Selection, pieces
from lssvm_fast._loops.tiles.kernel cimport TiledKernel
from lssvm_fast._loops.tiles.sweeps cimport Kernel, block, entry_cost

cdef enum:
    STRETCH = 256  # earlier rows at a time, whose distances stay in a core's own cache


cdef struct Search:
    const Kernel* distances  # float32
    Selection rows
    Py_ssize_t group, count
    Py_ssize_t* found


cdef int enter_stretch(const Search* job, Selection own, Selection earlier, float* distances,
                       Leaders* nearest) noexcept nogil:
    cdef float least[STRETCH]
    cdef Py_ssize_t i, j
    cdef int code = block(job.distances, own, earlier, distances, STRETCH)
    for j in range(earlier.count):
        least[j] = INFINITY
    for i in range(own.count):
        for j in range(earlier.count):
            least[j] = min(least[j], distances[i * STRETCH + j])
    for j in range(earlier.count):
        if -least[j] > nearest.threshold:
            enter(nearest, -least[j], earlier.index[earlier.start + j])
    return code or check_signals()


cdef int search_group(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Search* job = <Search*>data
    cdef Py_ssize_t i, number = pieces(job.rows.count, job.group) - 1 - index  # longest first
    cdef Selection own = job.rows, earlier = job.rows
    own.start = earlier.start = number * job.group
    own.count = min(job.group, job.rows.count - own.start)

    cdef float* distances = <float*>allocate(job.group * STRETCH * sizeof(float))
    cdef Leaders nearest = Leaders(<Scored*>allocate(job.count * sizeof(Scored)), 0, job.count, -INFINITY)
    cdef int code = OK if distances and nearest.entries else NO_MEMORY
    while earlier.start > 0 and code == OK:  # backwards, since the nearest then come early and keep the others out
        earlier.count = min(earlier.start, <Py_ssize_t>STRETCH)
        earlier.start -= earlier.count
        code = enter_stretch(job, own, earlier, distances, &nearest)
    for i in range(nearest.count):
        job.found[number * job.count + i] = nearest.entries[i].item
    release(distances)
    release(nearest.entries)
    return code


def nearest_earlier(TiledKernel distances not None, order, Py_ssize_t group, Py_ssize_t count):
    """The rows in `order` form groups of `group`. Each gets a line of `count` rows, filled up with 0 if it has fewer."""
    if not distances.points.single or group < 1 or count < 1:
        raise ValueError("The search needs float32 distances, and positive sizes.")
    cdef Selection rows = distances.selection(None, order)
    found = np.zeros((pieces(rows.count, group), count), np.intp)
    cdef Search job = Search(&distances.kernel, rows, group, count, positions(found.ravel(), 1))
    cdef int workers = workers_for(0.5 * rows.count * rows.count * entry_cost(job.distances))
    with nogil:
        check(run_tasks(search_group, &job, pieces(rows.count, group), workers))
    return found
