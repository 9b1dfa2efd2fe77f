from tests.samples import PLAIN, memory

SCHEMA = PLAIN | {"solution": "move", "outcome": "won"}


def left(cases):
    """The ids that stay when one more case comes into a full base."""
    base = memory(SCHEMA, cases)
    base.retain({"id": "new", "x": 10, "move": "other"}, capacity=len(cases))
    return [case["id"] for case in base.cases()]


def test_of_equal_merit_a_case_with_a_close_neighbour_goes_before_an_older_lone_one():
    cases = [{"id": id, "x": x, "move": "go"} for id, x in zip("abc", (0, 5, 5.5), strict=True)]
    assert left(cases) == ["a", "c", "new"]


def test_a_solutions_last_case_stays():
    cases = [
        {"id": id, "x": x, "move": m} for id, x, m in zip("abc", (0, 0, 9), "uvv", strict=True)
    ]
    assert left(cases) == ["a", "c", "new"]
