"""How many threads a job may use. threadpoolctl finds a library by its file's name, hence this module's.

As with OpenMP, the process has a default, and a limit that is set later holds only for the thread that set it.
"""

cdef extern from "system.h" nogil:
    "THREAD_LOCAL int own_count;"
    int own_count  # 0 stands for the default

cdef int default_count = 1
cdef int highest_count = 1


cdef int thread_count() noexcept nogil:
    return min(own_count or default_count, highest_count)


def get_thread_count():
    return thread_count()


def set_thread_count(int count):
    """For the calling thread."""
    global own_count
    own_count = max(count, 1)


def set_process_threads(int default, int highest):
    """The count in threads that have set none, such as the calling one from now on; and a cap on every count."""
    global default_count, highest_count, own_count
    default_count = default
    highest_count = highest
    own_count = 0
