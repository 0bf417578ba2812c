"""What the rest of the package may ask of a kernel. Nothing outside this package tests a kernel's name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from lssvm_fast._kernels.callables import callable_footprint, callable_operator
from lssvm_fast._kernels.expansions import Expansion, OperatorExpansion, PrecomputedExpansion
from lssvm_fast._kernels.operators import Footprint, KernelOperator, PrecomputedOperator
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Indices, Rows

BY_NAME: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel(ABC):
    """Equal kernels give equal matrices on equal rows. A subclass's own fields are its parameters."""

    transform: InputTransform

    name: ClassVar[str]  # a class that has one can be asked for by it
    libsvm_name: ClassVar[str | None] = None
    has_formula: ClassVar[bool] = False  # so nothing about it is hidden in the caller's function or matrix
    takes_matrix: ClassVar[bool] = False  # X is the kernel matrix itself

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            BY_NAME[cls.name] = cls

    @classmethod
    def parameter_names(cls) -> tuple[str, ...]:
        return cls.__match_args__[1:]  # a dataclass's in order

    @lazy
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameter_names()}

    def saved(self, sums_to_zero: bool = True) -> dict[str, Any]:
        """Plain values from which, with its gamma, `kernel_from_saved` makes it again.

        A model whose coefficients sum to 0 has taken the origin into its intercept, and needs to know only that there
        was one.
        """
        origin = self.transform.origin
        return {
            "name": self.name,
            "parameters": self.parameters,
            "centred": sums_to_zero and origin is not None,
            "origin": None if sums_to_zero else origin,
            "scales": self.transform.scales,
        }

    @property
    def gamma(self) -> Any:
        return self.transform.gamma

    @property
    def uses_gamma(self) -> bool:
        return False

    @property
    def gamma_shapes_it(self) -> bool:
        """Whether gamma does something that C cannot, and so is worth a search."""
        return self.uses_gamma

    @property
    def is_definite(self) -> bool:
        """Whether it is known to be positive semi-definite on any data."""
        return False

    def with_gamma(self, gamma: Any) -> Self:
        transform = InputTransform(gamma, self.transform.origin, self.transform.scales)
        return type(self)(transform, **self.parameters)

    def with_origin(self, X: Rows) -> Self:
        """For a model whose coefficients sum to 0: the form that keeps the most digits on these rows."""
        return self

    def with_even_columns(self, X: Rows, most_ratio: float, least_size: float, may_move: bool) -> Self:
        """For a solver that fails where one column is `most_ratio` times another: a form with nearly the same model."""
        return self

    @abstractmethod
    def operator(self, X: Rows, brief: bool = False) -> KernelOperator:
        """Its matrix on X. `brief` says that too few entries are wanted to repay any preparation of the rows."""

    @staticmethod
    @abstractmethod
    def footprint(X: Rows) -> Footprint:
        """Of that operator, known before it is made."""

    def expansion(
        self, vectors: Rows, support: Indices, coef: Floats, bounds: Indices | None = None, centred: bool = False
    ) -> Expansion:
        """Sums of its values at the support vectors, which are rows `support` of the training set."""
        return OperatorExpansion(self.name, self.operator(vectors), coef, bounds)


@dataclass(frozen=True)
class Precomputed(Kernel):
    name = "precomputed"
    libsvm_name = "precomputed"
    takes_matrix = True

    def operator(self, X: Rows, brief: bool = False) -> KernelOperator:
        return PrecomputedOperator(X)

    @staticmethod
    def footprint(X: Rows) -> Footprint:
        return Footprint()

    def expansion(
        self, vectors: Rows, support: Indices, coef: Floats, bounds: Indices | None = None, centred: bool = False
    ) -> Expansion:
        return PrecomputedExpansion(self.name, support, coef, bounds)


@dataclass(frozen=True)
class Function(Kernel):
    """The caller's own function of two blocks of rows."""

    name = "callable"
    function: Callable[[Rows, Rows], Any]

    def operator(self, X: Rows, brief: bool = False) -> KernelOperator:
        return callable_operator(self.function, X)

    @staticmethod
    def footprint(X: Rows) -> Footprint:
        return callable_footprint(X)
