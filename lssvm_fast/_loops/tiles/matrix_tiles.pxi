# Linear algebra on tiles. Kernel entries, Cholesky factors and Gram matrices all come from `accumulate`.

cdef enum Term:
    ADD_PRODUCT, SUBTRACT_PRODUCT, ADD_SQUARED_DIFFERENCE, ADD_ABSOLUTE_DIFFERENCE


cdef inline void accumulate_strips(Term term, int strips, int group, real* out, const real* panel,
                                   const real** columns, Py_ssize_t step, Py_ssize_t depth,
                                   bint fresh) noexcept nogil:
    """`accumulate` on `strips` vectors of rows, whose totals stay in registers."""
    cdef vec totals[GROUP][4]
    cdef vec loaded[4]
    cdef vec value, difference
    cdef Py_ssize_t k, c, s
    for c in range(group):
        for s in range(strips):
            totals[c][s] = splat(0)
    for k in range(depth):
        for s in range(strips):
            loaded[s] = load(panel + k * PANEL + s * LANES)
        for c in range(group):
            value = splat(columns[c][k * step])
            for s in range(strips):
                if term == ADD_PRODUCT:
                    totals[c][s] += loaded[s] * value
                elif term == SUBTRACT_PRODUCT:
                    totals[c][s] -= loaded[s] * value
                elif term == ADD_SQUARED_DIFFERENCE:
                    difference = loaded[s] - value
                    totals[c][s] += difference * difference
                else:
                    totals[c][s] += magnitude(loaded[s] - value)
    # Adding to the old value last keeps sums short, and so more accurate.
    if not fresh:
        for c in range(group):
            for s in range(strips):
                totals[c][s] += load(out + c * PANEL + s * LANES)
    for c in range(group):
        for s in range(strips):
            store(out + c * PANEL + s * LANES, totals[c][s])


