"""A model must really guard its features: in its own order, and on its label's scale."""

import warnings

import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn import compose, linear_model, model_selection, pipeline, preprocessing, svm
from sklearn.metrics import ndcg_score

import f3nb as f3
from f3nb.release.checks import metrics
from f3nb.release.store import consumers
from f3nb.release.store.blobs import put_blob, put_sample
from f3nb.release.store.ledger import changing
from f3nb.release.store.samples import Sample
from tests.release.helpers import ADS, DATA, REQUESTS, live_values, log, onnx_model, put_live, rate, ship, version

CLICKED = REQUESTS["clicked"]
MEAN_RATE = 0.5


@pytest.fixture
def live(sqlite_registry):
    put_live(sqlite_registry, f3.compile("ctr", rate()), f3.compile("spend", log.by("user").window().sum(log.price)))
    return sqlite_registry


@pytest.fixture
def rows(live):
    return live_values(live, ["ctr", "spend"])[["ctr", "spend"]]


def add(registry, model, holdout=REQUESTS, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Model 'm'")
        return registry.add_model("m", model, holdout=holdout, label="clicked", **options)


def lightgbm_booster(rows, labels=CLICKED, group=None, **options):
    options = {"objective": "binary", "verbose": -1, "num_threads": 1, "num_leaves": 4} | options
    return lightgbm.train(options, lightgbm.Dataset(rows, labels, group=group), 30)


def xgboost_booster(rows, objective="binary:logistic"):
    return xgboost.train({"objective": objective, "nthread": 1, "max_depth": 2}, xgboost.DMatrix(rows, CLICKED), 10)


def logistic_loss(scores, dataset):
    probabilities = metrics.sigmoid(scores)
    return probabilities - dataset.get_label(), probabilities * (1 - probabilities)


def onnx_of_ctr(body, width=1):
    constants = "half = Constant <value = double {0.5}> () five = Constant <value = double {5}> ()"
    odds = "centred = Sub (ctr, half) odds = Mul (centred, five)"
    return onnx_model(
        f"m (double[n, 1] ctr, double[n, 1] spend) => (double[n, {width}] p) {{ {constants} {odds} {body} }}"
    )


NAMED = {
    "estimator": lambda rows: linear_model.LogisticRegression().fit(rows, CLICKED),
    "pipeline": lambda rows: pipeline.make_pipeline("passthrough", preprocessing.StandardScaler(), svm.LinearSVC()).fit(
        rows, CLICKED
    ),
    "lightgbm": lightgbm_booster,
    "LGBMClassifier": lambda rows: lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(rows, CLICKED),
    "xgboost": xgboost_booster,
    "XGBClassifier": lambda rows: xgboost.XGBClassifier(n_estimators=9, n_jobs=1).fit(rows, CLICKED),
    "onnx": lambda _: onnx_of_ctr("p = Sigmoid (odds)"),
}


@pytest.mark.parametrize("kind", NAMED)
def test_the_order_is_the_models_own(live, rows, kind):
    model = NAMED[kind](rows)
    put_live(live, version("other"))
    for features in (["spend", "ctr"], ["ctr", "other"], ["spend", "other", "ctr"]):
        with pytest.raises(f3.F3Error, match=r"order \['ctr', 'spend'\]"):
            add(live, model, features=features)
    with pytest.raises(f3.F3Error, match=r"order, are \['ctr', 'spend'\]"):
        add(live, model, features=["ctr"])
    assert live.models() == []
    assert add(live, model).features == add(live, model, features=rows.columns).features == ("ctr", "spend")


@pytest.mark.parametrize("kind", ["estimator", "lightgbm", "LGBMClassifier", "xgboost"])
def test_made_up_names_are_no_names(live, rows, kind):
    for unnamed in (rows.to_numpy(), rows.set_axis(["f0", "f1"], axis=1)):
        model = NAMED[kind](unnamed)
        with pytest.raises(f3.F3Error, match="holds no names"):
            add(live, model)
        assert add(live, model, features=["ctr", "spend"]).features == ("ctr", "spend")


@pytest.mark.parametrize("spelled", [str.upper, "num__{}".format])
def test_names_that_are_spelled_otherwise_still_give_the_order(live, rows, spelled):
    model = lightgbm_booster(rows.rename(columns=spelled))
    with pytest.raises(f3.F3Error, match="in the order"):
        add(live, model, features=["spend", "ctr"])
    assert add(live, model, features=["ctr", "spend"]).features == ("ctr", "spend")


def test_a_wrapper_has_the_order_of_its_model(live, rows):
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(NAMED["estimator"](rows))
    with pytest.raises(f3.F3Error, match="in the order"):
        add(live, model_selection.FixedThresholdClassifier(frozen), features=["spend", "ctr"])


def test_a_pipeline_may_have_been_fitted_on_columns_that_it_drops(live, rows):
    columns = compose.make_column_transformer(("passthrough", ["ctr"]))
    model = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(rows.assign(row=0), CLICKED)
    with pytest.raises(f3.F3Error, match="'row' is not a live feature"):
        add(live, model)
    assert add(live, model, features=["ctr"]).features == ("ctr",)


def test_a_model_that_is_no_better_than_chance_says_so(live, rows):
    model = linear_model.LogisticRegression().fit(rows, 1 - CLICKED)
    with pytest.warns(UserWarning, match="no better than chance") as caught:
        live.add_model("m", model, holdout=REQUESTS, label="clicked")
    assert caught[0].filename == __file__
    release = ship(live, version("ctr"))
    assert (release.state, release.checks[-1].status) == ("live", "warn")
    assert "guards nothing" in release.reason


def assert_guards(registry):
    """The harm leaves the mean alone and draws outputs towards it, which flatters a loss on the wrong scale."""
    harmful = ship(registry, f3.compile("ctr", MEAN_RATE + (rate() - MEAN_RATE) / 10))
    assert harmful.state == "rejected"
    assert harmful.checks[-1].figures["loss_change"] > 0.05
    harmless = ship(registry, version("ctr"))
    assert harmless.state == "live"
    return harmless


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Ranker")
@pytest.mark.parametrize(
    ("fit", "labels", "loss"),
    [
        (lightgbm_booster, CLICKED, "normalised_entropy"),
        (lightgbm_booster, 2 * CLICKED - 1, "normalised_entropy"),
        (lambda rows: lightgbm_booster(rows, objective="regression"), CLICKED, "rmse"),
        (lambda rows: lightgbm_booster(rows, objective=logistic_loss), CLICKED, "normalised_entropy"),
        (lambda rows: lightgbm_booster(rows, group=[10] * 100, objective="lambdarank"), CLICKED, "normalised_entropy"),
        (lambda rows: lightgbm_booster(rows, scale_pos_weight=30), CLICKED, "normalised_entropy"),
        (lambda rows: xgboost_booster(rows, "binary:logitraw"), CLICKED, "normalised_entropy"),
        (lambda rows: xgboost_booster(rows, "reg:squarederror"), CLICKED, "rmse"),
        (lambda rows: linear_model.RidgeClassifier().fit(rows, CLICKED), CLICKED, "normalised_entropy"),
        (lambda rows: linear_model.Ridge().fit(rows, np.log1p(100 * CLICKED)), 100 * CLICKED, "rmse"),
        (lambda _: onnx_of_ctr("sure = Mul (odds, five) p = Sigmoid (sure)"), CLICKED, "normalised_entropy"),
        (lambda _: onnx_of_ctr("p = Identity (odds)"), CLICKED, "normalised_entropy"),
        (
            lambda _: onnx_of_ctr("no = Sub (spend, odds) p = Concat <axis = 1> (no, spend)", 2),
            CLICKED,
            "normalised_entropy",
        ),
    ],
    ids=[
        *["probabilities", "signs", "regression", "own objective", "ranks", "reweighted", "log-odds"],
        *["xgboost regression", "margins", "log of the label", "overconfident", "onnx log-odds", "onnx before softmax"],
    ],
)
def test_outputs_on_any_scale_guard_their_features(live, rows, fit, labels, loss):
    add(live, fit(rows), REQUESTS.assign(clicked=labels), tolerances={"calibration": 9})
    assert f"old_{loss}" in assert_guards(live).checks[-1].figures


def test_a_booster_as_the_first_version_stored_it_guards_too(live, rows):
    """In the wrong order, and with its log-odds taken for a regression."""
    database, configs = live._database, live.plan().configs
    stored = {
        "file": put_blob(database, skops.io.dumps(lightgbm_booster(rows, objective=logistic_loss))),
        "holdout": put_sample(database, Sample(REQUESTS, DATA, "ts", "clicked").to_blobs()),
        "tolerances": '{"loss": 0.005, "calibration": 0.05}',
    }
    with changing(database) as ledger:
        features = {name: configs[name] for name in ("spend", "ctr")}
        consumers.add_model(ledger, "m", features, format="skops", task="regression", **stored)
    assert "order ['ctr', 'spend']" in assert_guards(live).reason
    expected = lightgbm_booster(rows, objective=logistic_loss).predict(rows)
    np.testing.assert_array_equal(live.model("m").predict(rows), expected)
    assert add(live, live.model("m")).features == ("ctr", "spend")
    np.testing.assert_array_equal(live.model("m").predict(rows), expected)


def test_two_scores_give_their_difference_also_where_they_look_like_probabilities(live):
    add(live, onnx_of_ctr("no = Sub (ctr, odds) p = Concat <axis = 1> (no, ctr)", 2))
    for rates in ([0.55], [0.55, 0.9]):
        predictions = live.model("m").predict({"ctr": rates, "spend": rates})
        np.testing.assert_allclose(predictions, (np.array(rates) - 0.5) * 5)


def test_a_stored_model_keeps_the_categories_that_its_new_holdout_lacks(sqlite_registry):
    cities = ADS.assign(city=np.resize(["上海", "北京", "大阪", "東京"], len(ADS)))
    data, registry = {"ads": cities}, sqlite_registry
    put_live(registry, f3.compile("city", f3.table("ads", cities, key="ad").lookup("city")))
    rows = f3.Runtime(registry.plan(), data).backfill(REQUESTS).astype("category")
    holdout = REQUESTS.assign(clicked=REQUESTS["ad"] % 2)
    model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1, enable_categorical=True).fit(rows, holdout["clicked"])
    add(registry, model, holdout, data=data)
    add(registry, registry.model("m"), holdout[holdout["ad"] % 4 < 2], data=data)
    np.testing.assert_array_equal(registry.model("m").predict(rows), model.predict_proba(rows)[:, 1])


