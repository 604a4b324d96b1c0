import numpy as np
import pandas as pd
import pytest
from sklearn import (
    calibration,
    compose,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    model_selection,
    neural_network,
    pipeline,
    preprocessing,
    svm,
)

import f3nb as f3
from f3nb.release.models import predictors
from tests.release.helpers import (
    DATA,
    LOG,
    REQUESTS,
    add_click_model,
    ads,
    live_values,
    log,
    mean_model,
    onnx_model,
    put_live,
    rate,
    ship,
    version,
)


@pytest.fixture
def live(sqlite_registry):
    put_live(sqlite_registry, f3.compile("a", rate()))
    return sqlite_registry


def add_fitted(registry, model, holdout=REQUESTS, label="clicked", **options):
    model.fit(live_values(registry, ["a"]), holdout[label])
    registry.add_model("m", model, features=["a"], holdout=holdout, label=label, **options)
    return model


def test_the_real_model_judges_a_change(registry):
    from sklearn.metrics import log_loss, roc_auc_score

    put_live(registry, f3.compile("a", rate()))
    model = add_fitted(registry, linear_model.LogisticRegression())
    harmful = ship(registry, f3.compile("a", 1 - rate()))
    assert (harmful.lane, harmful.state) == ("model", "rejected")
    assert "Model 'm'" in harmful.reason
    assert "normalised entropy" in harmful.reason
    labels, figures = REQUESTS["clicked"], harmful.checks[-1].figures
    old, new = (model.predict_proba(x)[:, 1] for x in (live_values(registry, ["a"]), 1 - live_values(registry, ["a"])))
    assert figures["loss_change"] == pytest.approx(log_loss(labels, new) / log_loss(labels, old) - 1)
    assert figures["new_auc"] == pytest.approx(roc_auc_score(labels, new))
    assert figures["new_calibration"] == pytest.approx(new.mean() / labels.mean())
    harmless = ship(registry, version("a"))
    assert (harmless.state, harmless.checks[0].name, harmless.checks[-1].name) == ("live", "config", "model m")


@pytest.mark.parametrize(
    ("tolerances", "expr", "named"),
    [
        ({"loss": 1}, rate() * 0.9, "mean prediction moves -10.00%"),
        ({"loss": 1, "calibration": 0.2}, rate() * 0.9, None),
        ({"loss": 9, "calibration": 9}, 1 - rate(), None),
        ({"loss": 9, "calibration": 9, "auc": 0.01}, 1 - rate(), "AUC falls"),
        ({"loss": 0, "calibration": 0, "auc": 0}, rate() * 1, None),
    ],
)
def test_tolerances(live, tolerances, expr, named):
    add_click_model(live, ["a"], tolerances=tolerances)
    release = ship(live, f3.compile("a", expr))
    assert release.state == ("rejected" if named else "live")
    assert (named or "") in release.reason


def test_regression_is_judged_by_rmse_even_around_a_mean_of_zero(live):
    add_fitted(
        live, linear_model.LinearRegression(), REQUESTS.assign(y=REQUESTS["user"] - REQUESTS["user"].mean()), "y"
    )
    assert "RMSE" in ship(live, f3.compile("a", rate("1h"))).reason
    assert ship(live, version("a")).state == "live"


def test_a_regressor_is_one_also_on_a_label_of_zeros_and_ones(live):
    add_fitted(live, ensemble.RandomForestRegressor(2, max_depth=2))
    assert "old_rmse" in ship(live, version("a")).checks[-1].figures


def test_labels_may_be_words(live):
    holdout = REQUESTS.assign(y=np.where(REQUESTS["clicked"], "yes", "no"))
    add_fitted(live, linear_model.LogisticRegression(), holdout, "y")
    assert ship(live, version("a")).checks[-1].figures["new_auc"] > 0.7


def test_a_comparison_that_cannot_be_made_rejects(live):
    add_fitted(live, linear_model.LogisticRegression(), data={"log": LOG})
    for expr, named in [
        (rate() / 0, "predict failed with ValueError"),
        (rate() > 0.5, "new name"),
        (ads.lookup("bid"), "add the model again"),
    ]:
        release = ship(live, f3.compile("a", expr))
        assert release.state == "rejected"
        assert named in release.reason


