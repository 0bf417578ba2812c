"""The built-in kernels' operator, which chooses the form in which the tiles read the rows."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.operators import Footprint, KernelOperator, LinearForm, Rough, error_of_product
from lssvm_fast._kernels.storage import csr_parts, spacing, suits_sparse
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import PANEL_ROWS, Matrix, SymmetricMatrix
from lssvm_fast._machine import BLOCKS, RATES
from lssvm_fast._validation import Floats, Indices, Rows, bytes_of, dense

if TYPE_CHECKING:
    from lssvm_fast._kernels.families import FormulaKernel

FEW_FEATURES = 12  # up to here, differences cost no more than dot products and norms
BRIEF_TERMS = 4e6  # the whole matrix takes less time than centring or compressing the rows would
SINGLE_ACCURACY = 1e-3  # of the largest entry: float32 is no use if it may be further off than this
WIDEST_CENTRED = 100  # a column's deviation, once scaled: up to here, centring on its mean costs at most two digits
MOST_LANES = 16  # of a vector, on any instruction set
ROUGH_TERMS = 1e6  # in a product, from which float32 saves more than checking its results costs
FEATURE_VECTORS = 14  # of one number a feature, that gamma's rule and the scaling hold at once


class Form(NamedTuple):
    is_sparse: bool
    by_differences: bool  # dense distances come from x − z, not from norms and a dot product


def feature_footprint(X: Rows) -> Footprint:
    rows, features = X.shape
    vectors = 8 * FEATURE_VECTORS * features
    if sparse.issparse(X) and suits_sparse(X):
        columns = _core.packed_columns(features, int(np.diff(X.indptr).max()))
        # The moments' temporary arrays outweigh the scaled values and narrowed indices that come after them.
        return Footprint(3 * bytes_of(X) + vectors, 8 * X.nnz, 8 * PANEL_ROWS * columns + 4 * features)
    copies = 2 if sparse.issparse(X) else 1  # made dense, and then scaled
    return Footprint(8 * copies * rows * features + vectors, 4 * rows * features, 8 * PANEL_ROWS * features)


class FeatureOperator(KernelOperator):
    def __init__(self, kernel: "FormulaKernel", X: Rows, brief: bool = False) -> None:
        self.size, self._features = X.shape
        self.is_definite = kernel.is_definite
        self._kernel = kernel
        self.has_distances = kernel.measure != "dot"
        self._gamma = kernel.gamma if kernel.uses_gamma else 1.0
        self._given = X

        forms = self._forms(X, brief or self.size**2 * self._features < BRIEF_TERMS)
        self._X = X if forms[0].is_sparse else dense(X)
        for form in forms:
            self._take_form(form)
            if form is forms[-1] or self._reach(False) <= self._kernel.far:
                break
        if not self._form.is_sparse:
            self.__dict__.pop("_compressed", None)
            self.values_per_row = self._features
        if not self.has_distances:
            kernel.bound(self._reach(False))  # refuses an overflow now, before any solver meets it

    def _forms(self, X: Rows, brief: bool) -> list[Form]:
        """From the fastest to the most accurate. Distances take the first in which the rows do not reach too far."""
        may_be_sparse = (sparse.issparse(X) or not brief) and self._kernel.transform.origin is None
        is_sparse = may_be_sparse and suits_sparse(X)
        if not self.has_distances or (is_sparse and sparse.issparse(X)):  # sparse distances mend themselves
            return [Form(is_sparse, False)]
        forms = [Form(True, False)] if is_sparse else []
        if self._kernel.measure == "squared" and not brief and self._features > FEW_FEATURES:
            forms.append(Form(False, False))
        return [*forms, Form(False, True)]

    def _take_form(self, form: Form) -> None:
        self._form = form
        self._tiled: dict[bool, _core.TiledKernel] = {}
        self._reaches: dict[bool, float] = {}
        self._entry_errors: dict[bool, float] = {}
        # The tiles read either the rows as given, or a centred copy that gamma is multiplied into. float32 always does.
        needs_centre = self.has_distances and not form.is_sparse and not form.by_differences
        self._copies_double = needs_centre or not self._kernel.transform.is_plain

    # The rows, as the tiles read them

    @lazy
    def _scale(self) -> Floats:
        return np.full(self._features, self._kernel.root)

    @lazy
    def _centre(self) -> Floats:
        """Distances do not depend on it, but their rounding does."""
        if self.has_distances:
            return _core.safe_centre(self._X, spacing(self.size), self._scale, WIDEST_CENTRED)
        origin = self._kernel.transform.origin
        return np.zeros(self._features) if origin is None else origin

    @lazy
    def _compressed(self) -> Any:
        return csr_parts(self._X)

    def _remaining_gamma(self, single: bool) -> float:
        return 1.0 if single or self._copies_double else self._gamma

    def _points(self, X: Rows, single: bool) -> _core.Points:
        structure = centre = scale = None
        if not self._form.is_sparse:
            values = dense(X)
        else:
            values, structure = self._compressed if X is self._X else csr_parts(X)
        if single or self._copies_double:
            scale = self._scale
            centre = None if self._form.is_sparse else self._centre
        return _core.Points(X.shape, values, structure, centre, scale, single, self._kernel.measure == "absolute")

    def _with_formula(self, points: _core.Points, formula: str | None) -> _core.TiledKernel:
        gamma = self._remaining_gamma(points.single)
        parameters = list(self._kernel.parameters.values())
        far = self._kernel.far / gamma if gamma and self._form.is_sparse else np.inf
        return _core.TiledKernel(
            points, self._kernel.measure, formula, gamma, parameters, self._form.by_differences, far
        )

    def tiled(self, single: bool = False) -> _core.TiledKernel:
        if single not in self._tiled:
            self._tiled[single] = self._with_formula(self._points(self._X, single), self._kernel.formula)
        return self._tiled[single]

    # Sizes and errors

    def _reach(self, single: bool) -> float:
        """The largest of the rows' reaches: see families.py."""
        if single and (not self._form.by_differences or self._copies_double):  # both have the same centre
            single = False
        if single not in self._reaches:
            self._reaches[single] = self._remaining_gamma(single) * _core.extremes(self.tiled(single).points.norms)[1]
        return self._reaches[single]

    @property
    def mean_reach(self) -> float:
        return self._remaining_gamma(False) * float(self.tiled().points.norms.sum()) / self.size

    @lazy
    def diagonal(self) -> Floats:
        return self._kernel.diagonal(self._remaining_gamma(False) * self.tiled().points.norms)

    @lazy
    def bound(self) -> float:
        return self._kernel.bound(np.inf if self.has_distances else self._reach(False))  # no reach changes a distance's

    @lazy
    def _stored_values(self) -> int:
        if not self._form.is_sparse:
            return self.size * self._features
        return self._X.nnz if sparse.issparse(self._X) else len(self._compressed[0])

    @property
    def entry_cost(self) -> float:  # type: ignore[override]
        return self._stored_values / self.size * (2 if self._form.is_sparse else 1)  # a sparse term needs its own load

    @property
    def single_bytes(self) -> float:  # type: ignore[override]
        return 4.0 * self._stored_values

    @lazy
    def allows_single(self) -> bool:
        if not super().allows_single or (self._form.is_sparse and not self._reach(False) <= self._kernel.far):
            return False
        return self.product_error(True) < SINGLE_ACCURACY * self.bound

    def _entry_error(self, single: bool, reach: float, terms: int) -> float:
        if not self._form.is_sparse:  # dense sums go a block of features at a time, and then add the blocks or lanes
            terms = min(terms, max(BLOCKS.inner_depth, PANEL_ROWS) + terms // BLOCKS.inner_depth + MOST_LANES)
        return float(self._kernel.entry_error(reach, terms, self._form.by_differences, single))

    def entry_error(self, single: bool) -> float:
        if single not in self._entry_errors:  # SMO asks once for each pair of classes
            self._entry_errors[single] = self._entry_error(single, self._reach(single), self.tiled().points.terms)
        return self._entry_errors[single]

    # Other forms of the matrix

    @property
    def linear_form(self) -> LinearForm | None:  # type: ignore[override]
        if self.has_distances or self._kernel.formula is not None:
            return None
        return LinearForm(self._features, self._stored_values, self._form.is_sparse)

    def linear_rows(self, index: Indices | None = None) -> Rows:
        X = self._X if index is None else self._X[index]
        if self._kernel.transform.is_plain:
            return X
        if sparse.issparse(X):
            return sparse.csr_array(X * self._kernel.root)
        rows = X - self._centre
        rows *= self._kernel.root
        return rows

    def distances(self) -> _core.TiledKernel:
        return self._with_formula(self.tiled(single=True).points, None)

    def matrix_of(self, formula: str, single: bool) -> SymmetricMatrix:
        """As `matrix`, with another formula of the same measure."""
        return self._with_formula(self.tiled(single).points, formula).matrix()

    def scaled_rows(self) -> Floats:
        """Dense rows whose distances are the measure, with gamma in it."""
        return (dense(self._X) - _core.safe_centre(dense(self._X), 1, self._scale, WIDEST_CENTRED)) * self._scale

    def cross(self, X: Rows, single: bool = False) -> Floats:
        tiled = self.tiled(single)
        if X is self._given:
            return tiled.block()
        others = self._points(X, single)
        if not self.has_distances:
            their_reach = self._remaining_gamma(single) * others.norms.max()
            self._kernel.bound(np.sqrt(self._reach(False)) * np.sqrt(their_reach))  # refuses an overflow
        return tiled.block(others)

    def cross_matrix(self, X: Rows) -> Matrix:
        matrix = Matrix(X.shape[0], self.size)
        self.tiled().fill(matrix, self._points(X, False))
        return matrix

    def rough_cross_product(self, X: Rows, vectors: Floats, bounds: Indices, most_error: float) -> Rough | None:
        terms = X.shape[0] * self.size * (self.entry_cost + len(vectors) + RATES.formula)
        if not self.has_distances or terms < ROUGH_TERMS or not self.allows_single:
            return None
        others = self._points(X, single=True)
        reach = max(self._reach(True), _core.extremes(others.norms)[1])
        if not (self._form.by_differences or reach <= self._kernel.far):
            return None
        entry_error = self._entry_error(True, reach, max(others.terms, self.tiled().points.terms))
        error = error_of_product(True, self.bound, entry_error)
        return Rough(self.tiled(True).product(others, vectors, bounds), error) if error <= most_error else None

    def cross_product(self, X: Rows, vectors: Floats, bounds: Indices | None = None) -> Floats:
        if bounds is None:
            bounds = np.array([0, self.size])
        return self.tiled().product(self._points(X, False), vectors, bounds)
