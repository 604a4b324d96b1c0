"""Models as people really fit them are stored without code, and predict the same afterwards."""

import io
import json
import zipfile

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from scipy import stats
from sklearn import (
    calibration,
    compose,
    config_context,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    metrics,
    model_selection,
    multiclass,
    neighbors,
    preprocessing,
    tree,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

import f3nb as f3
from f3nb.release.models import predictors
from tests.release.helpers import onnx_model

pytestmark = pytest.mark.filterwarnings("ignore")

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.random((80, 3)) + 0.1, columns=["a", "b", "c"])
Y = (X["a"] + _rng.random(80) / 2 > 0.85).astype(int)
FOLDS = model_selection.KFold(2)
MEMBERS = [("line", LogisticRegression()), ("tree", tree.DecisionTreeClassifier())]


def stored(model):
    return predictors.from_file(*predictors.to_file(model))


def assert_survives(model, rows=X):
    methods = ["predict_proba", "decision_function"] if hasattr(model, "classes_") else []
    method = next((name for name in methods if hasattr(model, name)), "predict")
    np.testing.assert_allclose(stored(model).predict(rows), getattr(model, method)(rows), atol=1e-12)


def then_logistic(step):
    return make_pipeline(step, LogisticRegression())


@pytest.mark.slow
def test_every_classifier_of_scikit_learn_with_three_classes():
    tried = 0
    for _, kind in all_estimators("classifier"):
        try:
            model = kind()
            model.set_params(**{key: 3 for key in ("n_estimators", "max_iter") if key in model.get_params()})
            model.fit(X, Y + (X["b"] > 0.6))
        except Exception:
            continue
        tried += 1
        assert stored(model).predictions(X).shape == (len(X), 3)
    assert tried > 25


@pytest.mark.slow
def test_every_estimator_of_scikit_learn_that_fits_a_table():
    tried, refused = 0, []
    for name, kind in all_estimators():
        try:
            model = kind()
            model.set_params(**{key: 3 for key in ("n_estimators", "max_iter") if key in model.get_params()})
            model = (model if hasattr(model, "predict") else then_logistic(model)).fit(X, Y)
            model.predict(X)
        except Exception:
            continue  # It needs arguments, or text, images or several labels.
        tried += 1
        try:
            assert_survives(model)
        except f3.F3Error:
            refused.append(name)
    assert tried > 130
    assert refused == ["Birch"]


@pytest.mark.parametrize(
    "model",
    [
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsRegressor(algorithm="ball_tree", metric="canberra"),
        gaussian_process.GaussianProcessRegressor(gaussian_process.kernels.Matern() ** 2, optimizer=None),
        TweedieRegressor(power=0),
        ensemble.HistGradientBoostingClassifier(max_iter=2, early_stopping=True, scoring="roc_auc"),
        ensemble.StackingClassifier(MEMBERS, cv=FOLDS),
        ensemble.VotingClassifier(MEMBERS),
        ensemble.RandomForestClassifier(9, oob_score=metrics.f1_score),
        make_pipeline(preprocessing.StandardScaler(), Ridge(), memory=joblib.Memory()),
        xgboost.XGBClassifier(booster="gblinear", n_estimators=2, n_jobs=1),
        multiclass.OneVsOneClassifier(LogisticRegression()),
        model_selection.TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=3),
        compose.TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        calibration.CalibratedClassifierCV(
            model_selection.GridSearchCV(LogisticRegression(), {"C": [1]}, cv=FOLDS), method="isotonic", cv=FOLDS
        ),
        make_pipeline(
            preprocessing.StandardScaler(),
            model_selection.RandomizedSearchCV(
                LogisticRegression(),
                {"C": stats.loguniform(1, 2)},
                n_iter=1,
                cv=FOLDS,
                scoring=metrics.make_scorer(lambda labels, predicted: 1),
            ),
        ),
        then_logistic(impute.IterativeImputer(max_iter=1)),
        then_logistic(preprocessing.SplineTransformer()),
        then_logistic(preprocessing.FunctionTransformer(np.nan_to_num)),
        then_logistic(preprocessing.FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 1})),
        then_logistic(feature_selection.SelectKBest(feature_selection.chi2, k=2)),
        then_logistic(feature_selection.SelectFromModel(LogisticRegression())),
        then_logistic(feature_selection.RFECV(LogisticRegression(), cv=FOLDS, scoring="roc_auc")),
        make_pipeline("passthrough", LogisticRegression()),
        make_pipeline(preprocessing.StandardScaler(), xgboost.XGBClassifier(n_estimators=2, n_jobs=1)),
        xgboost.XGBRegressor(n_estimators=2, n_jobs=1, eval_metric=lambda labels, predicted: 0),
        lightgbm.LGBMRegressor(
            n_estimators=2, n_jobs=1, verbose=-1, objective=lambda labels, now: (now - labels, np.ones(len(now)))
        ),
    ],
    ids=lambda model: "-".join(type(step).__name__ for _, step in getattr(model, "steps", [("", model)])),
)
def test_usual_models_and_pipelines(model):
    before = repr(model.fit(X, Y))
    assert_survives(model)
    assert repr(model) == before


def test_columns_chosen_in_every_way():
    rows = X.assign(shop=np.resize(["ab cd", "cd ef"], len(X)))
    columns = compose.make_column_transformer(
        (feature_extraction.text.TfidfVectorizer(), "shop"),
        (preprocessing.TargetEncoder(), compose.make_column_selector(dtype_exclude=np.number)),
        (preprocessing.StandardScaler(), X.columns),
        (impute.KNNImputer(), slice(0, 2)),
    )
    assert_survives(then_logistic(columns).fit(rows, Y), rows)


