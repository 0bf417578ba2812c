"""The loops of gamma="robust". _kernels/robust_gamma.py states the rule."""
import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.pool cimport keep_subnormals, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.runtime.table cimport Table, table_of


ctypedef int (*Sort)(void* values, cnp.npy_intp count, void* unused) noexcept nogil

cdef extern from *:
    """
    #define numpy_sort_of(descr) PyDataType_GetArrFuncs(descr)->sort[NPY_QUICKSORT]
    """
    Sort numpy_sort_of(cnp.dtype descr)

cnp.import_array()

# NumPy's own routine, which uses the CPU's vectors and is far quicker than qsort. Called so, it needs no GIL.
cdef Sort sort_doubles = numpy_sort_of(np.dtype(np.float64))
if sort_doubles == NULL:
    raise ImportError("This NumPy does not offer its sorting routine to compiled code. Upgrade lssvm_fast.")

cdef enum:
    OUTER_LEVELS = 4  # so that three codes beside each other, such as −7, −8 and −9, are all seen as piles
    LINE_VALUES = 8  # in a cache line, and so the most columns that are worth gathering at once
    FREE_SCRATCH = 1 << 19  # values, that the threads may hold however small X is

cdef double VALUE_COST = 400  # multiply-adds of a matrix product that take as long as sorting and measuring one value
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

cdef struct Gathering:
    Table X
    const Py_ssize_t* rows
    const Py_ssize_t* columns
    Py_ssize_t height, count  # of those rows, and of those columns
    Py_ssize_t width  # columns in a task
    double* scratch  # for each worker: a column's levels, and then a task's values
    Py_ssize_t each
    Spread* spreads


cdef int measure_columns(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Gathering* job = <Gathering*>data
    cdef Py_ssize_t first = index * job.width, width = min(job.width, job.count - first), height = job.height, i, j
    cdef Column column = Column(<Level*>(job.scratch + worker * job.each), 0, 0, 0, height, 0)
    cdef double* values = <double*>(column.levels + height + 1)
    cdef const double* row
    keep_subnormals()
    for i in range(height):
        row = job.X.values + job.rows[i] * job.X.features
        for j in range(width):
            values[j * height + i] = row[job.columns[first + j]]
    for j in range(width):
        sort_doubles(values + j * height, height, NULL)
        job.spreads[first + j] = measure(&column, values + j * height, height)
    return OK


def dense_column_spreads(X, rows, columns):
    """`column_spreads` of X[rows][:, columns]. The threads' scratch is about as large as X at most."""
    if not (len(rows) and len(columns)):
        raise ValueError("There are no values to measure.")
    cdef Gathering job
    job.X = table_of(X.shape, X, None)
    job.rows = positions(rows, X.shape[0])
    job.columns = positions(columns, X.shape[1])
    job.height = len(rows)
    job.count = len(columns)

    # A worker holds its task's columns, and levels that take the room of two more.
    cdef Py_ssize_t room = max(X.size, FREE_SCRATCH) // job.height
    cdef int workers = max(min(workers_for(VALUE_COST * job.height * job.count), room // 3), 1)
    job.width = max(min(room // workers - 2, job.count // workers, <Py_ssize_t>LINE_VALUES), 1)
    job.each = (job.width + 2) * (job.height + 1)
    scratch, spreads = np.empty((workers, job.each)), np.empty((job.count, 6))
    job.scratch = doubles(scratch, scratch.size)
    job.spreads = <Spread*>doubles(spreads, spreads.size)
    with nogil:
        check(run_tasks(measure_columns, &job, (job.count + job.width - 1) // job.width, workers))
    return spreads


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
            sort_doubles(target + start[j], start[j + 1] - start[j], NULL)
    return result, starts[: width + 1]
