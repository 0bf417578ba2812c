"""The automatic models on columns of many levels, identifiers and codes: what they learn, and what must not leak."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import problem
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from test_auto import postcodes
from test_default_tuning import coverage_of, error_of

from lssvm_fast import AutoLSSVMClassifier, AutoLSSVMRegressor, load, save


@pytest.mark.parametrize("cv", [None, KFold(5)])
def test_hundreds_of_levels_count_and_do_not_leak(cv, tmp_path):
    (X, y), test = postcodes(2000), postcodes(3000, 1)
    model = AutoLSSVMRegressor(cv=cv).fit(X, y)
    assert error_of(model, *test) < 0.55  # without the rarer levels, 0.85
    assert coverage_of(model, *test) == pytest.approx(0.9, abs=0.05)
    new = test[0].assign(code="unseen")
    assert error_of(model, new, np.sin(new.x)) < 0.4
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(test[0]), model.predict(test[0]))


@pytest.mark.parametrize("skew", [0, 1])
def test_hundreds_of_levels_that_say_nothing_do_not_flatter(skew):
    random, shares = np.random.default_rng(0), 1 / np.arange(1, 401) ** skew
    codes, y = random.choice(400, 4000, p=shares / shares.sum()), random.normal(size=4000)
    X = pd.DataFrame({"code": pd.Categorical(codes), "x": random.normal(size=4000)})
    model = AutoLSSVMRegressor().fit(X[:2400], y[:2400])
    assert model.estimators_[0].best_score_ < -0.97 * y[:2400].var() and model.score(X[2400:], y[2400:]) > -0.02


def test_one_column_of_hundreds_of_levels():
    (X, y), (X_new, y_new) = postcodes(2000), postcodes(3000, 1)
    assert (
        error_of(AutoLSSVMRegressor().fit(X[["code"]], y - np.sin(X.x)), X_new[["code"]], y_new - np.sin(X_new.x)) < 0.5
    )


def clicks(rows, effect, seed=0):
    """Only columns of many levels, with the true chances. `name` says no more than `user` does."""
    random, effects = np.random.default_rng(seed + 1), effect * np.random.default_rng(0).normal(size=200)
    users, items = random.integers(0, 200, (2, rows))
    X = pd.DataFrame({"user": users, "name": users + 7, "item": items}).astype("category")
    chances = 1 / (1 + np.exp(-effects[users]))
    return X, random.random(rows) < chances, chances


@pytest.mark.parametrize("effect", [0, 2])
@pytest.mark.parametrize("cv", [None, KFold(5)])
@pytest.mark.parametrize("columns", [["user"], ["user", "name"], ["user", "item"]])
def test_a_classifier_of_many_levels_alone_learns_and_does_not_leak(columns, cv, effect):
    (X, y, _), (X_new, y_new, truth) = clicks(2000, effect), clicks(4000, effect, 1)
    chances = AutoLSSVMClassifier(cv=cv).fit(X[columns], y).predict_proba(X_new[columns])
    assert log_loss(y_new, chances) < log_loss(y_new, truth) + (0.08 if effect else 0.01)


def test_even_classes_do_not_leak_through_the_callers_folds():
    (X, y, _), (X_new, y_new, truth) = clicks(3000, 2), clicks(4000, 2, 1)
    rows = np.sort(np.append(np.flatnonzero(y)[:1000], np.flatnonzero(~y)[:1000]))
    model = AutoLSSVMClassifier(cv=5).fit(X[["user"]].iloc[rows], y[rows])
    assert log_loss(y_new, model.predict_proba(X_new[["user"]])) < log_loss(y_new, truth) + 0.08


def test_targets_that_are_mostly_zero_do_not_leak():
    X, y = clicks(3000, 0)[0][["user"]], np.maximum(np.random.default_rng(5).normal(size=3000) - 0.5, 0)
    assert AutoLSSVMRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > -0.03


def test_a_table_of_counts_gives_the_model_of_its_rows():
    X, y, _ = clicks(2000, 2)
    counted = X[["user"]].assign(y=y).astype({"user": int}).value_counts().reset_index().astype({"user": "category"})
    model = AutoLSSVMClassifier().fit(counted[["user"]], counted.y, counted["count"])
    expected = AutoLSSVMClassifier().fit(X[["user"]], y).predict_proba(X[["user"]])
    assert_allclose(model.predict_proba(X[["user"]]), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["Id", "row_id", "PassengerId", "id_row", "Unnamed: 0", "index", "", "Serial No."])
def test_a_numeric_identifier_does_not_give_sorted_classes_away(name):
    X, y, _ = problem(100, noise=0.5)
    X, labels = pd.DataFrame(X[y.argsort()]).add_prefix("x"), np.sort(y) > 0
    model = AutoLSSVMClassifier().fit(X.assign(**{name: np.arange(100)}), labels)
    assert model.feature_kinds_[-1] == "ignored"
    assert_allclose(model.predict_proba(X.assign(**{name: 500})), AutoLSSVMClassifier().fit(X, labels).predict_proba(X))


def test_only_whole_numbers_with_an_identifiers_name_are_levels():
    k = np.random.default_rng(0).permutation(60)
    X = pd.DataFrame({"shop_id": k % 5, "ID": k / 7, "paid": k, "ACID": k, "heat index": k, "id_01": k, "year": k})
    assert AutoLSSVMRegressor().fit(X, k).feature_kinds_ == ["level"] + ["number"] * 6


@pytest.mark.parametrize("codes", [["01", "02", "1.50", "+7", "3"], [f"{code:04}" for code in range(150)]])
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_codes_that_a_file_turns_into_numbers_keep_their_levels(codes, read):
    X = pd.DataFrame({"code": [*codes, *(f"A{code}" for code in codes)] * 6})
    X["x"] = problem(len(X))[2] / 100 + np.arange(len(X)) % 7
    model = AutoLSSVMRegressor().fit(X, np.tile(problem(2 * len(codes))[1], 6))
    new = X[: len(codes)].assign(x=0)
    from_file = read(io.StringIO(new.to_csv(index=False)))
    assert_array_equal(model.predict(from_file), model.predict(new))
    assert np.ptp(model.predict(new)) > 0.5


def test_numbers_that_could_be_either_of_two_codes_are_refused():
    X = pd.DataFrame({"code": ["1.1", "1.10", "2", "V"] * 10})
    model = AutoLSSVMRegressor().fit(X, np.arange(40) % 4 + problem(40)[2] / 10)
    assert model.predict(pd.DataFrame({"code": [2]})) == pytest.approx(2, abs=0.2)
    with pytest.raises(ValueError, match=r"'code'.*'1\.1' and '1\.10'.*as text"):
        model.predict(pd.DataFrame({"code": [1.1]}))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        ([1, 2, 3], ["01", "02", "3.0"]),
        (["01", "02", "A"], [1, "02", "A"]),
        ([1, 2, "A"], ["01", 2.0, "A"]),
        (["01", 2, "A"], [1, 2, "A"]),
    ],
)
def test_codes_match_in_both_directions_and_in_mixed_columns(fitted, new):
    X = pd.DataFrame({"shop_id": np.array(fitted * 10, object)})
    model = AutoLSSVMRegressor().fit(X, np.arange(30) % 3 + problem(30)[2] / 10)
    assert_array_equal(model.predict(pd.DataFrame({"shop_id": np.array(new, object)})), model.predict(X[:3]))


def test_text_that_only_resembles_a_code_is_a_new_level():
    X = pd.DataFrame({"code": ["01", "2", "A"] * 10})
    model = AutoLSSVMRegressor().fit(X, np.arange(30) % 3 + problem(30)[2] / 10)
    assert np.ptp(model.predict(pd.DataFrame({"code": ["1", "02", "new"]}))) == 0


def test_names_that_only_resemble_an_identifiers():
    k = np.random.default_rng(0).permutation(60)
    quantities = ["NO", "time_id", "day_id", "order_dateId", "Index", "valid"]
    identifiers = ["customerid", "CUSTOMERID", "Unnamed: 0.1", "No", "update_id"]
    X = pd.DataFrame(dict.fromkeys(quantities + identifiers, k))
    assert AutoLSSVMRegressor().fit(X, k).feature_kinds_ == ["number"] * 6 + ["ignored"] * 5


def people(rows, seed=0):
    """A rare class, and an `id` that says nothing."""
    random = np.random.default_rng(seed)
    member, x = random.integers(0, 2, rows), random.normal(size=rows)
    X = pd.DataFrame({"id": [f"{seed} {row}" for row in range(rows)], "member": member, "x": x})
    return X, (member + x + random.logistic(size=rows) > 2.5).astype(int)


@pytest.mark.parametrize("others", [[], ["member"]])
@pytest.mark.parametrize("as_repeats", [False, True])
def test_an_identifier_with_whole_weights_is_not_scored_from_itself(others, as_repeats):
    (X, y), (X_new, y_new) = people(1000), people(3000, 1)
    X, X_new = X.assign(constant=0), X_new.assign(constant=0)
    weights = np.random.default_rng(2).integers(1, 10, 1000)
    rows = np.arange(1000).repeat(weights if as_repeats else 1)

    def loss(columns):
        model = AutoLSSVMClassifier().fit(X[columns].iloc[rows], y[rows], None if as_repeats else weights)
        return log_loss(y_new, model.predict_proba(X_new[columns]))

    assert loss(["id", *others]) < loss(["constant", *others]) + (0.015 if as_repeats else 0.002)


@pytest.mark.parametrize("decimals", [0, 8])
def test_a_regressor_of_a_weighted_identifier_knows_its_errors(decimals):
    (X, _), (X_new, _) = people(600), people(3000, 1)
    weights = np.random.default_rng(2).integers(1, 10, 600)
    model = AutoLSSVMRegressor().fit(X[["id"]], (3 * X.x).round(decimals), weights)
    assert coverage_of(model, X_new[["id"]], 3 * X_new.x) > 0.8


@pytest.mark.parametrize("other", ["x", "member"])
@pytest.mark.parametrize("is_oversampled", [False, True])
def test_an_identifier_does_not_mark_a_favoured_class(other, is_oversampled):
    X, y = people(300)
    rows, weights = np.arange(300), 1 + 7 * y
    if is_oversampled:
        rows, weights = np.append(rows, np.random.default_rng(0).choice(np.flatnonzero(y), 200)), None
    model = AutoLSSVMClassifier().fit(X[["id", other]].iloc[rows], y[rows], weights)
    without = AutoLSSVMClassifier().fit(X[[other]].iloc[rows], y[rows], weights)
    assert model.feature_kinds_[0] == "ignored"
    assert_allclose(model.predict_proba(X[["id", other]]), without.predict_proba(X[[other]]))


@pytest.mark.parametrize("levels", [80, 200])
def test_a_level_that_decides_the_class_is_no_identifier(levels):
    codes = np.random.default_rng(0).integers(0, levels, 1500)
    X, y = pd.DataFrame({"code": pd.Categorical(codes)}), codes % 3 == 0
    assert AutoLSSVMClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.97


def excess_loss(model, columns, effect=2):
    """On new clicks, over that of the true chances."""
    X, y, truth = clicks(4000, effect, 1)
    X["region"] = (X.user.astype(int) % 8).astype("category")
    return log_loss(y, model.predict_proba(X[columns])) - log_loss(y, truth)


def test_stratified_folds_of_a_file_sorted_by_level_do_not_leak():
    X, y, _ = clicks(2000, 2)
    rows = np.argsort(X.user.to_numpy(), kind="stable")
    assert excess_loss(AutoLSSVMClassifier(cv=5).fit(X[["user"]].iloc[rows], y[rows]), ["user"]) < 0.08


def test_a_level_is_learned_beside_its_attribute():
    X, y, _ = clicks(2000, 2)
    X["region"] = (X.user.astype(int) % 8).astype("category")
    assert excess_loss(AutoLSSVMClassifier().fit(X[["user", "region"]], y), ["user", "region"]) < 0.08


def counts_of(X, y):
    """The arguments of a fit, shuffled, with a row for each user, class and value of any other column."""
    counted = X.astype(int).assign(y=y).value_counts().reset_index().sample(frac=1, random_state=0)
    return counted[["user"]].astype("category"), counted.y.to_numpy(), counted["count"].to_numpy()


def test_a_table_of_counts_with_a_few_repeated_rows_does_not_leak():
    X, y, _ = clicks(2000, 2)
    counted = counts_of(X[["user"]].assign(is_late=np.arange(2000) >= 1995), y)
    assert excess_loss(AutoLSSVMClassifier(cv=5).fit(*counted), ["user"]) < 0.08
    with pytest.warns(UserWarning, match="table of counts"):
        model = AutoLSSVMClassifier(cv=KFold(5)).fit(*counted)
    assert_allclose(model.predict_proba(X[["user"]])[:, 1], y.mean(), atol=0.05)


def test_counts_that_are_spread_over_days_are_learned():
    X, y, _ = clicks(4000, 2)
    counted = counts_of(X[["user"]].assign(day=np.arange(4000) % 5), y)
    assert excess_loss(AutoLSSVMClassifier().fit(*counted), ["user"]) < 0.08


def test_uneven_weights_do_not_flatter_levels_that_say_nothing():
    X, y, _ = clicks(1200, 0)
    model = AutoLSSVMClassifier().fit(X[["user"]], y, np.random.default_rng(2).integers(1, 10, 1200))
    assert excess_loss(model, ["user"], effect=0) < 0.02


@pytest.mark.parametrize("cv", [5, KFold(5)])
def test_even_classes_with_nothing_to_learn_from_take_folds(cv):
    X = people(100)[0][["id"]]
    assert_allclose(AutoLSSVMClassifier(cv=cv).fit(X, np.arange(100) % 2).predict_proba(X), 0.5, atol=0.01)


def test_a_last_class_that_is_copies_of_one_row():
    X = problem(400)[0]
    model = AutoLSSVMClassifier().fit(np.vstack([X, np.full((5, 4), 3)]), np.append(X[:, 0] > 0, [2] * 5))
    assert model.score(X, X[:, 0] > 0) > 0.95


def test_levels_that_are_the_groups_do_not_vouch_for_new_groups():
    X, y = postcodes(1500)
    new, y_new = postcodes(2000, 1)
    model = AutoLSSVMRegressor().fit(X, y, groups=X.code)
    assert coverage_of(model, new.assign(code="unseen"), y_new) == pytest.approx(0.9, abs=0.05)
