"""What the built-in kernels share. Each is a formula of one measure of a pair of rows: a dot product or a distance.

Below, s is that measure with its terms weighted by gamma, and a row's reach is s with itself (for a distance, with 0).
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels.derivatives import Derivatives
from lssvm_fast._kernels.features import FeatureOperator, feature_footprint
from lssvm_fast._kernels.kernel import Kernel
from lssvm_fast._kernels.operators import Footprint, KernelOperator
from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Rows

LARGEST_ENTRY = 1e150  # so that squares stay finite
FORMULA_ROUNDINGS = 3  # in a distance kernel's formula, whose values are at most 1


@dataclass(frozen=True)
class FormulaKernel(Kernel):
    has_formula = True
    measure: ClassVar[str]  # "dot", "squared" (distance) or "absolute" (distance)
    formula: ClassVar[str | None]  # its name in _loops/tiles/formulas.pxi, which gets the parameters in their order

    @property
    def uses_gamma(self) -> bool:
        return True

    @property
    def far(self) -> float:
        """The reach up to which the measure may come from norms and a dot product."""
        return np.inf

    @property
    def root(self) -> Any:
        """Multiplying the features by this applies the scales, and weights the measure's terms by gamma."""
        gamma = self.gamma if self.uses_gamma else 1.0
        root = gamma if self.measure == "absolute" else np.sqrt(gamma)
        return root if self.transform.scales is None else root * self.transform.scales

    def operator(self, X: Rows, brief: bool = False) -> KernelOperator:
        return FeatureOperator(self, X, brief)

    @staticmethod
    def footprint(X: Rows) -> Footprint:
        return feature_footprint(X)

    @abstractmethod
    def diagonal(self, reaches: Floats) -> Floats:
        """k(x, x), for rows of these reaches."""

    @abstractmethod
    def bound(self, reach: float) -> float:
        """On the size of an entry, between rows of at most this reach. Raises ValueError if entries overflow."""

    @abstractmethod
    def entry_error(self, reach: float, terms: int, by_differences: bool, rounded_rows: bool) -> float:
        """A bound on an entry's error in units of the precision's rounding, where its measure sums so many terms."""


@dataclass(frozen=True)
class DotKernel(FormulaKernel):
    measure = "dot"

    @abstractmethod
    def size(self, s: float) -> float:
        """A bound on the formula's magnitude, for measures no larger than s in magnitude."""

    @abstractmethod
    def amplification(self, s: float) -> float:
        """Likewise, on what a relative error of 1 in the formula's argument does to its value."""

    def bound(self, reach: float) -> float:
        with np.errstate(over="ignore"):  # by Cauchy and Schwarz's inequality, no measure is larger than the reach
            largest = float(self.size(np.float64(reach))) if reach < np.inf else np.inf
        if not largest <= LARGEST_ENTRY:
            raise ValueError(
                f"The {self.name} kernel overflows on this X: its entries reach {largest:.3g}. "
                "Scale X, or lower gamma or degree."
            )
        return largest

    def entry_error(self, reach: float, terms: int, by_differences: bool, rounded_rows: bool) -> float:
        # One rounding for each term, and six for the rows, gamma, the constant and the formula.
        return (terms + 6) * max(self.bound(reach), self.amplification(reach))


class Sensitivity(NamedTuple):
    """The most that a distance kernel's value changes for each unit of change in: s, log s, and √s."""

    absolute: float
    relative: float
    to_root: float


@cache
def _sensitivity(decline: str, *parameters: float) -> Sensitivity:
    s = np.geomspace(1e-30, 1e3, 2000)
    points = _core.Points((1 + len(s), 1), np.append(0, s), absolute=True)  # so each s is a distance from the first
    slopes = _core.TiledKernel(points, "absolute", decline, 1.0, parameters, True).block(rows=np.zeros(1, np.intp))[
        0, 1:
    ]
    return Sensitivity(float(slopes.max()), float((s * slopes).max()), float((2 * np.sqrt(s) * slopes).max()))


@dataclass(frozen=True)
class DistanceKernel(FormulaKernel):
    """A positive definite kernel that falls from 1 towards 0 with the distance."""

    # ‖x‖² + ‖z‖² − 2 xᵀz is quick, but loses about reach × sensitivity roundings. Past so many, x − z is used.
    MOST_CANCELLATION: ClassVar[float] = 16.0
    # The formula for −dk / ds, named as `formula` is. The bounds on errors, and the gradient, follow from it.
    decline: ClassVar[str]

    @property
    def is_definite(self) -> bool:
        return True

    @lazy
    def sensitivity(self) -> Sensitivity:
        return _sensitivity(self.decline, *self.parameters.values())

    @property
    def far(self) -> float:
        return self.MOST_CANCELLATION / self.sensitivity.absolute

    def diagonal(self, reaches: Floats) -> Floats:
        return np.ones(len(reaches))

    def bound(self, reach: float) -> float:
        return 1.0

    def entry_error(self, reach: float, terms: int, by_differences: bool, rounded_rows: bool) -> float:
        sensitivity = self.sensitivity
        if not by_differences:
            # The two norms and the dot product each err by the reach, for each term and eight roundings of the rows.
            # Past `far`, sparse rows keep only distances that cancelled less than MOST_CANCELLATION times.
            cancellation = min(reach * sensitivity.absolute, 4 * self.MOST_CANCELLATION)
            return 2 * cancellation * (terms + 8) + FORMULA_ROUNDINGS
        error = sensitivity.relative * (terms + 4) + FORMULA_ROUNDINGS
        if rounded_rows and self.measure == "absolute":  # rounding has moved each of the two rows by its length
            error += 2 * reach * sensitivity.absolute
        elif rounded_rows:
            error += 2 * np.sqrt(reach) * sensitivity.to_root
        return error

    def derivatives(self, operator: KernelOperator, single: bool) -> Derivatives:
        """Of the matrix that is one of its own operators."""
        assert isinstance(operator, FeatureOperator)
        return Derivatives(operator, self.decline, self.measure == "absolute", single)
