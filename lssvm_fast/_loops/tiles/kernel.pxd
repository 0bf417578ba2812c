from lssvm_fast._loops.tiles.interface cimport Selection
from lssvm_fast._loops.tiles.operators cimport Operator
from lssvm_fast._loops.tiles.points cimport Points
from lssvm_fast._loops.tiles.sweeps cimport Kernel


cdef class TiledKernel(Operator):
    cdef Kernel kernel
    cdef readonly Points points
    cdef Selection selection(self, Points points, object index) except *
