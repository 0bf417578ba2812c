"""The helper threads, and `run_tasks`, which is the only way to use them.

A job is cut into one share for each worker. The caller and whichever helpers are awake take shares until none is left,
so a job never waits for a thread that has not begun, and its result does not depend on how many turn up.

OpenMP would wait for every thread, and spin while it waits. Just after a BLAS call, whose own threads also spin, that
made short fits up to 30 times slower.
"""
from lssvm_fast._loops.runtime.arrays cimport positions
from lssvm_fast._loops.runtime.lssvm_fast_threads cimport thread_count
from lssvm_fast._loops.runtime.signals cimport (
    CANCELLED, INTERRUPTED, OK, become_helper, check_signals, is_in_team, join_team)
from lssvm_fast._loops.runtime.system cimport (
    FLUSH_TO_ZERO, Bed, add_shared, get_float_mode, give_way, lock_bed, make_bed, monotonic_seconds, move_to_cpus,
    read_shared, set_float_mode, sleep_in, start_thread, swap_shared, unlock_bed, wake_one, write_shared)

cdef double OPERATIONS_PER_WORKER = 3e5  # multiply-adds that repay handing out a share
cdef double SPIN_SECONDS = 1e-5  # a longer wait gives the core to any thread that wants it
cdef double AWAKE_SECONDS = 1e-3  # outlasts the Python code between two jobs of one fit


cdef struct Schedule:
    Task task
    void* job
    Py_ssize_t count
    Sharing sharing
    int workers
    Py_ssize_t next_index  # for FIRST_FREE
    Py_ssize_t finished_shares
    int code
    bint interrupted  # a pending exception outranks any other code


cdef struct Pool:
    int in_use
    int helpers
    int sleeping
    Bed bed
    Schedule* schedule
    int open_shares  # shares 1 to this are still to be taken
    const Py_ssize_t* cpus  # if there are any, new helpers move to these
    Py_ssize_t cpu_count
    double shared_seconds


cdef Pool pool
cdef object kept_cpus


def empty_the_pool():
    """At the start, and in a forked child, since threads do not survive a fork."""
    pool.in_use = pool.helpers = pool.sleeping = pool.open_shares = 0
    make_bed(&pool.bed)


empty_the_pool()


def place_helpers(cpus):
    """Before the first job, name the CPUs for the helpers. Otherwise they inherit those of the calling thread."""
    global kept_cpus
    kept_cpus = cpus
    pool.cpus = positions(cpus, 2**20)
    pool.cpu_count = len(cpus)


def shared_seconds():
    """The time so far in jobs that had helpers. Benchmarks take the rest of a fit's time as its serial part."""
    return pool.shared_seconds


cdef int workers_for(double operations) noexcept nogil:
    """For a job of so many multiply-adds. A job inside another job's task gets one."""
    if is_in_team():
        return 1
    return <int>max(1.0, min(operations / OPERATIONS_PER_WORKER, <double>thread_count()))


cdef int run_share(Schedule* schedule, int worker) noexcept nogil:
    cdef Py_ssize_t index = worker, laps = 0
    cdef unsigned mode = get_float_mode()
    cdef int code = OK
    while index < schedule.count and code == OK:
        set_float_mode(mode | FLUSH_TO_ZERO)  # narrow kernels underflow, and subnormal numbers are slow
        code = schedule.task(schedule.job, index, worker)
        set_float_mode(mode)
        code = code or check_signals()
        if schedule.sharing == DEALT:
            laps += 1  # there and back, so that tasks of rising or falling length make even shares
            index = laps * schedule.workers + (schedule.workers - 1 - worker if laps % 2 else worker)
        else:
            index = add_shared(&schedule.next_index, 1)
    return code


cdef void report(Schedule* schedule, int code) noexcept nogil:
    if code != OK and code != CANCELLED:
        write_shared(&schedule.code, code)
    if code == INTERRUPTED:  # only ever on the calling thread
        schedule.interrupted = True


cdef void run_share_in_team(Schedule* schedule, int worker) noexcept nogil:
    join_team(&schedule.code)
    if read_shared(&schedule.code) == OK:
        report(schedule, run_share(schedule, worker))
    join_team(NULL)
    add_shared(&schedule.finished_shares, 1)  # the last use: the schedule may be gone after this


cdef bint take_share() noexcept nogil:
    """Run one open share, if there is any."""
    cdef int share = read_shared(&pool.open_shares)
    while share:
        if swap_shared(&pool.open_shares, share, share - 1):
            run_share_in_team(pool.schedule, share)
            return True
        share = read_shared(&pool.open_shares)
    return False


cdef void sleep_until_woken() noexcept nogil:
    lock_bed(&pool.bed)
    write_shared(&pool.sleeping, pool.sleeping + 1)
    if not read_shared(&pool.open_shares):
        sleep_in(&pool.bed)
    write_shared(&pool.sleeping, pool.sleeping - 1)
    unlock_bed(&pool.bed)


cdef void* run_helper(void* unused) noexcept nogil:
    cdef double idle
    cdef double idle_since = monotonic_seconds()
    become_helper()
    if pool.cpu_count:
        move_to_cpus(pool.cpus, pool.cpu_count)
    while True:
        if take_share():
            idle_since = monotonic_seconds()
        idle = monotonic_seconds() - idle_since
        if idle > AWAKE_SECONDS:
            sleep_until_woken()
            idle_since = monotonic_seconds()
        elif idle > SPIN_SECONDS:
            give_way()


cdef void open_shares(Schedule* schedule) noexcept nogil:
    """Offer the helpers every share but the first."""
    cdef int _share
    while pool.helpers < schedule.workers - 1 and start_thread(run_helper):
        pool.helpers += 1
    pool.schedule = schedule
    write_shared(&pool.open_shares, schedule.workers - 1)
    if read_shared(&pool.sleeping):
        lock_bed(&pool.bed)
        for _share in range(1, schedule.workers):
            wake_one(&pool.bed)
        unlock_bed(&pool.bed)


cdef void wait_for_shares(Schedule* schedule) noexcept nogil:
    cdef double since = monotonic_seconds()
    while add_shared(&schedule.finished_shares, 0) < schedule.workers:
        if monotonic_seconds() - since > SPIN_SECONDS:
            give_way()
            if not schedule.interrupted:
                report(schedule, check_signals())


cdef int run_tasks(Task task, void* job, Py_ssize_t count, int workers, Sharing sharing=FIRST_FREE) noexcept nogil:
    """Call task(job, index, worker) for each index below `count`, until one returns a code other than OK."""
    cdef int worker
    workers = <int>min(<Py_ssize_t>workers, count)
    cdef Schedule schedule = Schedule(task=task, job=job, count=count, sharing=sharing, workers=workers,
                                      next_index=workers, finished_shares=0, code=OK, interrupted=False)
    if workers <= 1:
        return run_share(&schedule, 0)
    if swap_shared(&pool.in_use, False, True):
        pool.shared_seconds -= monotonic_seconds()
        open_shares(&schedule)
        run_share_in_team(&schedule, 0)
        while take_share():
            pass
        wait_for_shares(&schedule)
        pool.shared_seconds += monotonic_seconds()
        write_shared(&pool.in_use, False)
    else:  # another Python thread has the helpers
        for worker in range(workers):
            run_share_in_team(&schedule, worker)
    return INTERRUPTED if schedule.interrupted else schedule.code
