"""A file's columns as a schema knows them."""

from collections.abc import Mapping

from cbr.files.column_types import Want
from cbr.schema.features import TYPES
from cbr.schema.model import Schema
from cbr.schema.profile import ID_NAME

_WANTS = {"number": Want.NUMBERS, "date": Want.DATES, "truth": Want.TRUTHS}


class Expectation:
    """What each field should hold. Without a schema, only some fields' roles are known."""

    def __init__(self, wants: Mapping[str, Want], otherwise: Want = Want.UNKNOWN) -> None:
        self.wants, self._otherwise = wants, otherwise

    @classmethod
    def of(cls, schema: Schema) -> "Expectation":
        solution = {"categorical": Want.EXACT, "plan": Want.EXACT, "numeric": Want.NUMBERS}
        wants = dict.fromkeys((*sorted(schema.holders), *schema.ignore), Want.UNSCORED)
        wants |= dict.fromkeys((schema.id, *schema.identity, *schema.search.names), Want.EXACT)
        wants |= dict.fromkeys(schema.reuse.get("distinct", ()), Want.EXACT)
        wants |= dict.fromkeys(
            schema.solution_fields, solution.get(schema.reuse.get("type", ""), Want.UNKNOWN)
        )
        roles = {
            schema.outcome: Want.REWARDS,
            schema.salience: Want.REWARDS,
            schema.time: Want.TIMES,
        }
        wants |= {name: want for name, want in roles.items() if name}
        for name, feature in schema.features.items():
            wants[name] = _WANTS.get(TYPES[feature.type].holds, Want.EXACT)
        return cls(wants, Want.UNSCORED)

    def want(self, name: str) -> Want:
        return self.wants.get(name, Want.EXACT if ID_NAME.search(name) else self._otherwise)
