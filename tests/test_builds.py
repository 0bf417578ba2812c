"""Each instruction set gives the same answers."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import problem

from lssvm_fast import SVR, LSSVMRegressor, _core, show_config

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", [name for name in _core.instruction_sets if name != _core.instruction_set])
def test_other_instruction_sets(python, name):
    assert f"instruction set: {name}\n" in python("-c", "import lssvm_fast as l; l.show_config()", LSSVM_FAST_ISA=name)
    files = [str(HERE / f"test_{part}.py") for part in ("kernels", "linalg", "smo", "flr", "plans", "svm")]
    repeats = f"{__file__}::test_results_repeat_to_the_bit"
    python("-m", "pytest", "-qx", "-p", "no:cacheprovider", *files, repeats, LSSVM_FAST_ISA=name)


def test_an_unknown_instruction_set_is_refused(python):
    with pytest.raises(AssertionError, match="LSSVM_FAST_ISA is 'mmx'"):
        python("-c", "import lssvm_fast", LSSVM_FAST_ISA="mmx")


def test_show_config_names_the_instruction_set(capsys):
    show_config()
    assert _core.instruction_set in capsys.readouterr().out


@pytest.mark.parametrize("model", [LSSVMRegressor(C=10), SVR(C=10)])
def test_results_repeat_to_the_bit(model):
    X, y, _ = problem(2500)
    first = model.fit(X, y).predict(X[:300])
    model.fit(X, y)
    for _ in range(50):
        assert_array_equal(model.predict(X[:300]), first)


def test_a_checkout_root_finds_the_compiled_modules(python):
    code = (
        f"import sys; sys.path.insert(0, {str(HERE.parent)!r}); import lssvm_fast as l; print(l.kernel_matrix([[1]]))"
    )
    assert python("-c", code).strip() == str(np.ones((1, 1)))
