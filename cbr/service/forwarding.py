"""What Qdrant is shown of a caller under `--forward-token`.

Qdrant reads a token that its API key signed with HS256. The top-level claim `access` holds its
rights, and a token without that claim has all of them.
"""

import contextvars
import json
import time
from collections.abc import Mapping
from typing import Any

import attrs
import jwt

from cbr.service.access import Grant, Refusal

_LIFE_SECONDS = 3600  # Longer than one request's writes go on.
_callers_token: contextvars.ContextVar[str] = contextvars.ContextVar("token", default="")


@attrs.frozen
class Forwarder:
    collection: str
    api_key: str = attrs.field(repr=False)

    def token(self) -> str:
        """The caller's token. Outside a request, as when the base is opened, the API key."""
        return _callers_token.get() or self.api_key

    def admit(self, token: str, claims: Mapping[str, Any], grant: Grant) -> None:
        """Act for this caller in the rest of the request, with no more rights than the grant."""
        rights = [{"collection": self.collection, "access": "rw" if grant.writes else "r"}]
        if not self._qdrant_accepts(token):
            narrow = {"exp": int(time.time()) + _LIFE_SECONDS, "access": rights}
            token = jwt.encode(narrow, self.api_key, "HS256")
        elif not _within(claims.get("access"), self.collection, grant):
            raise Refusal(
                403,
                "Qdrant would allow this token more than its cbr claim does; without a top-level "
                f'claim "access", everything. Issue one with "access": {json.dumps(rights)}, or '
                "sign tokens with a secret other than Qdrant's API key.",
            )
        elif type(claims["exp"]) is not int:
            raise Refusal(403, "Qdrant needs the token's exp to be a whole number of seconds.")
        _callers_token.set(token)

    def _qdrant_accepts(self, token: str) -> bool:
        try:
            jwt.PyJWS().decode(token, self.api_key, ["HS256"])
        except jwt.PyJWTError:
            return False
        return True


def _within(rights: object, collection: str, grant: Grant) -> bool:
    """Whether Qdrant's rights stop at the grant. Only a token without pins may span collections."""
    if not isinstance(rights, list):
        return not grant.pins and rights in (("r", "m") if grant.writes else ("r",))
    return all(
        isinstance(each, dict)
        and (not grant.pins or each.get("collection") == collection)
        and (grant.writes or each.get("access") == "r")
        for each in rights
    )
