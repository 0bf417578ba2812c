"""The loops of gamma="robust". _kernels/robust_gamma.py states the rule."""
import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport qsort

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.table cimport Table, sign, table_of

cnp.import_array()

cdef enum:
    OUTER_LEVELS = 4  # so that three codes beside each other, such as −7, −8 and −9, are all seen as piles

cdef double MOST_STRAYS = 1 / 3.0  # of the rows; any more are a part of the data
cdef double COMMON_MEDIAN = 1 / 5.0  # of the rows; a median that is this common is the column's way to say "absent"
# Strays begin at so many times the largest deviation below them. It is not whole, so that counts are not on the edge.
cdef double GAP = 3.05
cdef double FEW_BELOW = 10  # with only so many rows below it, a gap can be chance, and must be twice as wide
cdef double TALL_PILE = 4, APART = 2  # times the count and the deviation of a value inside it: such a pile is strays
cdef double NORMAL_RATIO = 1.2533  # of a normal variable's standard deviation to its mean absolute deviation


# One column

cdef struct Level:  # a distinct value
    double deviation  # from the median
    double count

cdef struct Column:
    Level* levels  # rising
    Py_ssize_t low, middle, high  # the lowest that counts, the median, and the highest that counts
    double rows
    double strays_from  # the least deviation of a stray

cdef struct Spread:  # as `column_spreads` describes
    double median, unit, variance, distance, strays_from, unusual_rows


cdef inline Py_ssize_t add_value(Level* levels, Py_ssize_t size, double value, double count) noexcept nogil:
    if size and levels[size - 1].deviation == value:
        levels[size - 1].count += count
        return size
    levels[size] = Level(value, count)
    return size + (count > 0)


cdef double read_levels(Column* column, const double* values, Py_ssize_t stored) noexcept nogil:
    """From rising values, to which the column's other rows add zeros. It returns the median."""
    cdef Level* levels = column.levels
    cdef Py_ssize_t i = 0, size = 0
    while i < stored and values[i] < 0:
        size = add_value(levels, size, values[i], 1)
        i += 1
    size = add_value(levels, size, 0, column.rows - stored)
    while i < stored:
        size = add_value(levels, size, values[i], 1)
        i += 1
    column.low = column.middle = 0
    column.high = size - 1

    cdef double passed = levels[0].count
    while passed < column.rows / 2:
        column.middle += 1
        passed += levels[column.middle].count
    cdef double median = levels[column.middle].deviation
    for i in range(size):
        levels[i].deviation -= median
    return median


