"""What is done to the rows before a kernel's formula sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lssvm_fast._validation import Floats


@dataclass(frozen=True, eq=False)
class InputTransform:
    """Rows become (x − origin) · scales, and gamma weights each feature's term in a dot product or a distance."""

    gamma: Any = None  # a float, an array with one for each feature, or None where there are no features
    origin: Floats | None = None
    scales: Floats | None = None  # only for columns of a size that float64 could not otherwise work with

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InputTransform):
            return NotImplemented
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    @property
    def is_plain(self) -> bool:
        """Whether the tiles can apply it as they go, with no copy of the rows."""
        return self.origin is None and self.scales is None and not isinstance(self.gamma, np.ndarray)
