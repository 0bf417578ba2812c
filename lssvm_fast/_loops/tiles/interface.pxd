# The plain C data that the loops share, and the table through which they call one build of vector_code.pyx.
#
# A panel is 64 rows of a matrix, stored column by column: entry (row, column) is at column * 64 + row.
# A tile is a panel of at most 64 columns. `void*` data is float32 or float64, as the table's `itemsize` says.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

cdef enum:
    PANEL = 64
    TILE = 4096
    VECTORS_AT_ONCE = 64  # that go through a pass over some tiles; their parts of a tile stay in cache

cdef struct BlockSizes:  # see _machine/rates.py
    Py_ssize_t inner_depth, depth, task_tiles, gram_rows

cdef enum Update:  # of a tile, by a product
    ADD = 0
    SUBTRACT = 1
    ADD_LOWER = 2  # what lies above the tile's diagonal is not needed
    SUBTRACT_LOWER = 3


# Kernels. A tile is made in two stages: a measure of each pair of rows, and then a formula of that measure.

cdef enum Measure:
    DOT_PRODUCT  # xᵀz
    SQUARED_DISTANCE  # ‖x − z‖²
    ABSOLUTE_DISTANCE  # ‖x − z‖₁
    GIVEN  # the rows are those of the kernel matrix itself

cdef enum:
    MOST_PARAMETERS = 4

cdef struct Entries:  # a tile of measures, which a formula turns into kernel entries
    void* tile
    Py_ssize_t rows, columns
    Py_ssize_t row, column  # how far the formula has come

ctypedef void (*Formula)(Entries entries, double gamma, const double* parameters) noexcept nogil

cdef struct KernelSpec:
    Measure measure
    Formula formula  # NULL leaves the measure as it is
    double gamma
    double[MOST_PARAMETERS] parameters
    bint differences  # dense distances come from x − z, not from norms and a dot product
    double far  # sparse distances that cancel are recomputed from x − z, for rows with norms past this

cdef struct Rows:
    Py_ssize_t count, features
    void* values  # row-major, or CSR data; always float64 for a precomputed kernel
    int32_t* indices  # NULL if dense
    int64_t* starts
    Py_ssize_t longest  # the most non-zeros in a row
    double* norms  # each row's measure with itself (for a distance, with 0); NULL for a precomputed kernel

cdef struct Selection:
    const Rows* rows
    const Py_ssize_t* index  # NULL means start, start + 1, ...
    Py_ssize_t start, count

cdef struct Packed:  # up to 64 rows, ready for the kernel, in one thread's scratch memory
    Selection selection
    void* panel
    void* norms
    int32_t* slot_of_feature  # for wide sparse rows, whose panel holds only the features in use; else NULL
    int32_t* hit_slots
    void* hit_values
    bint unpadded  # the tile will only be exported, so its padding can stay unset
    char* destination  # if not NULL, where its columns will go, `stride` bytes apart: fetched during the arithmetic
    Py_ssize_t stride


# SMO's steps. smo_steps.pxi explains them.

cdef enum:
    WIDEST_VECTOR = 16  # float32 lanes of AVX-512

cdef enum StepStatus:
    STEPS_REMAIN, STEPS_OPTIMAL, STEPS_STALLED, STEPS_UNBOUNDED

cdef struct Step:
    Py_ssize_t i, j  # the variable that was raised, and the one that was lowered
    double length, drop, gap  # how far they moved, what the objective lost, and the gap afterwards

cdef struct WorkingSet:
    # Variables before `split` and from it on form two groups, each with its own equality constraint.
    # `split` and `size` are multiples of WIDEST_VECTOR; padding has low = high = 0.
    Py_ssize_t size, split
    void* square  # size x size entries of the kernel
    void* vectors  # scratch: 4 x size, of which the first is the gradient as the steps leave it
    double* gradient  # as it was before the steps
    double* coef
    double* low
    double* high
    double epsilon, tau
    bint second_order
    Step last
    Step* log  # if not NULL, gets each step


