# One tile of kernel entries: first a measure of each pair of rows, then the kernel's formula (formulas.pxi).

cdef enum:
    LEAST_DEPTH_BYTES = 256  # of each row at a time, since shorter pieces are slow to fetch

# ‖x‖² + ‖z‖² − 2 xᵀz has lost four bits or more where it comes to less than this share of the norms.
cdef double CANCELLED_SHARE = 1 / 16.0


cdef inline vec load_first(const real* values, Py_ssize_t count) noexcept nogil:
    """Fewer than a vector, filled up with zeros."""
    cdef real lanes[WIDEST_VECTOR]
    store(lanes, splat(0))
    memcpy(lanes, values, count * sizeof(real))
    return load(lanes)


cdef inline void terms_along(Term term, const real* row, const real** others, Py_ssize_t features,
                             real* out) noexcept nogil:
    """For one row and a group of others. As in `dense_terms`, no sum has more than a block of terms."""
    cdef real lanes[WIDEST_VECTOR]
    cdef vec totals[GROUP]
    cdef vec block[GROUP]
    cdef Py_ssize_t c, k = 0, stop, lane, rest = features % LANES
    for c in range(GROUP):
        totals[c] = splat(0)
    while k < features - rest:
        stop = min(k + table.blocks.inner_depth * LANES, features - rest)
        for c in range(GROUP):
            block[c] = splat(0)
        while k < stop:
            for c in range(GROUP):
                block[c] = with_term(term, block[c], load(row + k), load(others[c] + k))
            k += LANES
        for c in range(GROUP):
            totals[c] += block[c]
    for c in range(GROUP):
        if rest:
            totals[c] = with_term(term, totals[c], load_first(row + k, rest), load_first(others[c] + k, rest))
        store(lanes, totals[c])
        for lane in range(LANES):
            out[c * PANEL] += lanes[lane]


cdef inline void terms_in_place(Term term, const Packed* packed, const Rows* rows, const Py_ssize_t* ids,
                                Py_ssize_t columns, real* tile) noexcept nogil:
    cdef const real* others[GROUP]
    cdef const real* own = <const real*>packed.selection.rows.values
    cdef Py_ssize_t first, c, r
    for first in range(0, columns, 4):
        for c in range(GROUP):
            others[c] = <const real*>rows.values + ids[first + c] * rows.features
            store(tile + (first + c) * PANEL, splat(0))
        for r in range(packed.selection.count):
            terms_along(term, own + row_at(&packed.selection, r) * rows.features, others, rows.features,
                        tile + first * PANEL + r)


