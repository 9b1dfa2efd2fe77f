"""The keys that tokens are checked with: a secret, public keys, or a key set at an address.

A public key that passed for a secret would let anyone sign. So whatever looks like a key, a path or
an address is used as that, or refused.
"""

import asyncio
import base64
import contextlib
import ipaddress
import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import attrs
import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from cbr import InputError, Unavailable
from cbr.frontend import printable

_SHORTEST_SECRET = 32  # RFC 7518, section 3.2.
_SMALLEST_RSA = 2048  # Section 3.3.
_FETCH_SECONDS = 5
_CURVES = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512", "secp256k1": "ES256K"}
_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----.*?-----END \1-----", re.S)
_FORMS = "Give PEM in UTF-8, a JSON Web Key Set, or the https:// address of one."
# In the order: an address; a file; OpenSSH's and RFC 4716's forms; JSON; XML; Base64 of DER.
_NO_SECRET = re.compile(
    r"(?i:^\W*[a-z]+://|\.well-known/|\.(pem|pub|key|crt|cer|der|jwks?|json|txt)\W*$|/jwks\W*$)"
    r"|\b(ssh|ecdsa)-\S+ +AAAA|^AAAA[BCE][23]|(BEGIN|END) [A-Z0-9 ]*(KEY|CERTIFICATE)"
    r"|\bkty\b|<RSAKeyValue|^\W*(MI[IG][A-Za-z0-9+/_-]{2}[A-Za-z0-9+/_\s-]{150}|MFkwE|MHYwE|MCowB)"
)
# A path, an address, or a shell variable that was not expanded. A secret in Base64 never has "/"
# together with ".", "-" or "_".
_PATH_OR_VARIABLE = re.compile(
    r"(?=.*/)(?=.*[._-])[\w./:~-]+|/(run|etc|var|opt|mnt|home)/.*|\$[({].*[)}]|\$\w+"
)
_KEY_FAULTS = (ValueError, TypeError, UnsupportedAlgorithm)
_SET_FAULTS = (ValueError, NotImplementedError, jwt.PyJWTError)


class Key(NamedTuple):
    material: Any
    algorithms: list[str]
    """Chosen by the key and never by the token, or a public key could pass for a secret."""


class Keys(Protocol):
    async def for_token(self, token: str) -> list[Key]:
        """The keys that may have signed the token."""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _public(material: object) -> Key:
    if isinstance(material, rsa.RSAPublicKey):
        if material.key_size < _SMALLEST_RSA:
            raise InputError(
                f"The JWT key is RSA of {material.key_size:,} bits, which is too weak. Use one of "
                f"{_SMALLEST_RSA:,} bits or more."
            )
        return Key(material, [f"{kind}S{size}" for kind in "RP" for size in (256, 384, 512)])
    if isinstance(material, ec.EllipticCurvePublicKey) and material.curve.name in _CURVES:
        return Key(material, [_CURVES[material.curve.name]])
    if isinstance(material, ed25519.Ed25519PublicKey | ed448.Ed448PublicKey):
        return Key(material, ["EdDSA"])
    raise InputError("The JWT key is not a public key for RSA, ECDSA or EdDSA. Give only those.")


def _of_jwk(jwk: jwt.PyJWK) -> Key:
    """It signs with one algorithm: the one that it names, or the usual one for its kind."""
    key = _public(jwk.key)
    return key._replace(algorithms=[x for x in key.algorithms if x == jwk.algorithm_name])


@attrs.frozen
class _Listed:
    keys: list[Key] = attrs.field(repr=False)

    async def for_token(self, token: str) -> list[Key]:
        return self.keys


