# The k largest of a stream of scored items, in a heap whose root is the smallest.

cdef struct Scored:
    double score
    Py_ssize_t item

cdef struct Leaders:
    Scored* entries
    Py_ssize_t count, room
    double threshold  # an item must score more than this to enter


cdef inline void sift_down(Scored* entries, Py_ssize_t count, Py_ssize_t parent, Scored entry) noexcept nogil:
    cdef Py_ssize_t child = 2 * parent + 1
    while child < count:
        if child + 1 < count:  # the smaller of the two, by a sum since a branch would be unpredictable
            child += entries[child + 1].score < entries[child].score
        if entry.score <= entries[child].score:
            break
        entries[parent] = entries[child]
        parent = child
        child = 2 * parent + 1
    entries[parent] = entry


cdef inline void enter(Leaders* leaders, double score, Py_ssize_t item) noexcept nogil:
    cdef Py_ssize_t parent
    if leaders.count == leaders.room:
        sift_down(leaders.entries, leaders.count, 0, Scored(score, item))
    else:
        leaders.entries[leaders.count] = Scored(score, item)
        leaders.count += 1
        if leaders.count < leaders.room:
            return
        for parent in reversed(range(leaders.count // 2)):  # now that it is full, make it a heap
            sift_down(leaders.entries, leaders.count, parent, leaders.entries[parent])
    leaders.threshold = leaders.entries[0].score


cdef inline void sort_leaders(Leaders* leaders) noexcept nogil:
    """The largest first, if it is full. That ends it as a heap."""
    cdef Py_ssize_t last
    cdef Scored moved
    if leaders.count == leaders.room:
        for last in range(leaders.count - 1, 0, -1):
            moved = leaders.entries[last]
            leaders.entries[last] = leaders.entries[0]
            sift_down(leaders.entries, last, 0, moved)
