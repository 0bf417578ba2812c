"""On a real cluster of worker processes, on loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from oracles import problem, thirds
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from lssvm_fast import SVC, LSSVMClassifier, SparseLSSVMClassifier, SparseLSSVMRegressor


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_the_same_models_as_a_local_fit(client):
    X, y, _ = problem(9000)
    weights, labels = np.linspace(0, 2, 9000) * (np.arange(9000) > 1200), np.array(["a", "b", "c"])[thirds(y)]
    chunked = da.from_array(X, chunks=((1000, 0, 3500, 4500), 2))
    for model, target in [(SparseLSSVMRegressor(30), y), (SparseLSSVMClassifier(30, class_weight="balanced"), labels)]:
        method = "predict" if target is y else "decision_function"
        support, expected = model.fit(X, target, weights).support_, getattr(model, method)(X)
        lazy = getattr(
            model.fit(chunked, da.from_array(y, chunks=2000) if target is y else labels.astype(object), weights), method
        )(chunked)
        assert isinstance(lazy, da.Array) and lazy.shape == expected.shape
        assert_array_equal(model.support_, support)
        assert_allclose(lazy.compute(), expected, atol=1e-8)
    assert_array_equal(model.predict(chunked).compute(), model.predict(X))


def test_a_lost_worker_changes_nothing(client, tmp_path):
    X, y, _ = problem(6000)
    reads = str(tmp_path / "reads")

    def die_on_the_last_pass(chunk, block_id=None):
        if block_id == (1, 0) and get_worker():
            with open(reads, "a") as log:
                log.write("x")
            if os.path.getsize(reads) == 3:
                os._exit(1)
        return chunk

    chunked = da.from_array(X, chunks=(1500, 4)).map_blocks(die_on_the_last_pass, meta=X[:0])
    model = SparseLSSVMRegressor(30).fit(chunked, y)
    assert os.path.getsize(reads) == 4
    assert_allclose(model.predict(X), SparseLSSVMRegressor(30).fit(X, y).predict(X), atol=1e-8)


def test_a_bad_chunk_is_named(client):
    X, y, _ = problem(2000)
    X[1700, 1] = np.nan
    with pytest.raises(ValueError, match=r"X.*NaN"):
        SparseLSSVMRegressor(10).fit(da.from_array(X, chunks=500), y)


@pytest.mark.parametrize("model", [LSSVMClassifier(), SVC(), SparseLSSVMClassifier(20)])
def test_grid_search_on_joblibs_dask_back_end(client, model):
    X, _, y = problem(300)
    expected = GridSearchCV(model, {"C": [0.1, 10]}).fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        search = GridSearchCV(model, {"C": [0.1, 10]}, n_jobs=-1).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected)


def shuffled_anew(table):
    return np.random.default_rng().permutation(table)


def test_a_source_whose_order_varies_must_be_persisted(client):
    X, y, _ = problem(3000)
    parts = [dask.delayed(shuffled_anew)(part) for part in np.split(np.column_stack([X, y]), 3)]
    table = da.concatenate([da.from_delayed(part, (1000, 5), float) for part in parts])
    with pytest.raises(ValueError, match="persist"):
        SparseLSSVMRegressor(60).fit(table[:, :4], table[:, 4])
    table = table.persist()
    assert SparseLSSVMRegressor(60).fit(table[:, :4], table[:, 4]).score(X, y) > 0.9


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_dask_frame_is_streamed(client, monkeypatch):
    X, y, _ = problem(3000)
    local = pd.DataFrame(X, columns=list("abcd")).assign(d=X[:, 3] > 0, y=y, label=np.where(y > 0, "up", "down"))
    frame, features = dd.from_pandas(local, npartitions=3), list("abcd")
    monkeypatch.setattr(dd.DataFrame, "__array__", None)  # which would gather it
    for model, target in ((SparseLSSVMRegressor(30), "y"), (SparseLSSVMClassifier(30), "label")):
        method = "predict" if target == "y" else "decision_function"
        expected = getattr(model.fit(local[features], local[target]), method)(local[features])
        lazy = getattr(model.fit(frame[features], frame[target]), method)(frame[features])
        assert isinstance(lazy, da.Array) and list(model.feature_names_in_) == features
        assert_allclose(lazy.compute(), expected, atol=1e-8)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[features[::-1]])


@pytest.mark.parametrize("kind", [sparse.coo_matrix, sparse.coo_array, sparse.csc_matrix])
def test_sparse_chunks_of_any_format(client, kind):
    X, y, _ = problem(2000)
    chunked = da.from_array(X, chunks=(700, -1)).map_blocks(kind)
    lazy = SparseLSSVMRegressor(30).fit(chunked, y).predict(chunked)
    assert_allclose(lazy.compute(), SparseLSSVMRegressor(30).fit(X, y).predict(X), atol=1e-8)
