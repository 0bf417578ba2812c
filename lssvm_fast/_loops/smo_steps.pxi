# The two-variable steps of SMO on one working set. smo.pyx states the problem.
#
# Raising variable i pays at the rate gradient[i] + up_shift[i], and lowering j costs gradient[j] + down_shift[j].
# A shift is ∓epsilon, or infinite where a bound forbids the move.

cdef struct Extremes:
    Py_ssize_t first, stop  # one group's variables
    Py_ssize_t best  # the one to raise
    real top, gap


cdef inline vec lane_numbers(Py_ssize_t first) noexcept nogil:
    cdef real numbers[16]
    cdef int lane
    for lane in range(LANES):
        numbers[lane] = lane
    return load(numbers) + splat(first)


cdef inline Py_ssize_t position_of(real best, vec values, vec positions) noexcept nogil:
    return <Py_ssize_t>largest_lane(if_greater(splat(best), values, splat(0), positions))


cdef inline void set_shifts(WorkingSet* ws, Py_ssize_t i) noexcept nogil:
    cdef real* shifts = <real*>ws.vectors + ws.size
    shifts[i] = up_shift(ws.coef[i], ws.high[i], ws.epsilon)
    shifts[ws.size + i] = down_shift(ws.coef[i], ws.low[i], ws.epsilon)


cdef void begin_steps(WorkingSet* ws) noexcept nogil:
    cdef real* vectors = <real*>ws.vectors
    cdef Py_ssize_t i
    for i in range(ws.size):
        vectors[i] = ws.gradient[i]
        set_shifts(ws, i)
        vectors[3 * ws.size + i] = (<real*>ws.square)[i * ws.size + i]
    ws.last.raised = ws.last.lowered = 0


cdef inline Extremes update_and_scan(WorkingSet* ws, double length, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Bring one group's gradient up to date with the last step, and find its largest violation."""
    cdef Py_ssize_t size = ws.size, i = first
    cdef real* gradient = <real*>ws.vectors
    cdef const real* raised = <const real*>ws.square + ws.last.raised * size
    cdef const real* lowered = <const real*>ws.square + ws.last.lowered * size
    cdef vec step = splat(length), top = splat(-INFINITY), bottom = splat(INFINITY)
    cdef vec positions = lane_numbers(first), best = positions, value, up
    cdef Extremes extremes
    while i < stop:
        value = load(gradient + i) - step * (load(raised + i) - load(lowered + i))
        store(gradient + i, value)
        up = value + load(gradient + size + i)
        best = if_greater(up, top, positions, best)
        top = larger(up, top)
        bottom = smaller(value + load(gradient + 2 * size + i), bottom)
        positions += splat(LANES)
        i += LANES
    extremes.first, extremes.stop, extremes.top = first, stop, largest_lane(top)
    extremes.gap = extremes.top + largest_lane(splat(0) - bottom)
    extremes.best = position_of(extremes.top, top, best)
    return extremes


cdef inline Py_ssize_t choose_partner(bint second_order, WorkingSet* ws, Extremes extremes) noexcept nogil:
    """The best partner among those that violate by more than tol, as Takahashi and Nishi's theorem needs."""
    cdef Py_ssize_t size = ws.size, j = extremes.first
    cdef const real* gradient = <const real*>ws.vectors
    cdef const real* diagonal = gradient + 3 * size
    cdef const real* column = <const real*>ws.square + extremes.best * size
    cdef vec top = splat(extremes.top), own = splat(diagonal[extremes.best]), tol = splat(ws.tol)
    cdef vec flat = splat(1e-12 * fabs(diagonal[extremes.best]) + 1e-30)
    cdef vec positions = lane_numbers(j), best = positions, most = splat(-1), violation, gain
    while j < extremes.stop:
        violation = top - (load(gradient + j) + load(gradient + 2 * size + j))
        gain = violation
        if second_order:
            gain = violation * violation / larger(own + load(diagonal + j) - splat(2) * load(column + j), flat)
        gain = if_greater(violation, tol, gain, splat(-1))
        best = if_greater(gain, most, positions, best)
        most = larger(gain, most)
        positions += splat(LANES)
        j += LANES
    return position_of(largest_lane(most), most, best)


cdef inline StepStatus step_on_pair(WorkingSet* ws, Py_ssize_t i, Py_ssize_t j, double top) noexcept nogil:
    """Minimise exactly over variables i and j. With epsilon the objective has a corner at 0, where steps end."""
    cdef const real* vectors = <const real*>ws.vectors
    cdef const real* column = <const real*>ws.square + i * ws.size
    cdef double violation = top - (vectors[j] + vectors[2 * ws.size + j])
    cdef double curvature = <double>column[i] + vectors[3 * ws.size + j] - 2.0 * column[j]
    cdef double before_i = ws.coef[i], before_j = ws.coef[j]
    cdef double ceiling = 0 if ws.epsilon > 0 and before_i < 0 else ws.high[i]
    cdef double floor = 0 if ws.epsilon > 0 and before_j > 0 else ws.low[j]
    cdef double length = min(ceiling - before_i, before_j - floor), reach
    if not violation > 0:
        return STEPS_STALLED
    if violation < curvature * length:
        length = violation / curvature
    if length == INFINITY:
        return STEPS_UNBOUNDED
    # Land exactly on a bound that is within rounding, or the variable would count as free.
    reach = length + 4e-16 * max(length, fabs(before_i), fabs(before_j))
    ws.coef[i] = ceiling if ceiling - before_i <= reach else before_i + length
    ws.coef[j] = floor if before_j - floor <= reach else before_j - length
    if ws.coef[i] == before_i and ws.coef[j] == before_j:
        return STEPS_STALLED
    ws.last = Step(i, j, length, length * (violation - 0.5 * curvature * length), 0)
    set_shifts(ws, i)
    set_shifts(ws, j)
    return STEPS_REMAIN


cdef StepStatus take_steps(WorkingSet* ws, double target, Py_ssize_t budget, Py_ssize_t* steps) noexcept nogil:
    """Step until the gap is at most `target` (which is at least tol) or `budget` steps are taken."""
    cdef Extremes extremes, other
    cdef StepStatus status
    cdef Py_ssize_t partner
    cdef double length = 0
    steps[0] = 0
    while True:
        extremes = update_and_scan(ws, length, 0, ws.split)
        if ws.split < ws.size:
            other = update_and_scan(ws, length, ws.split, ws.size)
            if other.gap > extremes.gap:
                extremes = other
        if ws.log and length:
            ws.last.gap = extremes.gap
            ws.log[steps[0] - 1] = ws.last
        if not extremes.gap > <real>target:
            return STEPS_OPTIMAL
        if steps[0] == budget:
            return STEPS_REMAIN
        partner = choose_partner(True, ws, extremes) if ws.second_order else choose_partner(False, ws, extremes)
        status = step_on_pair(ws, extremes.best, partner, extremes.top)
        if status != STEPS_REMAIN:
            return status
        length = ws.last.length
        steps[0] += 1
