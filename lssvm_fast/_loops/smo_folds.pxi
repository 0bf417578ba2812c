# A classifier's problem, followed by the folds whose held-out outputs give Platt's sigmoid.
#
# A fold is the same problem, with both bounds of its held-out variables at 0. So it starts from the whole solution and
# its gradient, keeps the kernel's entries, and ends with the held-out outputs in its own gradient.

cdef enum:
    FOLDS = 5
    ENOUGH_ERRORS = 150  # held out. With these, further folds could lower the log loss by about 0.2%
    FOLD_ARRAYS = 9

cdef double FOLD_TOL = 0.03  # of the outputs' spread; errors this small do not move a sigmoid
cdef double GOLDEN = 0.6180339887498949  # its multiples, modulo 1, are spread as evenly as any sequence
GOLDEN_RATIO = GOLDEN

cdef struct Whole:  # what the folds set aside: see `exchange`
    const double* linear
    const double* low
    const double* high
    const double* start
    double* coef
    double* gradient
    double* slack
    Py_ssize_t split, steps, max_steps
    double tau, gap
    double[2] errors
    Status status


cdef class CalibratedSMO(SMO):
    """Its programme is an SVC's or a ν-SVC's, with the positive variables first. It ends as `SMO` would."""
    cdef Sigmoid sigmoid
    cdef bint in_folds
    cdef int fold
    cdef Whole whole
    cdef Py_ssize_t positives
    cdef double margin, bias  # of the whole solution, whose outputs are (K β + bias) / margin
    cdef object fold_arrays
    cdef double* room_for_folds
    cdef double* outputs  # of the variables that were held out so far
    cdef double* signs
    cdef Py_ssize_t tested, mistaken
    cdef Py_ssize_t whole_width  # of the working set's square, while that is all of K in float32; else 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.fold_arrays = np.empty((FOLD_ARRAYS, self.size))
        self.room_for_folds = doubles(self.fold_arrays, FOLD_ARRAYS * self.size)

    @property
    def sigmoid_parameters(self):
        return self.sigmoid.A, self.sigmoid.B

    cdef int fill_square(self, bint everything) noexcept nogil:
        cdef bint is_whole = everything and self.active == self.size and self.single and self.groups() == 1
        if is_whole and self.whole_width:
            return OK
        self.whole_width = self.ws.size if is_whole else 0
        return SMO.fill_square(self, everything)

    cdef int apply_changes(self, bint single, const Py_ssize_t* variables, Py_ssize_t count,
                           Py_ssize_t changed) noexcept nogil:
        if not (self.in_folds and self.whole_width and single and count == self.size):
            return SMO.apply_changes(self, single, variables, count, changed)
        cdef const float* row
        cdef double* gradient = self.gradient
        cdef double change
        cdef Py_ssize_t i, v
        for i in range(changed):
            row = <const float*>self.ws.square + self.changed_variables[i] * self.whole_width
            change = self.changes[i]
            for v in range(count):
                gradient[v] -= change * row[v]
        return OK

    cdef void free_memory(self) noexcept nogil:
        self.whole_width = 0
        SMO.free_memory(self)

    cdef inline double sign_of(self, Py_ssize_t v) noexcept nogil:
        return 1 if v < self.positives else -1

    cdef inline int fold_of(self, Py_ssize_t v) noexcept nogil:
        """Each class is spread evenly over the folds. The only row of a class is in none."""
        cdef Py_ssize_t rank = v, class_size = self.positives
        if v >= self.positives:
            rank = v - self.positives
            class_size = self.size - self.positives
        if class_size == 1:
            return -1
        return <Py_ssize_t>(rank * GOLDEN * FOLDS) % FOLDS

    cdef inline double whole_sum(self, Py_ssize_t v) noexcept nogil:
        """(K β)[v]"""
        return self.whole.linear[v] - self.whole.gradient[v]

    cdef double spread_of_sums(self) noexcept nogil:
        cdef double mean = 0, deviation = 0
        cdef Py_ssize_t v
        for v in range(self.size):
            mean += self.whole_sum(v) / self.size
        for v in range(self.size):
            deviation += fabs(self.whole_sum(v) - mean) / self.size
        return deviation

    cdef void note_output(self, Py_ssize_t v, double total) noexcept nogil:
        self.outputs[self.tested] = (total + self.bias) / self.margin
        self.signs[self.tested] = self.sign_of(v)
        self.mistaken += self.outputs[self.tested] * self.signs[self.tested] <= 0
        self.tested += 1

    cdef void exchange(self) noexcept nogil:
        """Between the whole problem and the folds', in either direction."""
        cdef Whole* other = &self.whole
        self.linear, other.linear = other.linear, self.linear
        self.low, other.low = other.low, self.low
        self.high, other.high = other.high, self.high
        self.start, other.start = other.start, self.start
        self.coef, other.coef = other.coef, self.coef
        self.gradient, other.gradient = other.gradient, self.gradient
        self.slack, other.slack = other.slack, self.slack
        self.split, other.split = other.split, self.split
        self.steps, other.steps = other.steps, self.steps
        self.max_steps, other.max_steps = other.max_steps, self.max_steps
        self.tau, other.tau = other.tau, self.tau
        self.gap, other.gap = other.gap, self.gap
        self.errors[0], other.errors[0] = other.errors[0], self.errors[0]
        self.errors[1], other.errors[1] = other.errors[1], self.errors[1]
        self.status, other.status = other.status, self.status
        self.in_folds = not self.in_folds

    cdef void set_whole_aside(self) noexcept nogil:
        cdef Py_ssize_t v, n = self.size
        self.exchange()
        self.linear = self.room_for_folds
        self.low = self.room_for_folds + n
        self.high = self.room_for_folds + 2 * n
        self.start = self.room_for_folds + 3 * n
        self.coef = self.room_for_folds + 4 * n
        self.gradient = self.room_for_folds + 5 * n
        self.slack = self.room_for_folds + 6 * n
        self.outputs = self.room_for_folds + 7 * n
        self.signs = self.room_for_folds + 8 * n

        self.split = n  # a ν-SVC's solution is also that of an SVC with the same margin
        self.tau = max(self.whole.tau, FOLD_TOL * min(self.margin, self.spread_of_sums()))
        self.errors[0] = self.errors[1] = 0  # a fold's gap needs no proof
        self.positives = self.tested = self.mistaken = 0
        for v in range(n):
            self.positives += self.whole.high[v] > 0
        for v in range(n):
            if self.fold_of(v) == -1:
                self.note_output(v, self.whole_sum(v))
        self.fold = -1

    cdef int begin_fold(self) noexcept nogil:
        cdef double* linear = <double*>self.linear
        cdef double* low = <double*>self.low
        cdef double* high = <double*>self.high
        cdef double* start = <double*>self.start
        cdef Py_ssize_t v
        for v in range(self.size):
            linear[v] = self.margin * self.sign_of(v)
            self.coef[v] = self.whole.coef[v]
            self.gradient[v] = linear[v] - self.whole_sum(v)
            self.slack[v] = 0
            self.order[v] = v
            if self.fold_of(v) == self.fold:
                low[v] = high[v] = start[v] = 0
            else:
                low[v] = self.whole.low[v]
                high[v] = self.whole.high[v]
                start[v] = self.whole.coef[v]
        restore_sum(start, low, high, self.size, 0)
        self.max_steps = self.whole.max_steps
        if self.whole.status != CONVERGED:  # then the folds together take no more steps than it did
            self.max_steps = self.whole.steps // FOLDS
        self.reset_rounds()
        return self.move_to_start()

    cdef void end_fold(self) noexcept nogil:
        """The fold's own bias would add noise that the whole model lacks: with a low C, far more than the signal.

        So its outputs are moved to the whole model's mean level on its support vectors, which lie where it matters.
        """
        cdef Py_ssize_t v, support = 0
        cdef double shift = 0
        for v in range(self.size):
            if self.coef[v] != 0:
                shift += self.whole_sum(v) - (self.linear[v] - self.gradient[v])
                support += 1
        for v in range(self.size):
            if self.fold_of(v) == self.fold:
                self.note_output(v, self.linear[v] - self.gradient[v] + shift / max(support, 1))

    cdef int conclude(self) noexcept nogil:
        if self.in_folds:
            self.end_fold()
        else:
            self.read_biases()
            self.margin = 1 if self.groups() == 1 else fabs(self.biases[1] - self.biases[0]) / 2
            self.bias = self.biases[0] if self.groups() == 1 else (self.biases[0] + self.biases[1]) / 2
            if self.status == BROKE_DOWN or self.margin == 0:  # the fit will be refused
                return SMO.conclude(self)
            self.set_whole_aside()
        self.fold += 1
        if self.fold < FOLDS and self.mistaken < ENOUGH_ERRORS:
            return self.begin_fold()
        self.sigmoid = fit_sigmoid(self.outputs, self.signs, self.tested)
        self.exchange()
        return SMO.conclude(self)
