"""Who may reach which cases."""

import ipaddress
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import attrs
import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from cbr import values
from cbr.errors import Error, InputError, show
from cbr.schema import rules
from cbr.schema.model import Schema
from cbr.storage import keys

_SHORTEST_SECRET = 32  # RFC 7518, section 3.2.
_VALUE = rules.parsed(values.key)
_CLAIM = rules.table(
    {
        "access": rules.choice("read", "write"),
        "identity": rules.named(rules.either(list, rules.many(_VALUE), _VALUE)),
    },
    required=("access", "identity"),
)


class Refusal(Error):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@attrs.frozen
class Grant:
    schema: Schema
    pins: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    writes: bool = True

    def confine(self, given: Any, place: str) -> Any:
        """A query, key or record within the pins. A field left out, or "any", takes its pin."""
        if not self.pins:
            return given
        fields = dict(keys.mapping({} if given is None else given, place))
        for name, allowed in self.pins.items():
            value = fields.get(name)
            if value is None or value == {"any": True}:
                fields[name] = allowed[0] if len(allowed) == 1 else list(allowed)
            elif any(
                _VALUE.read(x, f"{place}: {name}") not in allowed
                for x in (value if isinstance(value, list) else [value])
            ):
                raise Refusal(
                    403, f"{place}: {name} is {show(value)}, which the token does not allow."
                )
        return fields


@attrs.frozen
class Verifier:
    key: Any = attrs.field(repr=False)
    algorithms: list[str]
    """Chosen by the key and never by the token, or a public key could pass for a secret."""
    audience: str | None = None
    admit: Callable[[str, Mapping[str, Any], Grant], None] | None = None
    """Has the last word on a valid token, given the token, its claims and its grant."""

    @classmethod
    def of(cls, text: str, audience: str | None = None) -> "Verifier":
        key = text.strip().encode()
        if b"-----BEGIN" not in key and not key.startswith((b"ssh-", b"ecdsa-", b"{")):
            if len(key) < _SHORTEST_SECRET:
                raise InputError(
                    f"The JWT secret is too short. Give {_SHORTEST_SECRET} bytes or more."
                )
            return cls(key, ["HS256", "HS384", "HS512"], audience)
        try:
            public = serialization.load_pem_public_key(key)
        except (ValueError, UnsupportedAlgorithm):
            raise InputError(
                'The JWT key is not a public key that starts "BEGIN PUBLIC KEY".'
            ) from None
        if isinstance(public, rsa.RSAPublicKey):
            return cls(
                public, [f"{kind}S{size}" for kind in "RP" for size in (256, 384, 512)], audience
            )
        curved = isinstance(public, ec.EllipticCurvePublicKey)
        return cls(public, ["ES256", "ES384", "ES512"] if curved else ["EdDSA"], audience)

    def grant(self, schema: Schema, authorization: str) -> Grant:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(401, "This service needs a token. Send Authorization: Bearer TOKEN.")
        try:
            claims = jwt.decode(
                token.strip(),
                self.key,
                self.algorithms,
                {"require": ["exp"]},
                audience=self.audience,
            )
        except jwt.PyJWTError as error:
            raise Refusal(401, f"The token was refused: {error}.") from None
        try:
            claim = rules.table({"cbr": _CLAIM}, ("cbr",)).read(
                {"cbr": claims.get("cbr")}, "token"
            )["cbr"]
            keys.named_scope(
                schema, claim["identity"], complete=False
            )  # A misspelt pin pins nothing.
        except InputError as error:
            raise Refusal(403, f"The token grants nothing here. {error}") from None
        pins = {name: x if isinstance(x, tuple) else (x,) for name, x in claim["identity"].items()}
        grant = Grant(schema, pins, claim["access"] == "write")
        if self.admit:
            self.admit(token.strip(), claims, grant)
        return grant


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def need_own_site(headers: Mapping[str, str]) -> None:
    """Without tokens, keep out other sites' pages, also those whose name was pointed here."""
    host = headers.get("host", "localhost")
    if not _is_local(host):
        raise Refusal(
            403, f"The host is {show(host)}. Without a JWT key, use 127.0.0.1 or localhost."
        )
    if headers.get("origin", own := f"http://{host}") != own:
        raise Refusal(403, "A page from another site may not use this service.")
