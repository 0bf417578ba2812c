"""A start for one of smo.pyx's problems, from the final state of a similar one."""
import numpy as np

from libc.math cimport INFINITY, fabs, isfinite

from lssvm_fast._loops.runtime.arrays cimport doubles

cdef double ROUNDING = 1e-15  # relative: a few of float64's last bits

cdef enum Movers:  # who makes up for a wrong sum
    FREE_ONES, NON_ZERO_ONES, ALL


cdef inline bint is_close(double value, double other) noexcept nogil:
    return fabs(value - other) <= ROUNDING * fabs(value)


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double room_to_move(Movers movers, double coef, double low, double high, double missing) noexcept nogil:
    """How much of what is missing one variable could make up."""
    if movers != ALL and coef == 0:
        return 0
    if movers == FREE_ONES and not low < coef < high:
        return 0
    return clipped(missing, low - coef, high - coef)


cdef void approach_sum(Movers movers, double* coef, const double* low, const double* high, Py_ssize_t size,
                       double total) noexcept nogil:
    """Each mover goes the same share of its way towards a bound, until the sum is right or they have no room left."""
    cdef double missing = total, magnitude = 0, room = 0, move
    cdef Py_ssize_t v
    for v in range(size):
        missing -= coef[v]
        magnitude += fabs(coef[v])
    if fabs(missing) <= ROUNDING * magnitude:
        return
    for v in range(size):
        room += room_to_move(movers, coef[v], low[v], high[v], missing)
    cdef double share = min(missing / room, 1) if room else 0
    for v in range(size):
        move = share * room_to_move(movers, coef[v], low[v], high[v], missing)
        coef[v] = clipped(coef[v] + move, low[v], high[v])


cdef void restore_sum(double* coef, const double* low, const double* high, Py_ssize_t size,
                      double total) noexcept nogil:
    approach_sum(FREE_ONES, coef, low, high, size, total)
    approach_sum(NON_ZERO_ONES, coef, low, high, size, total)
    approach_sum(ALL, coef, low, high, size, total)


def feasible_start(programme, old, old_coef):
    """Variables at a bound move to the new bound, and free ones stay: along paths of C, that took the fewest steps."""
    cdef Py_ssize_t v, n = len(programme.rows), split = programme.split or n
    if not 0 <= split <= n:
        raise ValueError("The groups do not suit the variables.")
    start = np.full(n, programme.start, np.float64)
    cdef double* coef = doubles(start, n)
    cdef const double* last = doubles(old_coef, n)
    cdef const double* low = doubles(programme.low, n)
    cdef const double* high = doubles(programme.high, n)
    cdef const double* old_low = doubles(old.low, n)
    cdef const double* old_high = doubles(old.high, n)
    cdef double[2] totals = [0, 0]
    for v in range(n):
        totals[v >= split] += coef[v]
        coef[v] = last[v]
        if last[v] != 0 and last[v] == old_high[v] and isfinite(high[v]):
            coef[v] = high[v]
        elif last[v] != 0 and last[v] == old_low[v] and isfinite(low[v]):
            coef[v] = low[v]
        coef[v] = clipped(coef[v], low[v], high[v])
    restore_sum(coef, low, high, split, totals[0])
    restore_sum(coef + split, low + split, high + split, n - split, totals[1])
    return start


def known_state(programme, old, state, start):
    """A state of `programme` that is near the start. It holds only if the kernel is the same as the old one's.

    K β scales with β, so any multiple of the old state is known too. This takes the old state itself, or the multiple
    by which the box has grown, whichever leaves fewer coefficients to update.
    """
    cdef Py_ssize_t v, n = len(start), scaled = 0, unscaled = 0
    known = np.empty((3, n))
    cdef const double* goal = doubles(start, n)
    cdef const double* linear = doubles(programme.linear, n)
    cdef const double* old_linear = doubles(old.linear, n)
    cdef const double* old_coef = doubles(state, 3 * n)
    cdef const double* old_gradient = old_coef + n
    cdef const double* old_slack = old_coef + 2 * n
    cdef double* coef = doubles(known, 3 * n)
    cdef double* gradient = coef + n
    cdef double* slack = coef + 2 * n
    cdef double width = programme.high[0] - programme.low[0], old_width = old.high[0] - old.low[0]
    cdef double ratio = width / old_width
    for v in range(n):
        scaled += is_close(goal[v], ratio * old_coef[v])
        unscaled += goal[v] == old_coef[v]
    if unscaled >= scaled or not 0 < ratio < INFINITY:
        ratio = 1
    for v in range(n):
        coef[v] = goal[v] if is_close(goal[v], ratio * old_coef[v]) else ratio * old_coef[v]
        gradient[v] = linear[v] - ratio * (old_linear[v] - old_gradient[v])
        slack[v] = ratio * (old_slack[v] + 4 * ROUNDING * (fabs(old_linear[v]) + fabs(old_gradient[v])))
    return known
