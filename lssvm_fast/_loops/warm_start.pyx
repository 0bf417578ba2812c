"""A start for one of smo.pyx's problems, from the final state of a similar one.

Variables at a bound move to the new bound, and free ones stay: along paths of C, that took the fewest steps.
"""
import numpy as np

from libc.math cimport INFINITY, fabs, isfinite

from lssvm_fast._loops.runtime cimport doubles


cdef void restore_sum(double* coef, const double* low, const double* high, Py_ssize_t size,
                      double total) noexcept nogil:
    """Move towards the bounds until the sum is right: the free variables first, then all non-zero ones, then all."""
    cdef double missing, magnitude, room, share = 0, move
    cdef Py_ssize_t v
    cdef int circle, sweep
    for circle in range(3):
        missing, magnitude, room = total, 0, 0
        for v in range(size):
            missing -= coef[v]
            magnitude += fabs(coef[v])
        if fabs(missing) <= 1e-15 * magnitude:
            return
        for sweep in range(2):  # measure the room, then take a share of it
            for v in range(size):
                if circle == 2 or (coef[v] != 0 and (circle == 1 or low[v] < coef[v] < high[v])):
                    move = min(high[v] - coef[v], missing) if missing > 0 else max(low[v] - coef[v], missing)
                    if sweep:
                        coef[v] = min(max(coef[v] + share * move, low[v]), high[v])
                    else:
                        room += move
            share = min(missing / room, 1) if room else 0


def resume(programme, old, state):
    """The start, and a state for `programme` that holds if the kernel is unchanged. Both have the same variables."""
    cdef Py_ssize_t v, n = len(programme.rows), split = programme.split or n, scaled = 0, unscaled = 0
    start, known = np.full(n, programme.start, np.float64), np.empty((3, n))
    cdef const double* low = doubles(programme.low, n)
    cdef const double* high = doubles(programme.high, n)
    cdef const double* linear = doubles(programme.linear, n)
    cdef const double* old_low = doubles(old.low, n)
    cdef const double* old_high = doubles(old.high, n)
    cdef const double* old_linear = doubles(old.linear, n)
    cdef const double* last = doubles(state, 3 * n)
    cdef double* coef = doubles(start, n)
    cdef double* base = doubles(known, 3 * n)
    cdef double ratio = (high[0] - low[0]) / (old_high[0] - old_low[0])
    cdef double[2] totals = [0, 0]
    if not 0 <= split <= n:
        raise ValueError("The groups do not suit the variables.")
    for v in range(n):
        totals[v >= split] += coef[v]
        coef[v] = high[v] if last[v] == old_high[v] else low[v] if last[v] == old_low[v] else last[v]
        coef[v] = min(max(coef[v] if isfinite(coef[v]) and last[v] != 0 else last[v], low[v]), high[v])
    restore_sum(coef, low, high, split, totals[0])
    restore_sum(coef + split, low + split, high + split, n - split, totals[1])
    # K β scales with β. Take the multiple of the old state that leaves fewer coefficients to update.
    for v in range(n):
        scaled += fabs(coef[v] - ratio * last[v]) <= 1e-15 * fabs(coef[v])
        unscaled += coef[v] == last[v]
    if unscaled >= scaled or not 0 < ratio < INFINITY:
        ratio = 1
    for v in range(n):
        base[v] = coef[v] if fabs(coef[v] - ratio * last[v]) <= 1e-15 * fabs(coef[v]) else ratio * last[v]
        base[n + v] = linear[v] - ratio * (old_linear[v] - last[n + v])
        base[2 * n + v] = ratio * last[2 * n + v] + 4e-15 * ratio * (fabs(old_linear[v]) + fabs(last[n + v]))
    return start, known
