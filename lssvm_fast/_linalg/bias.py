"""Taking the bias b out of a system, so that only solves with a symmetric Z remain.

    free        Z α + b 1 = y,  1ᵀα = 0     (Xia, Li and Fei's eq. 8)
    penalized   Z α + b 1 = y,  1ᵀα = b     (their eq. 24)
    none        Z α = y

Solve Z η = 1 and Z v = y (their eqs. 16 and 17). Then b = 1ᵀv / s and α = v − b η, where s is 1ᵀη for a free bias,
1 + 1ᵀη for a penalised one, and infinite for none.
"""

import numpy as np

from lssvm_fast._core import Modified, Operator, subtract_rank_one
from lssvm_fast._validation import Floats

BIASES = ("free", "penalized", "none")


def bias_share(eta_sum: float, bias: str, penalty: float = 1.0) -> float:
    """1 / s, given 1ᵀη. `penalty` is the 1 in a penalised bias's s, for a caller who has scaled Z."""
    if bias == "none":
        return 0.0
    return 1 / (eta_sum + penalty) if bias == "penalized" else 1 / eta_sum


class BiasElimination:
    def __init__(self, eta: Floats, bias: str) -> None:
        self.eta = eta
        self.share = bias_share(eta.sum(), bias)
        self._shares = np.full(len(eta), self.share)  # b is its dot product with v

    def split(self, v: Floats) -> tuple[Floats, Floats]:
        """α and b, for each row of v, which becomes α."""
        return v, subtract_rank_one(v, self.eta, probe=self._shares)

    def after(self, inverse: Operator) -> Operator:
        """The map from y to α, given the map from y to v."""
        return Modified(inverse, direction=-self.eta, probe=self._shares, of_output=True)
