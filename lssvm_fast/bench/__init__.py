"""Time the solvers beside their peers, and check every answer. Run `python -m lssvm_fast.bench --help`."""

from lssvm_fast.bench._compare import Measurement, compare
from lssvm_fast.bench._paper import two_spiral_experiment

__all__ = ["Measurement", "compare", "two_spiral_experiment"]
