"""Who may reach which cases."""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

import attrs
import jwt

from cbr import Error, InputError, Schema
from cbr.frontend import check, key_text, printable, show, table, unknown, value_at
from cbr.service import signing_keys

SKEW_SECONDS = 60
_LATEST_EXPIRY = 10**11  # The year 5138 in seconds, and 1973 in milliseconds.
_CLAIM = table(
    {"access": Literal["read", "write"], "identity": dict[str, Any]}, ("access", "identity")
)
_CLAIMS = table({"cbr": _CLAIM}, ("cbr",))


class Refusal(Error):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@attrs.frozen
class Grant:
    """What a caller may do. `pins` has, by identity field, the only values that it may reach."""

    schema: Schema
    pins: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    writes: bool = True
    giver: str = "the token"
    """What set the pins, as an error names it."""

    def confine(self, given: Any, place: str) -> Any:
        """Keep a query, key or record within the pins. A field left out or "any" takes its pin."""
        if not self.pins:
            return given
        if not isinstance(given, dict | None):
            raise InputError(f"{place} is {show(given)}, not a mapping of fields to values.")
        fields = dict(given or {})
        for name, allowed in self.pins.items():
            value = value_at(fields, name)
            if value is None or value == {"any": True}:
                fields[name] = allowed[0] if len(allowed) == 1 else list(allowed)
                continue
            for each in value if isinstance(value, list) else [value]:
                if key_text(each, f"{place}: {name}") not in allowed:
                    raise Refusal(
                        403, f"{place}: {name} is {show(value)}, which {self.giver} does not allow."
                    )
        return fields

    def need_writes(self, why: str) -> None:
        if not self.writes:
            raise Refusal(403, f"{self.giver.capitalize()} allows reading, and {why}.")

    def need_no_pins(self) -> None:
        if self.pins:
            raise Refusal(403, "The token is pinned to some partitions, and this changes them all.")


def pins_of(schema: Schema, identity: Mapping[str, Any], place: str) -> dict[str, tuple[str, ...]]:
    """Pins from identity values, or lists of them. `place` precedes a field's name in an error."""
    pins = {}
    for name, allowed in identity.items():
        if name not in schema.identity:  # A misspelt pin would pin nothing.
            raise unknown("identity field", name, schema.identity)
        listed = allowed if isinstance(allowed, list) else [allowed]
        pins[name] = tuple(key_text(each, f"{place}{name}") for each in listed)
    return pins


def _grant_of(schema: Schema, claims: Mapping[str, Any]) -> Grant:
    given = {"cbr": claims["cbr"]} if "cbr" in claims else {}
    claim = check(given, _CLAIMS, "token")["cbr"]
    pins = pins_of(schema, claim["identity"], "token.cbr.identity.")
    return Grant(schema, pins, claim["access"] == "write")


@attrs.frozen
class Verifier:
    """Checks tokens as RFC 8725 asks."""

    keys: signing_keys.Keys
    audience: str | None = None
    issuer: str | None = None
    admit: Callable[[str, Mapping[str, Any], Grant], None] | None = None
    """May still refuse a valid token. It is given the token, its claims and its grant."""

    @classmethod
    def of(cls, text: str, audience: str | None = None, issuer: str | None = None) -> "Verifier":
        return cls(signing_keys.read(text), audience or None, issuer or None)

    def _decoded(self, token: str, keys: list[signing_keys.Key]) -> dict[str, Any]:
        options: Any = {"require": ["exp"], "verify_aud": False}
        algorithm = jwt.get_unverified_header(token).get("alg")
        for key in keys:
            if algorithm not in key.algorithms:
                continue
            with contextlib.suppress(jwt.InvalidSignatureError):  # Another key may be the one.
                return jwt.decode(
                    token,
                    key.material,
                    key.algorithms,
                    options,
                    issuer=self.issuer,
                    leeway=SKEW_SECONDS,
                )
        raise jwt.InvalidSignatureError("none of the service's keys has signed it")

    async def _claims(self, token: str) -> dict[str, Any]:
        try:
            claims = self._decoded(token, await self.keys.for_token(token))
        except jwt.ImmatureSignatureError:
            cause = (
                f"its iat or nbf is over {SKEW_SECONDS} seconds ahead of the service's clock. "
                "Check the issuer's clock, and that it counts in seconds"
            )
        except jwt.InvalidIssuerError:
            cause = f"its iss is not this service's issuer, {show(self.issuer)}"
        except jwt.PyJWTError as error:
            cause = printable(str(error)[:200])
        else:
            if not (cause := self._fault(claims)):
                return claims
        raise Refusal(401, f"The token was refused: {cause}.")

    def _fault(self, claims: Mapping[str, Any]) -> str:
        """Why a correctly signed token is refused, or "" if it is not."""
        if int(claims["exp"]) <= time.time():  # The leeway must not lengthen a token's life.
            return "Signature has expired"
        if int(claims["exp"]) > _LATEST_EXPIRY:
            return "its exp is thousands of years away. Give it in seconds, not milliseconds"
        if "iss" in claims and not self.issuer:
            return (
                f"its iss is {show(claims['iss'])}, and the service has no issuer. Start it with "
                "--jwt-issuer, or issue tokens without iss"
            )
        audience = claims.get("aud") or []
        if audience and not self.audience:
            return (
                f"its aud is {show(audience)}, and the service has no audience. Start it with "
                "--jwt-audience, or issue tokens without aud"
            )
        if not self.audience or self.audience in (
            audience if isinstance(audience, list) else [audience]
        ):
            return ""
        described = f"its aud is {show(audience)}" if audience else "it has no aud"
        return f"{described}, and this service's audience is {show(self.audience)}"

    async def grant(self, schema: Schema, authorization: str) -> Grant:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(401, "This service needs a token. Send Authorization: Bearer TOKEN.")
        claims = await self._claims(token.strip())
        try:
            grant = _grant_of(schema, claims)
        except InputError as error:
            raise Refusal(403, f"The token grants nothing here. {error}") from None
        if self.admit:
            self.admit(token.strip(), claims, grant)
        return grant


def _is_local(host: str) -> bool:
    try:
        return signing_keys.is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def need_own_site(headers: Mapping[str, str], allowed: Collection[str]) -> None:
    """Without tokens, keep out other sites' pages, also those whose name was pointed here."""
    host = headers.get("host", "localhost")
    if not _is_local(host):
        raise Refusal(
            403, f"The host is {show(host)}. Without a JWT key, use 127.0.0.1 or localhost."
        )
    own_origin = f"http://{host}"
    origin = headers.get("origin", own_origin)
    if origin != own_origin and origin not in allowed:
        raise Refusal(
            403,
            f"A page from another site may not use this service. If {show(origin)} is yours, "
            "give it to --allow-origin.",
        )