cdef inline void accumulate(Term term, int group, real* out, const real* panel, Py_ssize_t rows,
                            const real** columns, Py_ssize_t step, Py_ssize_t depth, bint fresh) noexcept nogil:
    """out[r, c] += Σ term(panel[r, k], columns[c][k * step]) over k below `depth`, for `group` columns c.

    If `fresh`, it starts from 0. It may touch rows up to 64. `term` and `group` must be constants, so that it unrolls.
    """
    cdef Py_ssize_t first = 0
    while rows - first > (STRIPS // 2) * LANES:
        accumulate_strips(term, STRIPS, group, out + first, panel + first, columns, step, depth, fresh)
        first += STRIPS * LANES
    if rows - first > LANES:
        accumulate_strips(term, 2, group, out + first, panel + first, columns, step, depth, fresh)
    elif first < rows:
        accumulate_strips(term, 1, group, out + first, panel + first, columns, step, depth, fresh)


cdef inline void accumulate_group(Term term, real* out, const real* left, const real* right, Py_ssize_t rows,
                                  Py_ssize_t depth) noexcept nogil:
    cdef const real* columns[GROUP]
    cdef Py_ssize_t c
    for c in range(GROUP):
        columns[c] = right + c
    accumulate(term, GROUP, out, left, rows, columns, PANEL, depth, False)


cdef void multiply(void* tile, const void* left, const void* right, Py_ssize_t depth, Py_ssize_t rows,
                   Py_ssize_t columns, bint subtract) noexcept nogil:
    """tile ± left · rightᵀ, for two panels of `depth` columns."""
    cdef Py_ssize_t k = 0, c, length
    cdef const real* a
    cdef const real* b
    while k < depth:
        length = min(depth - k, table.blocks.depth)
        a = <const real*>left + k * PANEL
        b = <const real*>right + k * PANEL
        for c in range(0, columns, 4):  # Cython needs a literal for GROUP here
            if subtract:
                accumulate_group(SUBTRACT_PRODUCT, <real*>tile + c * PANEL, a, b + c, rows, length)
            else:
                accumulate_group(ADD_PRODUCT, <real*>tile + c * PANEL, a, b + c, rows, length)
        k += length


cdef bint divide(void* tile, const void* factor, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    """X = tile · L⁻ᵀ in place, for a lower triangular factor L. Column by column,

        X[:, c] = (tile[:, c] − Σ X[:, k] L[c, k] over k < c) / L[c, c].

    Where the factor is the tile itself, this is Cholesky's method. It returns False at a pivot that is not positive.
    """
    cdef real* x = <real*>tile
    cdef const real* lower = <const real*>factor
    cdef bint is_diagonal = tile == factor
    cdef Py_ssize_t first, c, k, r, top = 0, vectors = pieces(rows, LANES)
    cdef real* column
    cdef vec scale
    for first in range(0, columns, 4):
        if is_diagonal:  # what lies above the diagonal is not needed
            top = first // (STRIPS * LANES) * STRIPS * LANES
        # The columns before this group, and then those within it.
        accumulate_group(SUBTRACT_PRODUCT, x + first * PANEL + top, x + top, lower + first, rows - top, first)
        for c in range(first, min(first + GROUP, columns)):
            column = x + c * PANEL
            for k in range(first, c):
                scale = splat(lower[k * PANEL + c])
                for r in range(top // LANES, vectors):
                    store(column + r * LANES, load(column + r * LANES) - load(x + k * PANEL + r * LANES) * scale)
            if not is_diagonal:
                scale = splat(1.0 / lower[c * PANEL + c])
            elif column[c] > 0:
                scale = splat(1 / sqrt(column[c]))
            else:
                return False
            for r in range(top // LANES, vectors):
                store(column + r * LANES, load(column + r * LANES) * scale)
    if is_diagonal:  # clear the upper triangle, and the padding
        for c in range(1, PANEL):
            memset(x + c * PANEL, 0, (c if c < columns else PANEL) * sizeof(real))
    return True


cdef void substitute(const void* factor, Py_ssize_t size, double* x, bint transposed) noexcept nogil:
    """Solve with a lower triangular tile, or with its transpose, in place."""
    cdef const real* lower = <const real*>factor
    cdef Py_ssize_t c, r
    cdef double value
    if transposed:
        for c in range(size - 1, -1, -1):
            value = x[c] / lower[c * PANEL + c]
            x[c] = value
            for r in range(c):
                x[r] -= lower[r * PANEL + c] * value
    else:
        for c in range(size):
            value = x[c] / lower[c * PANEL + c]
            x[c] = value
            for r in range(c + 1, size):
                x[r] -= lower[c * PANEL + r] * value


cdef inline void apply_group(int group, const real* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x,
                             Py_ssize_t x_stride, double* y, Py_ssize_t y_stride, double sign) noexcept nogil:
    cdef real narrowed[GROUP * PANEL]
    cdef real sums[GROUP * PANEL]
    cdef const real* inputs[GROUP]
    cdef Py_ssize_t t, i
    for t in range(group):
        if sizeof(real) == sizeof(double):
            inputs[t] = <const real*>(x + t * x_stride)
        else:
            inputs[t] = narrowed + t * PANEL
            for i in range(columns):
                narrowed[t * PANEL + i] = x[t * x_stride + i]
    accumulate(ADD_PRODUCT, group, sums, tile, rows, inputs, 1, columns, True)
    for t in range(group):
        for i in range(rows):
            y[t * y_stride + i] += sign * sums[t * PANEL + i]


cdef void apply(const void* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x, Py_ssize_t x_stride,
                double* y, Py_ssize_t y_stride, Py_ssize_t count, double sign) noexcept nogil:
    """y += sign · tile · x, for `count` vectors. Sums are in the tile's precision only within the tile."""
    cdef Py_ssize_t t = 0
    while t + GROUP <= count:
        apply_group(GROUP, <const real*>tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride,
                    sign)
        t += GROUP
    if t + 2 <= count:
        apply_group(2, <const real*>tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride, sign)
        t += 2
    if t < count:
        apply_group(1, <const real*>tile, rows, columns, x + t * x_stride, x_stride, y + t * y_stride, y_stride, sign)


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


cdef void transpose(const void* tile, const double* row_scale, Py_ssize_t rows, void* out) noexcept nogil:
    """out = (diag(row_scale) · tile)ᵀ, with zeros for the missing rows."""
    cdef Py_ssize_t r, c
    cdef real scale
    for r in range(rows):
        scale = row_scale[r]
        for c in range(PANEL):
            (<real*>out)[r * PANEL + c] = (<const real*>tile)[c * PANEL + r] * scale
    memset(<real*>out + rows * PANEL, 0, (PANEL - rows) * PANEL * sizeof(real))


cdef void export(const void* tile, Py_ssize_t rows, Py_ssize_t columns, void* out, Py_ssize_t stride,
                 bint row_major) noexcept nogil:
    """Copy a tile into an ordinary matrix."""
    cdef const real* source = <const real*>tile
    cdef real* target = <real*>out
    cdef Py_ssize_t r, c
    if row_major:
        for r in range(rows):
            for c in range(columns):
                target[r * stride + c] = source[c * PANEL + r]
    elif rows == PANEL:
        for c in range(columns):
            for r in range(PANEL // LANES):
                store(target + c * stride + r * LANES, load(source + c * PANEL + r * LANES))
    else:
        for c in range(columns):
            for r in range(rows):
                target[c * stride + r] = source[c * PANEL + r]
