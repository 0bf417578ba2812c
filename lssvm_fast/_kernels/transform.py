"""What is done to the rows before a kernel's formula sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lssvm_fast._validation import Floats


@dataclass(frozen=True, eq=False)
class InputTransform:
    """Rows are measured from `origin`, and each feature's term in a dot product or a distance is weighted by gamma."""

    gamma: Any = None  # a float, an array with one for each feature, or None where there are no features
    origin: Floats | None = None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InputTransform):
            return NotImplemented
        return np.array_equal(self.gamma, other.gamma) and np.array_equal(self.origin, other.origin)  # type: ignore[arg-type]

    @property
    def is_plain(self) -> bool:
        """Whether the tiles can apply it as they go, with no copy of the rows."""
        return self.origin is None and not isinstance(self.gamma, np.ndarray)
