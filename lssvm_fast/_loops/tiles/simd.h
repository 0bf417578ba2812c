/* The vector type of one build of vector_code.pyx, and the operations on it that Cython has no syntax for.
   a * b + c is a fused multiply-add wherever the CPU has one, by -ffp-contract=fast. */
#include <stdint.h>

#if REAL_BITS == 32
typedef float real;
typedef uint32_t real_bits;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define INTRINSIC(name) name##_ps
#define NEON(name) name##_f32
#else
typedef double real;
typedef uint64_t real_bits;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define INTRINSIC(name) name##_pd
#define NEON(name) name##_f64
#endif

/* STRIPS x 4 accumulators, and their operands, fit in the registers. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define STRIPS 4
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define STRIPS 2
#elif defined(__aarch64__)
#define VECTOR_BYTES 16
#define STRIPS 4
#else
#define VECTOR_BYTES 16
#define STRIPS 2
#endif
enum { LANES = VECTOR_BYTES / sizeof(real) };

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real)), may_alias));
typedef real_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));

#define load(address) ((vec)*(const loose_vec *)(address))
#define store(address, value) (*(loose_vec *)(address) = (value))
#define splat(value) ((real)(value) - (vec){0})
#define magnitude(a) ((vec)((vec_bits)(a) << 1 >> 1))
#define low_bits_as_exponent(a) ((vec)((vec_bits)(a) << MANTISSA_BITS))

/* a[0], b[0], a[1], b[1], ... from the vectors' low halves, or from their high ones. Compilers see the shuffle. */
#define ZIP_1(i) a[i], b[i]
#define ZIP_2(i) ZIP_1(i), ZIP_1(i + 1)
#define ZIP_4(i) ZIP_2(i), ZIP_2(i + 2)
#define ZIP_8(i) ZIP_4(i), ZIP_4(i + 4)
#if VECTOR_BYTES * 4 / REAL_BITS == 1
#define ZIP ZIP_1
#elif VECTOR_BYTES * 4 / REAL_BITS == 2
#define ZIP ZIP_2
#elif VECTOR_BYTES * 4 / REAL_BITS == 4
#define ZIP ZIP_4
#else
#define ZIP ZIP_8
#endif
static inline vec zip_low(vec a, vec b) { return (vec){ZIP(0)}; }
static inline vec zip_high(vec a, vec b) { return (vec){ZIP(LANES / 2)}; }

/* if_greater(a, b, x, y) is a > b ? x : y in each lane. larger and smaller return b where a is NaN. */
#if defined(__AVX512F__)
#include <immintrin.h>
#if REAL_BITS == 32
#define if_greater(a, b, x, y) _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), y, x)
#else
#define if_greater(a, b, x, y) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), y, x)
#endif
#define larger INTRINSIC(_mm512_max)
#define smaller INTRINSIC(_mm512_min)
#define largest_lane INTRINSIC(_mm512_reduce_max)
#define square_root INTRINSIC(_mm512_sqrt)
#else
#if defined(__AVX2__)
#include <immintrin.h>
#define if_greater(a, b, x, y) INTRINSIC(_mm256_blendv)(y, x, INTRINSIC(_mm256_cmp)(a, b, _CMP_GT_OQ))
#define larger INTRINSIC(_mm256_max)
#define smaller INTRINSIC(_mm256_min)
#define square_root INTRINSIC(_mm256_sqrt)
#else
static inline vec if_greater(vec a, vec b, vec x, vec y) {
    vec_bits mask = (vec_bits)(a > b);
    return (vec)(((vec_bits)x & mask) | ((vec_bits)y & ~mask));
}
#define larger(a, b) if_greater(a, b, a, b)
#define smaller(a, b) if_greater(b, a, a, b)
#if defined(__aarch64__)
#include <arm_neon.h>
#define square_root NEON(vsqrtq)
#else
static inline vec square_root(vec a) {
    for (int lane = 0; lane < LANES; lane++) a[lane] = __builtin_sqrt(a[lane]);
    return a;
}
#endif
#endif
static inline real largest_lane(vec a) {
    for (int left = LANES; left > 1; left /= 2) a = larger(zip_high(a, a), zip_low(a, a));
    return a[0];
}
#endif

/* Loops unroll into registers only where their constant arguments are propagated. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
