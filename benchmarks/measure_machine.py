"""Measure this CPU's rows of the tables in lssvm_fast/_machine/rates.py. It takes under a minute.

Run it on an idle machine. Set LSSVM_FAST_ISA to measure a narrower instruction set than the CPU's best.
"""

import timeit
from statistics import geometric_mean

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._exact import Settings, Workspace, solve_lssvm
from lssvm_fast._kernels import make_kernel
from lssvm_fast._linalg import Diagonal, Matrix, SymmetricMatrix, cholesky
from lssvm_fast._machine import BLOCKS, CACHE_BYTES, INSTRUCTION_SET, Budget, Rates

LARGE = 5000  # rows, for a job that runs at its full rate
UNCACHED = 12_000  # rows, whose triangle is far past any cache
CACHED = int((CACHE_BYTES / 8) ** 0.5)  # rows, whose triangle fills half of it
FEATURES = 16
TARGETS = 16
BLOCK_CHOICES = {
    "inner_depth": (16, 32, 64, 128),
    "task_tiles": (2, 4, 6, 8),
    "depth": (64, 128, 256),
    "gram_rows": (256, 512, 1024),
}
random = np.random.default_rng(0)


def seconds(call, repeats=5):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def rbf(rows, features=FEATURES):
    X = random.normal(size=(rows, features))
    return make_kernel(X, "rbf", 1 / features).operator(X)


def system(rows, single=False):
    Z = rbf(rows).matrix(single)
    Z.add_diagonal(np.ones(rows))
    return Z


def factoring(Z):
    """Seconds for one multiply-add."""
    return (seconds(lambda: cholesky(Z.copy()), 3) - seconds(Z.copy, 3)) / (Z.size**3 / 6)


def measure_blocks():
    """Those with the least geometric mean time over the jobs that they cut up."""
    systems = [system(rows, single) for rows in (1500, 4000) for single in (False, True)]
    tall, gram = Matrix.from_array(random.normal(size=(8000, 1000))), SymmetricMatrix.zeros(1000)
    wide = rbf(2000, 600)

    def time_with(blocks):
        _core.set_block_sizes(*blocks)
        gram_time = seconds(lambda: gram.add_gram(tall, np.ones(8000)), 3)
        return geometric_mean([*map(factoring, systems), gram_time, seconds(wide.matrix, 3)])

    best = BLOCKS
    for name, values in BLOCK_CHOICES.items():  # each suits its own cache, and so is chosen apart
        best = min((best._replace(**{name: value}) for value in values), key=time_with)
    return best


def product_time(operator, vectors=1, repeats=9):
    x = random.normal(size=(vectors, operator.size))
    return seconds(lambda: operator(x), repeats)


def cg_step_time(rows):
    """On a diagonal matrix, a step is all vector arithmetic."""
    matrix, b = Diagonal(np.geomspace(1, 1e6, rows)), np.ones((1, rows))
    return seconds(lambda: _core.ConjugateGradient(matrix, b, np.zeros(1), np.ones(1), matrix).advance(100)) / 100


def round_time():
    """A solve of a few rows is all Python."""
    operator, y = rbf(8), random.normal(size=(1, 8))
    settings = Settings("free", "auto", 1e-8, None, Budget.of("auto"))
    return seconds(lambda: solve_lssvm(Workspace(operator), y, np.ones(8), 1.0, settings), 200)


def linear_time(X):
    return product_time(make_kernel(X, "linear", 1.0).operator(X).product()) / X.size


def measure_rates():
    unit = factoring(system(LARGE))
    kernel, cached = rbf(LARGE), system(CACHED)

    def per_entry(time, rows=LARGE):
        return time / (rows**2 / 2) / unit

    read_cache = per_entry(product_time(cached, repeats=50), CACHED)
    each_vector = (per_entry(product_time(cached, TARGETS), CACHED) - read_cache) / (TARGETS - 1)
    entry = per_entry(product_time(kernel.product())) - each_vector
    rates = Rates(
        single=factoring(system(LARGE, single=True)) / unit,
        formula=entry - FEATURES,
        write=per_entry(seconds(kernel.matrix)) - entry,
        read_cache=read_cache,
        read_memory=per_entry(product_time(rbf(UNCACHED).matrix()), UNCACHED),
        each_vector=each_vector,
        dense_linear=linear_time(random.normal(size=(LARGE, 500))) / unit,
        sparse_linear=linear_time(sparse.random_array((LARGE, 20_000), density=0.005, format="csr", rng=random)) / unit,
        cg_row=cg_step_time(LARGE) / LARGE / unit,
        python_round=round_time() / unit,
    )
    return unit, Rates(*(float(f"{rate:.2g}") for rate in rates))


if __name__ == "__main__":
    blocks = measure_blocks()
    _core.set_block_sizes(*blocks)
    unit, rates = measure_rates()
    print(f"One unit is {unit * 1e12:.1f} ps: Cholesky runs at {2e-9 / unit:.0f} GFLOP/s.")
    print(f'"{INSTRUCTION_SET}": {blocks},\n"{INSTRUCTION_SET}": {rates},')
