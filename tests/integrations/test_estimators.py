import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import cbr
from cbr.sklearn import Classifier, Regressor
from tests.samples import WORD, X

pytestmark = pytest.mark.filterwarnings("ignore:The schema was not tuned")
SCHEMA = {"features": {"x": X}, "solution": "move"}


def battles(size=80):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "army": rng.integers(0, 100, size),
            "race": rng.choice(["zerg", "terran"], size),
            "rank": pd.Categorical(rng.choice([1, 2, 9], size), ordered=True),
            "noise": np.where(rng.random(size) < 0.2, np.nan, rng.random(size)),
        },
        index=[f"game {at}" for at in range(size)],
    )
    frame.loc[frame.index[::9], "rank"] = None
    return frame, ((frame["race"] == "zerg") * 100 + frame["army"]).rename("kills")


@pytest.mark.parametrize("estimator", [Classifier(), Regressor()], ids=repr)
@pytest.mark.slow
def test_scikit_learns_own_checks_pass(estimator):
    assert sum(each["status"] == "passed" for each in check_estimator(estimator, on_skip=None)) > 40


def test_a_frame_with_words_and_missing_values_is_learned_in_a_pipeline_and_a_search():
    frame, kills = battles()
    pipeline = make_pipeline(FunctionTransformer(), Classifier(tune=False))
    search = GridSearchCV(pipeline, {"classifier__k": [3, 60]}, cv=2)
    search.fit(frame, np.where(kills >= 100, "many", "few"))
    assert (search.best_params_, search.best_score_ > 0.9) == ({"classifier__k": 3}, True)
    features = search.best_estimator_[-1].schema_.features
    assert (features["army"].type, features["rank"].keys["levels"]) == ("numeric", tuple("129"))


def test_tuning_finds_what_matters_and_the_model_pickles():
    frame, kills = battles()
    model = Regressor().fit(frame[:60], kills[:60])
    assert model.schema_.features["noise"].weight < model.schema_.features["race"].weight / 2
    assert model.score(frame[60:], kills[60:]) > 0.98
    single = Regressor(k=1).fit(frame[:60], kills[:60].rename("army.log"))
    assert single.advise(frame[60:61])[0].reason.startswith("The weighted mean of the 1 nearest")
    assert single.schema_.features["army"].weight > 0
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict(frame[60:]).tolist() == model.predict(frame[60:]).tolist()
    assert [x.solution for x in model.advise(frame[60:])] == model.predict(frame[60:]).tolist()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, lambda x: list(zip(*x.values()))])  # noqa: B905
def test_precedents_name_training_rows_and_chances_are_the_engines(make):
    train = make({"x": [0.0, 4.0, 10.0, None], "colour": ["red", "red", None, "blue"]})
    model = Classifier(tune=False, k=2).fit(train, ["a", "A", "A", "a"])
    asked = make({"x": [1.0], "colour": ["red"]})
    ((first, second),) = model.precedents(asked)
    assert (first.id, first.score, second.id, second.score) == ("0", 0.95, "1", pytest.approx(0.85))
    chances = {x.solution: x.probability for x in model.advise(asked)[0].options}
    assert model.predict_proba(asked).tolist() == [pytest.approx([chances["A"], chances["a"]])]
    assert model.predict(asked).tolist() == ["a"]


@pytest.mark.parametrize(
    "classes", [[" a", "a"], ["", "no"], [False, True], [0.0, 1.0], ["1", "1.0"]]
)
def test_classes_come_back_as_they_were_given(classes):
    model = Classifier(tune=False, k=1).fit([[0], [9]], classes)
    assert model.predict([[1], [8]]).tolist() == classes


def test_a_schemas_identity_and_costs_apply_and_other_columns_are_passed_over():
    frame = pd.DataFrame({"tenant": list("aaab"), "x": [1, 1, 1, 1], "note": list("wxyz")})
    schema, moves = SCHEMA | {"identity": ["tenant"]}, ["good", "good", "bad", "bad"]
    assert Classifier(schema, False).fit(frame, moves).predict(frame[2:]).tolist() == moves[1::2]
    costed = Classifier(schema | {"reuse": {"costs": {"bad": {"good": 9}}}}, False)
    assert costed.fit(frame, moves).predict(frame[:1]).tolist() == ["bad"]
    with pytest.raises(cbr.InputError, match="X lacks the schema's tenant"):
        costed.fit(frame[["x"]], moves)
    with pytest.raises(NotFittedError):
        costed.predict(frame)


