"""LightGBM and XGBoost are stored in their own formats, and predict from f3nb's features as the originals do."""

import sys

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import xgboost
from sklearn import model_selection

import f3nb as f3
from f3nb.release.models import predictors
from f3nb.release.models.notes import packed, unpacked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*eval_set")

_rng = np.random.default_rng(0)
ROWS = 400
X = pd.DataFrame({"a": _rng.random(ROWS), "b": _rng.integers(-1, 4, ROWS).astype(float)})
Y = ((X["a"] + _rng.random(ROWS) > 1) | (X["b"] < 0)).astype(int)
THREE = Y + (X["b"] > 2)
LGBM = {"n_estimators": 5, "n_jobs": 1, "verbose": -1, "min_data_per_group": 1, "min_child_samples": 2}
XGB = {"n_estimators": 5, "n_jobs": 1}


def stored(model, holdout=X):
    """As `add_model` stores it and a server loads it."""
    format, file = predictors.to_file(model)
    tried = predictors.from_file(format, file)
    tried.settle(holdout)
    return predictors.from_file(format, packed(unpacked(file)[0], tried.notes))


def own(model, rows=X):
    result = getattr(model, "predict_proba", model.predict)(rows)
    return result[:, 1] if result.shape[1:] == (2,) else result


WRAPPERS = {
    "labels 3 and 7": lambda: lightgbm.LGBMClassifier(**LGBM).fit(X, Y * 4 + 3),
    "true and false": lambda: lightgbm.LGBMClassifier(**LGBM).fit(X, Y > 0),
    "words": lambda: lightgbm.LGBMClassifier(**LGBM).fit(X, THREE.map({0: "z", 1: "é", 2: "a"})),
    "each against the rest": lambda: lightgbm.LGBMClassifier(**LGBM, objective="multiclassova").fit(X, THREE),
    "linear trees": lambda: lightgbm.LGBMRegressor(**LGBM, linear_tree=True).fit(X, Y),
    "forest": lambda: lightgbm.LGBMRegressor(**LGBM, boosting_type="rf", subsample=0.5, subsample_freq=1).fit(X, Y),
    "LGBMRanker": lambda: lightgbm.LGBMRanker(**LGBM).fit(X, THREE, group=[10] * 40),
    "softmax": lambda: xgboost.XGBClassifier(**XGB, objective="multi:softmax").fit(X, THREE),
    "softprob": lambda: xgboost.XGBClassifier(**XGB).fit(X, THREE),
    "missing": lambda: xgboost.XGBRegressor(**XGB, missing=2).fit(X, Y + (X["b"] == 2)),
    "linear": lambda: xgboost.XGBClassifier(**XGB, booster="gblinear", missing=-1).fit(X, THREE),
    "dart": lambda: xgboost.XGBRegressor(**XGB, booster="dart", rate_drop=0.5).fit(X, Y),
    "XGBRFClassifier": lambda: xgboost.XGBRFClassifier(**XGB).fit(X, Y),
    "XGBRFRegressor": lambda: xgboost.XGBRFRegressor(**XGB).fit(X, Y),
    "XGBRanker": lambda: xgboost.XGBRanker(**XGB).fit(X, THREE, qid=np.arange(ROWS) // 10),
    "search": lambda: model_selection.GridSearchCV(xgboost.XGBClassifier(**XGB), {"max_depth": [2]}, cv=2).fit(X, Y),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_wrappers_predict_the_same_without_skops(kind, monkeypatch):
    model = WRAPPERS[kind]()
    monkeypatch.setitem(sys.modules, "skops.io", None)
    loaded = stored(model)
    np.testing.assert_allclose(loaded.predictions(X), own(model), rtol=1e-6)
    assert loaded.classes == (model.classes_.tolist() if hasattr(model, "classes_") else None)


def test_trees_after_the_best_iteration_do_not_count():
    fitted, rest = (X[:200], Y[:200]), [(X[200:], Y[200:])]
    wrapper = xgboost.XGBClassifier(n_estimators=99, n_jobs=1, early_stopping_rounds=5)
    wrapper.fit(*fitted, eval_set=rest, verbose=False)
    assert wrapper.best_iteration + 1 < wrapper.get_booster().num_boosted_rounds()
    for model in (wrapper, wrapper.get_booster()):
        np.testing.assert_array_equal(stored(model).predictions(X), own(wrapper))
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1, "learning_rate": 0.5, "early_stopping_round": 5},
        lightgbm.Dataset(*fitted),
        valid_sets=[lightgbm.Dataset(*rest[0])],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    np.testing.assert_array_equal(stored(booster).predictions(X), booster.predict(X))


def test_saved_files_and_their_bytes(tmp_path):
    light, extreme = lightgbm.LGBMClassifier(**LGBM).fit(X, Y), xgboost.XGBClassifier(**XGB).fit(X, Y)
    text = light.booster_.model_to_string()
    light.booster_.save_model(tmp_path / "model")
    (tmp_path / "windows.txt").write_bytes(text.replace("\n", "\r\n").encode())
    for given in (tmp_path / "model", str(tmp_path / "windows.txt"), text, text.encode()):
        np.testing.assert_array_equal(stored(given).predictions(X), own(light))
    for name in ("model.json", "model.ubj"):
        extreme.save_model(tmp_path / name)
        np.testing.assert_array_equal(stored(tmp_path / name).predictions(X), own(extreme))
    raw = extreme.get_booster().save_raw()
    np.testing.assert_array_equal(stored(raw).predictions(X), own(extreme))
    # LightGBM by itself would end the process on the first two.
    for damaged in (text[: len(text) // 4], text.replace("leaf_value=", "leaf_value=1 "), raw[: len(raw) // 2]):
        with pytest.raises(f3.F3Error, match=r"Save .*again"):
            stored(damaged)


def test_what_cannot_predict_one_label_is_refused(monkeypatch):
    for model, message in [
        (lightgbm.LGBMClassifier(), "not fitted"),
        (xgboost.XGBRanker(), "not fitted"),
        (xgboost.Booster(), "Give a fitted one"),
        (xgboost.XGBRegressor(**XGB).fit(X, X), "several labels"),
        (type("Mine", (xgboost.XGBRegressor,), {"__module__": __name__})(**XGB).fit(X, Y), "Mine"),
    ]:
        with pytest.raises(f3.F3Error, match=message):
            stored(model)
    file = predictors.to_file(WRAPPERS["softprob"]())
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(f3.F3Error, match="pip install xgboost"):
        predictors.from_file(*file)
    with pytest.raises(f3.F3Error, match="Upgrade f3nb"):
        predictors.from_file("catboost", b"")


def test_wrappers_that_were_stored_with_skops_still_predict():
    for kind in ("words", "missing"):
        model = WRAPPERS[kind]()
        np.testing.assert_array_equal(predictors.from_file("skops", skops.io.dumps(model)).predictions(X), own(model))


def classifier(library):
    if library == "lightgbm":
        return lightgbm.LGBMClassifier(**LGBM, cat_smooth=1)
    return xgboost.XGBClassifier(**XGB, enable_categorical=True)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    "categories",
    [
        ["z", "x y", "", "007"],
        [2**62 + 1, -5, 2**62, 0],
        ["München", "Paris", "Rome", "São Paulo"],
        ["Malmö", "Oslo", "Bergen", "Turku"],
        ["上海", "北京", "大阪", "東京"],
    ],
)
def test_categories_keep_their_codes_and_strangers_are_null(library, categories):
    codes = _rng.integers(0, 4, ROWS)
    train = X.assign(c=pd.Categorical.from_codes(codes, categories))
    model = classifier(library).fit(train, codes % 2)
    dtype, stranger = ("string", "new") if isinstance(categories[0], str) else ("Int64", 9)
    loaded = stored(model, X.assign(c=pd.array([categories[code] for code in codes], dtype)))
    asked = X.head(6).assign(c=pd.array([*categories[::-1], stranger, None], dtype))
    expected = own(model, X.head(6).assign(c=pd.Categorical.from_codes([3, 2, 1, 0, -1, -1], categories)))
    assert np.ptp(expected) > 0.1
    np.testing.assert_array_equal(loaded.predictions(asked), expected)
    np.testing.assert_array_equal(loaded.predictions(asked.tail(1)), expected[-1:])


def test_xgboost_categories_that_are_lost_or_of_another_type_are_refused():
    cities = X.assign(c=np.resize(["上海", "北京", "大阪", "東京"], ROWS))
    model = classifier("xgboost").fit(cities.astype({"c": "category"}), Y)
    with pytest.raises(f3.F3Error, match="cut short"):
        stored(model, cities.head(3))
    with pytest.raises(f3.F3Error, match="categories of 'c' are text"):
        stored(model, X.assign(c=1))


def test_xgboost_categories_from_polars():
    names = ["Malmö", "Oslo", "Århus"]
    rows = X.assign(c=np.resize(names, ROWS))
    train = pl.from_pandas(rows).with_columns(pl.col("c").cast(pl.Enum(names)))
    model = classifier("xgboost").fit(train, rows["c"] == "Oslo")
    np.testing.assert_array_equal(stored(model, rows).predictions(rows), own(model, train))


@pytest.mark.parametrize("declared", ["auto", [2], [2, 3], ["plain", "id", "shop"]])
def test_lightgbm_with_categories_declared_by_hand(declared):
    rows = X.assign(
        plain=_rng.integers(0, 3, ROWS), id=_rng.choice([30, 10, 20], ROWS), shop=_rng.choice(["y", "x"], ROWS)
    )
    train = rows.astype({"id": "category", "shop": "category"})
    labels = (rows["plain"] == 1) ^ (rows["id"] == 20) | (rows["shop"] == "x")
    model = classifier("lightgbm").fit(train, labels, categorical_feature=declared)
    np.testing.assert_array_equal(stored(model, rows).predictions(rows), own(model, train))


def test_codes_in_a_matrix_are_taken_as_they_are():
    rows = X.assign(b=X["b"] + 1)
    for model in (
        classifier("lightgbm").fit(rows.to_numpy(), Y, categorical_feature=[1]),
        classifier("xgboost").set_params(feature_types=["q", "c"]).fit(rows.to_numpy(), Y),
    ):
        np.testing.assert_array_equal(stored(model, rows).predictions(rows), own(model, rows.to_numpy()))
        with pytest.raises(f3.F3Error, match="'b' is not a number"):
            stored(model, rows).predictions(rows.astype({"b": str}))
