"""What every loop needs: the instruction set, threads, Ctrl-C, and checked pointers into arrays."""
import os
from importlib import import_module

import numpy as np
from joblib import cpu_count

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy
from posix.stdlib cimport posix_memalign
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cnp.import_array()


cdef extern from "platform.h" nogil:
    enum: HAS_OPENMP, FLUSH_TO_ZERO
    int omp_get_max_threads()
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    unsigned get_float_mode()
    void set_float_mode(unsigned mode)
    Py_ssize_t add_shared(Py_ssize_t* counter, Py_ssize_t value)
    int read_shared(int* address)
    void write_shared(int* address, int value)
    int advise_huge_pages(void* memory, size_t size)
    bint swap_shared(int* address, int* expected, int value)
    # Each thread has its own of these three.
    bint is_helper
    double last_signal_check
    int* outermost_code  # of the tasks that this thread is running, whose own tasks are serial

cdef extern from "Python.h":
    int PyErr_CheckSignals()  # declared not to raise, so that the exception waits for `check`

has_openmp = bool(HAS_OPENMP)
instruction_sets = ("baseline",) + ("avx2",) * bool(cpu_has_avx2()) + ("avx512",) * bool(cpu_has_avx512())
instruction_set = os.environ.get("LSSVM_FAST_ISA") or instruction_sets[len(instruction_sets) - 1]
if instruction_set not in instruction_sets:
    raise ImportError(f"LSSVM_FAST_ISA is {instruction_set!r}, but this CPU runs only {', '.join(instruction_sets)}.")


cdef const Tiles* import_tiles(int bits) except NULL:
    module = import_module(f"lssvm_fast._loops.tiles_{instruction_set}_{bits}")
    return <const Tiles*>PyCapsule_GetPointer(module.table, NULL)


cdef const Tiles* single_tiles = import_tiles(32)
cdef const Tiles* double_tiles = import_tiles(64)


cdef const Tiles* tiles_for(bint single) noexcept nogil:
    return single_tiles if single else double_tiles


# As in scikit-learn, a container's CPU quota counts unless OMP_NUM_THREADS says otherwise.
cdef int thread_limit = 1 << 20 if os.environ.get("OMP_NUM_THREADS") else cpu_count()
cdef double OPERATIONS_PER_WORKER = 3e5  # multiply-adds that repay waking a thread


def _run_serially():
    global thread_limit
    thread_limit = 1


os.register_at_fork(after_in_child=_run_serially)  # the helper threads do not survive a fork


cdef int workers_for(double operations) noexcept nogil:
    if outermost_code:
        return 1
    return <int>max(1.0, min(operations / OPERATIONS_PER_WORKER, <double>min(thread_limit, omp_get_max_threads())))


def thread_count():
    return workers_for(1e30)


cdef int run_signal_handlers() noexcept with gil:
    global outermost_code
    cdef int* ours = outermost_code
    outermost_code = NULL  # a handler may run loops of its own
    cdef int code = INTERRUPTED if PyErr_CheckSignals() else OK
    outermost_code = ours
    return code


cdef double seconds() noexcept nogil:
    """For waiting only: the clock never affects a result."""
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef int check_signals() noexcept nogil:
    """Let Python see Ctrl-C twenty times a second."""
    global last_signal_check
    if outermost_code and read_shared(outermost_code) != OK:
        return CANCELLED
    if is_helper or seconds() < last_signal_check + 0.05:
        return OK
    last_signal_check = seconds()
    return run_signal_handlers()


cdef int check(int code) except -1 nogil:
    if code == NO_MEMORY:
        with gil:
            raise MemoryError()
    return code


cdef struct Schedule:
    Task task
    void* job
    Py_ssize_t count, next, finished
    int workers, code
    bint interrupted  # a pending exception outranks any other code
    Sharing sharing


cdef int work(Schedule* schedule, int worker) noexcept nogil:
    cdef Py_ssize_t index = worker
    cdef unsigned mode = get_float_mode()
    cdef int code = OK
    while index < schedule.count and code == OK:
        set_float_mode(mode | FLUSH_TO_ZERO)  # narrow kernels underflow, and subnormal numbers are slow
        code = schedule.task(schedule.job, index, worker)
        set_float_mode(mode)
        code = code or check_signals()
        index = index + schedule.workers if schedule.sharing == DEALT else add_shared(&schedule.next, 1)
    return code


