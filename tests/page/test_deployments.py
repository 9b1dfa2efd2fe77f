"""The page of a service that has several workers, or that checks tokens with a public key."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from playwright.sync_api import expect

import cbr
from tests.page.test_decisions import CASES, SCHEMA
from tests.page.visitor import Visitor, token
from tests.service.clients import A
from tests.systems import not_on_windows

pytestmark = pytest.mark.slow
KEYS = {
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
}


@not_on_windows("--workers is refused there")
def test_with_workers_a_decision_is_logged_fed_back_monitored_and_audited(browser, server, serve):
    with cbr.open(server.url, SCHEMA) as base:
        base.add(CASES)
    process = serve(server.url, "--workers", 2, "--max-staleness", 0)
    with Visitor(browser, process.url) as page:
        page.fill({"x": 2})
        page.press("Log this decision")
        page.follow("Open it, or give feedback")
        page.fill({"Reward": 0, "What was done": "hide"})
        page.press("Save feedback")
        page.shows("What was done was hide, and the reward was 0.")
        page.press("Close")
        page.follow("Monitor")
        page.shows("1 decision: 0 without advice, 1 with feedback")
        page.follow("Browse")
        expect(page.rows("Cases")).to_have_count(len(CASES) + 1)
        page.follow("Audit")
        page.press("Run the audit")
        page.shows("Contradictions")
        page.settle()
    process.terminate()
    process.wait()


@pytest.mark.parametrize("algorithm", KEYS)
def test_a_token_that_is_signed_with_the_private_key_signs_in_and_may_write(visit, algorithm):
    private = KEYS[algorithm]()
    public = private.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    page = visit(SCHEMA, [*CASES, CASES[0] | {"tenant": "b"}], key=public.decode())
    page.sign_in(token(key=KEYS[algorithm](), algorithm=algorithm))
    expect(page.alert).to_contain_text("was issued for this service")
    page.sign_in(token(A, key=private, algorithm=algorithm))
    page.fill({"x": 8})
    page.shows("Advice: flee")
    expect(page.field("Partition")).not_to_contain_text("b (")
    page.press("Log this decision")
    page.shows("The decision is logged.")
    assert [each["query"] for each in page.base.decisions()] == [A | {"x": 8}]
