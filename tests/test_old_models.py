"""Models that were saved and pickled in each earlier format. They are never written again."""

import json
import lzma
import pickle
from pathlib import Path

import pandas as pd
import pytest
from models import ESTIMATORS
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense

from lssvm_fast import load, save

KEPT = Path(__file__).parent / "model_files"
# For each name: a model's pickle and (unless its kernel is a callable) its file, with X and the outputs for it.
CASES = {}
for kept in sorted(KEPT.glob("v*_cases.pickle.xz")):
    CASES |= pickle.loads(lzma.decompress(kept.read_bytes()))


def assert_same_outputs(model, X, outputs):
    for name, expected in outputs.items():
        found = dense(model.coef_) if name == "coef_" else getattr(model, name)(X)
        if found.dtype.kind == "f":
            assert_allclose(found, expected, 1e-9, 1e-9)
        else:
            assert_array_equal(found, expected)


def assert_whole(model, case):
    assert repr(case["parameters"]) == repr({name: model.get_params()[name] for name in case["parameters"]})
    assert all(hasattr(model, name) for name in case.get("attributes", ()))
    for name, expected in case.get("values", {}).items():
        assert_array_equal(getattr(model, name), expected)
    assert_same_outputs(model, case.get("X"), case.get("outputs", {}))


@pytest.mark.parametrize("name", CASES)
def test_pickles_open_and_pickle_again(name):
    model = pickle.loads(CASES[name]["pickle"])
    assert_whole(model, CASES[name])
    assert_whole(pickle.loads(pickle.dumps(model)), CASES[name])


@pytest.mark.parametrize("name", [name for name in CASES if "file" in CASES[name]])
def test_files_open_and_save_again(name, tmp_path):
    path = tmp_path / "model.lssvm"
    path.write_bytes(CASES[name]["file"])
    for model in (load(path), pickle.loads(CASES[name]["pickle"])):
        assert_whole(model, CASES[name])
        save(model, path)
        assert_whole(load(path), CASES[name])


@pytest.mark.parametrize("make", ESTIMATORS)
def test_files_with_column_names_open(make):
    expected = json.loads((KEPT / "v1_outputs.json").read_text())
    model = load(KEPT / f"v1_{make.__name__}.lssvm")
    assert type(model) is make
    assert_same_outputs(model, pd.DataFrame(expected["X"], columns=["a", "b"]), expected[make.__name__])


def test_old_trials_keep_their_gammas():
    model = pickle.loads(CASES["LSSVMRegressorCV-default"]["pickle"])
    best = model.cv_results_["rank_test_score"].argmin()
    assert_array_equal(model.cv_results_["param_gamma"][best], model.gamma_)
    assert sorted(model.cv_results_) == sorted(type(model)([1], [1]).fit([[0], [1], [3]], [0, 1, 3]).cv_results_)


def test_a_newer_pickle_is_refused():
    model = ESTIMATORS[0]()
    with pytest.raises(ValueError, match="version 99, which is newer"):
        model.__setstate__(model.__getstate__() | {"_format_version": 99})
