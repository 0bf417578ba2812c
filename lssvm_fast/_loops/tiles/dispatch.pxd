from lssvm_fast._loops.tiles.interface cimport Formula, Tiles

cdef const Tiles* tiles_for(bint single) noexcept nogil
cdef Formula formula_named(str name, bint single) except? NULL
