# One tile of kernel entries, in two stages: dot products or distances, then the kernel's formula.

cdef double LOG2_E = 1.4426950408889634
cdef double NEGLIGIBLE_EXPONENT = 40  # exp(-40) is below float64's rounding of 1


cdef void pack(Packed* packed, Selection selection) noexcept nogil:
    """Lay up to 64 rows out feature by feature."""
    cdef const Rows* rows = selection.rows
    cdef real* panel = <real*>packed.panel
    cdef const real* values = <const real*>rows.values
    cdef const real* sources[PANEL]
    cdef int32_t* slot_of = packed.slot_of_feature
    cdef Py_ssize_t r, f, row, slot, first, slots = 0
    cdef int64_t entry
    if slot_of:
        for r in range(packed.selection.count):
            row = row_at(&packed.selection, r)
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                slot_of[rows.indices[entry]] = 0
    packed.selection = selection
    if not rows.norms:  # a precomputed kernel has no features
        return
    if selection.count < PANEL:
        memset(packed.norms, 0, PANEL * sizeof(real))
    if not slot_of and (rows.indices or selection.count < PANEL):
        memset(panel, 0, rows.features * PANEL * sizeof(real))
    for r in range(selection.count):
        row = row_at(&selection, r)
        (<real*>packed.norms)[r] = rows.norms[row]
        if not rows.indices:
            sources[r] = values + row * rows.features
            continue
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            slot = rows.indices[entry]
            if slot_of:
                if not slot_of[slot]:
                    slots += 1
                    slot_of[slot] = slots
                    memset(panel + slots * PANEL, 0, PANEL * sizeof(real))
                slot = slot_of[slot]
            panel[slot * PANEL + r] = values[entry]
    if not rows.indices:
        for first in range(0, rows.features, 32):
            for r in range(selection.count):
                for f in range(first, min(first + 32, rows.features)):
                    panel[f * PANEL + r] = sources[r][f]


cdef inline void dense_terms(Term term, const Packed* packed, const Rows* rows, const Py_ssize_t* ids,
                             Py_ssize_t columns, real* tile) noexcept nogil:
    cdef const real* sources[GROUP]
    cdef Py_ssize_t k = 0, first, c, length, line
    while k < rows.features:
        length = min(rows.features - k, <Py_ssize_t>DEPTH)
        for first in range(0, columns, 4):
            for c in range(GROUP):
                sources[c] = <const real*>rows.values + ids[first + c] * rows.features + k
                if packed.destination and k == 0:
                    for line in range(<Py_ssize_t>sizeof(real)):
                        __builtin_prefetch(packed.destination + (first + c) * packed.stride + 64 * line, 1, 2)
            accumulate(term, GROUP, tile + first * PANEL, <const real*>packed.panel + k * PANEL,
                       packed.selection.count, sources, 1, length, k == 0)
        k += length