cdef inline void dense_terms(Term term, const Packed* packed, const Rows* rows, const Py_ssize_t* ids,
                             Py_ssize_t columns, real* tile) noexcept nogil:
    """Sum a term over the features, for each packed row and each of the rows `ids`."""
    cdef const real* sources[GROUP]
    cdef Py_ssize_t k = 0, first, c, length, line
    if is_read_in_place(packed):
        terms_in_place(term, packed, rows, ids, columns, tile)
        return
    while k < rows.features:
        length = min(rows.features - k, max(table.blocks.inner_depth, <Py_ssize_t>(LEAST_DEPTH_BYTES // sizeof(real))))
        for first in range(0, columns, 4):
            for c in range(GROUP):
                sources[c] = <const real*>rows.values + ids[first + c] * rows.features + k
                if packed.destination and k == 0:
                    for line in range(<Py_ssize_t>sizeof(real) * PANEL // CACHE_LINE):
                        __builtin_prefetch(packed.destination + (first + c) * packed.stride + line * CACHE_LINE, 1, 2)
            accumulate(term, GROUP, tile + first * PANEL, <const real*>packed.panel + k * PANEL,
                       packed.selection.count, sources, 1, length, k == 0)
        k += length


cdef inline void sparse_column(bint absolute, int strips, const real* panel, const int32_t* slots,
                               const real* values, Py_ssize_t count, real* out) noexcept nogil:
    """Overlap of a sparse row with the packed ones, such that distance = norm + norm - 2 overlap."""
    cdef vec totals[MOST_STRIPS]
    cdef vec value, loaded
    cdef Py_ssize_t k, s
    for s in range(strips):
        totals[s] = splat(0)
    for k in range(count):
        value = splat(values[k])
        for s in range(strips):
            loaded = load(panel + <Py_ssize_t>slots[k] * PANEL + s * LANES)
            if absolute:
                totals[s] += splat(0.5) * (magnitude(loaded) + magnitude(value) - magnitude(loaded - value))
            else:
                totals[s] += loaded * value
    for s in range(strips):
        store(out + s * LANES, totals[s])


cdef inline void sparse_terms(bint absolute, const Packed* packed, const Rows* rows, const Py_ssize_t* ids,
                              Py_ssize_t columns, real* tile) noexcept nogil:
    cdef int strips = min(<int>MOST_STRIPS, PANEL // LANES)
    cdef const real* panel = <const real*>packed.panel
    cdef const real* values
    cdef const int32_t* slots
    cdef Py_ssize_t c, k, count, hits, first
    cdef int32_t slot
    for c in range(columns):
        slots = rows.indices + rows.starts[ids[c]]
        values = <const real*>rows.values + rows.starts[ids[c]]
        count = rows.starts[ids[c] + 1] - rows.starts[ids[c]]
        if packed.slot_of_feature:  # keep only the features that the packed rows have too
            hits = 0
            for k in range(count):  # without a branch, which would be unpredictable
                slot = packed.slot_of_feature[slots[k]]
                packed.hit_slots[hits] = slot
                (<real*>packed.hit_values)[hits] = values[k]
                hits += slot != 0
            slots = packed.hit_slots
            values = <const real*>packed.hit_values
            count = hits
        first = 0
        while packed.selection.count - first > LANES:
            sparse_column(absolute, strips, panel + first, slots, values, count, tile + c * PANEL + first)
            first += strips * LANES
        if first < packed.selection.count:
            sparse_column(absolute, 1, panel + first, slots, values, count, tile + c * PANEL + first)


cdef double merged_distance(const Rows* left, Py_ssize_t i, const Rows* right, Py_ssize_t j,
                            bint absolute) noexcept nogil:
    """Between two sparse rows, from their differences: slow, but nothing cancels."""
    cdef int64_t a = left.starts[i], a_end = left.starts[i + 1]
    cdef int64_t b = right.starts[j], b_end = right.starts[j + 1]
    cdef double total = 0, difference
    cdef bint take_left, take_right
    while a < a_end or b < b_end:
        take_left = a < a_end and (b == b_end or left.indices[a] <= right.indices[b])
        take_right = b < b_end and (a == a_end or right.indices[b] <= left.indices[a])
        difference = (<const real*>left.values)[a] if take_left else 0
        difference -= (<const real*>right.values)[b] if take_right else 0
        total += fabs(difference) if absolute else difference * difference
        a += take_left
        b += take_right
    return total


cdef void distances_from_overlaps(const KernelSpec* spec, const Packed* packed, const Rows* rows,
                                  const Py_ssize_t* ids, Py_ssize_t columns, real* tile) noexcept nogil:
    """distance = norm + norm − 2 overlap"""
    cdef const real* norms = <const real*>packed.norms
    cdef Py_ssize_t c, r, count = packed.selection.count
    cdef real* column
    cdef double norm
    for c in range(columns):
        column = tile + c * PANEL
        norm = rows.norms[ids[c]]
        r = 0
        while r < count:
            store(column + r, (load(norms + r) + splat(norm)) - splat(2) * load(column + r))
            r += LANES
        if rows.indices and norm > spec.far:
            for r in range(count):
                if not column[r] > CANCELLED_SHARE * (norm + norms[r]):
                    column[r] = merged_distance(packed.selection.rows, row_at(&packed.selection, r), rows, ids[c],
                                                spec.measure == ABSOLUTE_DISTANCE)


cdef void look_up(const Selection* selection, const Py_ssize_t* ids, Py_ssize_t columns, real* tile) noexcept nogil:
    cdef const double* source
    cdef Py_ssize_t r, c
    for c in range(columns):
        source = <const double*>selection.rows.values + ids[c] * selection.rows.features
        if selection.index:
            for r in range(selection.count):
                tile[c * PANEL + r] = source[selection.index[selection.start + r]]
        else:
            for r in range(selection.count):
                tile[c * PANEL + r] = source[selection.start + r]


cdef inline void measure_pairs(const KernelSpec* spec, const Packed* packed, const Rows* others,
                               const Py_ssize_t* ids, Py_ssize_t columns, real* tile) noexcept nogil:
    if others.indices and spec.measure == ABSOLUTE_DISTANCE:
        sparse_terms(True, packed, others, ids, columns, tile)
    elif others.indices:
        sparse_terms(False, packed, others, ids, columns, tile)
    elif spec.measure == ABSOLUTE_DISTANCE:
        dense_terms(ADD_ABSOLUTE_DIFFERENCE, packed, others, ids, columns, tile)
        return
    elif spec.measure == SQUARED_DISTANCE and spec.differences:
        dense_terms(ADD_SQUARED_DIFFERENCE, packed, others, ids, columns, tile)
        return
    else:
        dense_terms(ADD_PRODUCT, packed, others, ids, columns, tile)
    if spec.measure != DOT_PRODUCT:
        distances_from_overlaps(spec, packed, others, ids, columns, tile)


cdef void evaluate(const KernelSpec* spec, Packed* packed, Selection others, void* tile) noexcept nogil:
    """The kernel between the packed rows and up to 64 others, as a whole tile padded with zeros."""
    cdef Py_ssize_t ids[PANEL]
    cdef Py_ssize_t c, rows = packed.selection.count, columns = pieces(others.count, GROUP) * GROUP
    for c in range(columns):  # the last row stands in for those that would complete its group
        ids[c] = row_at(&others, min(c, others.count - 1))
    if spec.measure == GIVEN:
        look_up(&packed.selection, ids, others.count, <real*>tile)
    else:
        measure_pairs(spec, packed, others.rows, ids, columns, <real*>tile)
    if spec.formula:
        spec.formula(Entries(tile=tile, rows=rows, columns=columns, row=0, column=0), spec.gamma, spec.parameters)
    if not packed.unpadded:
        clear_padding(<real*>tile, rows, others.count)


cdef inline void add_terms_of(bint absolute, real* out, const real* weights, Py_ssize_t columns, const real* left,
                              const real* right) noexcept nogil:
    """For one feature, and a group of vectors of rows."""
    cdef vec totals[GROUP]
    cdef vec own[GROUP]
    cdef vec difference, term
    cdef Py_ssize_t c, s
    for s in range(GROUP):
        totals[s] = splat(0)
        own[s] = load(left + s * LANES)
    for c in range(columns):
        for s in range(GROUP):
            difference = own[s] - splat(right[c])
            if absolute:
                term = magnitude(difference)
            else:
                term = difference * difference
            totals[s] += load(weights + c * PANEL + s * LANES) * term
    for s in range(GROUP):
        store(out + s * LANES, load(out + s * LANES) + totals[s])


cdef void add_terms(void* out, const void* weights, Py_ssize_t columns, const void* left, const void* right,
                    Py_ssize_t features, bint absolute) noexcept nogil:
    """out[r, f] += Σ weights[r, c] · |left[r, f] − right[c, f]|ᵖ over the columns c, for p of 1 or 2."""
    cdef Py_ssize_t f, at, top = 0
    while top < PANEL:
        for f in range(features):
            at = f * PANEL + top
            if absolute:
                add_terms_of(True, <real*>out + at, <const real*>weights + top, columns, <const real*>left + at,
                             <const real*>right + f * PANEL)
            else:
                add_terms_of(False, <real*>out + at, <const real*>weights + top, columns, <const real*>left + at,
                             <const real*>right + f * PANEL)
        top += GROUP * LANES
