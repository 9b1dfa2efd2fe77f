"""A file's columns as a schema knows them."""

import re
from collections.abc import Iterable, Mapping

from cbr.files.columns import Want
from cbr.schema.inference import ID_NAME
from cbr.schema.model import Schema

_WANTS = {"numeric": Want.NUMBERS, "date": Want.DATES, "boolean": Want.TRUTHS}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def respelled(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each name as it is known, where only letter case or spacing sets the two apart.

    >>> respelled(["Army Size", "map"], ["army_size"])
    {'Army Size': 'army_size', 'map': 'map'}
    """
    result = {name: name for name in names}
    exact = set(known)
    free = {_folded(name): name for name in sorted(exact - result.keys())}
    for name in result if free else ():
        if name not in exact:
            result[name] = free.pop(_folded(name), name)
    return result


class Expectation:
    """What each field should hold. Without a schema, only some fields' roles are known."""

    def __init__(self, wants: Mapping[str, Want], otherwise: Want = Want.UNKNOWN) -> None:
        self.wants, self._otherwise = wants, otherwise

    @classmethod
    def of(cls, schema: Schema) -> "Expectation":
        solution = {"categorical": Want.EXACT, "numeric": Want.NUMBERS}
        wants = dict.fromkeys(schema.ignore, Want.UNSCORED)
        wants |= dict.fromkeys((schema.id, *schema.identity, *schema.search.names), Want.EXACT)
        roles = {
            schema.solution: solution.get(schema.reuse.get("type", ""), Want.UNKNOWN),
            schema.outcome: Want.REWARDS,
            schema.salience: Want.REWARDS,
            schema.time: Want.TIMES,
        }
        wants |= {name: want for name, want in roles.items() if name}
        wants |= {name: _WANTS.get(f.type, Want.EXACT) for name, f in schema.features.items()}
        return cls(wants, Want.UNSCORED)

    def want(self, name: str) -> Want:
        return self.wants.get(name, Want.EXACT if ID_NAME.search(name) else self._otherwise)
