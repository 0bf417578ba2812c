import io
import json
import os
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from models import ESTIMATORS, fitted, outputs, quick, target_for
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracles import KERNELS, dense, gram, model_gram, problem, thirds, variants
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import lssvm_fast
from lssvm_fast import SVC, SVR, LSSVMClassifier, LSSVMRegressor, LSSVMRegressorCV, export_libsvm, load, save

X, y, signs = problem(90)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.lssvm"


def state(model):
    return {name: dense(value) if sparse.issparse(value) else value for name, value in vars(model).items()}


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("form", ["frame", "sparse", "precomputed", "two targets"])
def test_a_loaded_model_is_the_same_to_the_bit(make, form, path):
    model, rows, target = quick(make), X, target_for(make(), y)
    if form == "frame":
        rows = pd.DataFrame(X, columns=["größe", "=1+1", "007", 'a "b"\n'])
        target = pd.Series(np.array(["1", "é\0 ", "nan"])[target]) if is_classifier(model) else target
    elif form == "sparse":
        rows = sparse.csr_array(X * (X > 0))
    elif form == "precomputed" and not hasattr(model, "max_support"):
        rows, model.kernel = gram(X, X), "precomputed"
    elif form == "two targets" and model.__sklearn_tags__().target_tags.multi_output:
        target = np.column_stack([y, signs])
    save(model.fit(rows, target), path)
    loaded = load(path)
    assert type(loaded) is make
    assert_equal(state(loaded), state(model))
    for method in ("predict", "decision_function", "predict_proba", "predict_interval"):
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(rows), getattr(model, method)(rows), strict=True)


