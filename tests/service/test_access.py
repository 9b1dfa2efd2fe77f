import base64
import io
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi.testclient import TestClient

import cbr
from cbr.service import access, app
from tests.samples import BATTLES, PLAIN, memory
from tests.service.clients import CASES, SCHEMA, SECRET, A, bearer, client

WRITING = {"add", "retain", "outcomes", "delete", "drop", "schema/set", "flush"}
WRITING |= {"retain_episode", "load", "supersede", "reinstate", "purge", "compact"}
WRITING |= {"confirm", "record_audit", "feedback", "delete_outcome", "correct"}
OF_NO_PARTITION = {"schema/preview", "schema/infer", "schema/set", "flush", "compact"}


def bodies(tenant, decision="unknown"):
    """A good request for every route, about one tenant. A new route must be added here."""
    case, identity = {"tenant": tenant, "id": 1, "x": 1}, {"identity": {"tenant": tenant}}
    judged = {"judgments": {"1": {"2": 1}}}
    memory(PLAIN, case).save(saved := io.BytesIO())
    found = [
        ("retrieve", {"query": case}),
        ("retrieve_many", {"queries": [A | {"x": 1}, case]}),
        ("recommend", {"query": case}),
        ("recommend_many", {"queries": [A | {"x": 1}, case]}),
        ("next_question", {"query": {"tenant": tenant}}),
        ("curves", {"query": case}),
        ("novelty", {"query": case}),
        ("browse", identity | {"search": "move"}),
        ("retrieve", {"query": case, "schema": SCHEMA | {"ranking": {"k": 20}}}),
        ("what_if", {"query": case, "solution": "a1"}),
        ("compare", {"query": case, "key_a": case, "key_b": case | {"tenant": "a"}}),
        ("compare", {"query": A | {"x": 1}, "key_a": CASES[0], "key_b": case}),
        *((x, identity) for x in ("sample", "info", "export", "audit", "evaluate", "tune", "warm")),
        ("evaluate_retrieval", judged | {"constants": {"tenant": tenant}}),
        ("evaluate_retrieval", judged | {"queries": {"1": case}}),
        (
            "evaluate_retrieval",
            judged | {"queries": {"1": A | {"x": 1}}, "constants": {"tenant": tenant}},
        ),
        ("to_onnx", identity | {"metadata": True}),
        ("record_audit", identity),
        ("confirm", {"key": case}),
        ("correct", {"key": case, "changes": {"x": 2}}),
        ("get", {"key": case}),
        ("outcomes", {"key": case, "reward": 1, "event_id": "e"}),
        ("delete_outcome", {"key": case, "event_id": "e"}),
        ("feedback", {"key": {"tenant": tenant, "id": decision}, "reward": 1}),
        ("decisions", identity),
        ("monitor", identity),
        ("supersede", {"key": A | {"id": 2}, "by": case}),
        ("retain", {"record": case, "capacity": 1}),
        ("retain_episode", {"steps": [case | {"id": "step"}]}),
        ("save", identity),
        ("supersede", {"key": case}),
        ("reinstate", {"key": case}),
        ("purge", identity | {"where": {"x": 9}}),
        ("delete", {"key": case}),
        ("add", {"records": [case]}),
        ("drop", identity),
        ("load", {"file": base64.b64encode(saved.getvalue()).decode()}),
        ("schema/preview", {"k": 3}),
        ("schema/infer", {"records": [{"x": 1}]}),
        ("schema/set", {"schema": SCHEMA | {"name": "changed"}}),
        ("flush", {}),
        ("compact", {}),
    ]
    assert {route for route, _ in found} == app.OPERATIONS.keys()
    return found


def filled():
    more = [A | {"id": at, "x": at % 10, "move": f"a{at % 10 // 5}"} for at in range(2, 14)]
    return memory(SCHEMA, CASES + more)


def contents(base):
    return (
        base.schema,
        base.decisions(),
        base.cases(),
        [base.outcomes(case) for case in base.cases()],
    )


