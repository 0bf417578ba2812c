/* What Cython cannot ask of the CPU, the system and OpenMP. */
#include <sys/mman.h>
#ifdef MADV_HUGEPAGE
#define advise_huge_pages(memory, size) madvise(memory, size, MADV_HUGEPAGE)
#else
#define advise_huge_pages(memory, size) 0
#endif

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#define omp_get_max_threads() 1
#endif

#ifdef __x86_64__
#include <xmmintrin.h>
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && \
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
#define get_float_mode() _mm_getcsr()
#define set_float_mode(mode) _mm_setcsr(mode)
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#define get_float_mode() 0
#define set_float_mode(mode) (void)(mode)
#endif
#define FLUSH_TO_ZERO 0x8000

#define add_shared(counter, value) __atomic_fetch_add(counter, value, __ATOMIC_SEQ_CST)
#define read_shared(address) __atomic_load_n(address, __ATOMIC_SEQ_CST)
#define write_shared(address, value) __atomic_store_n(address, value, __ATOMIC_SEQ_CST)
#define swap_shared(address, expected, value) \
    __atomic_compare_exchange_n(address, expected, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

static __thread int is_helper __attribute__((unused));
static __thread double last_signal_check __attribute__((unused));
static __thread int *outermost_code __attribute__((unused));
