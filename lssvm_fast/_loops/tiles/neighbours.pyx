"""For each group of rows, the earlier rows that lie nearest to its own.

The group's rows take turns: each names its nearest, then its second nearest, and so on until there are enough. Simply
taking the nearest to any of them would let one dense cluster fill the list, and CG would take up to 3 times as long.
"""
import numpy as np

from libc.math cimport INFINITY
from libc.string cimport memset

from lssvm_fast._loops.runtime.arrays cimport allocate, positions, release
from lssvm_fast._loops.runtime.heap cimport Leaders, Scored, enter, sort_leaders
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check, check_signals
from lssvm_fast._loops.tiles.interface cimport Selection, pieces
from lssvm_fast._loops.tiles.kernel cimport TiledKernel
from lssvm_fast._loops.tiles.sweeps cimport Kernel, block, entry_cost

cdef enum:
    STRETCH = 256  # earlier rows at a time, whose distances stay in a core's own cache
    GLANCE = 32  # distances that are compared at once, without a branch, since few are near enough
    MOST_TURNS = 16  # rows of one group share so few neighbours that more turns are seldom needed


cdef struct Search:
    const Kernel* distances  # float32
    Selection rows
    Py_ssize_t group, count
    Py_ssize_t* found


cdef void enter_line(const float* distances, Py_ssize_t start, Py_ssize_t count, Leaders* nearest) noexcept nogil:
    """One row's distances to the `count` rows from place `start`."""
    cdef Py_ssize_t first, j
    cdef float limit
    cdef int nearer
    for first in range(0, count, 32):  # Cython needs a literal for GLANCE here
        limit = <float>-nearest.threshold
        nearer = 0
        for j in range(GLANCE):
            nearer += distances[first + j] < limit
        if nearer:
            for j in range(first, first + GLANCE):
                if -distances[j] > nearest.threshold:
                    enter(nearest, -distances[j], start + j)


cdef int find_nearest(const Search* job, Selection own, Leaders* nearest) noexcept nogil:
    """For each of the group's rows. It goes backwards, so that the nearest come early and keep the others out."""
    cdef float* distances = <float*>allocate(own.count * STRETCH * sizeof(float))
    cdef Selection earlier = own
    cdef Py_ssize_t i
    cdef int code = OK if distances else NO_MEMORY
    while earlier.start > 0 and code == OK:
        earlier.count = min(earlier.start, <Py_ssize_t>STRETCH)
        earlier.start -= earlier.count
        code = block(job.distances, own, earlier, distances, STRETCH) or check_signals()
        for i in range(own.count):
            enter_line(distances + i * STRETCH, earlier.start, earlier.count, nearest + i)
    release(distances)
    return code


cdef void take_turns(const Search* job, Selection own, const Leaders* nearest, char* taken,
                     Py_ssize_t* found) noexcept nogil:
    """Where the turns name too few, the rows just before the group make up the number."""
    cdef Py_ssize_t turn, i, place, count = 0, wanted = min(job.count, own.start)
    memset(taken, False, own.start)
    for turn in range(MOST_TURNS):
        for i in range(own.count):
            if count < wanted and turn < nearest[i].count:
                place = nearest[i].entries[turn].item
                count += not taken[place]
                taken[place] = True
    place = own.start
    while count < wanted:
        place -= 1
        count += not taken[place]
        taken[place] = True
    for place in range(own.start):
        if taken[place]:
            found[0] = own.index[place]
            found += 1


cdef int search_group(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Search* job = <Search*>data
    cdef Py_ssize_t i, number = pieces(job.rows.count, job.group) - 1 - index  # longest first
    cdef Selection own = job.rows
    own.start = number * job.group
    own.count = min(job.group, job.rows.count - own.start)

    cdef Leaders* nearest = <Leaders*>allocate(own.count * sizeof(Leaders))
    cdef Scored* entries = <Scored*>allocate(own.count * MOST_TURNS * sizeof(Scored))
    cdef char* taken = <char*>allocate(own.start)
    cdef int code = NO_MEMORY
    if nearest and entries and taken:
        for i in range(own.count):
            nearest[i] = Leaders(entries + i * MOST_TURNS, count=0, room=MOST_TURNS, threshold=-INFINITY)
        code = find_nearest(job, own, nearest)
        for i in range(own.count):
            sort_leaders(nearest + i)
        take_turns(job, own, nearest, taken, job.found + number * job.count)
    release(nearest)
    release(entries)
    release(taken)
    return code


def nearest_earlier(TiledKernel distances not None, order, Py_ssize_t group, Py_ssize_t count):
    """The rows in `order` form groups of `group`. Each gets a line of `count` rows, or of fewer and then zeros."""
    if not distances.points.single or group < 1 or group % GLANCE or count < 1:
        raise ValueError("The search needs float32 distances, and groups of whole panels.")
    cdef Selection rows = distances.selection(None, order)
    found = np.zeros((pieces(rows.count, group), count), np.intp)
    cdef Search job = Search(&distances.kernel, rows, group, count, positions(found.ravel(), 1))
    cdef int workers = workers_for(0.5 * rows.count * rows.count * entry_cost(job.distances))
    with nogil:
        check(run_tasks(search_group, &job, pieces(rows.count, group), workers))
    return found
