# Many small pairs of classes, where making a Python object for each would take longer than solving it.

cdef enum:
    MOST_LOOPS = 1024


cdef class PairSolver:
    """The SVC's problem for each pair of classes. Class c has `rows[starts[c]:starts[c + 1]]`, with those `bounds`.

    Each thread takes one of `loops`, which were made for a programme as large as any pair's, and writes each of its
    pairs over that. `coef` is in the layout of `_svm/pairs.py`, with a column for each of `rows`. `sigmoids` has
    each pair's A and B, if the loops are calibrated ones.
    """
    cdef readonly object coef, intercepts, gaps, steps, sigmoids
    cdef object kept
    cdef PyObject* loops[MOST_LOOPS]
    cdef int workers
    cdef Py_ssize_t classes, first_pair
    cdef const Py_ssize_t* rows
    cdef const Py_ssize_t* starts
    cdef const double* bounds
    cdef const Py_ssize_t* first_class  # for each pair
    cdef const Py_ssize_t* second_class
    cdef double* all_coef
    cdef double* intercept
    cdef double* gap
    cdef Py_ssize_t* step_count
    cdef Sigmoid* sigmoid

    def __init__(self, loops, rows, starts, bounds):
        cdef SMO loop
        sizes = np.diff(starts)
        self.classes = len(sizes)
        self.workers = min(len(loops), MOST_LOOPS)
        for worker, loop in enumerate(loops[:self.workers]):
            if sizes.min() < 1 or loop.size < np.sort(sizes)[::-1][:2].sum() or loop.ridge != NULL:
                raise ValueError("The loops do not suit these classes.")
            self.loops[worker] = <PyObject*>loop
            self.rows = positions(rows, loop.exact.size)

        firsts, seconds = map(np.ascontiguousarray, np.triu_indices(self.classes, 1))
        self.coef = np.zeros((self.classes - 1, len(rows)))
        self.intercepts, self.gaps = np.zeros((2, len(firsts)))
        self.steps = np.zeros(len(firsts), np.intp)
        self.kept = tuple(loops), rows, starts, bounds, firsts, seconds
        self.starts = positions(starts, len(rows) + 1)
        self.bounds = doubles(bounds, len(rows))
        self.first_class = positions(firsts, self.classes)
        self.second_class = positions(seconds, self.classes)
        self.all_coef = doubles(self.coef, self.coef.size)
        self.intercept = doubles(self.intercepts, len(firsts))
        self.gap = doubles(self.gaps, len(firsts))
        self.step_count = positions(self.steps, 1)
        if all([isinstance(loop, CalibratedSMO) for loop in loops]):
            self.sigmoids = np.zeros((len(firsts), 2))
            self.sigmoid = <Sigmoid*>doubles(self.sigmoids, self.sigmoids.size)

    cdef void add_class(self, SMO loop, Py_ssize_t label, double sign) noexcept nogil:
        """As `classification_programme` in _svm/programmes.py does."""
        cdef Py_ssize_t i, v
        for i in range(self.starts[label], self.starts[label + 1]):
            v = loop.size
            (<Py_ssize_t*>loop.rows)[v] = self.rows[i]
            (<double*>loop.low)[v] = 0 if sign > 0 else -self.bounds[i]
            (<double*>loop.high)[v] = self.bounds[i] if sign > 0 else 0
            (<double*>loop.linear)[v] = loop.gradient[v] = sign
            loop.coef[v] = loop.slack[v] = 0
            loop.size += 1

    cdef void copy_coef(self, const double* coef, Py_ssize_t label, Py_ssize_t line) noexcept nogil:
        cdef Py_ssize_t start = self.starts[label], columns = self.starts[self.classes]
        memcpy(self.all_coef + line * columns + start, coef, (self.starts[label + 1] - start) * sizeof(double))

    cdef int solve_pair(self, SMO loop, Py_ssize_t pair) noexcept nogil:
        cdef Py_ssize_t first = self.first_class[pair], second = self.second_class[pair]
        loop.size = 0
        self.add_class(loop, first, 1)
        self.add_class(loop, second, -1)
        loop.split = loop.size
        loop.reset()
        cdef int code = loop.run(PY_SSIZE_T_MAX)
        self.copy_coef(loop.coef, first, second - 1)
        self.copy_coef(loop.coef + self.starts[first + 1] - self.starts[first], second, first)
        self.intercept[pair] = loop.biases[0]
        self.gap[pair] = INFINITY if loop.status == BROKE_DOWN else loop.gap
        self.step_count[pair] = loop.steps
        if self.sigmoid:
            self.sigmoid[pair] = (<CalibratedSMO>loop).sigmoid
        return code

    def solve(self, Py_ssize_t first, Py_ssize_t stop):
        """These pairs. One that breaks down gets an infinite gap."""
        if not 0 <= first <= stop <= len(self.gaps):
            raise ValueError("There are no such pairs.")
        self.first_pair = first
        with nogil:
            check(run_tasks(solve_one_pair, <void*>self, stop - first, self.workers))


cdef int solve_one_pair(void* solver, Py_ssize_t index, int worker) noexcept nogil:
    return (<PairSolver>solver).solve_pair(<SMO>(<PairSolver>solver).loops[worker],
                                           (<PairSolver>solver).first_pair + index)
