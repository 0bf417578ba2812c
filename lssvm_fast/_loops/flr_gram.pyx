"""Three ways to give FLR the rows of G = AᵀA."""
import numpy as np

from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.signals cimport OK
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for, rows_in
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.panels cimport add_outer, entry_at, few_products, tile_at


cdef class GramRows:
    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        return OK

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        return OK


cdef class StoredGram(GramRows):
    """A whole Gram matrix, which stays as it is."""
    cdef SymmetricMatrix gram
    cdef double* entries

    def __init__(self, SymmetricMatrix gram not None):
        self.size = gram.size
        self.gram = gram
        self.entries = doubles(gram.array, gram.array.size)

    cdef inline double* entry(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        """On or below the diagonal. Unsigned division by 64 is a shift."""
        cdef size_t panel = <size_t>row // PANEL
        return self.entries + panel * (panel + 1) // 2 * TILE + column * PANEL + <size_t>row % PANEL

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        cdef Py_ssize_t j, term = labels[first]
        for j in range(first, self.size):
            out[j] = self.entry(max(labels[j], term), min(labels[j], term))[0]
        return OK


cdef class ShrinkingGram(StoredGram):
    """For many terms. It swaps rows as FLR does, and takes each `batch` of terms out of the rest by one product."""
    cdef Matrix batch

    def __init__(self, SymmetricMatrix gram not None, Py_ssize_t batch):
        StoredGram.__init__(self, gram)
        self.batch = Matrix(self.size, max(batch, 1))

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        """Read the row of `origin`, while moving that of `first` to its place."""
        cdef Py_ssize_t i, k, stop
        cdef double* place
        cdef const double* source
        out[first] = self.entry(origin, origin)[0]
        out[origin] = self.entry(origin, first)[0]
        self.entry(origin, origin)[0] = self.entry(first, first)[0]
        # Up to the diagonal, that row is a row of the lower triangle.
        place = self.entry(origin, 0)
        for i in range(first + 1, origin):
            out[i] = place[i * PANEL]
            place[i * PANEL] = self.entry(i, first)[0]
        # From there on it is a column, whose entries lie together within each panel.
        i = origin + 1
        while i < self.size:
            place = self.entry(i, origin)
            source = self.entry(i, first)
            stop = min(self.size, (i // PANEL + 1) * PANEL)
            for k in range(stop - i):
                out[i + k] = place[k]
                place[k] = source[k]
            i = stop
        return OK

    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil:
        """G −= Σ R[k]ᵀ R[k], over a full batch of rows k."""
        cdef Py_ssize_t panel, k, height, depth = self.batch.layout.columns
        cdef double* target
        if count - self.absorbed < depth:
            return OK
        for panel in range(count // PANEL, panels_for(self.size)):
            height = rows_in(self.size, panel)
            for k in range(depth):
                target = <double*>tile_at(&self.batch.layout, panel, 0) + k * PANEL
                memcpy(target, rows + (self.absorbed + k) * self.size + panel * PANEL, height * sizeof(double))
                if height < PANEL:
                    memset(target + height, 0, (PANEL - height) * sizeof(double))
        self.absorbed = count
        return add_outer(&self.gram.layout, &self.batch.layout, True, count // PANEL)


cdef class LazyGram(GramRows):
    """Rows on demand, from Aᵀ. One pass over A computes a `batch` of rows: the one asked for, and the likeliest next.

    The last so many `batches` are kept.
    """
    cdef Matrix columns
    cdef object arrays
    cdef Py_ssize_t batch, slots, next_slot
    cdef Py_ssize_t* slot_of  # for each column of A: 1 + where its row is kept, or 0
    cdef Py_ssize_t* owner  # for each slot: whose row it holds; at first a column past the last
    cdef double* kept
    cdef double* gathered  # the batch's columns of A

    def __init__(self, Matrix columns not None, Py_ssize_t batch, Py_ssize_t batches):
        self.size = columns.layout.rows
        self.columns = columns
        self.batch = batch
        self.slots = batch * batches
        slot_of = np.zeros(self.size + 1, np.intp)
        owner = np.full(self.slots, self.size, np.intp)
        kept = np.empty((self.slots, self.size))
        gathered = np.empty((batch, columns.layout.columns))
        self.arrays = slot_of, owner, kept, gathered
        self.slot_of = positions(slot_of, 1)
        self.owner = positions(owner, self.size + 1)
        self.kept = doubles(kept, kept.size)
        self.gathered = doubles(gathered, gathered.size)

    cdef Py_ssize_t best_without_row(self, Py_ssize_t first, const Py_ssize_t* labels,
                                     const double* scores) noexcept nogil:
        cdef Py_ssize_t j, best = -1
        for j in range(first, self.size):
            if scores[j] >= 0 and not self.slot_of[labels[j]] and (best < 0 or scores[j] > scores[best]):
                best = j
        return best

    cdef int compute_batch(self, Py_ssize_t first, const Py_ssize_t* labels, const double* scores) noexcept nogil:
        cdef Py_ssize_t depth = self.columns.layout.columns, count = 0, place = first, slot, i
        while count < self.batch and place >= 0:
            slot = self.next_slot + count
            self.slot_of[self.owner[slot]] = 0
            self.slot_of[labels[place]] = slot + 1
            self.owner[slot] = labels[place]
            for i in range(depth):
                self.gathered[count * depth + i] = entry_at(&self.columns.layout, labels[place], i)
            count += 1
            place = self.best_without_row(first, labels, scores)
        cdef double* rows = self.kept + self.next_slot * self.size
        self.next_slot = (self.next_slot + self.batch) % self.slots
        return few_products(&self.columns.layout, self.gathered, rows, count, False)

    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil:
        cdef Py_ssize_t j
        cdef int code = OK
        if not self.slot_of[labels[first]]:
            code = self.compute_batch(first, labels, scores)
        cdef const double* row = self.kept + (self.slot_of[labels[first]] - 1) * self.size
        for j in range(first, self.size):
            out[j] = row[labels[j]]
        return code
