# A tile and a few float64 vectors, which lie `stride` apart: products and triangular solves.

cdef enum:
    FETCHED_AT_ONCE = 1024  # bytes that memory delivers while a group of vectors goes through one strip


cdef inline void apply_group(int group, const real* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x,
                             Py_ssize_t x_stride, double* y, Py_ssize_t y_stride, double sign,
                             const char** ahead, const char* end) noexcept nogil:
    cdef real narrowed[GROUP * PANEL]
    cdef real sums[GROUP * PANEL]
    cdef const real* inputs[GROUP]
    cdef Py_ssize_t t, i, first = 0, strip = STRIPS * LANES
    for t in range(group):
        if sizeof(real) == sizeof(double):
            inputs[t] = <const real*>(x + t * x_stride)
        else:
            inputs[t] = narrowed + t * PANEL
            for i in range(columns):
                narrowed[t * PANEL + i] = x[t * x_stride + i]
    if group < GROUP:
        accumulate(ADD_PRODUCT, group, sums, tile, rows, inputs, 1, columns, True)
    else:
        while first < rows:
            if ahead[0] < end:
                prefetch(ahead[0], FETCHED_AT_ONCE)
                ahead[0] += FETCHED_AT_ONCE
            accumulate(ADD_PRODUCT, group, sums + first, tile + first, min(rows - first, strip), inputs, 1, columns,
                       True)
            first += strip
    for t in range(group):
        for i in range(rows):
            y[t * y_stride + i] += sign * sums[t * PANEL + i]


cdef inline void apply_groups(const real* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x,
                              Py_ssize_t x_stride, double* y, Py_ssize_t y_stride, Py_ssize_t count, double sign,
                              const real* next_tile) noexcept nogil:
    """It fetches `next_tile` bit by bit, while there is arithmetic to do."""
    cdef const char* ahead = <const char*>next_tile
    cdef const char* end = <const char*>(next_tile + TILE)
    cdef Py_ssize_t t = 0
    while t + GROUP <= count:
        apply_group(GROUP, tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride, sign, &ahead,
                    end)
        t += GROUP
    if t + 2 <= count:
        apply_group(2, tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride, sign, &ahead, end)
        t += 2
    if t < count:
        apply_group(1, tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride, sign, &ahead, end)


cdef void apply_fetching(const real* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x, Py_ssize_t x_stride,
                         double* y, Py_ssize_t y_stride, Py_ssize_t count, double sign,
                         const real* next_tile) noexcept nogil:
    if rows == PANEL and columns == PANEL:  # constant sizes give whole tiles their own loops
        apply_groups(tile, PANEL, PANEL, x, x_stride, y, y_stride, count, sign, next_tile)
    else:
        apply_groups(tile, rows, columns, x, x_stride, y, y_stride, count, sign, next_tile)


cdef void apply(const void* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x, Py_ssize_t x_stride,
                double* y, Py_ssize_t y_stride, Py_ssize_t count, double sign) noexcept nogil:
    """y += sign · tile · x, for `count` vectors. Sums are in the tile's precision only within the tile."""
    apply_fetching(<const real*>tile, rows, columns, x, x_stride, y, y_stride, count, sign, <const real*>tile + TILE)


cdef inline void add_neighbours(const real* values, real* sums, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] = values[2 * i] + values[2 * i + 1]


