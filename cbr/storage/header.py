"""A base's header: its format, its schema and its encoders."""

import json
from collections.abc import Mapping
from typing import Any

import attrs

from cbr.core.backend import CROSS_ENCODER
from cbr.errors import InputError, Unavailable, show
from cbr.schema.schema import Schema

FORMAT = 6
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
    """By leg, the fingerprint of the encoder that first wrote its vectors."""
    format: int = FORMAT
    tokenisation: int = TOKENISATION

    def dumps(self) -> str:
        fields = {
            "format": self.format,
            "schema": self.schema.to_dict(),
            "dimension": self.dimension,
            "fingerprints": self.fingerprints,
            "tokenisation": self.tokenisation,
        }
        return json.dumps(fields, indent=1)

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
            return cls(
                schema=Schema.load(_upgraded(dict(fields["schema"]))),
                dimension=fields["dimension"],
                fingerprints=dict(fields["fingerprints"]),
                format=fields["format"],
                tokenisation=fields.get("tokenisation", 1),
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable(
                f"The case base at {name} is damaged: its header cannot be read ({error}). "
                "Restore it from a backup."
            ) from None

    def admit(self, schema: Schema) -> None:
        """Refuse a schema under which stored points would be filed or encoded differently."""
        stored = self.schema
        pairs = {"identity": (stored.identity, schema.identity), "id": (stored.id, schema.id)}
        old_search = stored.to_dict().get("search", {})
        new_search = schema.to_dict().get("search", {})
        if attrs.evolve(stored.search, cross_encoder=schema.search.cross_encoder) != schema.search:
            for name in sorted((old_search.keys() | new_search.keys()) - {CROSS_ENCODER}):
                pairs[f"search.{name}"] = old_search.get(name), new_search.get(name)
        for name, (old, new) in pairs.items():
            if old != new:
                raise InputError(
                    f"{name} is {show(new)} in this schema, and {show(old)} in the base. Use the "
                    "base's, or copy the cases to a new base with `cbr migrate`."
                )
