# Cython's view of system.h.

cdef extern from "system.h" nogil:
    double monotonic_seconds()  # for waiting only: the clock never affects a result
    void trim_heap()
    void advise_huge_pages(void* memory, size_t size)

    bint start_thread(void* (*run)(void*) noexcept nogil)
    void move_to_cpus(const Py_ssize_t* cpus, Py_ssize_t count)
    void give_way()

    ctypedef struct Bed:  # where idle threads sleep: a mutex and a condition variable
        pass
    void make_bed(Bed* bed)
    void lock_bed(Bed* bed)
    void unlock_bed(Bed* bed)
    void sleep_in(Bed* bed)
    void wake_one(Bed* bed)

    bint cpu_has_avx2()
    bint cpu_has_avx512()
    enum: FLUSH_TO_ZERO
    unsigned get_float_mode()
    void set_float_mode(unsigned mode)

    # Atomic operations.
    Py_ssize_t add_shared(Py_ssize_t* counter, Py_ssize_t value)  # returns the value before
    int read_shared(int* address)
    void write_shared(int* address, int value)
    bint swap_shared(int* address, int expected, int value)  # only if it holds `expected`