cdef void apply_transposed(const void* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x,
                           Py_ssize_t x_stride, double* y, Py_ssize_t y_stride, Py_ssize_t count,
                           double sign) noexcept nogil:
    """y += sign · tileᵀ · x, for `count` vectors."""
    cdef real narrowed[PANEL]
    cdef real partial[PANEL * WIDEST_VECTOR]
    cdef real halved[PANEL * WIDEST_VECTOR]
    cdef real* sums
    cdef const real* column
    cdef Py_ssize_t t, c, r
    cdef vec total
    cdef vec inputs[PANEL]
    cdef vec transposed[TILE / LANES]
    if count * LANES >= PANEL:  # then transposing the tile costs less than adding up each vector's lanes
        copy_transposed(<const real*>tile, PANEL, PANEL, rows, <real*>transposed, PANEL)
        apply_fetching(<real*>transposed, columns, rows, x, x_stride, y, y_stride, count, sign,
                       <const real*>tile + TILE)
        return
    memset(narrowed, 0, sizeof(narrowed))
    memset(partial + columns * LANES, 0, (PANEL - columns) * LANES * sizeof(real))
    for t in range(count):
        for r in range(rows):
            narrowed[r] = x[t * x_stride + r]
        for r in range(PANEL // LANES):
            inputs[r] = load(narrowed + r * LANES)
        for c in range(columns):
            column = <const real*>tile + c * PANEL
            # In a stored matrix the next tile follows: fetch it a line at a time, while there is arithmetic to do.
            if count > 1 and t < <Py_ssize_t>sizeof(real):
                __builtin_prefetch(<char*>(<const real*>tile + TILE) + (t * PANEL + c) * CACHE_LINE, 0, 2)
            total = load(column) * inputs[0]
            for r in range(1, PANEL // LANES):
                total += load(column + r * LANES) * inputs[r]
            store(partial + c * LANES, total)
        # Halving all columns' lanes together vectorises; summing one column's lanes does not.
        add_neighbours(partial, halved, PANEL * LANES // 2)
        if LANES >= 4:
            add_neighbours(halved, partial, PANEL * LANES // 4)
        if LANES >= 8:
            add_neighbours(partial, halved, PANEL * LANES // 8)
        if LANES >= 16:
            add_neighbours(halved, partial, PANEL * LANES // 16)
        sums = halved
        if <int>LANES == 4 or <int>LANES == 16:
            sums = partial
        for c in range(columns):
            y[t * y_stride + c] += sign * sums[c]


cdef inline double real_dot(const real* values, const double* x, Py_ssize_t size) noexcept nogil:
    if sizeof(real) == sizeof(float):  # Cython takes `real` for double in either build
        return dot(<const float*>values, x, size)
    return dot(<const double*>values, x, size)


cdef void substitute(const void* factor, Py_ssize_t size, double* x, bint transposed) noexcept nogil:
    """Solve with a lower triangular tile, or with its transpose, in place."""
    cdef const real* lower = <const real*>factor
    cdef Py_ssize_t c, r
    cdef double value
    if transposed:
        for c in range(size - 1, -1, -1):
            x[c] -= real_dot(lower + c * PANEL + c + 1, x + c + 1, size - c - 1)
            x[c] /= lower[c * PANEL + c]
    else:
        for c in range(size):
            value = x[c] / lower[c * PANEL + c]
            x[c] = value
            for r in range(c + 1, size):
                x[r] -= lower[c * PANEL + r] * value


cdef inline void eliminate_strips(int strips, real* row, const real* earlier, Py_ssize_t first, Py_ssize_t count,
                                  Py_ssize_t stride, double scale) noexcept nogil:
    cdef vec totals[8]
    cdef Py_ssize_t i, s
    for s in range(strips):
        totals[s] = load(row + first + s * LANES)
    for i in range(count):
        for s in range(strips):
            totals[s] -= splat(earlier[i * stride]) * load(earlier + i * stride + first + s * LANES)
    for s in range(strips):
        store(row + first + s * LANES, totals[s] * splat(scale))


cdef void eliminate(void* row, Py_ssize_t size, const void* earlier, Py_ssize_t count, Py_ssize_t stride,
                    double scale) noexcept nogil:
    """row = scale · (row − Σ earlier[i, 0] · earlier[i]), but for its first entry. `earlier` is row-major."""
    cdef real tail[WIDEST_VECTOR]
    cdef Py_ssize_t i, first = 1, last = size - LANES
    cdef real* x = <real*>row
    cdef const real* rows = <const real*>earlier
    if last < 0:  # shorter than one vector
        for first in range(1, size):
            for i in range(count):
                x[first] -= rows[i * stride] * rows[i * stride + first]
            x[first] *= scale
        return
    store(tail, load(x + last))  # the last vector overlaps the one before, so it needs the old values
    while size - first >= 8 * LANES:
        eliminate_strips(8, x, rows, first, count, stride, scale)
        first += 8 * LANES
    if size - first >= 4 * LANES:
        eliminate_strips(4, x, rows, first, count, stride, scale)
        first += 4 * LANES
    while size - first >= LANES:
        eliminate_strips(1, x, rows, first, count, stride, scale)
        first += LANES
    store(x + last, load(tail))
    eliminate_strips(1, x, rows, last, count, stride, scale)
