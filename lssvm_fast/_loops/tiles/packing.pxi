# Laying up to 64 rows out feature by feature, as kernel_tiles.pxi reads them.

cdef enum:
    WIDE_VECTORS = 8  # a row with so many vectors of features repays adding up their lanes


cdef inline bint is_read_in_place(const Packed* packed) noexcept nogil:
    """Too few dense rows to fill a vector are not packed. If they are wide, their features fill it instead."""
    cdef const Rows* rows = packed.selection.rows
    return not rows.indices and packed.selection.count <= LANES // 2 and rows.features >= WIDE_VECTORS * LANES


cdef void pack_dense(Packed* packed) noexcept nogil:
    """A square of rows and features at a time. The last row fills up its vector."""
    cdef const Rows* rows = packed.selection.rows
    cdef real* panel = <real*>packed.panel
    cdef const real* sources[PANEL]
    cdef vec lines[WIDEST_VECTOR]
    cdef Py_ssize_t r, i, feature, first = 0, count = packed.selection.count, strips = pieces(count, LANES)
    if strips * LANES < PANEL:
        memset(panel, 0, rows.features * PANEL * sizeof(real))
    for r in range(strips * LANES):
        sources[r] = <const real*>rows.values + row_at(&packed.selection, min(r, count - 1)) * rows.features
    if rows.features < LANES:
        for r in range(strips * LANES):
            for feature in range(rows.features):
                panel[feature * PANEL + r] = sources[r][feature]
        return
    while first < rows.features:
        first = min(first, rows.features - LANES)  # the last square overlaps the one before
        for r in range(strips):
            for i in range(LANES):
                lines[i] = load(sources[r * LANES + i] + first)
            store_transposed(lines, panel + first * PANEL + r * LANES, PANEL)
        first += LANES


cdef void pack_sparse(Packed* packed) noexcept nogil:
    cdef const Rows* rows = packed.selection.rows
    cdef real* panel = <real*>packed.panel
    cdef Py_ssize_t r, row
    cdef int64_t entry
    memset(panel, 0, rows.features * PANEL * sizeof(real))
    for r in range(packed.selection.count):
        row = row_at(&packed.selection, r)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            panel[<Py_ssize_t>rows.indices[entry] * PANEL + r] = (<const real*>rows.values)[entry]


cdef void pack_wide_sparse(Packed* packed) noexcept nogil:
    """Each feature in use gets the next column of the panel, its slot. Slot 0 means that it is not in use."""
    cdef const Rows* rows = packed.selection.rows
    cdef real* panel = <real*>packed.panel
    cdef int32_t* slot_of = packed.slot_of_feature
    cdef Py_ssize_t r, row, feature, slots = 0
    cdef int64_t entry
    for r in range(packed.selection.count):
        row = row_at(&packed.selection, r)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            feature = rows.indices[entry]
            if not slot_of[feature]:
                slots += 1
                slot_of[feature] = slots
                memset(panel + slots * PANEL, 0, PANEL * sizeof(real))
            panel[<Py_ssize_t>slot_of[feature] * PANEL + r] = (<const real*>rows.values)[entry]


cdef void free_slots(Packed* packed) noexcept nogil:
    cdef const Rows* rows = packed.selection.rows
    cdef Py_ssize_t r, row
    cdef int64_t entry
    for r in range(packed.selection.count):
        row = row_at(&packed.selection, r)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            packed.slot_of_feature[rows.indices[entry]] = 0


cdef void pack(Packed* packed, Selection selection) noexcept nogil:
    """Lay up to 64 rows out feature by feature, in place of those that were packed before."""
    cdef const Rows* rows = selection.rows
    cdef Py_ssize_t r
    if packed.slot_of_feature:
        free_slots(packed)
    packed.selection = selection
    if not rows.norms:  # a precomputed kernel has no features
        return
    if selection.count < PANEL:
        memset(packed.norms, 0, PANEL * sizeof(real))
    for r in range(selection.count):
        (<real*>packed.norms)[r] = rows.norms[row_at(&selection, r)]
    if packed.slot_of_feature:
        pack_wide_sparse(packed)
    elif rows.indices:
        pack_sparse(packed)
    elif not is_read_in_place(packed):
        pack_dense(packed)
