"""What the advice card says of rules, and of a game's next steps."""

import pytest
from playwright.sync_api import expect

from tests.page.test_decisions import cells, open_decision
from tests.page.test_reach import OVERFLOW
from tests.samples import WORD, X

pytestmark = pytest.mark.slow
RULES = [
    {"name": "low hp", "when": {"hp": {"lt": 2}}, "force": "flee"},
    {"when": {"zone": ["town", "inn"], "hp": {"gte": 0, "lte": 10}}, "forbid": ["attack"]},
    {"when": {"zone": {"ne": "woods", "or_missing": True}, "hp": 1}, "forbid": ["flee", "hide"]},
]
GUARD = {"solution": "move", "ignore": ["zone"], "features": {"hp": X}, "rules": RULES}
MOVES = [{"id": hp, "hp": hp, "move": "heal" if hp < 4 else "attack"} for hp in range(10)]
GAME = {"solution": "move", "outcome": "reward", "features": {"at": WORD}}
STEPS = [("camp", "north", -1, "ford"), ("ford", "wade", -2, "bank"), ("bank", "climb", -4, None)]


def test_the_rules_are_listed_in_words_with_what_each_did_to_this_query(visit):
    page = visit(GUARD, MOVES)
    effects = page.get_by_role("list", name="What the rules did")
    rules = page.get_by_role("list", name="Rules", exact=True).get_by_role("listitem")
    page.fill({"hp": 8, "zone": "woods"})
    page.unfold("3 rules: none applied")
    expect(rules).to_have_text(
        [
            "Rule 1 (low hp): When hp is below 2, advise flee.",
            "Rule 2: When zone is town or inn and hp is at least 0 and is at most 10, "
            "never advise attack.",
            "Rule 3: When zone is not woods (or is not given) and hp is 1, "
            "never advise flee or hide.",
        ]
    )

    def marks(*expected):
        expect(rules.locator(".tag")).to_have_text([each for each in expected if each])
        assert ["".join(x.locator(".tag").all_inner_texts()) for x in rules.all()] == [*expected]

    page.fill({"zone": "town"})
    expect(effects).to_have_text("Rule 2 forbade attack, because of the query's zone and hp.")
    marks("", "applied", "")
    page.fill({"hp": 0, "zone": "woods"})
    expect(effects).to_have_text("Rule 1 (low hp) forced flee, because of the query's hp.")
    marks("applied", "", "")
    page.fill({"hp": 1, "zone": ""})
    page.shows("Could not check rule 2")
    marks("skipped", "could not be checked", "")


def test_a_logged_decision_names_the_rule_of_its_own_time(visit):
    page = visit(GUARD, MOVES)
    key = page.base.recommend({"hp": 0, "zone": "woods"}, log=True).key
    page.base.set_schema(GUARD | {"rules": [{"name": "newer", "when": {}, "force": "heal"}]})
    page.reload()
    open_decision(page, key)
    expect(page.dialog).to_contain_text("Rule 1 (low hp) forced flee")
    expect(page.dialog).not_to_contain_text("newer")


@pytest.fixture
def game(visit):
    page = visit(GAME, [], width=390)
    for at, move, reward, following in STEPS:
        step = {"id": at, "at": at, "move": move, "reward": reward}
        page.base.retain(step, next=following and {"at": following})
    page.reload()
    return page


def test_a_games_next_steps_have_their_states_values_and_cases(game):
    game.fill({"at": "camp"})
    expect(game.rows("Likely next steps")).to_have_count(3)
    assert [[cell.strip() for cell in row] for row in cells(game.rows("Likely next steps"))] == [
        ["1", "at camp", "north", "-1", "-7", "Case camp"],
        ["2", "at ford", "wade", "-2", "-6", "Case ford"],
        ["3", "at bank", "climb", "-4", "-4", "Case bank"],
    ]
    game.shows("The game then ends.")
    game.unfold("What its expected reward is made of")
    assert cells(game.rows("Contributions")) == [
        ["Case camp", "100%", "-1", "-6", "-7"],
        ["Total", "", "", "", "-7"],
    ]
    assert (game.serious_faults(), game.evaluate(OVERFLOW)) == ([], [])
    game.follow("Case ford")
    expect(game.rows("Record")).to_contain_text(["movewade"])


def test_the_parts_of_a_doubtful_plan_add_up_to_its_expected_reward(visit):
    page = visit(GAME | {"features": {"x": X}}, [])
    for x in range(8):
        following = {"x": x + 1} if x < 7 else None
        page.base.retain({"x": x, "move": "on", "reward": -1}, next=following)
    page.reload()
    page.fill({"x": 2.4})
    page.unfold("What its expected reward is made of")
    expect(page.rows("Contributions")).to_contain_text(["Caution about what is unknown"])
    *parts, total = (float(row[-1]) for row in cells(page.rows("Contributions")))
    assert sum(parts) == pytest.approx(total, abs=0.005 * (len(parts) + 1))
    assert total == float(cells(page.rows("Options"))[0][2])


@pytest.mark.parametrize(("at", "move"), [("ford", None), ("bank", "rest")])
def test_feedback_on_a_step_of_a_game_says_what_followed(game, at, move):
    """A move that was never tried has no outlook, so only the engine knows that it is a step."""
    keywords = {"among": [move], "explore": 1} if move else {}
    key = game.base.recommend({"at": at}, log=True, **keywords).key
    open_decision(game, key)
    game.fill({"Reward": -3})
    if move:
        game.press("Save feedback")
        expect(game.alert).to_contain_text("Choose what followed")
    game.field("What followed").select_option(label="The game went on")
    game.fill({"Next at": "cave"})
    game.press("Save feedback")
    game.shows("The feedback is saved.")
    game.base.delete({"id": at})
    (step, *_) = game.base.recommend({"at": at}, among=[move or "wade"]).outlook
    assert (step.id, step.reward, step.next) == (key["id"], -3, {"at": "cave"})
