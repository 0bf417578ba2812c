"""The models that take a raw table."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from matplotlib.figure import Figure
from models import outputs, target_for
from numpy.testing import assert_allclose, assert_array_equal
from oracles import problem, thirds
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from test_default_tuning import ROUNDINGS, coverage_of, error_of

from lssvm_fast import AutoLSSVMClassifier, AutoLSSVMRegressor, export_libsvm, load, plot, save
from lssvm_fast._estimators import auto_table
from lssvm_fast._tables import learning, warped
from lssvm_fast._tables.warps import Ramps
from lssvm_fast._tuning import ladder

both = pytest.mark.parametrize("make", [AutoLSSVMRegressor, AutoLSSVMClassifier])
KINDS = ["number", "number", "level", "level", "number", "time", "ignored", "ignored", "number"]


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    income, age = np.exp(2 * random.normal(size=rows)), random.uniform(20, 80, rows)
    town, grade = random.choice(["Oslo", "Lima", "$x^", "Åre"], rows), random.integers(1, 4, rows)
    member, days = random.random(rows) < 0.5, random.integers(0, 300, rows)
    is_unknown = random.random(rows) < 0.15
    y = 0.5 * np.log(income) + np.where(is_unknown, 1, np.sin(age / 10)) + (town == "Lima") * member + (grade == 2)
    y += 2 * (days % 7 >= 5) + 0.2 * random.normal(size=rows)
    columns = {
        "income": income,
        "age": np.where(is_unknown, np.nan, age),
        "town": np.where(random.random(rows) < 0.02, None, town),
        "grade": pd.Categorical(grade),
        "member": member,
        "day": np.datetime64("2024-01-01", "us") + days * np.timedelta64(1, "D"),
        "id": [f"row {seed} {number}" for number in range(rows)],
        "constant": 7,
        "noise": random.normal(size=rows),
    }
    return pd.DataFrame(columns), y


def rules(rows, seed=0):
    """Classes that follow a rule of ordered levels, whose order is not told."""
    X = np.random.default_rng(seed).integers(0, 4, (rows, 6))
    score = np.minimum(X[:, 0], X[:, 1] + 1) + np.maximum(X[:, 2], X[:, 3]) + X[:, 4] // 2
    return np.array(list("qazw"))[X], np.digitize(score, [3, 6])


def postcodes(rows, seed=0):
    """400 levels, each with an effect of its own."""
    random, effects = np.random.default_rng(seed + 1), np.random.default_rng(0).normal(size=400)
    codes, x = random.integers(0, 400, rows), random.normal(size=rows)
    y = np.sin(x) + effects[codes] + 0.3 * random.normal(size=rows)
    return pd.DataFrame({"code": [f"p{code}" for code in codes], "x": x}), y


def for_boosting(X):
    return X.drop(columns="id").astype({"town": "category"}).assign(day=X.day.dt.day_of_week)


def test_the_regressor_beats_boosting_and_knows_its_errors():
    (X, y), test = table(700), table(3000, 1)
    model = AutoLSSVMRegressor().fit(X, y)
    boosted = HistGradientBoostingRegressor().fit(for_boosting(X), y)
    assert error_of(model, *test) < 0.9 * error_of(boosted, for_boosting(test[0]), test[1])
    assert coverage_of(model, *test) == pytest.approx(0.9, abs=0.04)
    assert model.feature_kinds_ == KINDS
    shares = dict(zip(X.columns, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1) and shares["id"] == shares["constant"] == 0
    assert shares["noise"] < 0.2 * min(shares["income"], shares["age"], shares["day"])
    assert_array_equal(model.predict(X, return_std=True)[0], model.predict(X))


@pytest.mark.parametrize("rows", [150, 700])
def test_the_classifier_beats_boosting_and_is_calibrated(rows):
    (X, y), (X_new, y_new) = table(rows), table(3000, 1)
    labels, new_labels = (np.array(["low", "middle", "high"])[np.digitize(own, [0.5, 2])] for own in (y, y_new))
    model = AutoLSSVMClassifier().fit(X, labels)
    chances = model.predict_proba(X_new)
    boosted = HistGradientBoostingClassifier().fit(for_boosting(X), labels).predict_proba(for_boosting(X_new))
    assert log_loss(new_labels, chances) < log_loss(new_labels, boosted)
    assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(X_new))
    assert chances.max(axis=1).mean() == pytest.approx(model.score(X_new, new_labels), abs=1 / np.sqrt(rows))


@pytest.mark.parametrize("classes", [2, 3])
def test_an_svc_joins_in_where_a_rule_decides(classes, tmp_path):
    (X, y), (X_new, y_new) = rules(900), rules(2000, 1)
    y, y_new = np.minimum(y, classes - 1), np.minimum(y_new, classes - 1)
    model = AutoLSSVMClassifier().fit(X, y)
    chances = model.predict_proba(X_new)
    assert_array_equal(chances.argmax(axis=1), model.predict(X_new))
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X_new), chances)
    model.svc_ = None
    assert log_loss(y_new, chances) < 0.9 * log_loss(y_new, model.predict_proba(X_new))


def test_intervals_from_few_rows_cover():
    coverages = []
    for seed in range(15):
        X, y, _ = problem(550, 8, seed, noise=0.3)
        coverages.append(coverage_of(AutoLSSVMRegressor().fit(X[:50], y[:50]), X[50:], y[50:]))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.05)


def test_a_table_reads_the_same_however_it_is_held(tmp_path):
    X, y = table(150)
    X["grade"] = X.grade.map({1: "a", 2: "b", 3: "c"})
    model = AutoLSSVMRegressor().fit(X, y)
    expected = model.predict(X)
    X.to_csv(tmp_path / "table.csv", index=False)
    others = [
        X.convert_dtypes(),
        X.assign(day=X.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), town=" " + X.town),
        pd.read_csv(tmp_path / "table.csv", dtype=str, keep_default_na=False),
        pl.read_csv(tmp_path / "table.csv", try_parse_dates=True).with_columns(pl.col("grade").cast(pl.Categorical)),
    ]
    for other in others:
        assert_allclose(model.predict(other[list(X.columns)[::-1]]), expected, atol=1e-9)
        assert_allclose(AutoLSSVMRegressor().fit(other, y).predict(other), expected, atol=1e-6)
    rows = X.to_numpy().tolist()
    assert_allclose(AutoLSSVMRegressor().fit(rows, y).predict(rows), expected, atol=1e-6)


def test_new_levels_and_gaps_are_taken_and_wrong_columns_are_named():
    X, y = table(150)
    model = AutoLSSVMRegressor().fit(X, y)
    new = X.assign(town="Rome", income=None, day=pd.NaT, grade=X.grade.astype(float))
    assert np.isfinite(model.predict_interval(new)).all()
    assert_array_equal(model.predict(new), model.predict(new.assign(town="Paris", grade=X.grade)))
    for wrong, cause in [
        (X.drop(columns="age"), "age"),
        (X.assign(age="old"), "'age'.*numbers.*old"),
        (X.assign(age=np.inf), "'age'.*inf"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("kind", "make_column"),
    [
        ("number", lambda k: ["-", *map(str, k[1:])]),
        ("number", lambda k: pd.to_timedelta(k, "h").astype(object)),
        ("number", lambda k: (pd.Timestamp(0) + pd.to_timedelta(k, "min")).time),
        ("number", lambda k: [str(value).encode() for value in k]),
        ("time", lambda k: pd.period_range("2000-01", periods=80, freq="M")[k]),
        ("time", lambda k: pd.period_range("2000-01", periods=80, freq="M")[k].astype(str)),
        ("level", lambda k: [f"{value // 10}_0" for value in k]),
    ],
)
def test_ordered_columns_keep_their_order(kind, make_column):
    k = np.random.default_rng(0).permutation(80)
    X = pd.DataFrame({"a": make_column(k)})
    model = AutoLSSVMRegressor().fit(X, k + problem(80)[2])
    assert model.feature_kinds_ == [kind] and model.score(X[1:], k[1:]) > 0.95
    plot.interval(model, X, k, Figure().subplots())


@pytest.mark.parametrize(
    "write",
    [
        lambda value: f"${value:,.2f}",
        lambda value: f"{value:.2f} %",
        lambda value: f"{value:.2f}".replace(".", ","),
        lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")),
    ],
)
def test_amounts_as_files_write_them(write):
    X, y, _ = problem(80, 1)
    amounts = np.exp(3 * X + 2).round(2)  # a few have a separator of thousands
    texts = [[write(value)] for value in amounts[:, 0]]
    assert_array_equal(
        AutoLSSVMRegressor().fit(texts, y).predict(texts), AutoLSSVMRegressor().fit(amounts, y).predict(amounts)
    )


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M:%S", "%d.%m.%Y %H:%M"])
def test_dates_as_files_write_them(form):
    times, y = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=80, freq="30h")}), np.sin(np.arange(80) / 9)
    texts = times.assign(t=times.t.dt.strftime(form))
    model = AutoLSSVMRegressor().fit(texts, y)
    assert model.feature_kinds_ == ["time"]
    assert_allclose(model.predict(texts), model.predict(times))
    with pytest.warns(UserWarning, match="'t'.*day or the month"):
        AutoLSSVMRegressor().fit(texts[:9], y[:9])


def test_the_same_hour_each_day_is_no_feature():
    X = pd.DataFrame({"t": pd.date_range("2014-06-01 08:00", periods=200)})
    model = AutoLSSVMRegressor().fit(X, np.arange(200) / 50 + 0.3 * problem(200)[2])
    assert_allclose(model.predict(X + pd.Timedelta("1min")), model.predict(X), atol=0.01)


def test_a_stray_in_a_useless_column_neither_matters_nor_seems_to():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] + 0.3 * X[:, 2]
    X = pd.DataFrame(X[:, :2])
    model = AutoLSSVMRegressor().fit(X, y)
    assert abs(model.predict(pd.DataFrame([[0, -9999]]))[0]) < 1
    assert_array_equal(model.predict(X[[1, 0]]), model.predict(X))
    X.iloc[0, 1] = -9999
    assert AutoLSSVMRegressor().fit(X, y).feature_importances_[0] > 0.7


def test_missing_targets_are_refused():
    X = problem(60)[0]
    with pytest.raises(ValueError, match="NaN"):
        AutoLSSVMClassifier().fit(X, ["a", "b"] * 29 + ["a", np.nan])
    with pytest.raises(ValueError, match="durations"):
        AutoLSSVMRegressor().fit(X, pd.to_timedelta([None, *range(59)], "h"))


@both
@pytest.mark.parametrize(("make_table", "rows"), [(table, 120), (postcodes, 900)])
def test_weights_are_repeats_and_rows_of_none_are_not_there(make, make_table, rows):
    X, y = make_table(rows)
    X, target, weights = X.drop(columns="id", errors="ignore"), target_for(make(), y - 1), np.arange(rows) % 3
    repeated = make().fit(X.loc[X.index.repeat(weights)], target.repeat(weights))
    assert_allclose(outputs(make().fit(X, target, weights), X), outputs(repeated, X), atol=1e-6)


@both
@pytest.mark.parametrize("change", [lambda X: X + 1e8, lambda X: X * [1e200, 1e-170, 1, 1], sparse.csr_array])
def test_units_and_storage_do_not_matter(make, change):
    X, y, _ = problem(150)
    X, target = (X + 1e8) - 1e8, target_for(make(), y)
    assert_allclose(outputs(make().fit(change(X), target), change(X)), outputs(make().fit(X, target), X), atol=0.02)


@pytest.mark.parametrize("sentinel", [-9999, 1e20, 1e300])
def test_sentinels_cost_little(sentinel):
    (X, y, _), test = problem(400), problem(1000, seed=1)[:2]
    clean = AutoLSSVMRegressor().fit(X[20:], y[20:])
    X[:20, 0] = sentinel
    assert error_of(AutoLSSVMRegressor().fit(X, y), *test) < 1.3 * error_of(clean, *test)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounded_copies_do_not_flatter(rounding):
    (X, y, _), test = problem(300, noise=0.5), problem(2000, seed=1, noise=0.5)[:2]
    model = AutoLSSVMRegressor().fit(np.vstack([X, ROUNDINGS[rounding](X)]), np.tile(y, 2))
    assert coverage_of(model, *test) == pytest.approx(0.9, abs=0.05)


def test_a_heavy_row_and_an_offset_target():
    (X, y, _), test = problem(400), problem(1000, seed=1)[:2]
    plain = AutoLSSVMRegressor().fit(X, y)
    heavy = AutoLSSVMRegressor().fit(X, y, np.append(1e6, np.ones(399)))
    assert error_of(heavy, *test) < 1.3 * error_of(plain, *test)
    assert_allclose(AutoLSSVMRegressor().fit(X, y + 1e6).predict(X) - 1e6, plain.predict(X), atol=0.02)


def test_rare_classes_and_folds_that_hide_one():
    X, y, _ = problem(600, noise=0.3)
    labels = np.append(5, thirds(y)[1:])
    assert AutoLSSVMClassifier().fit(X, labels).predict_proba(problem(2000, seed=1)[0])[:, -1].mean() < 4 / 600
    with pytest.raises(ValueError, match="is missing from the training rows"):
        AutoLSSVMClassifier().fit(X, thirds(y), groups=thirds(y))


def test_threads_workers_and_routed_groups_give_the_same_models():
    X, y = table(150)
    groups, folds = np.arange(150) // 10, list(KFold(3).split(X))
    with ThreadPoolExecutor(3) as pool:
        models = pool.map(lambda fold: AutoLSSVMRegressor().fit(X.iloc[fold[0]], y[fold[0]]), folds)
    scores = [model.score(X.iloc[test], y[test]) for model, (_, test) in zip(models, folds, strict=True)]
    assert_allclose(cross_val_score(AutoLSSVMRegressor(), X, y, cv=folds, n_jobs=2), scores, atol=1e-3)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = AutoLSSVMRegressor(cv=GroupKFold(3))
        assert cross_validate(inner, X, y, cv=GroupKFold(3), params={"groups": groups})["test_score"].min() > 0.5


def test_tables_and_targets_that_say_nothing():
    X, y, _ = problem(30)
    assert_allclose(AutoLSSVMRegressor().fit(np.full((30, 2), "same"), y).predict([["same", "other"]]), y.mean())
    assert_allclose(AutoLSSVMRegressor().fit(X, np.full(30, 3.0)).predict_interval(X), 3)


def test_groups_and_series_are_held_out_together():
    X, y, _ = problem(200)
    assert isinstance(AutoLSSVMRegressor().fit(X, y, groups=np.arange(200) // 10).estimators_[0].cv_, LeaveOneGroupOut)
    windows = np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).normal(size=300).cumsum(), 5)
    model = AutoLSSVMRegressor().fit(windows[:, :4], windows[:, 4])
    assert all(isinstance(each.cv_, TimeSeriesSplit) for each in (model, *model.estimators_))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_many_rows(monkeypatch, is_sparse):
    monkeypatch.setattr(learning, "MANY_ROWS", 500)
    monkeypatch.setattr(auto_table, "EXACT_ROWS", 500 if is_sparse else 5000)
    monkeypatch.setattr(auto_table, "SUPPORT", 80)
    (X, y), test = table(800), table(2000, 1)
    model = AutoLSSVMRegressor().fit(X, y)
    assert len(model.estimators_[0].support_) == (80 if is_sparse else 800)
    assert model.score(*test) > 0.93 and coverage_of(model, *test) == pytest.approx(0.9, abs=0.05)


def test_models_that_held_out_different_rows_are_not_blended(monkeypatch):
    X, y, _ = problem(900, noise=0.5)
    y += np.sign(X[:, 1]) / 4
    assert len(AutoLSSVMRegressor().fit(X, y).estimators_) == 2
    monkeypatch.setattr(ladder, "EXACT_ROWS", 300)
    assert len(AutoLSSVMRegressor().fit(X, y).estimators_) == 1


def test_warps_keep_the_ramps_distances():
    X = np.exp(problem(100, 2)[0])
    ramps = Ramps.of(X)
    heights = np.random.default_rng(0).random(len(ramps.features))
    expected, found = ramps.at(X) * heights, warped(X, ramps.warps(heights))
    assert_allclose(np.abs(found - found[0]).sum(axis=1), np.abs(expected - expected[0]).sum(axis=1))


@both
@pytest.mark.parametrize("is_text", [False, True])
def test_it_saves_and_loads_whole(make, is_text, tmp_path):
    X, y = table(250)
    if is_text:
        X = sparse.random_array((250, 3000), density=0.01, format="csr", rng=0)
    model = make().fit(X, y if make is AutoLSSVMRegressor else thirds(y - 1))
    save(model, tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert vars(other).keys() == vars(model).keys()
        assert_array_equal(outputs(other, X), outputs(model, X))
        assert_array_equal(other.feature_importances_, model.feature_importances_)
    with pytest.raises(ValueError, match="Use save"):
        export_libsvm(model, tmp_path / "other")


def test_progress_picture_and_memory(capsys):
    X, y = table(100)
    model = AutoLSSVMRegressor(verbose=True).fit(X, y)
    assert "Learning the kernel" in capsys.readouterr().err
    ax = plot.importances(model, Figure().subplots(), most=3)
    assert ax.get_yticklabels()[-1].get_text() == X.columns[model.feature_importances_.argmax()]
    with pytest.raises(ValueError, match="MB of memory"):
        AutoLSSVMRegressor(max_memory=1).fit(*table(20_000))
