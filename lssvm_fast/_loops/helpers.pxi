# The helper threads. OpenMP's settings say how many there are, but its parallel regions are not used: they wait for
# every thread, and spin while they wait. Just after any BLAS call, whose own threads also spin, that made short fits
# up to 30 times slower. Here a share of the work goes to whoever is running, and waiting gives the core away.

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t* thread, void* attributes, void* (*run)(void*) noexcept nogil, void* argument)
    int pthread_detach(pthread_t thread)
    int pthread_mutex_init(pthread_mutex_t* mutex, void* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_trylock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)
    int pthread_cond_init(pthread_cond_t* condition, void* attributes)
    int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex)
    int pthread_cond_signal(pthread_cond_t* condition)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef double SPIN_SECONDS = 1e-5, AWAKE_SECONDS = 1e-3

cdef struct Helpers:
    pthread_mutex_t in_use, bed
    pthread_cond_t alarm
    Schedule* schedule
    int count, sleeping, open_shares

cdef Helpers helpers
pthread_mutex_init(&helpers.in_use, NULL)
pthread_mutex_init(&helpers.bed, NULL)
pthread_cond_init(&helpers.alarm, NULL)


cdef bint take_share() noexcept nogil:
    cdef int share = read_shared(&helpers.open_shares)
    while share:
        if swap_shared(&helpers.open_shares, &share, share - 1):
            work_among_others(helpers.schedule, share)
            return True
    return False


cdef void* run_helper(void* unused) noexcept nogil:
    global is_helper
    cdef double idle_since = seconds(), idle
    is_helper = True
    while True:
        if take_share():
            idle_since = seconds()
        idle = seconds() - idle_since
        if idle > AWAKE_SECONDS:
            pthread_mutex_lock(&helpers.bed)
            write_shared(&helpers.sleeping, helpers.sleeping + 1)
            if not read_shared(&helpers.open_shares):
                pthread_cond_wait(&helpers.alarm, &helpers.bed)
            write_shared(&helpers.sleeping, helpers.sleeping - 1)
            pthread_mutex_unlock(&helpers.bed)
            idle_since = seconds()
        elif idle > SPIN_SECONDS:
            sched_yield()


cdef void share_out(Schedule* schedule) noexcept nogil:
    """Each share runs once, on some thread, so results do not depend on how many helpers turn up."""
    cdef pthread_t thread
    cdef int share
    if pthread_mutex_trylock(&helpers.in_use):  # another Python thread has them
        for share in range(schedule.workers):
            work_among_others(schedule, share)
        return
    while helpers.count < schedule.workers - 1 and not pthread_create(&thread, NULL, run_helper, NULL):
        pthread_detach(thread)
        helpers.count += 1
    helpers.schedule = schedule
    write_shared(&helpers.open_shares, schedule.workers - 1)
    if read_shared(&helpers.sleeping):
        pthread_mutex_lock(&helpers.bed)
        for share in range(1, schedule.workers):
            pthread_cond_signal(&helpers.alarm)
        pthread_mutex_unlock(&helpers.bed)
    work_among_others(schedule, 0)
    while take_share():
        pass
    cdef double since = seconds()
    while add_shared(&schedule.finished, 0) < schedule.workers:
        if seconds() - since > SPIN_SECONDS:
            sched_yield()
            if not schedule.interrupted:
                report(schedule, check_signals())
    pthread_mutex_unlock(&helpers.in_use)
