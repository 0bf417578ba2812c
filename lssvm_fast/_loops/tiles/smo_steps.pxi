# Step 3 of Takahashi and Nishi's Algorithm 1, on one working set. Both of SMO's drivers take their steps here.
#
# smo.pyx states the problem, in signed coefficients β = y α. The paper's F is minus our gradient, so with
# interface.pxd's shifts, which also carry the SVR's epsilon:
#
#     −F[i] = gradient[i] + up[i]      for i in I_up,  and −∞ for other i
#     −F[j] = gradient[j] + down[j]    for j in I_low, and +∞ for other j
#
#     repeat
#         i   = the member of I_up with the least F
#         gap = (the largest F in I_low) − F[i];  stop if gap ≤ τ                          (condition 6)
#         j   = a member of I_low with F[j] − F[i] > τ                                     (a τ-violating pair, 7)
#         t   = (F[j] − F[i]) / (K[i, i] + K[j, j] − 2 K[i, j]), cut to fit the box
#         β[i] += t;  β[j] −= t;  F += t (K[i] − K[j])

cdef struct Vectors:  # the working set's scratch, in the build's precision
    real* gradient
    real* up
    real* down
    real* diagonal

cdef struct Extremes:  # of one group
    Py_ssize_t first, stop  # its variables
    Py_ssize_t i
    real top  # −F[i]
    real gap

cdef double FLAT_CURVATURE = 1e-12  # of K[i, i]; a pair with less is ranked as if it had this, as in LIBSVM
cdef double BOUND_ROUNDING = 4e-16  # relative; a step that ends this close to a bound ends on it


cdef inline Vectors vectors_of(const WorkingSet* ws) noexcept nogil:
    cdef real* memory = <real*>ws.vectors
    return Vectors(gradient=memory, up=memory + ws.size, down=memory + 2 * ws.size, diagonal=memory + 3 * ws.size)


cdef inline const real* kernel_row(const WorkingSet* ws, Py_ssize_t i) noexcept nogil:
    return <const real*>ws.square + i * ws.size


cdef inline vec lane_numbers(Py_ssize_t first) noexcept nogil:
    cdef real numbers[WIDEST_VECTOR]
    cdef int lane
    for lane in range(LANES):
        numbers[lane] = lane
    return load(numbers) + splat(first)


cdef inline Py_ssize_t position_of(real best, vec values, vec positions) noexcept nogil:
    """Of the lanes whose value is `best`, the last position."""
    return <Py_ssize_t>largest_lane(if_greater(splat(best), values, splat(0), positions))


cdef inline void set_shifts(WorkingSet* ws, Py_ssize_t i) noexcept nogil:
    cdef Vectors v = vectors_of(ws)
    v.up[i] = up_shift(ws.coef[i], ws.high[i], ws.epsilon)
    v.down[i] = down_shift(ws.coef[i], ws.low[i], ws.epsilon)


cdef void begin_steps(WorkingSet* ws) noexcept nogil:
    cdef Vectors v = vectors_of(ws)
    cdef Py_ssize_t i
    for i in range(ws.size):
        v.gradient[i] = ws.gradient[i]
        v.diagonal[i] = kernel_row(ws, i)[i]
        set_shifts(ws, i)
    ws.last.i = ws.last.j = 0


