"""A kernel on prepared rows, as Python sees it."""
import numpy as np

cimport numpy as cnp

from lssvm_fast._loops.runtime.arrays cimport doubles, positions
from lssvm_fast._loops.runtime.signals cimport check
from lssvm_fast._loops.tiles.dispatch cimport formula_named, tiles_for
from lssvm_fast._loops.tiles.interface cimport (
    ABSOLUTE_DISTANCE, DOT_PRODUCT, GIVEN, MOST_PARAMETERS, PANEL, SQUARED_DISTANCE, KernelSpec, Rows, select)
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.sweeps cimport block, fill, product, segmented_product

cnp.import_array()

MEASURES = {"dot": DOT_PRODUCT, "squared": SQUARED_DISTANCE, "absolute": ABSOLUTE_DISTANCE, "given": GIVEN}


cdef class TiledKernel(Operator):
    """As an operator, it is the points' kernel matrix, computed on the fly. See KernelSpec for the arguments.

    In the methods, `others` are points prepared in the same way.
    """

    def __init__(self, Points points not None, str measure, str formula=None, double gamma=1, parameters=(),
                 bint differences=False, double far=np.inf):
        if (measure == "given") != (points.norms is None) or len(parameters) > MOST_PARAMETERS:
            raise ValueError("The measure does not suit the points, or there are too many parameters.")
        self.size = len(points)
        self.points = points
        self.kernel.tiles = tiles_for(points.single)
        self.kernel.rows = &points.rows
        cdef KernelSpec* spec = &self.kernel.spec
        spec.measure = MEASURES[measure]
        spec.formula = NULL if formula is None else formula_named(formula, points.single)
        spec.gamma = gamma
        spec.differences = differences
        spec.far = far
        for i, value in enumerate(parameters):
            spec.parameters[i] = value

    cdef Selection selection(self, Points points, object index) except *:
        cdef const Rows* own = self.kernel.rows
        if points is None:
            points = self.points
        cdef bint same_form = (points.single == self.points.single and points.rows.features == own.features
                               and (points.rows.indices == NULL) == (own.indices == NULL))
        cdef bint have_features = own.norms != NULL and points.rows.norms != NULL
        if points is not self.points and not (same_form and have_features):
            raise ValueError("The points were not prepared for this kernel.")
        if index is None:
            return select(&points.rows, NULL, points.rows.count)
        return select(&points.rows, positions(index, points.rows.count), len(index))

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Selection everything = select(self.kernel.rows, NULL, self.size)
        return product(&self.kernel, everything, everything, x, out, count)

    def block(self, Points others=None, rows=None, index=None):
        """k(others[rows], own[index]) as an array. None stands for the kernel's own points, or for all."""
        cdef Selection first = self.selection(others, rows), second = self.selection(None, index)
        result = np.empty((first.count, second.count), np.float32 if self.points.single else np.float64)
        cdef void* out = cnp.PyArray_DATA(result)
        with nogil:
            check(block(&self.kernel, first, second, out, second.count))
        return result

    def product(self, Points others, vectors, bounds, index=None):
        """k(others[index], own) times each row of `vectors`, summed apart over each segment between `bounds`."""
        cdef Selection rows = self.selection(others, index), columns = self.selection(None, None)
        vectors = np.ascontiguousarray(vectors)
        cdef Py_ssize_t count = len(vectors), segments = len(bounds) - 1
        result = np.empty((segments, count, rows.count))
        cdef const Py_ssize_t* edges = positions(bounds, self.size + 1)
        cdef const double* x = doubles(vectors, count * self.size)
        cdef double* out = doubles(result, result.size)
        with nogil:
            check(segmented_product(&self.kernel, rows, columns, x, out, count, edges, segments))
        return result

    def matrix(self, index=None):
        """The kernel matrix on `index`."""
        cdef Selection rows = self.selection(None, index)
        cdef SymmetricMatrix matrix = SymmetricMatrix(rows.count, self.points.single)
        with nogil:
            check(fill(&self.kernel, rows, rows, &matrix.layout, 0))
        return matrix

    def fill(self, Matrix matrix not None, Points others=None, index=None, Py_ssize_t left=0):
        """Write k(others, own[index]) into the matrix's columns from `left`, a multiple of 64, to the last."""
        cdef Selection rows = self.selection(others, None), columns = self.selection(None, index)
        cdef bint fits = left >= 0 and left % PANEL == 0 and matrix.shape == (rows.count, left + columns.count)
        if not fits or matrix.single != self.points.single:
            raise ValueError("The matrix does not suit this block of the kernel.")
        with nogil:
            check(fill(&self.kernel, rows, columns, &matrix.layout, left // PANEL))
