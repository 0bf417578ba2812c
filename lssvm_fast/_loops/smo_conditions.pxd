# What both of SMO's drivers read off a finished problem. smo.pyx states it.
from libc.math cimport INFINITY, isfinite

from lssvm_fast._loops.tiles.interface cimport down_shift, up_shift

cdef enum:
    MOST_REFRESHES = 30  # recomputed gradients that keep reopening the gap are rounding noise

cdef struct Optimality:
    double gap  # the largest F in I_low, less the least in I_up; infinite if the gradient has overflowed
    double bias  # the multiplier of the group's equality constraint


cdef inline Optimality optimality(const double* gradient, const double* coef, const double* low, const double* high,
                                  double epsilon, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Of one group. The bias is −F's mean over the free variables, or the middle of what the bounds allow."""
    cdef double top = -INFINITY, bottom = INFINITY, total = 0, excess = 0, up, bias = 0
    cdef Py_ssize_t v, free = 0
    for v in range(first, stop):
        top = max(top, gradient[v] + up_shift(coef[v], high[v], epsilon))
        bottom = min(bottom, gradient[v] + down_shift(coef[v], low[v], epsilon))
        total += gradient[v]
    for v in range(first, stop):
        up = up_shift(coef[v], high[v], epsilon)
        if up == down_shift(coef[v], low[v], epsilon):
            excess += gradient[v] + up - top  # measured from `top`, so that the sum keeps its digits
            free += 1
    if free:
        bias = top + excess / free
    elif isfinite(top) and isfinite(bottom):
        bias = (top + bottom) / 2
    elif isfinite(top):
        bias = top
    elif isfinite(bottom):
        bias = bottom
    return Optimality(gap=top - bottom if isfinite(total) else INFINITY, bias=bias)
