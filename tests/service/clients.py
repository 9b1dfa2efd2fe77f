"""A service in this process, and tokens for it."""

import time

import jwt
from fastapi.testclient import TestClient

from cbr.service import access, app
from tests.samples import TENANTS

SECRET = "a secret of thirty-two bytes or more"
SCHEMA = TENANTS | {"solution": "move", "outcome": "won"}
CASES = [{"tenant": tenant, "id": 1, "x": 1, "move": f"move-{tenant}"} for tenant in "ab"]
A = {"tenant": "a"}


def client(base, key=None, body=10_000):
    return TestClient(app.create(base, key and access.Verifier.of(key), body), "http://127.0.0.1")


def bearer(identity=A, allows="write", key=SECRET, algorithm="HS256", **claims):
    claims = {"exp": time.time() + 60, "cbr": {"identity": identity, "access": allows}} | claims
    token = jwt.encode({name: x for name, x in claims.items() if x}, key, algorithm)
    return {"authorization": f"Bearer {token}"}