class _Published:
    """PyJWT keeps the set for five minutes, and asks sooner for a key that it has not seen."""

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address)
        except ValueError:
            raise InputError(f"The JWT key is not a well-formed address. {_FORMS}") from None
        if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
            raise InputError("The JWT key set's address must be https://, but for this machine.")
        self._client = jwt.PyJWKClient(address, timeout=_FETCH_SECONDS)
        try:
            jwks = self._client.get_signing_keys()
        except (*_SET_FAULTS, OSError) as error:
            cause = printable(str(error)[:200].rstrip("."))
            raise Unavailable(f"The JWT key set cannot be read: {cause}.") from None
        for jwk in jwks:
            _of_jwk(jwk)

    async def for_token(self, token: str) -> list[Key]:
        try:
            return [_of_jwk(await asyncio.to_thread(self._client.get_signing_key_from_jwt, token))]
        except InputError as error:
            raise jwt.InvalidKeyError(str(error).partition(". ")[0]) from None
        except (jwt.PyJWKClientConnectionError, ValueError, NotImplementedError, OSError):
            raise Unavailable("The key set that tokens are checked with cannot be read.") from None


def _from_pem(text: str) -> Iterator[Key]:
    blocks = list(_PEM.finditer(text))
    if len(blocks) != text.count("-----BEGIN"):
        raise InputError('The JWT key has a "BEGIN" line without its "END". Copy it whole.')
    for block in blocks:
        pem = re.sub(r"(\\r)?\\n", "\n", block[0]).encode()  # As a one-line variable holds it.
        try:
            if block[1] == "CERTIFICATE":
                material: object = x509.load_pem_x509_certificate(pem).public_key()
            else:
                material = serialization.load_pem_public_key(pem)
        except _KEY_FAULTS:
            raise InputError(
                'The JWT key is not a public key that starts "BEGIN PUBLIC KEY", nor a certificate.'
            ) from None
        yield _public(material)


def _from_json(text: str) -> list[Key]:
    try:
        given = json.loads(text)
        jwks = jwt.PyJWKSet(given.get("keys", [given])).keys
    except _SET_FAULTS:
        raise InputError("The JWT key is not a JSON Web Key, nor a set of them.") from None
    if keys := [_of_jwk(jwk) for jwk in jwks if jwk.public_key_use in ("sig", None)]:
        return keys
    raise InputError("The JWT key set has no key for signatures.")


def _is_raw_key(data: bytes) -> bool:
    """An RSA modulus, which has no small factor, or a point on one of the curves."""
    if 8 * len(data) in (2048, 3072, 4096) and data[0] > 127:
        return math.gcd(int.from_bytes(data), math.factorial(10_000)) == 1
    if data[:1] != b"\4":  # An uncompressed point starts so.
        return False
    for curve in (ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1(), ec.SECP256K1()):
        with contextlib.suppress(*_KEY_FAULTS):
            ec.EllipticCurvePublicKey.from_encoded_point(curve, data)
            return True
    return False


def _holds_a_key(text: str) -> bool:
    """Whether the text is a key in Base64 or hexadecimal: as DER, PEM, JSON or raw bytes."""
    bare = re.sub(r"[\s\"':]|\\n", "", text)
    for decode in (lambda x: base64.urlsafe_b64decode(x + "=="), bytes.fromhex):
        with contextlib.suppress(*_KEY_FAULTS):
            data = decode(bare)
            if b"-----BEGIN" in data or b'"kty"' in data or _is_raw_key(data):
                return True
            serialization.load_der_public_key(data)
            return True
    return False


def _secret(text: str) -> Key:
    if "\ufffd" in text or not "".join(text.split()).isprintable():
        raise InputError(f"The JWT key is not text in UTF-8, as DER and UTF-16 are not. {_FORMS}")
    named = _PATH_OR_VARIABLE.fullmatch(text) or os.path.exists(text)  # noqa: PTH110
    if named or _NO_SECRET.search(text) or _holds_a_key(text):
        raise InputError(
            "The JWT key looks like a key, a file's name or an address, and so is no secret. "
            f"{_FORMS} A file goes after --jwt-key."
        )
    if len(text.encode()) < _SHORTEST_SECRET:
        raise InputError(f"The JWT secret is too short. Give {_SHORTEST_SECRET} bytes or more.")
    return Key(text.encode(), ["HS256", "HS384", "HS512"])


def read(given: str) -> Keys:
    """The keys in the text of a file or of an environment variable."""
    text = given.strip()
    if text.lower().startswith(("https://", "http://")):
        return _Published(text)
    if text.startswith("{"):
        return _Listed(_from_json(text))
    return _Listed(list(_from_pem(text)) if "-----BEGIN" in text else [_secret(text)])
