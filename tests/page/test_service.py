"""The page with tokens, and with a service that is slow or has stopped."""

import signal

import pytest
from playwright.sync_api import expect

from tests.page.visitor import Visitor, token
from tests.samples import BATTLES, TENANTS
from tests.service.clients import CASES, SCHEMA, SECRET, A

pytestmark = pytest.mark.slow


def test_a_token_is_taken_as_it_is_pasted_and_its_renewal_loses_nothing(visit):
    page = visit(SCHEMA, CASES, key=SECRET)
    page.shows("This service needs a token.")
    page.sign_in("“secret”")
    expect(page.alert).to_contain_text("not a whole token")
    page.sign_in(token(key="another secret of thirty-two bytes"))
    expect(page.alert).to_contain_text("was issued for this service")
    good = token({})
    page.sign_in(f"Authorization: Bearer “{good[:40]} \N{ZERO WIDTH SPACE}{good[40:]}”")
    page.fill({"x": 2, "Weight of x": 3})
    page.shows("Case 1")
    assert good[40:60] not in page.url

    page.press("Change token")
    page.sign_in(token({}, exp=1e9))
    expect(page.alert).to_contain_text("The token expired at")
    page.sign_in(good)
    page.reload()
    expect(page.field("x")).to_have_value("2")
    expect(page.field("Type the weight of x")).to_have_value("3")
    page.shows("Case 1")
    page.press("Sign out")
    page.shows("This service needs a token.")
    expect(page.locator("body")).not_to_contain_text("move-a")
    assert good not in page.evaluate("() => JSON.stringify(sessionStorage)")


def test_a_token_is_shown_its_own_partitions_and_offered_what_it_may_do(visit):
    page = visit(SCHEMA, [*CASES, CASES[1] | {"id": 2}], key=SECRET, at='#audit?weights={"x":2}')
    page.sign_in(token({"tenant": "b"}, "read"))
    expect(page.field("Partition").locator("option")).to_have_text(
        ["All partitions (2 cases)", "b (2 cases)"]
    )
    page.press("Run the audit")
    page.follow("Case 1")
    page.shows("It stands for 1 experience")
    for name in ("Keep this one", "Store…", "Correct"):
        expect(page.get_by_text(name)).to_have_count(0)
    page.press("Close")
    page.press("Change token")
    page.sign_in(token(A))
    expect(page.get_by_text("Duplicates: 1")).to_have_count(0)
    page.follow("Browse")
    expect(page.rows("Cases")).to_contain_text(["move-a"])
    expect(page.button("Add a case")).to_be_visible()
    expect(page.get_by_text("Store…")).to_have_count(0)
    page.follow("Decide")
    page.fill({"tenant": "b"})
    page.shows('tenant is "b", which the token does not allow. Choose another')


def test_a_slow_service_gets_no_queue_and_a_late_answer_never_wins(visit):
    page = visit(TENANTS, [A | {"id": x, "x": x} for x in range(10)])
    page.settle()
    page.service.held = ("retrieve",)
    for x in range(1, 8):
        page.fill({"x": x})
    page.shows("Waiting for the service")
    page.service.held = ()
    page.settle()
    expect(page.cards.first).to_contain_text("Case 7")
    assert page.service.paths.count("/v1/retrieve") == 2


@pytest.mark.parametrize(("second", "said"), [(1, "counts once"), (0, "is recorded")])
def test_an_outcome_whose_reply_was_lost_counts_once_and_is_not_replaced(visit, second, said):
    page = visit(SCHEMA, CASES, at='#browse?opened={"tenant":"a","id":"1"}')
    page.unfold("Record an outcome")
    page.fill({"Reward": 1})
    page.evaluate("""() => {
        const sending = fetch;
        fetch = (...given) => ((fetch = sending), sending(...given).then(() => Promise.reject()));
    }""")
    page.press("Record")
    expect(page.alert).to_contain_text("It may have been stored even so.")
    page.settle()
    page.fill({"Reward": second})
    page.press("Record")
    page.shows(said)
    assert [each["reward"] for each in page.base.outcomes(CASES[0])] == sorted({1, second})[::-1]


def test_a_paused_service_is_waited_for_and_then_given_up_as_is_a_stopped_one(browser, serve):
    process = serve(BATTLES)
    with Visitor(browser, process.url) as page:
        page.clock.install()
        page.fill({"army_size": 41})
        page.follow("Case 155")
        page.unfold("Correct")
        page.shows("What you store is lost when it stops.")
        page.press("Close")
        page.settle()
        process.send_signal(signal.SIGSTOP)
        try:
            page.fill({"army_size": 150})
            page.shows("Waiting for the service… Below is the previous answer.")
            page.clock.fast_forward(16_000)
            expect(page.alert).to_contain_text("Timed out")
            expect(page.cards.first).to_be_hidden()
        finally:
            process.send_signal(signal.SIGCONT)
        page.press("Try again")
        expect(page.cards.first).to_contain_text("1.0000")
        page.settle()
        process.terminate()
        process.wait()
        page.press("Find cases")
        expect(page.alert).to_contain_text("cannot be reached")
        expect(page.field("army_size")).to_have_value("150")


@pytest.mark.parametrize("way", ["Sign out", "Change token"])
def test_nothing_of_one_tenant_is_left_for_the_next(visit, way):
    cases = [CASES[0] | {"x": 7.125, "colour": "ochre"}, CASES[1]]
    page = visit(SCHEMA, cases, key=SECRET)
    page.sign_in(token(A))
    page.follow("Browse")
    page.get_by_role("table", name="Cases", exact=True).get_by_role("link").first.click()
    page.dialog.get_by_text("Start from").first.click()
    expect(page.field("colour")).to_have_value("ochre")
    page.follow("Model")
    page.press(way)
    page.sign_in(token({"tenant": "b"}))
    for step in (lambda: None, page.go_back, page.reload, page.go_back):
        step()
        page.settle()
        typed = page.evaluate("() => [...document.querySelectorAll('input')].map((x) => x.value)")
        stored = page.evaluate("() => JSON.stringify(sessionStorage) + location.hash")
        seen = f"{typed} {stored} {page.content()}"
        assert not any(secret in seen for secret in ("ochre", "7.125", "move-a"))
