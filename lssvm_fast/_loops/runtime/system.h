/* Every call to the operating system, and what Cython cannot ask of the CPU. _machine/system.py has Python's part. */
#ifndef LSSVM_FAST_SYSTEM_H
#define LSSVM_FAST_SYSTEM_H

/* The clock and threads. A bed is where idle threads sleep. */
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>
#undef far /* these two are the names of fields here */
#undef near

static inline double monotonic_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / per_second.QuadPart;
}

static inline DWORD WINAPI run_thread(void *run) { return ((void *(*)(void *))run)(NULL) != NULL; }
static inline int start_thread(void *(*run)(void *)) {
    HANDLE thread = CreateThread(NULL, 0, run_thread, (void *)run, 0, NULL);
    return thread && CloseHandle(thread);
}
#define give_way() SwitchToThread()

typedef struct { SRWLOCK lock; CONDITION_VARIABLE alarm; } Bed;
#define make_bed(bed) (InitializeSRWLock(&(bed)->lock), InitializeConditionVariable(&(bed)->alarm))
#define lock_bed(bed) AcquireSRWLockExclusive(&(bed)->lock)
#define unlock_bed(bed) ReleaseSRWLockExclusive(&(bed)->lock)
#define sleep_in(bed) SleepConditionVariableSRW(&(bed)->alarm, &(bed)->lock, INFINITE, 0)
#define wake_one(bed) WakeConditionVariable(&(bed)->alarm)
#else
#include <pthread.h>
#include <sched.h>
#include <time.h>

static inline double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static inline int start_thread(void *(*run)(void *)) {
    pthread_t thread;
    return !pthread_create(&thread, NULL, run, NULL) && !pthread_detach(thread);
}
#define give_way() sched_yield()

typedef struct { pthread_mutex_t lock; pthread_cond_t alarm; } Bed;
#define make_bed(bed) (pthread_mutex_init(&(bed)->lock, NULL), pthread_cond_init(&(bed)->alarm, NULL))
#define lock_bed(bed) pthread_mutex_lock(&(bed)->lock)
#define unlock_bed(bed) pthread_mutex_unlock(&(bed)->lock)
#define sleep_in(bed) pthread_cond_wait(&(bed)->alarm, &(bed)->lock)
#define wake_one(bed) pthread_cond_signal(&(bed)->alarm)
#endif

/* Hints that only Linux takes. */
#ifdef __GLIBC__
#include <malloc.h>
#define trim_heap() malloc_trim(0)
#else
#define trim_heap() (void)0
#endif

#ifdef __linux__
#include <sys/mman.h>
#define advise_huge_pages(memory, size) madvise(memory, size, MADV_HUGEPAGE)
static inline void move_to_cpus(const Py_ssize_t *cpus, Py_ssize_t count) {
    cpu_set_t set;
    CPU_ZERO(&set);
    while (count--) CPU_SET(cpus[count], &set);
    sched_setaffinity(0, sizeof(set), &set);
}
#else
#define advise_huge_pages(memory, size) (void)0
#define move_to_cpus(cpus, count) (void)0
#endif

/* The CPU's features, and its mode for subnormal numbers. */
#ifdef __x86_64__
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && \
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif

#if defined(__x86_64__)
#include <xmmintrin.h>
#define FLUSH_TO_ZERO (1 << 15)
#define get_float_mode() _mm_getcsr()
#define set_float_mode(mode) _mm_setcsr(mode)
#elif defined(__aarch64__)
#define FLUSH_TO_ZERO (1 << 24) /* here it reads subnormal operands as 0 too */
static inline unsigned get_float_mode(void) {
    unsigned long long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}
static inline void set_float_mode(unsigned long long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#define FLUSH_TO_ZERO 0
#define get_float_mode() 0
#define set_float_mode(mode) (void)(mode)
#endif

#define THREAD_LOCAL static __thread
#define add_shared(counter, value) __atomic_fetch_add(counter, value, __ATOMIC_SEQ_CST)
#define read_shared(address) __atomic_load_n(address, __ATOMIC_SEQ_CST)
#define write_shared(address, value) __atomic_store_n(address, value, __ATOMIC_SEQ_CST)
#define swap_shared(address, expected, value) __sync_bool_compare_and_swap(address, expected, value)
#endif
