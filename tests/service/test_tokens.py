"""A key is used as what it is, or refused. Key sets are served from this process, on loopback."""

import base64
import datetime as dt
import http.server
import json
import secrets
import threading
import time

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from fastapi.testclient import TestClient

import cbr
from cbr.service import access, app
from tests.samples import BATTLES, memory
from tests.service.clients import SCHEMA, SECRET, bearer, client

RSA, WEAK = (rsa.generate_private_key(65537, size) for size in (2048, 1024))
CURVED, EDWARDS = ec.generate_private_key(ec.SECP256R1()), ed25519.Ed25519PrivateKey.generate()
SIGNERS = {"RS256": RSA, "ES256": CURVED, "EdDSA": EDWARDS}


def public(key, encoding="PEM", format="SubjectPublicKeyInfo"):
    return key.public_key().public_bytes(
        getattr(serialization.Encoding, encoding), getattr(serialization.PublicFormat, format)
    )


def jwk(algorithm, key=None, **more):
    key = (key or SIGNERS[algorithm]).public_key()
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | more


def status(service, headers):
    return service.get("/v1/schema", headers=headers).status_code


def signed(algorithm, **claims):
    return bearer(key=SIGNERS[algorithm], algorithm=algorithm, **claims)


def certificate(key):
    name, now = x509.Name.from_rfc4514_string("CN=issuer"), dt.datetime.now(dt.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + dt.timedelta(1))
    return builder.sign(key, hashes.SHA256())


WRONG_FORMS = {
    "der": lambda key: public(key, "DER"),
    "base64": lambda key: base64.b64encode(public(key, "DER")),
    "wrapped base64": lambda key: base64.encodebytes(public(key, "DER")),
    "quoted base64url": lambda key: (
        b'"%s"' % base64.urlsafe_b64encode(public(key, "DER")).strip(b"=")
    ),
    "hex": lambda key: public(key, "DER").hex().encode(),
    "base64 of pem": lambda key: base64.b64encode(public(key)),
    "utf-16": lambda key: public(key).decode().encode("utf-16"),
    "utf-16 without a mark": lambda key: public(key).decode().encode("utf-16-le"),
    "no first line": lambda key: public(key).partition(b"\n")[2],
    "no last line": lambda key: public(key).rpartition(b"-----END")[0],
    "ssh": lambda key: public(key, "OpenSSH", "OpenSSH"),
    "ssh without its name": lambda key: public(key, "OpenSSH", "OpenSSH").split()[1],
    "private": lambda key: key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ),
}


@pytest.mark.parametrize("algorithm", SIGNERS)
@pytest.mark.parametrize("form", WRONG_FORMS)
def test_a_key_in_another_form_is_refused_at_the_start(run, file, form, algorithm):
    path = file(WRONG_FORMS[form](SIGNERS[algorithm]), "key")
    assert "The JWT key" in run("serve", BATTLES, "--jwt-key", path, "--port", "-1", fails=True)


@pytest.mark.parametrize(
    "text",
    [
        "/etc/secrets/issuer/a-long-name-for-a-public-key.pem",
        "login.example.invalid/realms/game/.well-known/jwks.json",
        '"https://login.example.invalid/realms/game/protocol/certs"',
        "http://login.example.invalid/realms/game/protocol/certs",
        json.dumps([jwk("RS256")]),
        json.dumps({"kty": "oct", "k": "a" * 43}),
        base64.b64encode(certificate(RSA).public_bytes(serialization.Encoding.DER)).decode(),
        base64.b64encode(public(RSA, "DER", "PKCS1")).decode(),
        public(WEAK).decode(),
        (public(RSA) + public(WEAK)).decode(),
        json.dumps(jwk("RS256", WEAK)),
        json.dumps(jwk("RS256") | {"alg": "none"}),
        "login.example.invalid/common/discovery/v2.0/keys",
        "/run/secrets/production_jwt_public_key",
        "$(cat /run/secrets/jwt_public_key_prod)",
        jwk("RS256")["n"],
        public(CURVED, "X962", "UncompressedPoint").hex(),
    ],
    ids=range(17),
)
def test_nor_does_a_name_an_address_or_a_weak_key_pass(text):
    with pytest.raises(cbr.InputError, match="The JWT key"):
        access.Verifier.of(text)


