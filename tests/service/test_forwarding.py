"""Under --forward-token, Qdrant never sees a token that allows more than the caller's cbr claim."""

import time

import httpx
import jwt
import pytest

import cbr
from tests.service.clients import CASES, SCHEMA, SECRET, A, bearer

API_KEY = "the API key of the Qdrant server, long enough"


def rights(access, collection="cbr"):
    return [{"collection": collection, "access": access}]


@pytest.fixture
def sent_for(server, serve, monkeypatch):
    """Starts the service. Gives, for a token, the reply and the tokens that reached Qdrant."""

    def start(secret):
        with cbr.open(server.url, SCHEMA) as base:
            base.add(CASES)
        monkeypatch.setenv("QDRANT_API_KEY", API_KEY)
        monkeypatch.setenv("CBR_JWT_KEY", secret)
        url = serve(server.url, "--forward-token").url

        def sent_for(headers):
            before = len(server.requests)
            reply = httpx.post(
                f"{url}/v1/get", json={"key": CASES[0]}, headers=headers, trust_env=False
            )
            return reply, {each["headers"]["authorization"] for each in server.requests[before:]}

        return sent_for

    return start


def test_a_token_that_qdrant_accepts_goes_on_only_if_its_rights_stop_at_the_grant(sent_for):
    send, later = sent_for(API_KEY), int(time.time()) + 600
    for identity, allows, access, passes in [
        (A, "read", None, False),
        ({}, "write", None, False),
        (A, "write", "m", False),
        ({}, "read", "m", False),
        (A, "read", "r", False),
        (A, "read", rights("rw"), False),
        (A, "read", rights("r") + rights("r", "payroll"), False),
        (A, "read", rights("r"), True),
        (A, "write", rights("rw"), True),
        ({}, "read", "r", True),
        ({}, "write", "m", True),
    ]:
        headers = bearer(identity, allows, API_KEY, exp=later, access=access)
        reply, tokens = send(headers)
        assert reply.status_code == (200 if passes else 403), (identity, allows, access)
        assert tokens == ({headers["authorization"]} if passes else set())
    assert '"access": [{"collection": "cbr"' in send(bearer(key=API_KEY))[0].json()["error"]
    reply, tokens = send(bearer(key=API_KEY, exp=later + 0.5, access=rights("r")))
    assert ("whole number" in reply.json()["error"], tokens) == (True, set())


def test_any_other_token_is_exchanged_for_a_narrow_one(sent_for):
    send = sent_for(SECRET)
    for allows, access in (("read", "r"), ("write", "rw")):
        reply, (token,) = send(bearer(allows=allows, access="m"))
        claims = jwt.decode(token.removeprefix("Bearer "), API_KEY, ["HS256"])
        assert (reply.status_code, claims["access"]) == (200, rights(access))
        assert type(claims["exp"]) is int