QUERIES = np.arange(len(REQUESTS)) // 10
RANKERS = {
    "lightgbm": lambda rows: lightgbm_booster(rows, group=[10] * 100, objective="lambdarank"),
    "XGBRanker": lambda rows: xgboost.XGBRanker(n_estimators=9, max_depth=2, n_jobs=1).fit(rows, CLICKED, qid=QUERIES),
    "onnx": lambda _: onnx_of_ctr("p = Identity (odds)"),
}


@pytest.mark.parametrize("kind", RANKERS)
def test_a_ranker_is_judged_by_its_order_within_groups(live, rows, kind):
    holdout = REQUESTS.assign(query=[f"q{number}" for number in QUERIES]).sample(frac=1, random_state=0)
    add(live, RANKERS[kind](rows), holdout, group="query")
    harmful = ship(live, f3.compile("ctr", 1 - rate()))
    assert (harmful.state, "NDCG within each 'query' goes from" in harmful.reason) == ("rejected", True)
    labels, scores = CLICKED.to_numpy().reshape(-1, 10), live.model("m").predict(rows).reshape(-1, 10)
    mixed = np.ptp(labels, axis=1) > 0
    assert harmful.checks[-1].figures["old_ndcg"] == pytest.approx(ndcg_score(labels[mixed], scores[mixed]))
    if kind == "onnx":  # The same order at another level.
        assert ship(live, f3.compile("ctr", rate() + 5)).state == "live"