def test_a_row_without_a_precedent_is_a_guess_that_is_named():
    schema, rows = {"features": {"x0": WORD}}, [["a"], ["b"], ["b"], ["b"]]
    with pytest.warns(UserWarning, match="no precedent for 1 of the rows"):
        chances = Classifier(schema, False).fit(rows, list("uvvv")).predict_proba([["z"]])
    with pytest.warns(UserWarning, match="They get the mean"):
        estimates = Regressor(schema, False, k=5).fit(rows, [1, 2, 3, 6]).predict([["z"], ["a"]])
    assert (chances.tolist(), estimates.tolist()) == ([[0.25, 0.75]], [3, 1])


def test_a_rows_weight_is_how_many_experiences_it_counts_for():
    rows, classes = [[1], [1], [9]], ["a", "b", "c"]
    for weights, advised in (([3, 1, 1], "a"), ([0.2, 0.55, 0.2], "b"), ([0, 0, 1], "c")):
        model = Classifier(SCHEMA | {"features": {"x0": X}}, tune=False, k=1)
        assert model.fit(rows, classes, sample_weight=weights).predict([[2]]).tolist() == [advised]
    frame = pd.DataFrame({"x": [1, 1, 2]})
    model = Regressor(SCHEMA, tune=False, k=1).fit(frame, [10, 20, 99], sample_weight=[3, 1, 0])
    assert (model.predict(frame)[2], len(model.base_.cases())) == (pytest.approx(12.5), 2)
    many = pd.DataFrame({"x": [1] * 20})
    for weights in ([1.4, 1] * 10, [1400, 1000] * 10):
        assert model.fit(many, [24, 0] * 10, sample_weight=weights).predict(frame)[
            0
        ] == pytest.approx(14)
    with pytest.raises(ValueError, match="Negative values"):
        model.fit(frame, [1, 2, 3], sample_weight=[1, -1, 1])


def test_groups_reach_tuning_and_are_no_feature():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 6)
    x, mark, luck = rng.uniform(0, 10, (3, 12))[:, groups]
    rows = np.column_stack([x + rng.normal(0, 1, 72), mark + rng.normal(0, 0.01, 72)])
    naive, grouped = (Regressor().fit(rows, x + luck / 3, groups=each) for each in (None, groups))
    assert list(grouped.schema_.features) == ["x0", "x1"]
    assert naive.schema_.features["x0"].weight < 3 < grouped.schema_.features["x0"].weight


DAYS = np.datetime64("2024-01-01") + np.arange(12) * 10
DATES = {
    "nanoseconds": DAYS.astype("datetime64[ns]")[:, None],
    "microseconds": DAYS.astype("datetime64[us]")[:, None],
    "rows of nanoseconds": list(DAYS.astype("datetime64[ns]")[:, None]),
    "date objects": [[day] for day in DAYS.tolist()],
    "zoned pandas": pd.DataFrame({"x0": pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")}),
    "polars": pl.DataFrame({"x0": DAYS}),
}


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("fitted", DATES)
def test_dates_are_dates_in_any_unit_and_container(fitted):
    model = Regressor(tune=False, k=1).fit(DATES[fitted], np.arange(12.0))
    assert model.schema_.features["x0"].type == "date"
    for asked in DATES.values():
        assert model.predict(asked[3:5]) == pytest.approx([3, 4])


def test_durations_agree_in_any_unit():
    spans = np.arange(12).astype("timedelta64[D]")[:, None]
    model = Regressor(tune=False, k=1).fit(spans.astype("timedelta64[ns]"), np.arange(12.0))
    assert model.predict(spans[3:5]) == pytest.approx([3, 4])


def test_an_array_of_nanoseconds_in_a_record_is_stored_as_dates():
    base = cbr.open(":memory:", SCHEMA)
    base.add([{"id": 1, "x": 1, "visits": DAYS[:2].astype("datetime64[ns]")}])
    assert base.get({"id": 1})["visits"] == ["2024-01-01T00:00:00", "2024-01-11T00:00:00"]