cdef void report(Schedule* schedule, int code) noexcept nogil:
    if code != OK and code != CANCELLED:
        write_shared(&schedule.code, code)
    if code == INTERRUPTED:
        schedule.interrupted = True


cdef void work_among_others(Schedule* schedule, int worker) noexcept nogil:
    global outermost_code
    outermost_code = &schedule.code
    if read_shared(&schedule.code) == OK:
        report(schedule, work(schedule, worker))
    outermost_code = NULL
    add_shared(&schedule.finished, 1)  # the last use: the schedule may be gone after this


include "helpers.pxi"


cdef int run_tasks(Task task, void* job, Py_ssize_t count, int workers, Sharing sharing=FIRST_FREE) noexcept nogil:
    """Call task(job, index, worker) for each index below `count`, until one returns a code other than OK."""
    workers = <int>min(<Py_ssize_t>workers, count)
    cdef Schedule schedule = Schedule(task, job, count, workers, 0, workers, OK, False, sharing)
    if workers <= 1:
        return work(&schedule, 0)
    share_out(&schedule)
    return INTERRUPTED if schedule.interrupted else schedule.code


cdef void* allocate(size_t size) noexcept nogil:
    """Memory that starts on a cache line, or NULL. Release it with `free`."""
    cdef void* memory = NULL
    cdef bint large = size >= 1 << 22
    if posix_memalign(&memory, 4096 if large else 64, size + 64):
        return NULL
    if large:
        advise_huge_pages(memory, size)
    return memory


cdef void* address(object array, int type_number, Py_ssize_t size) except NULL:
    """Every array enters C here, so a wrong type, layout or size is an exception and never a stray access."""
    cdef cnp.ndarray checked = <cnp.ndarray?>array
    if not (cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(checked), type_number) and cnp.PyArray_ISCARRAY_RO(checked)):
        raise ValueError(f"Expected a C-contiguous array of {cnp.PyArray_DescrFromType(type_number)}.")
    if cnp.PyArray_SIZE(checked) != size:
        raise ValueError(f"Expected {size} values, not {cnp.PyArray_SIZE(checked)}.")
    return cnp.PyArray_DATA(checked)


cdef double* doubles(object array, Py_ssize_t size) except NULL:
    return <double*>address(array, cnp.NPY_DOUBLE, size)


cdef Py_ssize_t* positions(object array, Py_ssize_t limit) except NULL:
    cdef Py_ssize_t i, count = len(array)
    cdef Py_ssize_t* index = <Py_ssize_t*>address(array, cnp.NPY_INTP, count)
    for i in range(count):
        if not 0 <= index[i] < limit:
            raise ValueError(f"Index {index[i]} is outside 0 to {limit - 1}.")
    return index


cdef object aligned_empty(Py_ssize_t size, bint single):
    """Large buffers come from NumPy, which asks the kernel for huge pages."""
    cdef cnp.ndarray memory = np.empty(size + 16, np.float32 if single else np.float64)
    cdef Py_ssize_t skip = (64 - <size_t>cnp.PyArray_DATA(memory) % 64) % 64 // cnp.PyArray_ITEMSIZE(memory)
    return memory[skip:skip + size]


cdef class Loop:
    """A resumable solver. `run` takes about `budget` steps, and leaves `status` RUNNING if there are more."""

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        return OK

    cdef int record(self, double figure) noexcept nogil:
        cdef double* grown
        if self.recorded == self.room:
            grown = <double*>realloc(self.figures, (2 * self.room + 64) * sizeof(double))
            if not grown:
                return NO_MEMORY
            self.figures, self.room = grown, 2 * self.room + 64
        self.figures[self.recorded] = figure
        self.recorded += 1
        return OK

    @property
    def figure(self):
        return self.figures[self.recorded - 1] if self.recorded else np.nan

    @property
    def history(self):
        history = np.empty(self.recorded)
        if self.recorded:
            memcpy(doubles(history, self.recorded), self.figures, self.recorded * sizeof(double))
        return history

    def __dealloc__(self):
        free(self.figures)
