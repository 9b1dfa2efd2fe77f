"""Pages from other sites: a game's web build, for one."""

import functools
import http.server
import threading

import pytest
from fastapi.testclient import TestClient

import cbr
from cbr.service import access, app
from tests.samples import BATTLES, memory
from tests.service.clients import CASES, SCHEMA, SECRET, A, bearer

GAME, OTHER = "https://game.example", "https://other.example"
ALLOWED = "access-control-allow-origin"
QUERY = {"query": A | {"x": 1}}


def client(*origins, key=None, base=None):
    verifier = key and access.Verifier.of(key)
    service = app.create(base or memory(SCHEMA, CASES), verifier, allow_origins=origins)
    return TestClient(service, "http://127.0.0.1")


def preflight(service, origin, **headers):
    headers |= {
        "origin": origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type,idempotency-key",
    }
    return service.options("/v1/retain", headers=headers)


@pytest.mark.parametrize("key", [None, SECRET])
def test_by_default_no_other_site_is_allowed(key):
    service = client(key=key)
    reply = service.post("/v1/retrieve", json=QUERY, headers=bearer() | {"origin": GAME})
    assert ALLOWED not in reply.headers
    assert ALLOWED not in preflight(service, GAME).headers
    assert key or "--allow-origin" in reply.json()["error"]


@pytest.mark.parametrize("key", [None, SECRET])
def test_a_preflight_needs_no_token_and_passes_for_a_named_origin_alone(key):
    service = client("http://localhost:8060", GAME, key=key)
    reply = preflight(service, GAME)
    assert (reply.status_code, reply.headers[ALLOWED]) == (200, GAME)
    assert "authorization" in reply.headers["access-control-allow-headers"]
    assert "access-control-allow-credentials" not in reply.headers
    for origin in (OTHER, f"{GAME}:8443", f"{GAME}.other.example", "http://game.example", "null"):
        reply = preflight(service, origin)
        assert (reply.is_success, ALLOWED in reply.headers) == (False, False)


def test_without_tokens_other_origins_and_hosts_still_cannot_write():
    service = client(GAME, base=(base := memory(SCHEMA, CASES)))
    delete = functools.partial(service.post, "/v1/delete", json={"key": CASES[0]})
    assert delete(headers={"origin": OTHER}).status_code == 403
    assert delete(headers={"origin": GAME, "host": "game.example"}).status_code == 403
    assert preflight(service, GAME, host="game.example").status_code == 403
    assert len(base) == 2
    assert delete(headers={"origin": GAME}).headers[ALLOWED] == GAME
    assert len(base) == 1


def test_an_allowed_page_still_needs_a_token_and_can_read_the_refusal():
    service = client("*", key=SECRET)
    for headers, status in (({}, 401), (bearer(), 200)):
        reply = service.post("/v1/retrieve", json=QUERY, headers=headers | {"origin": OTHER})
        assert (reply.status_code, reply.headers[ALLOWED]) == (status, "*")
        assert "cbr-warning" in reply.headers["access-control-expose-headers"]


def test_an_origin_may_be_written_as_in_the_address_bar():
    assert preflight(client("HTTPS://Game.example:443/"), GAME).headers[ALLOWED] == GAME


@pytest.mark.parametrize(
    ("origin", "told"),
    [
        ("*", "needs a JWT key"),
        ("null", "Serve the page over HTTP"),
        ("file:///game/index.html", "Serve the page over HTTP"),
        ("game.example", "not an origin"),
        (f"{GAME}/play", "not an origin"),
        ("https://*.example", "not an origin"),
        (f"{GAME}:99999", "not an origin"),
        (f"{GAME},{OTHER}", "not an origin"),
    ],
)
def test_an_unsafe_or_malformed_origin_stops_the_service_at_its_start(run, origin, told):
    with pytest.raises(cbr.InputError, match=told):
        client(origin)
    assert told in run("serve", BATTLES, "--allow-origin", origin, fails=True)


CALL = """async ([url, headers]) => {
    headers["content-type"] = "application/json";
    try {
        const reply = await fetch(url, {method: "POST", headers, body: '{"leave_out": true}'});
        return [reply.status, reply.headers.get("cbr-warning")];
    } catch (error) {
        return error.name;
    }
}"""


def test_a_browser_lets_the_allowed_page_alone_call_with_a_token_and_read_the_warning(
    browser, serve, file, tmp_path
):
    features = SCHEMA["features"] | {"name": {"type": "text", "measure": "fuzzy"}}
    with cbr.open(tmp_path / "base", SCHEMA | {"features": features}) as base:
        base.add(CASES)
    (site := tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as pages:
        threading.Thread(target=pages.serve_forever, args=(0.01,), daemon=True).start()
        game, other = (f"http://{x}:{pages.server_port}" for x in ("127.0.0.1", "localhost"))
        key = file(SECRET, "key")
        url = serve(tmp_path / "base", "--jwt-key", key, "--allow-origin", game).url + "/v1/to_onnx"
        page = browser.new_page()
        page.goto(game)
        (status, warning), (refused, _) = (page.evaluate(CALL, [url, x]) for x in (bearer(), {}))
        page.goto(other)
        blocked = page.evaluate(CALL, [url, bearer()])
        pages.shutdown()
    assert (status, refused, blocked) == (200, 401, "TypeError")
    assert "name" in warning  # The model leaves that feature out.
