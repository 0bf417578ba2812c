# SMO's gradient between rounds: updating it, bounding its error, and setting idle variables aside.

cdef enum:
    MOST_LEVELS = 128  # each shrinking removes a quarter of the active variables or more

cdef double IDLE_MARGIN = 0.2  # in gaps: shrinking at the very edge makes rows come back too often

cdef struct Level:  # one shrinking: how many variables were active before it, and where its snapshot starts
    Py_ssize_t active, snapshot


cdef class TrackedGradient(Loop):
    # The problem.
    cdef TiledKernel exact, rough
    cdef double[2] errors
    cdef Py_ssize_t size, split
    cdef double epsilon, tol
    cdef bint alone
    cdef const Py_ssize_t* rows
    cdef const double* linear
    cdef const double* low
    cdef const double* high
    cdef const double* ridge
    # Where it stands.
    cdef double* coef
    cdef double* gradient
    cdef double* slack
    cdef double* up
    cdef double* down
    cdef double[2] top
    cdef double[2] bottom
    cdef readonly double gap
    cdef Py_ssize_t entries  # of the kernel, so far
    # Shrinking.
    cdef Py_ssize_t* order  # the first `active` are not shrunk
    cdef Py_ssize_t active, levels, snapshot_size
    cdef Level[MOST_LEVELS] level
    cdef Scored* snapshots  # the coefficients of the variables that stayed active at each shrinking
    # For products.
    cdef Py_ssize_t* target_rows
    cdef Py_ssize_t* changed_variables
    cdef double* changes
    cdef double* sums
    cdef Cache cache
    cdef Py_ssize_t cache_level  # the cache covers the variables that were active after so many shrinkings

    cdef inline void set_coef(self, Py_ssize_t v, double value) noexcept nogil:
        if self.ridge:
            self.gradient[v] -= self.ridge[v] * (value - self.coef[v])
        self.coef[v] = value
        self.up[v] = up_shift(value, self.high[v], self.epsilon)
        self.down[v] = down_shift(value, self.low[v], self.epsilon)

    cdef inline bint is_free(self, Py_ssize_t v) noexcept nogil:
        return self.up[v] == self.down[v]

    cdef inline const Kernel* kernel(self, bint single) noexcept nogil:
        return &self.rough.kernel if single else &self.exact.kernel

    cdef int apply_changes(self, bint single, const Py_ssize_t* variables, Py_ssize_t count,
                           Py_ssize_t changed) noexcept nogil:
        """Update these variables' gradients for the first `changed` of `changes`."""
        cdef const Kernel* kernel = self.kernel(single)
        cdef double moved = 0
        cdef Py_ssize_t i
        cdef int code = OK
        if not changed or not count:
            return OK
        for i in range(changed):
            moved += fabs(self.changes[i])
        self.entries += count * changed
        if single and self.cache.kernel and self.levels >= self.cache_level:
            code = cached_product(&self.cache, variables, count, self.changed_variables, self.changes, &changed,
                                  self.sums)
            for i in range(count):
                self.gradient[variables[i]] -= self.sums[i]
        for i in range(count):
            self.target_rows[i] = self.rows[variables[i]]
        for i in range(changed):
            self.changed_variables[i] = self.rows[self.changed_variables[i]]
        code = code or product(kernel, select(kernel.rows, self.target_rows, count),
                               select(kernel.rows, self.changed_variables, changed), self.changes, self.sums, 1)
        for i in range(count):
            self.gradient[variables[i]] -= self.sums[i]
            self.slack[variables[i]] += moved * self.errors[single]
        return code

    cdef inline Py_ssize_t note_change(self, Py_ssize_t changed, Py_ssize_t v, double change) noexcept nogil:
        self.changed_variables[changed], self.changes[changed] = v, change
        return changed + (change != 0)

    cdef int recompute(self, Py_ssize_t count) noexcept nogil:
        """The gradient of the first `count` variables in `order`, from scratch and in float64."""
        cdef const Kernel* kernel = self.kernel(False)
        cdef Py_ssize_t i, v, changed = 0, shared = 0
        for i in range(count):
            v = self.order[i]
            self.gradient[v] = self.linear[v] - (self.ridge[v] * self.coef[v] if self.ridge else 0)
            if self.alone and self.coef[v] != 0:
                self.order[i], self.order[shared] = self.order[shared], v
                self.target_rows[shared], self.changes[shared] = self.rows[v], self.coef[v]
                shared += 1
        # Among the support vectors that are being recomputed, the kernel is symmetric, which halves the work.
        cdef int code = product(kernel, select(kernel.rows, self.target_rows, shared),
                                select(kernel.rows, self.target_rows, shared), self.changes, self.sums, 1)
        for i in range(shared):
            self.gradient[self.order[i]] -= self.sums[i]
            changed = self.note_change(changed, self.order[i], self.coef[self.order[i]])
        code = code or self.apply_changes(False, self.order + shared, count - shared, changed)
        changed = 0
        for i in range(shared, self.size):
            changed = self.note_change(changed, self.order[i], self.coef[self.order[i]])
        code = code or self.apply_changes(False, self.order, count, changed)
        for i in range(count):
            self.slack[self.order[i]] = 0
        return code

    cdef void measure_gap(self) noexcept nogil:
        cdef Py_ssize_t i, v
        cdef int group
        cdef double top, bottom, total = 0
        for group in range(2):
            top, bottom = -INFINITY, INFINITY
            for i in range(self.active if group == 0 or self.split < self.size else 0):
                v = self.order[i]
                if (v >= self.split) == group:
                    top = max(top, self.gradient[v] + self.up[v])
                    bottom = min(bottom, self.gradient[v] + self.down[v])
                    total += self.gradient[v]
            self.top[group], self.bottom[group] = top, bottom
        self.gap = max(self.top[0] - self.bottom[0], self.top[1] - self.bottom[1]) if isfinite(total) else INFINITY

    cdef Py_ssize_t gather_doubtful(self) noexcept nogil:
        """Move to the front of `order` the variables whose gradient's error could affect the gap or the bias."""
        cdef Py_ssize_t v, count = 0, rest = self.size
        cdef double least, most
        for v in range(self.size):
            least = min(self.top[v >= self.split], self.bottom[v >= self.split])
            most = max(self.top[v >= self.split], self.bottom[v >= self.split])
            if self.slack[v] > 1e-7 * self.tol and (self.gradient[v] + self.up[v] + self.slack[v] > least
                                                    or self.gradient[v] + self.down[v] - self.slack[v] < most):
                self.order[count] = v
                count += 1
            else:
                rest -= 1
                self.order[rest] = v
        return count

    cdef inline bint is_idle(self, Py_ssize_t v) noexcept nogil:
        return ((self.gradient[v] + self.up[v] < self.bottom[v >= self.split] - IDLE_MARGIN * self.gap)
                & (self.gradient[v] + self.down[v] > self.top[v >= self.split] + IDLE_MARGIN * self.gap))

    cdef void shrink(self) noexcept nogil:
        """Set aside the variables that are in no violating pair, if they are a quarter or more."""
        cdef Py_ssize_t i, v, kept = 0, idle = 0
        for i in range(self.active):
            idle += self.is_idle(self.order[i])
        if 4 * idle < self.active or self.levels == MOST_LEVELS:
            return
        self.level[self.levels] = Level(self.active, self.snapshot_size)
        self.levels += 1
        for i in range(self.active):
            v = self.order[i]
            if self.is_idle(v):
                self.target_rows[i - kept] = v
            else:
                self.order[kept], self.snapshots[self.snapshot_size + kept] = v, Scored(self.coef[v], v)
                kept += 1
        memcpy(self.order + kept, self.target_rows, idle * sizeof(Py_ssize_t))
        self.active, self.snapshot_size = kept, self.snapshot_size + kept

    cdef void fit_cache(self) noexcept nogil:
        """Start the cache afresh if it misses active variables, or is full of columns that are mostly shrunk."""
        cdef Cache* cache = &self.cache
        if self.cache_level == MOST_LEVELS + 1 or (cache.used == cache.slots and 2 * self.active < cache.height):
            cover(cache, self.order, self.active)
            self.cache_level = self.levels

    cdef int restore(self) noexcept nogil:
        """Bring every variable back. Each level needs only the coefficients that have moved since it left."""
        cdef Py_ssize_t i, changed
        cdef Level level
        cdef int code = OK
        while self.levels and code == OK:
            self.levels -= 1
            level, changed = self.level[self.levels], 0
            for i in range(level.snapshot, self.snapshot_size):
                changed = self.note_change(changed, self.snapshots[i].item,
                                           self.coef[self.snapshots[i].item] - self.snapshots[i].score)
            code = self.apply_changes(self.rough is not None, self.order + self.active, level.active - self.active,
                                      changed)
            self.active, self.snapshot_size = level.active, level.snapshot
        if self.cache_level:
            self.cache_level = MOST_LEVELS + 1
        for i in range(self.size):
            self.order[i] = i
        return code
