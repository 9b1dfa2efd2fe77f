import pytest

import cbr
from tests.samples import PLAIN, ids, memory


@pytest.mark.parametrize("features", [{}, {"at": {"type": "date", "reach": 9}}])
@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ({"lte": "2025-06-30"}, "012"),
        ({"lt": "2025-06-30"}, "0"),
        ({"gt": "2025-06-30"}, "3"),
        ({"gte": "2025-06-30"}, "123"),
        ({"eq": "2025-06-30"}, "12"),
        ({"not_in": ["2025-06-30", "2025-07-01T00:00"]}, "0"),
        ({"lte": "2025-06-30T00:00"}, "01"),
    ],
)
def test_a_bare_date_in_where_is_its_whole_day(features, test, expected):
    times = ["2025-06-29T23:59", "2025-06-30", "2025-06-30T14:00", "2025-07-01T00:00"]
    cases = [{"id": id, "x": 1, "at": at} for id, at in enumerate(times)]
    base = memory({"features": PLAIN["features"] | features}, cases)
    assert ids(base.retrieve({"x": 1}, where={"at": test})) == list(expected)


@pytest.mark.parametrize("features", [{}, {"account": {"type": "numeric", "reach": 9}}])
@pytest.mark.parametrize(
    ("operator", "expected"), [("eq", "1"), ("ne", "02"), ("gt", "2"), ("lte", "01")]
)
def test_where_tells_long_numbers_apart(features, operator, expected):
    cases = [{"id": at, "x": 1, "account": 2**62 + at} for at in range(3)]
    base = memory({"features": PLAIN["features"] | features}, cases)
    for operand in (2**62 + 1, str(2**62 + 1)):
        found = base.retrieve({"x": 1}, where={"account": {operator: operand}})
        assert ids(found) == list(expected)


def test_an_interval_that_is_written_as_a_list_is_shown_its_form():
    with pytest.raises(cbr.InputError, match="Write an interval as"):
        memory(PLAIN, [{"x": 1}]).retrieve({"x": [1, 2]})
