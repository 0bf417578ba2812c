"""Three ways to give FLR the rows of AᵀA."""
import numpy as np

from libc.string cimport memcpy, memset

from lssvm_fast._loops.interface cimport PANEL, TILE, panels_for, rows_in
from lssvm_fast._loops.panels cimport Panels, Triangle, add_outer, entry_at, product, tile_at
from lssvm_fast._loops.runtime cimport OK, doubles, positions


cdef class GramRows:
    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        return OK

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        return OK


cdef class StoredGram(GramRows):
    """A whole Gram matrix, which stays as it is."""
    cdef Triangle gram
    cdef double* entries

    def __init__(self, Triangle gram not None):
        self.gram, self.size, self.entries = gram, gram.size, doubles(gram.array, gram.array.size)

    cdef inline double* entry(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        cdef size_t panel = <size_t>row // PANEL
        return self.entries + panel * (panel + 1) // 2 * TILE + column * PANEL + <size_t>row % PANEL

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(first, self.size):
            out[i] = self.entry(max(labels[i], labels[first]), min(labels[i], labels[first]))[0]
        return OK


cdef class ShrinkingGram(StoredGram):
    """For many terms. It swaps rows as FLR does, and takes a batch of terms out of the rest by one matrix product."""
    cdef Panels batch

    def __init__(self, Triangle gram not None):
        StoredGram.__init__(self, gram)
        self.batch = Panels(self.size, 32 if self.size < 1500 else 64 if self.size < 2500 else 128)

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        """Of the lower triangle, read the row of `origin` while moving that of `first` to its place."""
        cdef Py_ssize_t i, k, stop
        cdef double* place
        cdef const double* source
        out[first] = self.entry(origin, origin)[0]
        out[origin] = self.entry(origin, first)[0]
        place = self.entry(origin, 0)
        for i in range(first + 1, origin):
            out[i], place[i * PANEL] = place[i * PANEL], self.entry(i, first)[0]
        self.entry(origin, origin)[0] = self.entry(first, first)[0]
        i = origin + 1
        while i < self.size:
            place, source, stop = self.entry(i, origin), self.entry(i, first), min(self.size, (i // PANEL + 1) * PANEL)
            for k in range(stop - i):
                out[i + k], place[k] = place[k], source[k]
            i = stop
        return OK

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t panel, k, depth = self.batch.layout.columns
        cdef double* target
        if count - self.absorbed < depth:
            return OK
        for panel in range(count // PANEL, panels_for(self.size)):
            for k in range(depth):
                target = <double*>tile_at(&self.batch.layout, panel, 0) + k * PANEL
                if rows_in(self.size, panel) < PANEL:
                    memset(target, 0, PANEL * sizeof(double))
                memcpy(target, rows + (self.absorbed + k) * self.size + panel * PANEL,
                       rows_in(self.size, panel) * sizeof(double))
        self.absorbed = count
        return add_outer(&self.gram.layout, &self.batch.layout, True, count // PANEL)


cdef class LazyGram(GramRows):
    """Rows on demand, from the panels of Aᵀ. A pass over A also computes those of the likeliest next picks."""
    cdef Panels columns
    cdef object arrays
    cdef Py_ssize_t batch, slots, next_slot
    cdef Py_ssize_t* slot_of  # 1 + where a column's row is kept, or 0
    cdef Py_ssize_t* owner
    cdef double* kept
    cdef double* gathered

    def __init__(self, Panels columns not None, Py_ssize_t batch, Py_ssize_t batches):
        self.columns, self.size, self.batch, self.slots = columns, columns.layout.rows, batch, batch * batches
        self.arrays = (np.zeros(self.size + 1, np.intp), np.full(self.slots, self.size, np.intp),
                       np.empty((self.slots, self.size)), np.empty((batch, columns.layout.columns)))
        self.slot_of, self.owner = positions(self.arrays[0], 1), positions(self.arrays[1], self.size + 1)
        self.kept = doubles(self.arrays[2], self.slots * self.size)
        self.gathered = doubles(self.arrays[3], batch * columns.layout.columns)

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        cdef Py_ssize_t depth = self.columns.layout.columns, count = 0, guess = first, slot, i
        cdef int code = OK
        if not self.slot_of[labels[first]]:
            while count < self.batch and guess >= 0:
                slot = self.next_slot + count
                self.slot_of[self.owner[slot]] = 0
                self.slot_of[labels[guess]], self.owner[slot] = slot + 1, labels[guess]
                for i in range(depth):
                    self.gathered[count * depth + i] = entry_at(&self.columns.layout, labels[guess], i)
                count, guess = count + 1, -1
                for i in range(first, self.size):
                    if scores[i] >= 0 and not self.slot_of[labels[i]] and (guess < 0 or scores[i] > scores[guess]):
                        guess = i
            code = product(&self.columns.layout, self.gathered, self.kept + self.next_slot * self.size, count, False)
            self.next_slot = (self.next_slot + self.batch) % self.slots
        slot = self.slot_of[labels[first]] - 1
        for i in range(first, self.size):
            out[i] = self.kept[slot * self.size + labels[i]]
        return code
