import pytest

import cbr
from cbr.retention import correcting
from tests.samples import HYBRID, TOY, WORD, X, ids, memory

SCHEMA = {"solution": "move", "outcome": "won", "features": {"me.hp": X, "colour": WORD}}
CASE = {"id": 1, "me": {"hp": 3, "at": [1, 2]}, "colour": "red", "move": "flee", "won": 1}
KEY = {"id": 1}


def test_a_correction_changes_its_fields_and_keeps_the_rest(make):
    base = make(SCHEMA, [CASE])
    base.record_outcome(KEY, 0)
    record = base.correct(KEY, {"me.hp": 4, "colour": None}, expected={"me.hp": "3", "note": None})
    assert record == {"id": 1, "me": {"hp": 4, "at": [1, 2]}, "move": "flee", "won": 1}
    assert base.cases() == [record]
    assert [each["reward"] for each in base.outcomes(KEY)] == [1, 0]
    assert base.retrieve({"me.hp": 4})[0].score == 1


@pytest.mark.parametrize("expected", [{"colour": "blue"}, {"colour": None}, {"me.at": [1]}])
def test_a_value_that_is_not_the_expected_one_stops_the_whole_correction(expected):
    base = memory(SCHEMA, [CASE])
    with pytest.raises(cbr.Conflict, match="not the expected"):
        base.correct(KEY, {"me.hp": 4, "colour": "green"}, expected=expected)
    assert base.cases() == [CASE]


@pytest.mark.parametrize("field", ["colour", "note"])
def test_a_write_between_the_check_and_the_correction_is_not_lost(make, monkeypatch, field):
    base, replace = make(SCHEMA, [CASE]), correcting.replace_if_unchanged

    def after_another(*given):
        monkeypatch.setattr(correcting, "replace_if_unchanged", replace)
        base.add(CASE | {field: "theirs"})
        return replace(*given)

    monkeypatch.setattr(correcting, "replace_if_unchanged", after_another)
    if field == "colour":
        with pytest.raises(cbr.Conflict, match='colour is "theirs", not the expected "red"'):
            base.correct(KEY, {"colour": "mine"}, expected={"colour": "red"})
    else:
        base.correct(KEY, {"colour": "mine"}, expected={"colour": "red"})
    assert base.cases() == [CASE | {"colour": "mine", field: "theirs"}]


def test_a_repeat_is_corrected_without_its_case():
    base = memory(SCHEMA)
    base.retain(CASE)
    base.retain(CASE | {"id": 2})
    base.correct({"id": 2}, {"won": 0}, expected={"won": 1})
    assert [each["reward"] for each in base.outcomes(KEY)] == [1, 0]


def test_a_corrected_text_is_found_by_its_new_words():
    base = memory(HYBRID, [{"tenant": "a", "id": 1, "notes": "cat"}], **TOY)
    base.correct({"tenant": "a", "id": 1}, {"notes": "dog"})
    found = [
        ids(base.retrieve({"tenant": "a"}, text=x, strategy="lexical")) for x in ("cat", "dog")
    ]
    assert found == [[], ["1"]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": 2}, "cannot change a case's id"),
        ({"won": None}, "cannot remove the outcome"),
        ({"me.hp": "many"}, "not a number"),
        ({"me.at.0": 7}, "inside a list"),
        ("red", "not a mapping"),
    ],
)
def test_a_wrong_correction_is_refused(changes, message):
    base = memory(SCHEMA, [CASE])
    with pytest.raises(cbr.InputError, match=message):
        base.correct(KEY, changes)
    assert base.cases() == [CASE]


def test_a_correction_of_a_misspelt_field_gets_a_warning():
    with pytest.warns(UserWarning, match='no field "color". Did you mean "colour"'):
        memory(SCHEMA, [CASE]).correct(KEY, {"color": "blue"})


def test_a_correction_brings_back_no_case_that_is_superseded_or_deleted():
    base = memory(SCHEMA, [CASE])
    base.supersede(KEY)
    with pytest.raises(cbr.InputError, match="Reinstate it"):
        base.correct(KEY, {"colour": "blue"})
    base.delete(KEY)
    with pytest.raises(cbr.NotFound):
        base.correct(KEY, {"colour": "blue"})