@pytest.mark.parametrize(
    "tenant", ["b", ["a", "b"], ["b"], {"any": True}, None, "A", [["b"]], {"any": 1}]
)
def test_no_route_reaches_past_the_pins(tenant):
    service = client(base := filled(), SECRET)
    base.warm()
    base.warm({"tenant": "b"})
    own, other = (base.recommend({"tenant": x, "x": 1}, log=True).key for x in "ab")
    for route, body in bodies(tenant, own["id"]):
        if route == "load":
            base.drop(A)
        if route not in OF_NO_PARTITION:
            response = service.post(f"/v1/{route}", json=body, headers=bearer())
            takes_the_pin = tenant == {"any": True} or (
                tenant is None and route not in ("drop", "purge")
            )
            if route == "save" and response.is_success:
                assert cbr.load(io.BytesIO(response.content)).count({"tenant": "b"}) == 0
            assert response.is_success == takes_the_pin, (route, response.text)
            assert "move-b" not in response.text
            assert '"tenant":"b"' not in response.text
    assert (base.cases({"tenant": "b"}), base.outcomes(CASES[1])) == (CASES[1:], [])
    assert [(x["key"], x["reward"]) for x in base.decisions({"tenant": "b"})] == [(other, None)]


OPEN = {"/health", "/metrics", "/openapi.json", "/"}
ROUTES = [
    route.path
    for route in app.create(memory(SCHEMA)).routes
    if route.path not in OPEN and not route.path.endswith((".js", ".css"))
]


@pytest.mark.parametrize("path", ROUTES)
def test_each_route_of_the_app_keeps_out_another_tenant_a_reader_and_a_stranger(path):
    service, name = client(base := filled(), SECRET), path.removeprefix("/v1/")
    before, method = contents(base), "GET" if name == "schema" else "POST"
    requests = [body for route, body in bodies("a") if route == name]
    if not requests and name == "schema":
        requests = [None]
    assert requests, f"add a request for {path} to `bodies`"
    for body in requests:
        stranger, reader, other = (
            service.request(method, path, json=body, headers=headers)
            for headers in ({}, bearer(A, "read"), bearer({"tenant": "b"}))
        )
        assert stranger.status_code == 401
        assert reader.status_code == (403 if name in WRITING else 200)
        harmless = name in ("schema", "schema/preview", "schema/infer", "flush")
        assert other.status_code == (200 if harmless else 403)
        assert "move-a" not in other.text
        assert contents(base) == before


def test_a_reader_may_use_just_the_routes_that_change_nothing():
    service, before = client(base := filled(), SECRET), contents(filled())
    for route, body in bodies("a"):
        response = service.post(f"/v1/{route}", json=body, headers=bearer({}, "read"))
        assert response.status_code == (403 if route in WRITING else 200), route
        assert contents(base) == before, route


def test_only_a_token_without_pins_may_store_a_schema():
    service, body = client(base := filled(), SECRET), {"schema": SCHEMA | {"name": "changed"}}
    assert service.post("/v1/schema/set", json=body, headers=bearer()).status_code == 403
    assert base.schema.name == ""
    service.post("/v1/schema/set", json=body, headers=bearer({})).raise_for_status()
    assert base.schema.name == "changed"


@pytest.mark.parametrize("identity", [{}, {"tenant": None}, A | {"id": 1}, A | {"id": None}])
def test_a_drop_that_does_not_name_just_a_partition_deletes_nothing(identity):
    service = client(base := memory(SCHEMA, CASES), SECRET)
    response = service.post("/v1/drop", json={"identity": identity}, headers=bearer())
    assert (response.status_code, len(base)) == (400, 2)


def test_every_pin_binds_and_any_becomes_all_the_pinned_values():
    cases = [{"tenant": t, "game": g, "id": 1, "x": 1} for t in "abc" for g in (1, 2)]
    service = client(memory(SCHEMA | {"identity": ["tenant", "game"]}, cases), SECRET)

    def sample(**identity):
        headers = bearer({"tenant": ["a", "c"], "game": 2})
        return service.post("/v1/sample", json={"identity": identity}, headers=headers)

    assert sample().json()["cases"] == sample(game=2.0).json()["cases"] == [cases[1], cases[5]]
    assert sample(tenant="a", game=1).status_code == 403