cdef inline Extremes update_and_scan(WorkingSet* ws, double t, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Bring one group's gradient up to date with the last step, of length t, and find its i and its gap."""
    cdef Vectors v = vectors_of(ws)
    cdef const real* K_i = kernel_row(ws, ws.last.i)
    cdef const real* K_j = kernel_row(ws, ws.last.j)
    cdef vec top = splat(-INFINITY), bottom = splat(INFINITY)
    cdef vec positions = lane_numbers(first), best = positions
    cdef vec gradient, raising
    cdef Py_ssize_t k = first
    while k < stop:
        gradient = load(v.gradient + k) - splat(t) * (load(K_i + k) - load(K_j + k))
        store(v.gradient + k, gradient)
        raising = gradient + load(v.up + k)
        best = if_greater(raising, top, positions, best)
        top = larger(raising, top)
        bottom = smaller(gradient + load(v.down + k), bottom)
        positions += splat(LANES)
        k += LANES
    cdef real highest = largest_lane(top)
    cdef real lowest = -largest_lane(splat(0) - bottom)
    return Extremes(first=first, stop=stop, i=position_of(highest, top, best), top=highest, gap=highest - lowest)


cdef inline Py_ssize_t choose_partner(bint second_order, WorkingSet* ws, Extremes extremes) noexcept nogil:
    """j: the largest violation F[j] − F[i], or to second order the largest drop, violation² / curvature.

    Only violations above τ count, as the theorem needs.
    """
    cdef Vectors v = vectors_of(ws)
    cdef const real* K_i = kernel_row(ws, extremes.i)
    cdef vec K_ii = splat(v.diagonal[extremes.i]), top = splat(extremes.top), tau = splat(ws.tau)
    cdef vec flat = splat(FLAT_CURVATURE * fabs(v.diagonal[extremes.i]) + 1e-30)
    cdef vec positions = lane_numbers(extremes.first), best = positions, most = splat(-1)
    cdef vec violation, curvature, gain
    cdef Py_ssize_t j = extremes.first
    while j < extremes.stop:
        violation = top - (load(v.gradient + j) + load(v.down + j))
        gain = violation
        if second_order:
            curvature = K_ii + load(v.diagonal + j) - splat(2) * load(K_i + j)
            gain = violation * violation / larger(curvature, flat)
        gain = if_greater(violation, tau, gain, splat(-1))
        best = if_greater(gain, most, positions, best)
        most = larger(gain, most)
        positions += splat(LANES)
        j += LANES
    return position_of(largest_lane(most), most, best)


cdef inline StepStatus step_on_pair(WorkingSet* ws, Py_ssize_t i, Py_ssize_t j, double top) noexcept nogil:
    """Minimise exactly over β[i] and β[j]."""
    cdef Vectors v = vectors_of(ws)
    cdef const real* K_i = kernel_row(ws, i)
    cdef double violation = top - (v.gradient[j] + v.down[j])
    cdef double curvature = <double>K_i[i] + v.diagonal[j] - 2.0 * K_i[j]
    cdef double beta_i = ws.coef[i], beta_j = ws.coef[j]
    if not violation > 0:
        return STEPS_STALLED

    # With epsilon the objective has a corner at 0, which ends a step as a bound does.
    cdef double ceiling = 0 if ws.epsilon > 0 and beta_i < 0 else ws.high[i]
    cdef double floor = 0 if ws.epsilon > 0 and beta_j > 0 else ws.low[j]
    cdef double t = min(ceiling - beta_i, beta_j - floor)
    if violation < curvature * t:
        t = violation / curvature
    if t == INFINITY:
        return STEPS_UNBOUNDED

    # Land exactly on a bound that is within rounding, or the variable would count as free.
    cdef double reach = t + BOUND_ROUNDING * max(t, fabs(beta_i), fabs(beta_j))
    ws.coef[i] = ceiling if ceiling - beta_i <= reach else beta_i + t
    ws.coef[j] = floor if beta_j - floor <= reach else beta_j - t
    if ws.coef[i] == beta_i and ws.coef[j] == beta_j:
        return STEPS_STALLED
    ws.last = Step(i=i, j=j, length=t, drop=t * (violation - 0.5 * curvature * t), gap=0)
    set_shifts(ws, i)
    set_shifts(ws, j)
    return STEPS_REMAIN


cdef StepStatus take_steps(WorkingSet* ws, double target, Py_ssize_t budget, Py_ssize_t* steps) noexcept nogil:
    """Step until the gap is at most `target` (which is at least τ) or `budget` steps are taken."""
    cdef Extremes extremes, other
    cdef StepStatus status
    cdef Py_ssize_t j
    cdef double t = 0
    steps[0] = 0
    while True:
        extremes = update_and_scan(ws, t, 0, ws.split)
        if ws.split < ws.size:  # the group with the larger gap takes the step
            other = update_and_scan(ws, t, ws.split, ws.size)
            if other.gap > extremes.gap:
                extremes = other
        if ws.log and steps[0]:
            ws.last.gap = extremes.gap
            ws.log[steps[0] - 1] = ws.last
        if not extremes.gap > <real>target:
            return STEPS_OPTIMAL
        if steps[0] == budget:
            return STEPS_REMAIN
        if ws.second_order:  # a constant argument gives each rule its own loop
            j = choose_partner(True, ws, extremes)
        else:
            j = choose_partner(False, ws, extremes)
        status = step_on_pair(ws, extremes.i, j, extremes.top)
        if status != STEPS_REMAIN:
            return status
        t = ws.last.length
        steps[0] += 1