cdef struct Tiles:
    Py_ssize_t itemsize
    BlockSizes blocks
    # packing.pxi and kernel_tiles.pxi
    void (*pack)(Packed* packed, Selection rows) noexcept nogil
    void (*evaluate)(const KernelSpec* spec, Packed* packed, Selection columns, void* tile) noexcept nogil
    void (*add_terms)(void* out, const void* weights, Py_ssize_t columns, const void* left, const void* right,
                      Py_ssize_t features, bint absolute) noexcept nogil
    # matrix_tiles.pxi
    void (*multiply)(void* tile, const void* left, const void* right, Py_ssize_t depth, Py_ssize_t rows,
                     Py_ssize_t columns, Update update) noexcept nogil
    void (*multiply_across)(void* tile, const void* left, const void* right, Py_ssize_t depth, Py_ssize_t rows,
                            Py_ssize_t columns, Update update) noexcept nogil
    bint (*divide)(void* tile, const void* factor, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil
    void (*divide_across)(void* tile, const void* factor, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil
    # moves.pxi
    void (*mirror)(void* tile) noexcept nogil
    void (*export)(const void* tile, Py_ssize_t rows, Py_ssize_t columns, void* out, Py_ssize_t stride,
                   bint row_major) noexcept nogil
    void (*read_rows)(const double* array, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t columns,
                      void* tile) noexcept nogil
    void (*write_rows)(const void* tile, Py_ssize_t rows, Py_ssize_t columns, double* array,
                       Py_ssize_t stride) noexcept nogil
    void (*transpose)(const void* tile, const double* row_scale, Py_ssize_t rows, Py_ssize_t columns,
                      void* out) noexcept nogil
    # vector_tiles.pxi
    void (*substitute)(const void* factor, Py_ssize_t size, double* x, bint transposed) noexcept nogil
    void (*apply)(const void* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x, Py_ssize_t x_stride,
                  double* y, Py_ssize_t y_stride, Py_ssize_t count, double sign) noexcept nogil
    void (*apply_transposed)(const void* tile, Py_ssize_t rows, Py_ssize_t columns, const double* x,
                             Py_ssize_t x_stride, double* y, Py_ssize_t y_stride, Py_ssize_t count,
                             double sign) noexcept nogil
    void (*eliminate)(void* row, Py_ssize_t size, const void* earlier, Py_ssize_t count, Py_ssize_t stride,
                      double scale) noexcept nogil
    # smo_steps.pxi
    void (*begin_steps)(WorkingSet* working_set) noexcept nogil
    StepStatus (*take_steps)(WorkingSet* working_set, double target, Py_ssize_t budget,
                             Py_ssize_t* steps) noexcept nogil


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t each) noexcept nogil:
    """How many pieces of size `each` cover `total`."""
    return (total + each - 1) // each


cdef inline Py_ssize_t panels_for(Py_ssize_t rows) noexcept nogil:
    return pieces(rows, PANEL)


cdef inline Py_ssize_t rows_in(Py_ssize_t rows, Py_ssize_t panel) noexcept nogil:
    """How many of a matrix's `rows` lie in this panel."""
    return min(<Py_ssize_t>PANEL, rows - panel * PANEL)


cdef inline Selection select(const Rows* rows, const Py_ssize_t* index, Py_ssize_t count) noexcept nogil:
    return Selection(rows, index, 0, count)


cdef inline Py_ssize_t row_at(const Selection* selection, Py_ssize_t position) noexcept nogil:
    if selection.index:
        return selection.index[selection.start + position]
    return selection.start + position


cdef inline Selection panel_of(Selection selection, Py_ssize_t panel) noexcept nogil:
    selection.start += panel * PANEL
    selection.count = rows_in(selection.count, panel)
    return selection


cdef inline double up_shift(double coef, double high, double epsilon) noexcept nogil:
    """Raising a variable lowers the objective at the rate gradient + this. It is −∞ outside the paper's I_up."""
    if coef >= high:
        return -INFINITY
    return epsilon if coef < 0 else -epsilon


cdef inline double down_shift(double coef, double low, double epsilon) noexcept nogil:
    """Lowering a variable raises the objective at the rate gradient + this. It is ∞ outside the paper's I_low."""
    if coef <= low:
        return INFINITY
    return -epsilon if coef > 0 else epsilon