def test_without_a_group_a_ranker_ranks_the_rows_of_one_time(live, rows):
    model = RANKERS["lightgbm"](rows)
    with pytest.warns(UserWarning, match="not by NDCG"):
        add(live, model)
    assert 'group="query_id"' in ship(live, version("ctr")).checks[-1].message
    add(live, model, REQUESTS.assign(ts=REQUESTS["ts"].dt.floor("10min")))
    assert "NDCG within each 'ts'" in ship(live, version("ctr", 2)).checks[-1].message


def test_ndcg_is_that_of_scikit_learn_also_with_grades_and_ties():
    rng = np.random.default_rng(0)
    gains, scores = rng.integers(1, 8, (30, 6)).astype(float), rng.integers(0, 3, (30, 6)).astype(float)
    by_column = metrics.ndcg(gains.T.ravel(), scores.T.ravel(), np.tile(np.arange(30), 6))
    assert by_column == pytest.approx(ndcg_score(gains, scores))


KINDS = np.where(CLICKED == 0, 0, np.where(REQUESTS["user"] > 13, 2, 1))
WORDS = np.array(["none", "click", "buy"])[KINDS]


def softmax_booster(rows):
    options = {"objective": "multi:softmax", "num_class": 3, "nthread": 1, "max_depth": 2}
    return xgboost.train(options, xgboost.DMatrix(rows, KINDS), 9)