cdef inline double largest_deviation(const Level* levels, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return max(-levels[low].deviation, levels[high].deviation)


cdef void drop_strays(Column* column) noexcept nogil:
    """Walk in from the largest deviation. Strays are a few values beyond a gap, where a real tail has many values."""
    cdef const Level* levels = column.levels
    cdef Py_ssize_t low = column.low, high = column.high, values_beyond = 0
    cdef double unusual_rows = column.rows - levels[column.middle].count, rows_beyond = 0, outer, gap
    cdef Py_ssize_t most = <Py_ssize_t>(MOST_STRAYS * column.rows)
    cdef double inner = largest_deviation(levels, min(low + most, column.middle), max(high - most, column.middle))
    while high - low > 1:
        outer = largest_deviation(levels, low, high)
        if outer <= GAP * values_beyond * inner:  # the walk ends before it gets that far in, so no gap is wide enough
            return
        if outer == levels[high].deviation:
            rows_beyond += levels[high].count
            high -= 1
        else:
            rows_beyond += levels[low].count
            low += 1
        values_beyond += 1
        if rows_beyond > MOST_STRAYS * column.rows:
            return
        gap = GAP * values_beyond * (1 + FEW_BELOW / (unusual_rows - rows_beyond))
        if outer > gap * largest_deviation(levels, low, high):
            column.low = low
            column.high = high
            column.strays_from = outer


cdef void flatten_piles(Column* column, Py_ssize_t end, int inwards) noexcept nogil:
    """Let the values at one end count no more often than the rarest value just inside them."""
    cdef Level* levels = column.levels
    cdef Py_ssize_t step, depth = min(OUTER_LEVELS - 1, (column.middle - end) * inwards)
    cdef double rarest = levels[end + depth * inwards].count, inside = fabs(levels[end + depth * inwards].deviation)
    cdef Level* level
    for step in range(depth - 1, -1, -1):
        level = &levels[end + step * inwards]
        rarest = min(rarest, level.count)
        if level.count > MOST_STRAYS * column.rows:
            continue
        if level.count > TALL_PILE * rarest and fabs(level.deviation) > APART * inside > 0:
            column.strays_from = min(column.strays_from, fabs(level.deviation))
        level.count = rarest


cdef Spread measure(Column* column, const double* values, Py_ssize_t stored) noexcept nogil:
    cdef Spread spread = Spread(read_levels(column, values, stored), 0, 0, 0, INFINITY, 0)
    cdef const Level* levels = column.levels
    cdef double at_median = levels[column.middle].count
    spread.unusual_rows = column.rows - at_median
    if column.low == column.high:
        return spread
    column.strays_from = INFINITY
    drop_strays(column)
    flatten_piles(column, column.low, 1)
    flatten_piles(column, column.high, -1)

    # The sums are in units of the largest deviation, so that no square overflows or underflows.
    cdef double largest = max(largest_deviation(levels, column.low, column.high), 1e-300)
    cdef double inverse = 1 / largest
    cdef double rows = 0, total = 0, squares = 0, sizes = 0, deviation
    cdef Py_ssize_t i
    for i in range(column.low, column.high + 1):
        deviation = levels[i].deviation * inverse
        rows += levels[i].count
        total += levels[i].count * deviation
        sizes += levels[i].count * fabs(deviation)
        squares += levels[i].count * deviation * deviation
    cdef double variance = squares / rows - (total / rows) * (total / rows), unit = sqrt(variance)
    spread.variance = spread.distance = 1
    if at_median >= COMMON_MEDIAN * column.rows:
        unit = sqrt(squares / (rows - at_median))
        spread.variance = variance / (unit * unit)
        spread.distance = NORMAL_RATIO * sizes / rows / unit
    spread.unit = unit * largest
    spread.strays_from = column.strays_from
    return spread


def column_spreads(values, starts, Py_ssize_t rows):
    """Column j has the rising values[starts[j]:starts[j + 1]], and zeros in its other rows. The result has for each:

    its median; its unit, which is 0 if it is constant; its variance, and its like for the 1-norm, in that unit; the
    least deviation of a stray; and the number of rows that are not at the median.
    """
    cdef Py_ssize_t j, count = len(starts) - 1
    cdef const double* value = doubles(values, len(values))
    cdef const Py_ssize_t* start = positions(starts, len(values) + 1)
    for j in range(count):
        if not 0 <= start[j + 1] - start[j] <= rows or rows < 1:
            raise ValueError("A column has more values than there are rows.")
    spreads, levels = np.empty((count, 6)), np.empty((rows + 1, 2))
    cdef Spread* spread = <Spread*>doubles(spreads, 6 * count)
    cdef Column column = Column(<Level*>doubles(levels, 2 * (rows + 1)), 0, 0, 0, rows, 0)
    with nogil:
        for j in range(count):
            spread[j] = measure(&column, value + start[j], start[j + 1] - start[j])
    return spreads


# Columns, from rows

def gather_columns(X, rows, columns):
    """X[rows][:, columns].T, in one pass."""
    cdef Py_ssize_t height = len(rows), width = len(columns), features = X.shape[1], top, i, j
    cdef const double* source = doubles(X, X.size)
    cdef const Py_ssize_t* row = positions(rows, X.shape[0])
    cdef const Py_ssize_t* column = positions(columns, features)
    result = np.empty((width, height))
    cdef double* target = doubles(result, width * height)
    with nogil:
        for top in range(0, height, 8):  # a cache line of the result
            for j in range(width):
                for i in range(top, min(top + 8, height)):
                    target[j * height + i] = source[row[i] * features + column[j]]
    return result


cdef int compare_values(const void* a, const void* b) noexcept nogil:
    return sign((<const double*>a)[0] - (<const double*>b)[0])


cdef void sort_values(double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, count):
        if values[i] < values[i - 1]:  # in a 0/1 column, that never happens
            qsort(values, count, sizeof(double), compare_values)
            return


def sorted_sparse_columns(shape, values, structure, rows, columns):
    """(values, starts) of X[rows][:, columns], as `column_spreads` takes them."""
    cdef Table X = table_of(shape, values, structure)
    cdef Py_ssize_t height = len(rows), width = len(columns), i, j, k
    cdef const Py_ssize_t* row = positions(rows, shape[0])
    places = np.full(X.features, width)  # of each column among the chosen; `width` is for the others
    places[columns] = np.arange(width)
    starts = np.zeros(width + 3, np.intp)
    cdef const Py_ssize_t* place = positions(places, width + 1)
    cdef Py_ssize_t* start = positions(starts, 1)

    # A counting sort. start[j + 2] is first column j's count; then start[j + 1] is where its next value goes.
    for i in range(height):
        for k in range(X.starts[row[i]], X.starts[row[i] + 1]):
            start[place[X.indices[k]] + 2] += 1
    for j in range(width):
        start[j + 2] += start[j + 1]
    result = np.empty(start[width + 1])
    cdef double* target = doubles(result, len(result))
    with nogil:
        for i in range(height):
            for k in range(X.starts[row[i]], X.starts[row[i] + 1]):
                j = place[X.indices[k]]
                if j < width:
                    target[start[j + 1]] = X.values[k]
                    start[j + 1] += 1
        for j in range(width):
            sort_values(target + start[j], start[j + 1] - start[j])
    return result, starts[: width + 1]
