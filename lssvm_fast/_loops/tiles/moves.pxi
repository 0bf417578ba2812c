# Moving entries between tiles, their transposes and ordinary arrays.

cdef void clear_padding(real* tile, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t c
    if rows < PANEL:
        for c in range(columns):
            memset(tile + c * PANEL + rows, 0, (PANEL - rows) * sizeof(real))
    memset(tile + columns * PANEL, 0, (PANEL - columns) * PANEL * sizeof(real))


cdef inline void store_transposed(vec* lines, real* target, Py_ssize_t target_stride) noexcept nogil:
    """Of LANES vectors. Each round of zips moves one bit of an entry's row number into its column number."""
    cdef vec zipped[WIDEST_VECTOR]
    cdef int i, bit
    for bit in range(4):
        if 1 << bit < LANES:
            for i in range(LANES // 2):
                zipped[2 * i] = zip_low(lines[i], lines[i + LANES // 2])
                zipped[2 * i + 1] = zip_high(lines[i], lines[i + LANES // 2])
            for i in range(LANES):
                lines[i] = zipped[i]
    for i in range(LANES):
        store(target + i * target_stride, lines[i])


cdef inline void transpose_square(const real* source, Py_ssize_t source_stride, real* target,
                                  Py_ssize_t target_stride) noexcept nogil:
    cdef vec lines[WIDEST_VECTOR]
    cdef int i
    for i in range(LANES):
        lines[i] = load(source + i * source_stride)
    store_transposed(lines, target, target_stride)


cdef void copy_transposed(const real* source, Py_ssize_t source_stride, Py_ssize_t lines, Py_ssize_t length,
                          real* target, Py_ssize_t target_stride) noexcept nogil:
    """target[j * target_stride + i] = source[i * source_stride + j], for i below `lines` and j below `length`."""
    cdef Py_ssize_t i, j, first
    cdef Py_ssize_t whole_lines = lines - lines % LANES, whole_length = length - length % LANES
    for i in range(whole_lines // LANES):
        for j in range(whole_length // LANES):
            transpose_square(source + (i * source_stride + j) * LANES, source_stride,
                             target + (j * target_stride + i) * LANES, target_stride)
    for i in range(lines):  # the edges that whole squares leave
        first = whole_length if i < whole_lines else 0
        for j in range(first, length):
            target[j * target_stride + i] = source[i * source_stride + j]


cdef void transpose(const void* tile, const double* row_scale, Py_ssize_t rows, Py_ssize_t columns,
                    void* out) noexcept nogil:
    """out = (diag(row_scale) · tile)ᵀ, padded with zeros. A scale of NULL means 1."""
    cdef real* target = <real*>out
    cdef Py_ssize_t r, c, vectors = pieces(columns, LANES)  # the tile's own padding fills the last
    cdef vec scale
    copy_transposed(<const real*>tile, PANEL, vectors * LANES, rows, target, PANEL)
    clear_padding(target, vectors * LANES, rows)
    if row_scale:
        for r in range(rows):
            scale = splat(row_scale[r])
            for c in range(vectors):
                store(target + r * PANEL + c * LANES, load(target + r * PANEL + c * LANES) * scale)


cdef void mirror(void* tile) noexcept nogil:
    """Copy what lies below the diagonal to above it. A square on the diagonal is symmetric already."""
    cdef real* entries = <real*>tile
    cdef Py_ssize_t i, j
    for i in range(PANEL // LANES):
        for j in range(i):
            transpose_square(entries + (j * PANEL + i) * LANES, PANEL, entries + (i * PANEL + j) * LANES, PANEL)


cdef void export(const void* tile, Py_ssize_t rows, Py_ssize_t columns, void* out, Py_ssize_t stride,
                 bint row_major) noexcept nogil:
    """Copy a tile into an ordinary matrix."""
    cdef const real* source = <const real*>tile
    cdef real* target = <real*>out
    cdef Py_ssize_t r, c
    if row_major:
        copy_transposed(source, PANEL, columns, rows, target, stride)
    elif rows == PANEL:
        for c in range(columns):
            for r in range(PANEL // LANES):
                store(target + c * stride + r * LANES, load(source + c * PANEL + r * LANES))
    else:
        for c in range(columns):
            for r in range(rows):
                target[c * stride + r] = source[c * PANEL + r]


cdef void read_rows(const double* array, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t columns,
                    void* tile) noexcept nogil:
    """A tile from part of a row-major float64 array."""
    cdef real narrowed[TILE]
    cdef Py_ssize_t r, c
    if sizeof(real) == sizeof(double):
        copy_transposed(<const real*>array, stride, rows, columns, <real*>tile, PANEL)
    else:
        memset(narrowed, 0, sizeof(narrowed))
        for r in range(rows):
            for c in range(columns):
                narrowed[r * PANEL + c] = array[r * stride + c]
        copy_transposed(narrowed, PANEL, rows, columns, <real*>tile, PANEL)
    clear_padding(<real*>tile, rows, columns)


cdef void write_rows(const void* tile, Py_ssize_t rows, Py_ssize_t columns, double* array,
                     Py_ssize_t stride) noexcept nogil:
    """The reverse of `read_rows`."""
    cdef real narrow[TILE]
    cdef Py_ssize_t r, c
    if sizeof(real) == sizeof(double):
        export(tile, rows, columns, array, stride, True)
    else:
        export(tile, rows, columns, narrow, PANEL, True)
        for r in range(rows):
            for c in range(columns):
                array[r * stride + c] = narrow[r * PANEL + c]