def test_a_token_for_another_audience_is_refused():
    verifier = access.Verifier.of(SECRET, audience="cbr")
    service = TestClient(app.create(memory(SCHEMA), verifier))
    found = [service.get("/v1/schema", headers=bearer(aud=x)) for x in ("cbr", "billing", None)]
    assert [response.status_code for response in found] == [200, 401, 401]
    assert 'its aud is "billing", and this service\'s audience is "cbr"' in found[1].json()["error"]
    assert service.get("/v1/schema", headers=bearer(aud=["billing", "cbr"])).is_success
    unset = client(memory(SCHEMA), SECRET).get("/v1/schema", headers=bearer(aud="cbr"))
    assert (unset.status_code, "--jwt-audience" in unset.json()["error"]) == (401, True)


@pytest.mark.parametrize(
    ("claim", "ahead", "said"),
    [("iat", 2, ""), ("nbf", 50, ""), ("iat", 600, "issuer's clock"), ("exp", -2, "expired")],
)
def test_an_issuers_clock_may_be_a_minute_ahead_and_no_token_outlives_its_exp(claim, ahead, said):
    headers = bearer(**{claim: time.time() + ahead})
    response = client(memory(SCHEMA), SECRET).get("/v1/schema", headers=headers)
    assert (response.status_code, said in response.text) == (401 if said else 200, True)


def test_a_short_secret_is_refused(run, file):
    assert "too short" in run("serve", BATTLES, "--jwt-key", file("x" * 31, "key"), fails=True)


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:81"},
        {"host": "other.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(headers):
    service = client(base := memory(SCHEMA, CASES))
    assert service.post("/v1/delete", json={"key": CASES[0]}, headers=headers).status_code == 403
    for path in ("/v1/schema", "/metrics", "/health", "/openapi.json", "/"):
        assert service.get(path, headers=headers).status_code == 403
    assert len(base) == 2


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (dict, 401),
        (lambda: bearer(exp=1), 401),
        (lambda: bearer(exp=None), 401),
        (lambda: bearer(key=None, algorithm="none"), 401),
        (lambda: bearer(key=SECRET.upper()), 401),
        (lambda: bearer(allows="read"), 403),
        (lambda: bearer(cbr=None), 403),
        (lambda: bearer({"tennant": "a"}), 403),
        (lambda: bearer({"tenant": None}), 403),
        (lambda: bearer({"tenant": []}), 403),
        (lambda: bearer({"tenant": ["a", "c"]}), 200),
        (lambda: bearer({}), 200),
    ],
)
def test_tokens(headers, status):
    service = client(memory(SCHEMA, CASES), SECRET)
    assert (
        service.post("/v1/delete", json={"key": CASES[0]}, headers=headers()).status_code == status
    )


def test_a_public_key_accepts_only_its_own_signatures():
    private = ec.generate_private_key(ec.SECP256R1())
    public = private.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    service = client(memory(SCHEMA), public.decode())
    assert service.get("/v1/schema", headers=bearer(key=private, algorithm="ES256")).is_success
    assert service.get("/v1/schema", headers=bearer()).status_code == 401


def test_another_address_needs_authentication(run):
    assert "needs authentication" in run("serve", BATTLES, "--host", "0.0.0.0", fails=True)


@pytest.mark.parametrize("route", ["recommend", "recommend_many"])
def test_logging_takes_the_right_to_write(route):
    service, query = client(base := filled(), SECRET), A | {"x": 1}
    body = {"log": True} | ({"query": query} if route == "recommend" else {"queries": [query]})
    refused = service.post(f"/v1/{route}", json=body, headers=bearer(A, "read"))
    assert (refused.status_code, base.decisions()) == (403, [])
    assert "log stores the decision" in refused.text
    service.post(f"/v1/{route}", json=body, headers=bearer(A)).raise_for_status()
    assert [x["query"] for x in base.decisions()] == [query]
