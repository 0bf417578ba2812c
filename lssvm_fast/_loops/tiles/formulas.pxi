# The kernels' formulas. Each turns a tile of measures m into kernel entries, a group of vectors at a time.
# Its `parameters` are those that its class in _kernels/formulas.py lists. FORMULAS, at the end, gives it its name.

cdef inline bint load_next(Entries* entries, vec* x) noexcept nogil:
    """False when the tile is finished."""
    cdef int c
    if entries.row >= entries.rows:
        entries.row = 0
        entries.column += GROUP
    if entries.column >= entries.columns:
        return False
    for c in range(GROUP):
        x[c] = load(<real*>entries.tile + (entries.column + c) * PANEL + entries.row)
    return True


cdef inline void store_back(Entries* entries, const vec* x) noexcept nogil:
    cdef int c
    for c in range(GROUP):
        store(<real*>entries.tile + (entries.column + c) * PANEL + entries.row, x[c])
    entries.row += LANES


cdef void exponential(Entries entries, double gamma, const double* parameters) noexcept nogil:
    """exp(−gamma m)"""
    cdef vec x[GROUP]
    while load_next(&entries, x):
        decay(x, gamma)
        store_back(&entries, x)


cdef inline void matern_terms(Entries entries, double gamma, double nu, double inverse, double constant, double linear,
                              double quadratic) noexcept nogil:
    """exp(−t) times inverse / t, or else times constant + linear t + quadratic t²; for t² = 4 nu gamma m"""
    cdef vec farthest = splat(1e6)  # a t² at which exp(−t) is 0, and its polynomial still finite
    cdef vec nearest = splat(1e-15)  # a t whose inverse stands for infinity
    cdef vec t[GROUP]
    cdef vec x[GROUP]
    cdef int c
    while load_next(&entries, x):
        for c in range(GROUP):  # rounding can leave a distance below 0
            t[c] = square_root(larger(smaller(x[c] * splat(gamma) * splat(4 * nu), farthest), splat(0)))
            x[c] = t[c]
        decay(x, 1)
        for c in range(GROUP):
            if inverse:
                x[c] *= splat(inverse) / larger(t[c], nearest)
            else:
                x[c] *= splat(constant) + t[c] * (splat(linear) + t[c] * splat(quadratic))
        store_back(&entries, x)


cdef void matern(Entries entries, double gamma, const double* parameters) noexcept nogil:
    cdef double nu = parameters[0]
    cdef double linear = 0 if nu == 0.5 else 1
    cdef double quadratic = 1 / 3.0 if nu == 2.5 else 0
    matern_terms(entries, gamma, nu, 0, 1, linear, quadratic)


cdef void matern_decline(Entries entries, double gamma, const double* parameters) noexcept nogil:
    """How fast `matern` falls with gamma m."""
    cdef double nu = parameters[0]
    if nu == 0.5:
        matern_terms(entries, gamma, nu, 1, 0, 0, 0)
    elif nu == 1.5:
        matern_terms(entries, gamma, nu, 0, 3, 0, 0)
    else:
        matern_terms(entries, gamma, nu, 0, 5 / 3.0, 5 / 3.0, 0)


cdef void polynomial(Entries entries, double gamma, const double* parameters) noexcept nogil:
    """(gamma m + coef0) ^ degree, by repeated squaring"""
    cdef int degree = <int>parameters[0], bits, c
    cdef vec coef0 = splat(parameters[1])
    cdef vec x[GROUP]
    cdef vec power[GROUP]
    while load_next(&entries, x):
        for c in range(GROUP):
            x[c] = x[c] * splat(gamma) + coef0
            power[c] = splat(1)
        bits = degree
        while bits:
            for c in range(GROUP):
                if bits & 1:
                    power[c] *= x[c]
                x[c] *= x[c]
            bits >>= 1
        store_back(&entries, power)


cdef void sigmoid(Entries entries, double gamma, const double* parameters) noexcept nogil:
    """tanh(t) = (exp(2t) − 1) / (exp(2t) + 1), at t = gamma m + coef0"""
    cdef vec twice_coef0 = splat(2 * parameters[0])
    cdef vec x[GROUP]
    cdef int c
    while load_next(&entries, x):
        for c in range(GROUP):
            x[c] = x[c] * splat(2 * gamma) + twice_coef0
        exp_minus_one(x)
        for c in range(GROUP):
            x[c] /= x[c] + splat(2)
        store_back(&entries, x)


cdef object exported(Formula formula):
    return PyCapsule_New(<void*>formula, NULL, NULL)


FORMULAS = {
    "exponential": exported(exponential),
    "matern": exported(matern),
    "matern_decline": exported(matern_decline),
    "polynomial": exported(polynomial),
    "sigmoid": exported(sigmoid),
}