@pytest.mark.parametrize(("kernel", "params"), variants(KERNELS))
def test_a_loaded_model_has_the_kernel_that_was_fitted(kernel, params, path):
    model = LSSVMRegressor(kernel=kernel, degree=2, coef0=0.5, kernel_params=params).fit(X, y)
    expected = model_gram(model, X + 1, X) @ model.dual_coef_ + model.intercept_
    save(model.set_params(kernel="rbf", degree=7, kernel_params=None), path)
    assert_allclose(load(path).predict(X + 1), expected, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=np.inf, gamma=np.float32(2), class_weight={-1.0: 2, 1: 1}),
        SVR(epsilon=100),
        LSSVMRegressor(gamma=np.ones(4)),
        LSSVMRegressorCV((1, 2), ["scale"], cv=KFold(3, shuffle=True, random_state=1)),
        LSSVMRegressorCV(1, 1, cv=RepeatedKFold(n_repeats=2, random_state=0)),
        LSSVMRegressorCV(1, 1, cv=TimeSeriesSplit(gap=2), scoring="r2"),
    ],
)
def test_parameters_survive(model, path):
    save(model.fit(X, signs), path)
    assert_array_equal(load(path).fit(X, signs).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (SVC(kernel=gram), "kernel, which is or has a callable"),
        (LSSVMRegressorCV(1, 1, scoring=lambda model, X, y: 0), "scoring"),
        (SVC(random_state=np.random.RandomState(0)), "random_state"),
        (make_pipeline(SVC()), "Pipeline"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(model, name, path):
    with pytest.raises(ValueError, match=name):
        save(model.fit(X, signs), path)
    assert not os.listdir(path.parent)


def test_a_failed_save_keeps_the_old_file_and_a_good_one_its_permissions(path, monkeypatch):
    path.write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    with pytest.raises(NotFittedError):
        save(SVC(), path)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(os, "fsync", lambda descriptor: (_ for _ in ()).throw(OSError("The disk is full.")))
        save(fitted(SVC)[0], path)
    assert path.read_text() == "old" and os.listdir(path.parent) == [path.name]
    save(fitted(SVC)[0], path)
    assert path.stat().st_mode == mode


def test_every_cut_and_every_altered_byte_is_noticed(path):
    save(SVR().fit(X[:3], y[:3]), path)
    data = path.read_bytes()
    altered = (data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in range(len(data)))
    for damaged in [*(data[:length] for length in [*range(0, len(data), 7), len(data) - 64]), *altered]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged|newer"):
            load(path)


def repack(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["model.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (members | {"model.json": json.dumps(header)}).items():
            archive.writestr(name, data)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("name", ["support_", "support_vectors_", "dual_coef_"])
@pytest.mark.parametrize("spoil", [lambda a: a[..., :-1], lambda a: a * np.nan, lambda a: a.astype(object)])
def test_parts_that_disagree_are_refused(make, name, spoil, path):
    save(model := fitted(make)[0], path)
    repack(
        path,
        lambda header, members: members.update(
            {f"{header['attributes'][name]['array']}.npy": npy(spoil(getattr(model, name)))}
        ),
    )
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def claim_a_terabyte(header, members):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
    )
    members["0.npy"] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=99), "version 99, which is newer"),
        (lambda header, _: header.update({"class": "Popen"}), "Popen"),
        (lambda header, _: header["attributes"].pop("intercept_"), "intercept_"),
        (lambda header, _: header["attributes"].update(gamma_=-1.0), "gamma_"),
        (lambda header, _: header["parameters"].update(C={"splitter": ["train_test_split", {"dict": []}]}), "splitter"),
        (claim_a_terabyte, "claims a shape"),
    ],
)
def test_bad_headers_are_refused(change, message, path):
    save(fitted(SVC)[0], path)
    repack(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_compressed_members_are_refused(path):
    save(fitted(SVC)[0], path)
    repack(path, lambda header, members: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        load(path)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_libsvm_predicts_the_same(svmutil, make, kernel, path):
    model, rows = quick(make, kernel=kernel, gamma=0.3, coef0=0.5, nu=0.7), X * (np.abs(X) > 0.3)
    export_libsvm(model.fit(rows, np.where(signs > 0, 7, -2)), path)
    labels, _, values = svmutil.svm_predict([], (rows + 0.1).tolist(), svmutil.svm_load_model(str(path)), "-q")
    assert_allclose(labels, model.predict(rows + 0.1), 1e-7, 1e-7)
    assert_allclose(np.ravel(values), outputs(model, rows + 0.1), 1e-7, 1e-7)


@pytest.mark.parametrize("make", [make for make in ESTIMATORS if make is not lssvm_fast.OneClassSVM])
@pytest.mark.parametrize("classes", [2, 3])
def test_libsvm_predicts_the_same_far_from_the_origin(svmutil, make, classes, path):
    rows = X + np.eye(X.shape[1])[0] * 1.7e9
    target = thirds(y) if classes == 3 and make is SVC else signs  # svmutil overruns a buffer on more for NuSVC
    export_libsvm(model := quick(make, kernel="linear", nu=0.7).fit(rows, target), path)
    labels = svmutil.svm_predict([], rows.tolist(), svmutil.svm_load_model(str(path)), "-q")[0]
    assert_allclose(labels, model.predict(rows), atol=1e-5)


@pytest.mark.parametrize("make", [SVC, LSSVMClassifier])
def test_libsvm_breaks_a_tie_the_same_way(svmutil, make, path):
    model = make(kernel="linear").fit([[-1.0], [1.0]], [3, 8])
    assert model.decision_function([[0.0]]) == 0
    export_libsvm(model, path)
    assert svmutil.svm_predict([], [[0.0]], svmutil.svm_load_model(str(path)), "-q")[0] == model.predict([[0.0]])


def test_libsvm_gives_a_tuned_classifiers_probabilities(svmutil, path):
    export_libsvm(model := lssvm_fast.LSSVMClassifierCV(gamma="scale").fit(X, signs), path)
    chances = svmutil.svm_predict([], X.tolist(), svmutil.svm_load_model(str(path)), "-q -b 1")[2]
    assert_allclose(np.fliplr(chances), model.predict_proba(X), atol=1e-6)


def test_another_librarys_model_or_file_is_named(path):
    with pytest.raises(ValueError, match="not a SVC from sklearn"):
        export_libsvm(sklearn.svm.SVC().fit(X, signs), path)
    export_libsvm(model := SVC().fit(X, signs), path)
    with pytest.raises(ValueError, match="LIBSVM's format"):
        load(path)
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ValueError, match="a pickle"):
        load(path)


PERMISSIONS = """
import os, pathlib, tempfile
import pytest
from lssvm_fast import SVR, load, save
from models import fitted

model = fitted(SVR)[0]
save(model, "first")
load("first")  # so that all is imported while that is still allowed
if os.getuid() == 0:  # who may write anywhere
    os.setuid(65534)
with tempfile.TemporaryDirectory(dir="/tmp") as name:
    folder = pathlib.Path(name)
    for file, mode in (("locked", 0o444), ("open", 0o644)):
        (folder / file).write_text("old")
        (folder / file).chmod(mode)
    with pytest.raises(PermissionError, match="locked'"):
        save(model, folder / "locked")
    assert (folder / "locked").read_text() == "old"
    folder.chmod(0o555)
    with pytest.raises(PermissionError, match="new'"):
        save(model, folder / "new")
    save(model, folder / "open")
    print(type(load(folder / "open")).__name__)
"""


@pytest.mark.skipif(os.name != "posix", reason="sets POSIX permissions")
def test_saving_may_write_only_where_open_may(python):
    assert python("-c", PERMISSIONS).strip() == "SVR"


@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed"])
def test_libsvm_reads_many_classes(svmutil, kernel, path):
    rows = gram(X, X) if kernel == "precomputed" else sparse.csr_array(X)
    export_libsvm(model := SVC(kernel=kernel, decision_function_shape="ovo").fit(rows, thirds(y)), path)
    nodes = [dict(enumerate(row, 1)) | ({0: 1} if kernel == "precomputed" else {}) for row in dense(rows)]
    labels, _, values = svmutil.svm_predict([], nodes, svmutil.svm_load_model(str(path)), "-q")
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(values, model.decision_function(rows), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (LSSVMRegressor(), y, "gamma for each feature"),
        (SVR(kernel="laplacian"), y, "laplacian"),
        (LSSVMClassifier(gamma=1), thirds(y), "more than two classes"),
        (SVC(), np.where(signs > 0, "1", "2"), "labels"),
    ],
)
def test_what_libsvm_cannot_hold_is_refused(model, target, cause, path):
    with pytest.raises(ValueError, match=cause):
        export_libsvm(model.fit(X, target), path)
    assert not path.exists()