def test_predictions_too_large_to_compare_reject(live):
    add_fitted(live, linear_model.LinearRegression())
    assert "unbounded values" in ship(live, f3.compile("a", rate() * 1e200)).reason


def test_a_feature_that_the_holdout_misses_cannot_slip_through(live):
    never = log.by("user").where(log.price < 0)
    put_live(live, f3.compile("b", never.window("1d").count()))
    add_click_model(live, ["a", "b"])
    assert "would be empty" in ship(live, f3.compile("b", never.window("2d").count())).reason


def test_every_consuming_model_is_asked(live):
    add_click_model(live, ["a"], "lenient", tolerances={"loss": 9, "calibration": 9})
    add_click_model(live, ["a"], "strict")
    release = ship(live, f3.compile("a", 1 - rate()))
    assert [(check.name, check.status) for check in release.checks[-2:]] == [
        ("model lenient", "pass"),
        ("model strict", "fail"),
    ]


def test_data_may_be_declared_sources(live):
    plain = live.store_sample(REQUESTS, DATA)
    with_bids = f3.derive(log, bid=ads.lookup("bid"))
    for data in ([log, ads], {"log": log, "ads": DATA["ads"]}, with_bids, {"log": with_bids}, (log, with_bids)):
        assert live.set_sample(REQUESTS, data) == plain
    assert live.store_sample(REQUESTS, {"log": with_bids, "ads": DATA["ads"].head(9)}) != plain
    live.set_sample(REQUESTS, {"log": LOG.assign(clicked=0)})
    add_click_model(live, ["a"], data=[log])
    assert ship(live, version("a")).checks[-1].figures["old_auc"] > 0.7


def test_small_losses_cannot_add_up(registry):
    def scaled(factor):
        return f3.compile("a", rate() * factor)

    put_live(registry, scaled(1))
    add_click_model(registry, ["a"], tolerances={"loss": 1})
    assert [ship(registry, scaled(factor)).state for factor in (0.98, 0.96)] == ["live", "live"]
    third = ship(registry, scaled(0.94))
    assert (third.state, third.checks[-1].figures["total_mean_change"]) == ("rejected", pytest.approx(-0.06))
    assert "since it was registered, the mean prediction moves -6.00%" in third.reason
    assert "registering it again" in third.reason
    again = registry.add_model("clicks", registry.model("clicks"), holdout=REQUESTS, label="clicked")
    assert again.tolerances["loss"] == 1
    assert ship(registry, scaled(0.94)).state == "live"


def test_a_model_that_is_past_its_limit_can_recover(live):
    put_live(live, f3.compile("b", rate()))
    add_click_model(live, ["a", "b"], tolerances={"calibration": 1})
    put_live(live, f3.compile("a", rate() * 0.7))
    for name, factor in [("b", 1), ("a", 0.71)]:
        release = ship(live, f3.compile(name, rate() * factor))
        assert (release.state, release.checks[-1].status) == ("live", "warn")
        assert "gets no worse, but since it was registered, normalised entropy" in release.reason
    assert "alone is within its tolerances" in ship(live, f3.compile("b", rate() * 0.999)).reason
    assert ship(live, f3.compile("a", rate())).checks[-1].status == "pass"


def test_a_stored_model_predicts_from_any_frame(live):
    import polars as pl
    import pyarrow as pa

    put_live(live, f3.compile("shop", ads.lookup("shop")), f3.compile("other", ads.lookup("bid")))
    runtime = f3.Runtime(live.plan(), DATA)
    rows, words = runtime.backfill(REQUESTS), np.where(REQUESTS["clicked"], "yes", "no")
    columns = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(rows[["shop", "a"]], words)
    live.add_model("clicks", model, holdout=REQUESTS.assign(y=words), label="y")
    stored, expected = live.model("clicks"), model.predict_proba(rows[["shop", "a"]])[:, 1]
    assert (stored.features, stored.classes) == (("shop", "a"), ("no", "yes"))
    for frame in (rows, rows.astype({"shop": "category"}), pl.from_pandas(rows), pa.table(rows)):
        np.testing.assert_array_equal(stored.predict(frame), expected)
    request = REQUESTS.iloc[0][["user", "ad", "ts"]].to_dict()
    np.testing.assert_allclose(stored.predict(runtime.score(request)), expected[:1])
    assert stored.predict(rows.head(0)).shape == (0,)
    with pytest.raises(f3.F3Error, match="'shop' failed"):
        stored.predict(f3.Runtime(live.plan(), {"log": LOG}, errors="isolate").score(request))
    with pytest.raises(f3.F3Error, match=r"'clicks' cannot predict.*no column 'shop'"):
        stored.predict(rows[["a"]])
    with pytest.raises(f3.F3Error, match="Did you mean 'clicks'"):
        live.model("click")


