# Linear algebra on tiles. Kernel entries, Cholesky factors and Gram matrices all come from `accumulate`.

cdef enum Term:
    ADD_PRODUCT, SUBTRACT_PRODUCT, ADD_SQUARED_DIFFERENCE, ADD_ABSOLUTE_DIFFERENCE


cdef inline vec with_term(Term term, vec total, vec a, vec b) noexcept nogil:
    if term == ADD_PRODUCT:
        return total + a * b
    if term == SUBTRACT_PRODUCT:
        return total - a * b
    if term == ADD_SQUARED_DIFFERENCE:
        return total + (a - b) * (a - b)
    return total + magnitude(a - b)


cdef inline void accumulate_strips(Term term, int strips, int group, real* out, const real* panel,
                                   const real** columns, Py_ssize_t step, Py_ssize_t depth,
                                   bint fresh) noexcept nogil:
    """`accumulate` on `strips` vectors of rows, whose totals stay in registers."""
    cdef vec totals[GROUP][MOST_STRIPS]
    cdef vec loaded[MOST_STRIPS]
    cdef vec value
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
                totals[c][s] = with_term(term, totals[c][s], loaded[s], value)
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
    cdef int wide = min(MOST_STRIPS // group, PANEL // LANES)  # fewer columns leave registers for more rows
    while wide > STRIPS and rows - first > (wide // 2) * LANES:
        accumulate_strips(term, wide, group, out + first, panel + first, columns, step, depth, fresh)
        first += wide * LANES
    while rows - first > (STRIPS // 2) * LANES:
        accumulate_strips(term, STRIPS, group, out + first, panel + first, columns, step, depth, fresh)
        first += STRIPS * LANES
    if rows - first > LANES:
        accumulate_strips(term, 2, group, out + first, panel + first, columns, step, depth, fresh)
    elif first < rows:
        accumulate_strips(term, 1, group, out + first, panel + first, columns, step, depth, fresh)


cdef inline void accumulate_group(Term term, bint across, real* out, const real* left, const real* right,
                                  Py_ssize_t rows, Py_ssize_t depth) noexcept nogil:
    """`right` is a panel. The group is four of its rows or, if `across`, four of its columns."""
    cdef const real* columns[GROUP]
    cdef Py_ssize_t c
    for c in range(GROUP):
        columns[c] = right + (c * PANEL if across else c)
    accumulate(term, GROUP, out, left, rows, columns, 1 if across else PANEL, depth, False)


cdef inline void prefetch(const void* address, Py_ssize_t size) noexcept nogil:
    """Into the second-level cache. The memory need not exist."""
    cdef Py_ssize_t line
    for line in range(pieces(size, CACHE_LINE)):
        __builtin_prefetch(<const char*>address + line * CACHE_LINE, 0, 2)


cdef inline Py_ssize_t first_strip_of(Py_ssize_t column) noexcept nogil:
    """The row at which a loop starts if it skips what lies above the diagonal."""
    return column // (STRIPS * LANES) * STRIPS * LANES


cdef inline void update_tile(bint across, real* tile, const real* left, const real* right, Py_ssize_t depth,
                             Py_ssize_t rows, Py_ssize_t columns, Update update) noexcept nogil:
    cdef Py_ssize_t k = 0, c, length, top = 0
    cdef const real* a
    cdef const real* b
    while k < depth:
        length = min(depth - k, table.blocks.inner_depth)
        a = left + k * PANEL
        for c in range(0, columns, 4):  # Cython needs a literal for GROUP here
            b = right + (c * PANEL + k if across else k * PANEL + c)
            # The loop's strides hide from the CPU what comes next. So each group fetches its share of that.
            prefetch(a + (PANEL + c) * length, GROUP * length * sizeof(real))
            if not across:
                prefetch(right + (k + length) * PANEL + c * length, GROUP * length * sizeof(real))
            if k == 0:  # callers go along a panel
                prefetch(tile + TILE + c * PANEL, GROUP * PANEL * sizeof(real))
            if update == ADD_LOWER or update == SUBTRACT_LOWER:
                top = first_strip_of(c)
            if update == ADD or update == ADD_LOWER:
                accumulate_group(ADD_PRODUCT, across, tile + c * PANEL + top, a + top, b, rows - top, length)
            else:
                accumulate_group(SUBTRACT_PRODUCT, across, tile + c * PANEL + top, a + top, b, rows - top, length)
        k += length


cdef void multiply(void* tile, const void* left, const void* right, Py_ssize_t depth, Py_ssize_t rows,
                   Py_ssize_t columns, Update update) noexcept nogil:
    """tile ± left · rightᵀ, for two panels of `depth` columns."""
    update_tile(False, <real*>tile, <const real*>left, <const real*>right, depth, rows, columns, update)


cdef void multiply_across(void* tile, const void* left, const void* right, Py_ssize_t depth, Py_ssize_t rows,
                          Py_ssize_t columns, Update update) noexcept nogil:
    """tile ± left · right, where `right` is a tile of `depth` rows."""
    update_tile(True, <real*>tile, <const real*>left, <const real*>right, depth, rows, columns, update)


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
            top = first_strip_of(first)
        # The columns before this group, and then those within it.
        accumulate_group(SUBTRACT_PRODUCT, False, x + first * PANEL + top, x + top, lower + first, rows - top, first)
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


cdef void divide_across(void* tile, const void* factor, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    """tile · L⁻¹ in place. With rows and columns in reverse order, Lᵀ is lower triangular too, as `divide` needs."""
    cdef vec room[2][TILE / LANES]
    cdef real* reversed_tile = <real*>room[0]
    cdef real* reversed_factor = <real*>room[1]
    cdef Py_ssize_t r, c, last = columns - 1
    memset(room, 0, sizeof(room))
    for c in range(columns):
        memcpy(reversed_tile + c * PANEL, <real*>tile + (last - c) * PANEL, PANEL * sizeof(real))
        for r in range(c, columns):
            reversed_factor[c * PANEL + r] = (<const real*>factor)[(last - r) * PANEL + last - c]
    divide(reversed_tile, reversed_factor, rows, columns)
    for c in range(columns):
        memcpy(<real*>tile + (last - c) * PANEL, reversed_tile + c * PANEL, PANEL * sizeof(real))
