"""Finding stretches of a table's columns that have the same shape. _tuning/series.py says why.

A stretch's shape is its values less their mean, so that a steady trend has none, and scaled to a length of 1. The few
shapes that are sought are filed by their first value, so that each stretch of the table is compared with hardly any.
"""
import numpy as np

from libc.math cimport INFINITY, sqrt

from lssvm_fast._loops.runtime.arrays cimport doubles, positions

cdef enum:
    LENGTH = 12  # of a stretch
    DRAWERS = 1024  # for first values from −1 to 1

STRETCH = LENGTH


cdef inline double centre(const double* values, Py_ssize_t stride, double* centred) noexcept nogil:
    """It returns their length."""
    cdef double total = 0, squares = 0
    cdef int k
    for k in range(LENGTH):
        total += values[k * stride]
    for k in range(LENGTH):
        centred[k] = values[k * stride] - total * (1.0 / LENGTH)
        squares += centred[k] * centred[k]
    return sqrt(squares)


cdef inline bint is_like(const double* centred, double length, const double* shape, double tolerance) noexcept nogil:
    cdef double squares = 0, limit = (tolerance * length) ** 2
    cdef int k
    for k in range(1, LENGTH + 1):  # the first value comes last, since it is known to be close
        squares += (centred[k % LENGTH] - length * shape[k % LENGTH]) ** 2
        if squares > limit:
            return False
    return True


def matching_stretches(table, starts, double tolerance):
    """Each pair of a stretch at one of the `starts` and any stretch whose shape is within `tolerance` of its shape.

    Stretches are named by their first value's place in the flat table. It returns the pairs' two places, and the ratios
    of their lengths.
    """
    cdef Py_ssize_t place, number, drawer, count = 0, width = table.shape[1]
    cdef Py_ssize_t places = (table.shape[0] - LENGTH + 1) * width
    cdef const double* values = doubles(table, table.size)
    cdef const Py_ssize_t* own_places = positions(starts, places)
    cdef double centred[LENGTH]
    cdef double length

    sought = np.empty((len(starts), LENGTH))
    lengths = np.empty(len(starts))
    for number in range(len(starts)):
        lengths[number] = centre(values + own_places[number], width, doubles(sought[number], LENGTH))
    sought /= lengths[:, None]
    order = np.argsort(sought[:, 0])
    sought = sought[order]
    edges = np.arange(DRAWERS + 2) * (2.0 / DRAWERS) - 1
    firsts = sought[:, 0].searchsorted(edges[:DRAWERS + 1] - tolerance)
    stops = sought[:, 0].searchsorted(edges[1:] + tolerance)
    cdef const Py_ssize_t* first = positions(firsts, len(starts) + 1)
    cdef const Py_ssize_t* stop = positions(stops, len(starts) + 1)
    cdef const double* shapes = doubles(sought, sought.size)

    found = np.empty((len(starts), 3))  # each matches itself at least
    cdef double* out = doubles(found, found.size)
    for place in range(places):
        length = centre(values + place, width, centred)
        if not 0 < length < INFINITY:
            continue
        drawer = <Py_ssize_t>((max(min(centred[0] / length, 1.0), -1.0) + 1) * (DRAWERS // 2))
        for number in range(first[drawer], stop[drawer]):
            if is_like(centred, length, shapes + number * LENGTH, tolerance):
                if count == len(found):
                    found = np.concatenate([found, found])
                    out = doubles(found, found.size)
                out[3 * count], out[3 * count + 1], out[3 * count + 2] = number, place, length
                count += 1
    which = order[found[:count, 0].astype(np.intp)]
    return starts[which], found[:count, 1].astype(np.intp), lengths[which] / found[:count, 2]