def test_a_models_data_is_pinned(live):
    add_click_model(live, ["a"])
    live.set_sample(REQUESTS, {"log": LOG.assign(clicked=0)})
    assert ship(live, version("a")).checks[-1].figures["old_auc"] > 0.7


def test_lanes_follow_the_models(registry):
    put_live(registry, version("a"))
    waiting = registry.submit(version("a", 2))
    revision = registry.revision()
    add_click_model(registry, ["a"])
    assert registry.release(waiting.id).lane == "model"
    registry.remove_model("clicks")
    assert registry.release(waiting.id).lane == "standard"
    assert registry.revision() == revision + 2
    add_click_model(registry, ["a"])
    assert registry.submit(version("a", description="Same values.")).lane == "standard"


def test_models_can_be_listed_replaced_and_searched(registry):
    put_live(registry, version("rate"), f3.compile("bid", ads.lookup("bid")))
    add_click_model(registry, ["rate"], "two")
    add_click_model(registry, ["rate"], "one")
    add_click_model(registry, ["rate", "bid"], "two")
    assert [(model.name, model.features) for model in registry.models()] == [
        ("one", ("rate",)),
        ("two", ("rate", "bid")),
    ]
    for question, answer in [
        ({"feature": "bid"}, ["two"]),
        ({"source": "log"}, ["one", "two"]),
        ({"source": "ads"}, ["two"]),
        ({"column": "ts"}, ["one", "two"]),
        ({"source": "log", "column": "clicked"}, ["one", "two"]),
        ({"source": "log", "column": "bid"}, []),
    ]:
        assert [model.name for model in registry.models(**question)] == answer
    with pytest.raises(f3.F3Error, match="Did you mean 'one'"):
        registry.remove_model("ones")


class HomeMade:
    def predict(self, features):
        return np.zeros(len(features))


def fitted(model, labels=(0, 1, 0, 1)):
    return model.fit([[0], [1], [2], [3]], labels)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"holdout": REQUESTS.assign(ts=REQUESTS["ts"] + pd.Timedelta(days=365))}, "does not cover"),
        ({"holdout": REQUESTS.assign(user=999)}, "does not cover"),
        ({"holdout": REQUESTS.assign(clicked=np.nan)}, "two different values"),
        ({"holdout": REQUESTS.head(0)}, "no request rows"),
        ({"data": {"ads": DATA["ads"]}}, "'log'"),
        ({"features": ["a", "b"]}, "'b' is not live"),
        ({"features": "a"}, "must list"),
        ({"label": "click"}, "Did you mean 'clicked'"),
        ({"label": None}, "label must name"),
        ({"tolerances": {"los": 1}}, "Did you mean 'loss'"),
        ({"tolerances": {"loss": -1}}, "negative"),
        ({"tolerances": {"auc": 0}, "label": "price"}, "no AUC"),
        ({"model": HomeMade()}, "HomeMade, which workers do not trust"),
        ({"model": len}, "no predict"),
        ({"model": "model.pkl"}, r"not an \.onnx file"),
        ({"model": "absent.onnx"}, "Cannot read"),
        ({"model": b"not onnx"}, "cannot be loaded"),
        ({"model": linear_model.LinearRegression()}, "NotFittedError"),
        ({"model": "s3://key:secret@bucket/model.onnx"}, "s3://bucket/model.onnx is not a local file"),
        ({"model": fitted(linear_model.LogisticRegression(), (1, 2, 3, 3))}, r"holds 0.*\[1, 2, 3\]"),
        ({"model": fitted(ensemble.RandomForestClassifier(2), [[0, 1], [1, 0]] * 2)}, "one label"),
        ({"group": [10] * 100}, "neither their sizes"),
        ({"group": "usr"}, "Did you mean 'user'"),
        ({"group": "ts"}, "no order to judge"),
        ({"group": "q", "holdout": REQUESTS.assign(q=None)}, "has nulls"),
        ({"data": [LOG]}, "or list sources"),
        ({"data": [f3.events("log", None, time="ts", types={"user": int})]}, "types alone"),
        ({"model": "absent.txt"}, "Cannot read"),
        ({"model": __file__}, "nor one from the save_model"),
        ({"model": fitted(linear_model.LogisticRegression(), (1, 2, 1, 2))}, "holds 0"),
    ],
)
def test_a_model_that_could_not_be_tested_is_refused(live, changes, message):
    arguments = {"model": mean_model(), "features": ["a"], "holdout": REQUESTS, "label": "clicked"} | changes
    with pytest.raises(f3.F3Error, match=message):
        live.add_model("m", **arguments)
    assert live.models() == []