cdef inline void sparse_column(bint absolute, int strips, const real* panel, const int32_t* slots,
                               const real* values, Py_ssize_t count, real* out) noexcept nogil:
    """Overlap of a sparse row with the packed ones, such that distance = norm + norm - 2 overlap."""
    cdef vec totals[8]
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
    cdef int strips = min(8, PANEL // LANES)
    cdef const real* panel = <const real*>packed.panel
    cdef const real* values
    cdef const int32_t* slots
    cdef Py_ssize_t c, k, count, hits, first
    cdef int32_t slot
    for c in range(columns):
        slots, values = rows.indices + rows.starts[ids[c]], <const real*>rows.values + rows.starts[ids[c]]
        count = rows.starts[ids[c] + 1] - rows.starts[ids[c]]
        if packed.slot_of_feature:
            hits = 0
            for k in range(count):  # without a branch, which would be unpredictable
                slot = packed.slot_of_feature[slots[k]]
                packed.hit_slots[hits] = slot
                (<real*>packed.hit_values)[hits] = values[k]
                hits += slot != 0
            slots, values, count = packed.hit_slots, <const real*>packed.hit_values, hits
        first = 0
        while packed.selection.count - first > LANES:
            sparse_column(absolute, strips, panel + first, slots, values, count, tile + c * PANEL + first)
            first += strips * LANES
        if first < packed.selection.count:
            sparse_column(absolute, 1, panel + first, slots, values, count, tile + c * PANEL + first)


cdef double merged_distance(const Rows* left, Py_ssize_t i, const Rows* right, Py_ssize_t j,
                            bint absolute) noexcept nogil:
    cdef int64_t a = left.starts[i], a_end = left.starts[i + 1], b = right.starts[j], b_end = right.starts[j + 1]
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
    cdef const real* norms = <const real*>packed.norms
    cdef Py_ssize_t c, r, count = packed.selection.count
    cdef real* column
    cdef double norm
    for c in range(columns):
        column, norm = tile + c * PANEL, rows.norms[ids[c]]
        r = 0
        while r < count:
            store(column + r, (load(norms + r) + splat(norm)) - splat(2) * load(column + r))
            r += LANES
        if rows.indices and norm > spec.far:
            for r in range(count):
                if not spec.gamma * column[r] > NEGLIGIBLE_EXPONENT + 1e-12 * spec.gamma * (norm + norms[r]):
                    column[r] = merged_distance(packed.selection.rows, row_at(&packed.selection, r), rows, ids[c],
                                                spec.formula == LAPLACIAN)


cdef inline void horner(vec* totals, const vec* x, double coefficient) noexcept nogil:
    cdef int c
    for c in range(GROUP):
        totals[c] = totals[c] * x[c] + splat(coefficient)


cdef inline void split_power_of_two(vec* x, vec* whole, vec* excess) noexcept nogil:
    """2ˣ = whole + whole · excess, for four vectors at once, to hide latency. Underflow gives exactly 0."""
    # Adding this leaves round(x) + EXPONENT_BIAS in the low bits.
    cdef vec rounder = splat(1.5 * (<int64_t>1 << MANTISSA_BITS) + EXPONENT_BIAS)
    cdef vec rounded
    cdef int c
    for c in range(GROUP):
        rounded = x[c] + rounder
        whole[c] = low_bits_as_exponent(rounded)
        x[c] -= rounded - rounder
    # Chebyshev fits of (2ˣ - 1) / x on [-1/2, 1/2], with errors of 8e-9 and 1e-17.
    if sizeof(real) == 4:
        for c in range(GROUP):
            excess[c] = splat(0.0001545316294512069)
        horner(excess, x, 0.0013390863364671234)
        horner(excess, x, 0.009618082557277852)
        horner(excess, x, 0.05550357114219078)
        horner(excess, x, 0.24022650760568126)
        horner(excess, x, 0.6931471880262288)
    else:
        for c in range(GROUP):
            excess[c] = splat(4.4549605981865186e-10)
        horner(excess, x, 7.072585949269223e-09)
        horner(excess, x, 1.0178062445845774e-07)
        horner(excess, x, 1.321544258792169e-06)
        horner(excess, x, 1.525273382983612e-05)
        horner(excess, x, 0.0001540353044173605)
        horner(excess, x, 0.0013333558146416936)
        horner(excess, x, 0.009618129107606888)
        horner(excess, x, 0.0555041086648216)
        horner(excess, x, 0.24022650695910097)
        horner(excess, x, 0.6931471805599453)
    for c in range(GROUP):
        excess[c] *= x[c]


cdef inline void apply_formula(Formula formula, const KernelSpec* spec, Py_ssize_t rows, Py_ssize_t columns,
                               real* tile) noexcept nogil:
    cdef vec x[GROUP]
    cdef vec whole[GROUP]
    cdef vec excess[GROUP]
    cdef double factor = 1 if formula == POLYNOMIAL else 2 * LOG2_E if formula == SIGMOID else -LOG2_E
    cdef vec slope = splat(factor * spec.gamma), offset = splat(factor * spec.coef0)
    cdef Py_ssize_t first, r, c
    cdef int exponent
    cdef real* entries
    for first in range(0, columns, 4):
        r = 0
        while r < rows:
            entries = tile + first * PANEL + r
            r += LANES
            if formula == POLYNOMIAL:
                for c in range(GROUP):
                    x[c], whole[c] = load(entries + c * PANEL) * slope + offset, splat(1)
                exponent = spec.degree
                while exponent:
                    for c in range(GROUP):
                        if exponent & 1:
                            whole[c] *= x[c]
                        x[c] *= x[c]
                    exponent >>= 1
            elif formula == SIGMOID:  # tanh(t) = (exp(2t) - 1) / (exp(2t) + 1)
                for c in range(GROUP):
                    x[c] = smaller(splat(60), larger(splat(-60), load(entries + c * PANEL) * slope + offset))
                split_power_of_two(x, whole, excess)
                for c in range(GROUP):
                    x[c] = whole[c] * excess[c] + (whole[c] - splat(1))
                    whole[c] = x[c] / (x[c] + splat(2))
            else:
                for c in range(GROUP):
                    x[c] = smaller(larger(load(entries + c * PANEL) * slope, splat(-EXPONENT_BIAS)), splat(0))
                split_power_of_two(x, whole, excess)
                for c in range(GROUP):
                    whole[c] += whole[c] * excess[c]
            for c in range(GROUP):
                store(entries + c * PANEL, whole[c])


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


cdef void evaluate(const KernelSpec* spec, Packed* packed, Selection selection, void* out) noexcept nogil:
    """The kernel between the packed rows and up to 64 others, as a whole tile padded with zeros."""
    cdef real* tile = <real*>out
    cdef const Rows* others = selection.rows
    cdef Py_ssize_t ids[PANEL]
    cdef Py_ssize_t rows = packed.selection.count, columns = (selection.count + 3) // 4 * 4, c
    cdef bint distance = spec.formula == RBF or spec.formula == LAPLACIAN
    for c in range(columns):
        ids[c] = row_at(&selection, min(c, selection.count - 1))
    if spec.formula == PRECOMPUTED:
        look_up(&packed.selection, ids, selection.count, tile)
    elif others.indices and spec.formula == LAPLACIAN:
        sparse_terms(True, packed, others, ids, columns, tile)
    elif others.indices:
        sparse_terms(False, packed, others, ids, columns, tile)
    elif spec.formula == LAPLACIAN:
        dense_terms(ADD_ABSOLUTE_DIFFERENCE, packed, others, ids, columns, tile)
    elif spec.differences:
        dense_terms(ADD_SQUARED_DIFFERENCE, packed, others, ids, columns, tile)
    else:
        dense_terms(ADD_PRODUCT, packed, others, ids, columns, tile)
    if distance:
        if not spec.differences:
            distances_from_overlaps(spec, packed, others, ids, columns, tile)
        apply_formula(RBF, spec, rows, columns, tile)
    elif spec.formula == POLYNOMIAL:
        apply_formula(POLYNOMIAL, spec, rows, columns, tile)
    elif spec.formula == SIGMOID:
        apply_formula(SIGMOID, spec, rows, columns, tile)
    if packed.unpadded:
        return
    if rows < PANEL:
        for c in range(selection.count):
            memset(tile + c * PANEL + rows, 0, (PANEL - rows) * sizeof(real))
    memset(tile + selection.count * PANEL, 0, (PANEL - selection.count) * PANEL * sizeof(real))
