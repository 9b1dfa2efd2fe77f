"""What a base says of itself: its format, its schema and its encoders."""

import json
from collections.abc import Mapping
from typing import Any

import attrs

from cbr.core.backend import CROSS_ENCODER
from cbr.errors import InputError, Unavailable, show
from cbr.schema.schema import Schema

FORMAT = 5
TOKENISATION = 2
"""How texts are split into keywords. `upgrading.py` renews those of a base with another."""


def _upgraded(keys: dict[str, Any]) -> dict[str, Any]:
    """Format 1 may hold a taxonomy that is one bare name. As a list of one it scores the same."""
    for entry in keys.get("features", {}).values():
        if not isinstance(entry.get("taxonomy", []), list | dict):
            entry["taxonomy"] = [entry["taxonomy"]]
    return keys


@attrs.frozen
class Header:
    schema: Schema
    dimension: int | None = None
    fingerprints: Mapping[str, str] = attrs.field(factory=dict)
    """By leg, what told the encoder apart when it first wrote."""
    format: int = FORMAT
    tokenisation: int = TOKENISATION

    def dumps(self) -> str:
        fields = {"dimension": self.dimension, "fingerprints": self.fingerprints}
        fields |= {"tokenisation": self.tokenisation}
        keys = self.schema.to_dict()
        return json.dumps({"format": self.format, "schema": keys, **fields}, indent=1)

    @classmethod
    def loads(cls, text: str, name: str) -> "Header":
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise Unavailable(
                    f"The case base at {name} has format {fields['format']}, and this release "
                    f"reads up to format {FORMAT}. Upgrade cbr-engine. If no newer release wrote "
                    "it, the base is damaged."
                )
            schema = Schema.load(_upgraded(dict(fields["schema"])))
            encoding = fields["dimension"], dict(fields["fingerprints"])
            return cls(schema, *encoding, fields["format"], fields.get("tokenisation", 1))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable(
                f"The case base at {name} is damaged: its header cannot be read ({error}). "
                "Restore it from a backup."
            ) from None

    def admit(self, schema: Schema) -> None:
        """Refuse a schema under which stored points would be filed or encoded differently."""
        stored = self.schema
        pairs = {"identity": (stored.identity, schema.identity), "id": (stored.id, schema.id)}
        sides = [each.to_dict().get("search", {}) for each in (stored, schema)]
        if attrs.evolve(stored.search, cross_encoder=schema.search.cross_encoder) != schema.search:
            names = sorted((sides[0].keys() | sides[1].keys()) - {CROSS_ENCODER})
            pairs |= {f"search.{name}": (sides[0].get(name), sides[1].get(name)) for name in names}
        for name, (old, new) in pairs.items():
            if old != new:
                raise InputError(
                    f"{name} is {show(new)} in this schema, and {show(old)} in the base. Use the "
                    "base's, or copy the cases to a new base with `cbr migrate`."
                )