def onnx_of_three(_):
    body = "zero = Sub (ctr, ctr) no = Neg (odds) p = Concat <axis = 1> (no, zero, odds)"
    return onnx_of_ctr(body, 3)


@pytest.mark.parametrize(
    ("fit", "labels", "is_plain"),
    [
        (lambda rows: lightgbm.LGBMClassifier(num_leaves=4, n_jobs=1, verbose=-1).fit(rows, WORDS), WORDS, True),
        (softmax_booster, KINDS, True),
        (lambda rows: linear_model.RidgeClassifier().fit(rows, WORDS), WORDS, False),
        (lambda rows: linear_model.LogisticRegression(class_weight={1: 60}).fit(rows, KINDS), KINDS, False),
        (onnx_of_three, KINDS, False),
    ],
    ids=["words", "softmax", "margins", "reweighted", "onnx"],
)
def test_several_classes_guard_their_features(live, rows, fit, labels, is_plain):
    add(live, fit(rows), REQUESTS.assign(clicked=labels))
    check, stored = assert_guards(live).checks[-1], live.model("m")
    assert stored.classes == tuple(sorted(set(labels)))
    assert ("label's scale" not in check.message) == is_plain
    if is_plain:
        predictions, first = stored.predict(rows), stored.classes[0]
        expected = -np.log(predictions[np.arange(len(rows)), np.searchsorted(stored.classes, labels)]).mean()
        assert check.figures["old_log_loss"] == pytest.approx(expected)
        calibration = predictions[:, 0].mean() / (labels == first).mean()
        assert check.figures[f"old_calibration_{first}"] == pytest.approx(calibration)


def test_each_class_must_keep_its_mean(live, rows):
    model = linear_model.LogisticRegression(max_iter=999).fit(rows, WORDS)
    add(live, model, REQUESTS.assign(clicked=WORDS), tolerances={"loss": 9})
    assert "the mean prediction of class 'buy' moves -" in ship(live, f3.compile("ctr", rate() * 0.9)).reason


def test_the_softmax_line_finds_the_truth():
    rng = np.random.default_rng(0)
    scores, intercepts = rng.normal(size=(2000, 3)) * 100 + 5, np.array([1, 0, -1])
    slope, found = metrics.softmax_line(metrics.softmax(scores / 50 + intercepts), scores)
    assert [slope * 50, *(found - found[1])] == pytest.approx([1, *intercepts], abs=0.02)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_the_logistic_line_is_that_of_logistic_regression(scale):
    rng = np.random.default_rng(0)
    scores = rng.lognormal(size=20_000)
    labels = (rng.random(len(scores)) < metrics.sigmoid(scores - 4)).astype(float)
    expected = linear_model.LogisticRegression(C=1e9, tol=1e-8).fit(scores[:, None], labels)
    slope, intercept = metrics.logistic_line(labels, scores * scale)
    assert (slope * scale, intercept) == pytest.approx((expected.coef_[0, 0], expected.intercept_[0]), rel=0.02)
