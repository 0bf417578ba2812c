"""What CG, FLR and SMO have in common."""
import numpy as np

from cpython.ref cimport PyObject
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check
from lssvm_fast._loops.runtime.system cimport add_shared


cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object sequence)


cdef class Loop:
    """A solver that can pause and resume. That gives callbacks, progress bars and changes of plan."""

    cdef int run(self, Py_ssize_t budget) noexcept nogil:
        """Take about `budget` steps, and leave `status` RUNNING if there are more."""
        return OK

    cdef int record(self, double figure) noexcept nogil:
        """Add to the history."""
        cdef Py_ssize_t more_room = 2 * self.room + 64
        cdef double* grown
        if self.recorded == self.room:
            grown = <double*>realloc(self.figures, more_room * sizeof(double))
            if not grown:
                return NO_MEMORY
            self.figures = grown
            self.room = more_room
        self.figures[self.recorded] = figure
        self.recorded += 1
        return OK

    def advance(self, Py_ssize_t budget=1 << 62):
        """Run for about `budget` steps, without the GIL."""
        with nogil:
            check(self.run(budget))

    @property
    def running(self):
        return self.status == RUNNING

    @property
    def converged(self):
        return self.status == CONVERGED

    @property
    def broke_down(self):
        return self.status == BROKE_DOWN

    @property
    def figure(self):
        """The last of the history."""
        return self.figures[self.recorded - 1] if self.recorded else np.nan

    @property
    def history(self):
        history = np.empty(self.recorded)
        if self.recorded:
            memcpy(doubles(history, self.recorded), self.figures, self.recorded * sizeof(double))
        return history

    def __dealloc__(self):
        free(self.figures)


cdef struct Batch:
    PyObject** loops
    Py_ssize_t count, started, budget


cdef int run_one(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Batch* batch = <Batch*>data
    cdef int code
    add_shared(&batch.started, 1)
    while True:
        code = (<Loop>batch.loops[index]).run(batch.budget)
        if code != OK or (<Loop>batch.loops[index]).status != RUNNING:
            return code
        if add_shared(&batch.started, 0) == batch.count:  # pause, so that the last loop can have all of the threads
            return OK


def advance_together(loops, Py_ssize_t budget):
    """Run several loops, one to a thread. The last few may be left unfinished, for another call."""
    held = tuple([<Loop?>loop for loop in loops])
    cdef Batch batch = Batch(PySequence_Fast_ITEMS(held), count=len(held), started=0, budget=budget)
    with nogil:
        check(run_tasks(run_one, &batch, batch.count, workers_for(1e30)))
