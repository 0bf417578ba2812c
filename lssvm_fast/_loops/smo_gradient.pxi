# SMO's gradient between rounds: updating it, bounding its error, and setting idle variables aside ("shrinking").

cdef enum:
    IDLE_DIVISOR = 4  # a shrinking must remove at least one in so many of the active variables
    MOST_LEVELS = 128  # so even 10¹⁵ variables need fewer shrinkings than this

cdef double IDLE_MARGIN = 0.2  # in gaps: shrinking at the very edge makes rows come back too often
cdef double HARMLESS_SLACK = 1e-7  # of τ: an error this small cannot matter to anyone who reads the gap
cdef double SUM_ROUNDING = 4e-16  # of ‖β‖₁: what rounding leaves of the equality constraint

cdef struct Level:  # one shrinking
    Py_ssize_t active  # variables, before it
    Py_ssize_t snapshot  # where its part of `snapshots` starts


cdef class TrackedGradient(Loop):
    # The problem.
    cdef TiledKernel exact, rough
    cdef double[2] errors
    cdef Py_ssize_t size, split  # variables from `split` on are the second group
    cdef double epsilon, tau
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
    cdef double* up  # each variable's shifts: see tiles/interface.pxd
    cdef double* down
    cdef double[2] top
    cdef double[2] bottom
    cdef readonly double gap
    cdef Py_ssize_t entries  # of the kernel that were used
    cdef readonly Py_ssize_t computed_entries  # those that were computed, once the loop has ended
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
    cdef bint cache_misses_some  # variables that it does not cover have come back

    cdef inline int groups(self) noexcept nogil:
        return 2 if self.split < self.size else 1

    cdef inline int group_of(self, Py_ssize_t v) noexcept nogil:
        return v >= self.split

    cdef inline bint is_free(self, Py_ssize_t v) noexcept nogil:
        return self.up[v] == self.down[v]

    cdef inline const Kernel* kernel(self, bint single) noexcept nogil:
        return &self.rough.kernel if single else &self.exact.kernel

    cdef inline void set_coef(self, Py_ssize_t v, double value) noexcept nogil:
        """The ridge's part of the gradient follows at once. K's part waits for `apply_changes`."""
        if self.ridge:
            self.gradient[v] -= self.ridge[v] * (value - self.coef[v])
        self.coef[v] = value
        self.up[v] = up_shift(value, self.high[v], self.epsilon)
        self.down[v] = down_shift(value, self.low[v], self.epsilon)

    cdef inline Py_ssize_t note_change(self, Py_ssize_t changed, Py_ssize_t v, double change) noexcept nogil:
        """Add to the `changed` entries of `changes`, unless the change is 0, and return their new count."""
        self.changed_variables[changed] = v
        self.changes[changed] = change
        return changed + (change != 0)

    cdef int apply_changes(self, bint single, const Py_ssize_t* variables, Py_ssize_t count,
                           Py_ssize_t changed) noexcept nogil:
        """For these variables: gradient −= K Δβ, and slack += ‖Δβ‖₁ · error. It uses up the `changed` changes."""
        cdef const Kernel* kernel = self.kernel(single)
        cdef double moved = 0
        cdef Py_ssize_t i
        cdef int code = OK
        if not changed or not count:
            return OK
        for i in range(changed):
            moved += fabs(self.changes[i])
        self.entries += count * changed

        if single and self.cache.kernel and self.levels >= self.cache_level and not self.cache_misses_some:
            code = cached_product(&self.cache, variables, count, self.changed_variables, self.changes, &changed,
                                  self.sums)
            for i in range(count):
                self.gradient[variables[i]] -= self.sums[i]

        # The changes that the cache has left.
        for i in range(count):
            self.target_rows[i] = self.rows[variables[i]]
        for i in range(changed):
            self.changed_variables[i] = self.rows[self.changed_variables[i]]
        code = code or product(kernel, select(kernel.rows, self.target_rows, count),
                               select(kernel.rows, self.changed_variables, changed), self.changes, self.sums, 1)
        self.computed_entries += count * changed
        for i in range(count):
            self.gradient[variables[i]] -= self.sums[i]
            self.slack[variables[i]] += moved * self.errors[single]
        return code

    cdef int recompute(self, Py_ssize_t count) noexcept nogil:
        """The gradient of the first `count` variables in `order`, from scratch and in float64."""
        cdef const Kernel* kernel = self.kernel(False)
        cdef Py_ssize_t i, v, changed = 0, shared = 0
        # Their support vectors go first. Among those the kernel is symmetric, which halves the work.
        for i in range(count):
            v = self.order[i]
            self.gradient[v] = self.linear[v] - (self.ridge[v] * self.coef[v] if self.ridge else 0)
            if self.alone and self.coef[v] != 0:
                self.order[i] = self.order[shared]
                self.order[shared] = v
                self.target_rows[shared] = self.rows[v]
                self.changes[shared] = self.coef[v]
                shared += 1
        cdef int code = product(kernel, select(kernel.rows, self.target_rows, shared),
                                select(kernel.rows, self.target_rows, shared), self.changes, self.sums, 1)
        self.computed_entries += shared * shared // 2
        # What those give to the rest of the `count`.
        for i in range(shared):
            self.gradient[self.order[i]] -= self.sums[i]
            changed = self.note_change(changed, self.order[i], self.coef[self.order[i]])
        code = code or self.apply_changes(False, self.order + shared, count - shared, changed)
        # What all other support vectors give.
        changed = 0
        for i in range(shared, self.size):
            changed = self.note_change(changed, self.order[i], self.coef[self.order[i]])
        code = code or self.apply_changes(False, self.order, count, changed)
        for i in range(count):
            self.slack[self.order[i]] = 0
        return code

    cdef Py_ssize_t land_on_bounds(self) noexcept nogil:
        """Move each free variable that is within rounding of a bound onto it, and return the count of `changes`.

        Otherwise it could be the only free one, and the bias would depend on the way that the steps took.
        """
        cdef Py_ssize_t v, changed = 0
        cdef double floor, ceiling, nearest, reach = 0
        for v in range(self.size):
            reach += SUM_ROUNDING * fabs(self.coef[v])
        for v in range(self.size):
            if not self.is_free(v):
                continue
            floor = 0 if self.epsilon > 0 and self.coef[v] > 0 else self.low[v]
            ceiling = 0 if self.epsilon > 0 and self.coef[v] < 0 else self.high[v]
            nearest = floor if self.coef[v] - floor < ceiling - self.coef[v] else ceiling
            if fabs(nearest - self.coef[v]) <= reach:
                changed = self.note_change(changed, v, nearest - self.coef[v])
                self.set_coef(v, nearest)
        return changed

    cdef void measure_gap(self) noexcept nogil:
        """Over the active variables."""
        cdef Py_ssize_t i, v
        cdef int group
        cdef double top, bottom, total = 0
        self.gap = -INFINITY
        for group in range(self.groups()):
            top = -INFINITY
            bottom = INFINITY
            for i in range(self.active):
                v = self.order[i]
                if self.group_of(v) == group:
                    top = max(top, self.gradient[v] + self.up[v])
                    bottom = min(bottom, self.gradient[v] + self.down[v])
                    total += self.gradient[v]
            self.top[group] = top
            self.bottom[group] = bottom
            self.gap = max(self.gap, top - bottom)
        if not isfinite(total):
            self.gap = INFINITY

    cdef inline bint is_doubtful(self, Py_ssize_t v) noexcept nogil:
        """Whether, within its slack, the variable could reach the range that decides the gap and the bias."""
        cdef double top = self.top[self.group_of(v)], bottom = self.bottom[self.group_of(v)]
        if self.slack[v] <= HARMLESS_SLACK * self.tau:
            return False
        return (self.gradient[v] + self.up[v] + self.slack[v] > min(top, bottom)
                or self.gradient[v] + self.down[v] - self.slack[v] < max(top, bottom))

    cdef Py_ssize_t gather_doubtful(self) noexcept nogil:
        """Move them to the front of `order`, and return their count."""
        cdef Py_ssize_t v, count = 0, rest = self.size
        for v in range(self.size):
            if self.is_doubtful(v):
                self.order[count] = v
                count += 1
            else:
                rest -= 1
                self.order[rest] = v
        return count

    cdef inline bint is_idle(self, Py_ssize_t v) noexcept nogil:
        """Whether it is in no violating pair, by a margin."""
        cdef double margin = IDLE_MARGIN * self.gap
        cdef bint cannot_rise = self.gradient[v] + self.up[v] < self.bottom[self.group_of(v)] - margin
        cdef bint cannot_fall = self.gradient[v] + self.down[v] > self.top[self.group_of(v)] + margin
        return cannot_rise & cannot_fall  # `and` would be an unpredictable branch

    cdef void shrink(self) noexcept nogil:
        """Set the idle variables aside, if there are enough of them."""
        cdef Py_ssize_t i, v, kept = 0, idle = 0
        cdef Py_ssize_t* set_aside = self.target_rows
        for i in range(self.active):
            idle += self.is_idle(self.order[i])
        if IDLE_DIVISOR * idle < self.active or self.levels == MOST_LEVELS:
            return
        self.level[self.levels] = Level(self.active, self.snapshot_size)
        self.levels += 1
        for i in range(self.active):
            v = self.order[i]
            if self.is_idle(v):
                set_aside[i - kept] = v
            else:
                self.order[kept] = v
                self.snapshots[self.snapshot_size + kept] = Scored(self.coef[v], v)
                kept += 1
        memcpy(self.order + kept, set_aside, idle * sizeof(Py_ssize_t))
        self.active = kept
        self.snapshot_size += kept

    cdef int restore(self) noexcept nogil:
        """Bring every variable back. Each level needs only the coefficients that have moved since it left."""
        cdef Py_ssize_t i, v, changed
        cdef Level level
        cdef int code = OK
        while self.levels and code == OK:
            self.levels -= 1
            level = self.level[self.levels]
            changed = 0
            for i in range(level.snapshot, self.snapshot_size):
                v = self.snapshots[i].item
                changed = self.note_change(changed, v, self.coef[v] - self.snapshots[i].score)
            code = self.apply_changes(self.rough is not None, self.order + self.active, level.active - self.active,
                                      changed)
            self.active = level.active
            self.snapshot_size = level.snapshot
        self.cache_misses_some = self.cache_level > 0
        for i in range(self.size):
            self.order[i] = i
        return code

    cdef void fit_cache(self) noexcept nogil:
        """Start the cache afresh if it misses active variables, or is full of columns that are mostly shrunk."""
        cdef Cache* cache = &self.cache
        if self.cache_misses_some or (cache.used == cache.slots and 2 * self.active < cache.height):
            cover(cache, self.order, self.active)
            self.cache_level = self.levels
            self.cache_misses_some = False