def base64_secret(size):
    return base64.b64encode(secrets.token_bytes(size)).decode()


def test_secrets_as_people_make_them_are_taken():
    for make in (secrets.token_hex, secrets.token_urlsafe, base64_secret):
        assert all(access.Verifier.of(make(32)) for _ in range(300))
    assert status(client(memory(SCHEMA), "é" * 32), bearer(key="é" * 32)) == 200


@pytest.mark.parametrize(
    "text",
    [
        b"\r\n".join(map(public, SIGNERS.values())).decode(),
        b"".join(map(public, SIGNERS.values())).decode().replace("\n", "\\n"),
        (certificate(RSA).public_bytes(serialization.Encoding.PEM)).decode()
        + (public(CURVED) + public(EDWARDS)).decode(),
        json.dumps({"keys": [jwk(algorithm) for algorithm in SIGNERS]}),
    ],
    ids=["pem", "one line", "certificate", "key set"],
)
def test_each_of_several_keys_is_accepted_and_no_other(text):
    service = client(memory(SCHEMA), text)
    assert [status(service, signed(algorithm)) for algorithm in SIGNERS] == [200] * 3
    other = ec.generate_private_key(ec.SECP256R1())
    assert status(service, bearer(key=other, algorithm="ES256")) == status(service, bearer()) == 401


def test_the_second_of_two_like_keys_is_tried_too():
    other = ec.generate_private_key(ec.SECP256R1())
    service = client(memory(SCHEMA), (public(other) + public(CURVED)).decode())
    assert status(service, signed("ES256")) == 200


def test_an_issuer_must_be_the_one_that_is_expected():
    verifier = access.Verifier.of(SECRET, issuer="https://id.example")
    service = TestClient(app.create(memory(SCHEMA), verifier))
    issuers = ("https://id.example", "https://id.exampl", "other", None)
    assert [status(service, bearer(iss=x)) for x in issuers] == [200, 401, 401, 401]
    unset = client(memory(SCHEMA), SECRET).get("/v1/schema", headers=bearer(iss="any"))
    assert (unset.status_code, "--jwt-issuer" in unset.text) == (401, True)


@pytest.mark.parametrize(
    "exp", [1000 * (time.time() - 60), 1e300, float("inf"), "soon", [1]], ids=range(5)
)
def test_an_expiry_that_never_comes_is_refused(exp):
    assert status(client(memory(SCHEMA), SECRET), bearer(exp=exp)) == 401


@pytest.fixture
def issuer(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked += 1
            self.send_response(200 if server.keys else 500)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": server.keys}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.asked = [jwk("RS256", kid="old")], 0
        server.url = f"http://127.0.0.1:{server.server_port}/.well-known/jwks.json"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def named(kid, algorithm, key=None):
    claims = {"exp": time.time() + 60, "cbr": {"identity": {}, "access": "write"}}
    token = jwt.encode(claims, key or SIGNERS[algorithm], algorithm, {"kid": kid})
    return {"authorization": f"Bearer {token}"}


def test_an_address_is_read_as_a_key_set_and_follows_its_rotation(issuer, monkeypatch):
    service, clock = client(memory(SCHEMA), issuer.url), time.monotonic
    assert status(service, named("old", "RS256")) == 200
    forged = [named("old", "HS256", issuer.url), bearer(key=issuer.url), named("new", "ES256")]
    assert ([status(service, each) for each in forged], issuer.asked) == ([401] * 3, 1)

    issuer.keys = [jwk("ES256", kid="new")]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 60)
    assert [status(service, named(*x)) for x in (("new", "ES256"), ("old", "RS256"))] == [200, 401]

    issuer.keys = []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 600)
    assert status(service, named("new", "ES256")) == 503


def test_a_key_set_that_cannot_be_used_stops_the_start(issuer, run):
    for issuer.keys in (
        [],
        [jwk("RS256", WEAK, kid="a")],
        [{"kty": "oct", "k": "a" * 43, "kid": "a"}],
    ):
        said = run("serve", BATTLES, "--jwt-key", issuer.url, "--port", "-1", fails=True)
        assert "The JWT key" in said
