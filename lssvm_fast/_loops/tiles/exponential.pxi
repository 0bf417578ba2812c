# The exponential function, on a group of vectors at once.

cdef double LOG2_E = 1.4426950408889634


cdef inline void horner(vec* totals, const vec* x, double coefficient) noexcept nogil:
    cdef int c
    for c in range(GROUP):
        totals[c] = totals[c] * x[c] + splat(coefficient)


cdef inline void split_power_of_two(vec* x, vec* whole, vec* excess) noexcept nogil:
    """2ˣ = whole + whole · excess, where whole is 2 to the nearest integer. It overwrites x."""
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


cdef inline void decay(vec* x, double rate) noexcept nogil:
    """x becomes exp(−rate · x), and at most 1. Underflow gives exactly 0."""
    cdef vec exponent[GROUP]
    cdef vec whole[GROUP]
    cdef vec excess[GROUP]
    cdef int c
    for c in range(GROUP):
        exponent[c] = smaller(larger(x[c] * splat(-LOG2_E * rate), splat(-EXPONENT_BIAS)), splat(0))
    split_power_of_two(exponent, whole, excess)
    for c in range(GROUP):
        x[c] = whole[c] + whole[c] * excess[c]


cdef inline void exp_minus_one(vec* x) noexcept nogil:
    """x becomes exp(x) − 1, which keeps its digits near 0. The result is capped at 2⁶⁰, well inside float32."""
    cdef vec whole[GROUP]
    cdef vec excess[GROUP]
    cdef int c
    for c in range(GROUP):
        x[c] = smaller(splat(60), larger(splat(-60), x[c] * splat(LOG2_E)))
    split_power_of_two(x, whole, excess)
    for c in range(GROUP):
        x[c] = whole[c] * excess[c] + (whole[c] - splat(1))