FEATURES = pd.DataFrame({"price": LOG["price"], "user": LOG["user"].astype(float)}).head(200)
LABELS = LOG["clicked"].head(200)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=["user"]),
        ensemble.HistGradientBoostingRegressor(max_iter=2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.RandomForestClassifier(2),
        linear_model.SGDClassifier("log_loss"),
        neural_network.MLPClassifier((2,), max_iter=2),
        calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
        model_selection.GridSearchCV(linear_model.LogisticRegression(), {"C": [1e-6, 1]}, cv=2, scoring="neg_log_loss"),
        pipeline.make_pipeline(
            compose.make_column_transformer((preprocessing.StandardScaler(), compose.make_column_selector("price"))),
            feature_selection.SelectKBest(k=1),
            linear_model.LogisticRegression(),
        ),
        pipeline.make_pipeline(
            feature_selection.SelectKBest(feature_selection.f_regression, k=1), linear_model.Ridge()
        ),
        pipeline.make_pipeline(
            compose.make_column_transformer((preprocessing.OneHotEncoder(), ["user"]), remainder="passthrough"),
            impute.SimpleImputer(),
            linear_model.LogisticRegression(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_common_models_survive_storage(model):
    model.fit(FEATURES, LABELS)
    expected = getattr(model, "predict_proba", model.predict)(FEATURES)
    stored = predictors.from_file(*predictors.to_file(model))
    np.testing.assert_array_equal(stored.predict(FEATURES[["user", "price"]]), expected)


def test_converted_onnx_models(tmp_path):
    from skl2onnx import to_onnx

    model = linear_model.LogisticRegression().fit(FEATURES.to_numpy(), np.where(LABELS, "yes", "no"))
    matrix = FEATURES.to_numpy(np.float32)
    (tmp_path / "model.onnx").write_bytes(to_onnx(model, matrix).SerializeToString())
    for given in [tmp_path / "model.onnx", to_onnx(model, matrix, options={"zipmap": False})]:
        stored = predictors.from_file(*predictors.to_file(given))
        assert stored.classes == ["no", "yes"]
        np.testing.assert_allclose(stored.predict(FEATURES), model.predict_proba(FEATURES.to_numpy()), atol=1e-5)


def test_an_onnx_model_with_an_input_for_each_feature():
    graph = "difference (double[n] user, double[n] price) => (double[n] p) { p = Sub (user, price) }"
    stored = predictors.from_file(*predictors.to_file(onnx_model(graph)))
    np.testing.assert_array_equal(stored.predict(FEATURES), FEATURES["user"] - FEATURES["price"])


def test_scores_of_pairs_are_not_taken_for_those_of_classes():
    rows = pd.DataFrame({"x": np.arange(30.0)})
    model = pipeline.make_pipeline(svm.SVC(decision_function_shape="ovo")).fit(rows, rows.x // 10)
    stored = predictors.from_file(*predictors.to_file(model))
    np.testing.assert_array_equal(stored.predict(rows).argmax(axis=1), model.predict(rows))