@pytest.mark.parametrize("library", ["lightgbm", "LGBMClassifier", "xgboost", "XGBClassifier"])
def test_boosters_get_the_categories_that_they_were_fitted_on(library):
    ids, shops = np.resize([30, 10, 20], 300), np.resize(["y", "x", "z", "x"], 300)
    train = pd.DataFrame({"a": 1.0, "id": pd.Categorical(ids), "shop": pd.Categorical(shops)})
    labels = ((ids == 20) | (shops == "z")).astype(int)
    if library == "lightgbm":
        options = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_per_group": 1}
        model = lightgbm.train(options, lightgbm.Dataset(train, labels), 3)
        expected = model.predict(train)
    elif library == "xgboost":
        matrix = xgboost.DMatrix(train, labels, enable_categorical=True)
        model = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 3)
        expected = model.predict(matrix)
    else:
        model = {
            "LGBMClassifier": lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1, min_data_per_group=1),
            "XGBClassifier": xgboost.XGBClassifier(n_estimators=3, n_jobs=1, enable_categorical=True),
        }[library]
        expected = model.fit(train, labels).predict_proba(train)
    some = (ids != 10) & (shops != "x")  # So that codes made from these rows alone would be others.
    backfilled = train.astype({"id": "int64", "shop": str}).astype({"id": "Int64"})[some]
    assert np.ptp(expected[some], axis=0).min() > 0.1
    np.testing.assert_array_equal(stored(model).predict(backfilled), expected[some])


def test_lightgbm_with_ordered_categories_of_numbers():
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    tiers = X.assign(a=(X["a"] * 3).astype(int))
    ordered = {"a": pd.CategoricalDtype(ordered=True)}
    model = lightgbm.train(options, lightgbm.Dataset(train := tiers.astype(ordered), Y), 3)
    np.testing.assert_array_equal(stored(model).predict(tiers), model.predict(train))
    model = lightgbm.train(options, lightgbm.Dataset((tiers + 5).astype(ordered), Y), 3)
    np.testing.assert_array_equal(stored(model).predict(tiers + 5), model.predict((tiers + 5).astype(ordered)))
    twins = pd.DataFrame({"a": tiers["a"] + 1, "b": tiers["a"]})
    model = lightgbm.train(options, lightgbm.Dataset(twins.astype(ordered), Y), 3)
    with pytest.raises(f3.F3Error, match="as plain numbers"):
        stored(model).predict(twins)


def test_a_request_for_metadata_is_left_behind():
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True).fit(X, Y)
    assert_survives(model)


def test_an_object_that_answers_to_every_name_is_not_taken_for_onnx():
    folds = lightgbm.cv({"verbose": -1}, lightgbm.Dataset(X, Y), 2, nfold=2, return_cvbooster=True)["cvbooster"]
    with pytest.raises(f3.F3Error, match="CVBooster"):
        stored(folds)


def test_a_function_of_the_users_own_is_refused():
    model = then_logistic(preprocessing.FunctionTransformer(lambda rows: rows + 1)).fit(X, Y)
    with pytest.raises(f3.F3Error, match=r"<lambda>.* holds no code"):
        stored(model)


@pytest.mark.parametrize("function", [np.load, np.save, np.fromfile, np.vectorize, pd.read_pickle, eval])
def test_functions_that_reach_files_or_run_code_are_not_trusted(function):
    with pytest.raises(f3.F3Error, match="do not trust"):
        predictors.from_file("skops", skops.io.dumps(preprocessing.FunctionTransformer(function)))


def test_a_trusted_module_does_not_vouch_for_what_it_imports():
    schema = json.loads(zipfile.ZipFile(io.BytesIO(skops.io.dumps(np.mean))).read("schema.json"))
    schema |= {"__module__": "sklearn.gaussian_process.kernels", "__class__": "ABCMeta"}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema))
    with pytest.raises(f3.F3Error, match="do not trust"):
        predictors.from_file("skops", file.getvalue())


@pytest.mark.parametrize(
    "graph",
    [
        *[
            f"sum (float[{size}, 3] x) => (float[{size}, 1] p) {{ p = ReduceL1 <axes = [1]> (x) }}"
            for size in (1, 7, 80, 128)
        ],
        "sum (float[1, 3] x) => (float p) { p = ReduceL1 <keepdims = 0> (x) }",
        "sum (float[1, 1, 3] x) => (float p) { p = ReduceL1 <keepdims = 0> (x) }",
        "sum (float[n, 3, 1] x) => (float[n, 1, 1] p) { p = ReduceL1 <axes = [1]> (x) }",
        "sum (float[3] x) => (float[1] p) { p = ReduceL1 (x) }",
        "sum (float[1] a, float[1] b, float[1] c) => (float[1] p) { p = Sum (a, b, c) }",
        "sum (float[n, 3] x) => (float[n, 1] p, int64[n, 1] label) "
        "{ p = ReduceL1 <axes = [1]> (x) label = ArgMax <axis = 1> (x) }",
    ],
)
def test_onnx_models_of_any_batch_size_and_order_of_outputs(graph):
    np.testing.assert_allclose(stored(onnx_model(graph)).predict(X), X.sum(axis=1), rtol=1e-6)
