"""What a caller's draft may do. Anyone who may read can send one, unlike a schema to store."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from cbr import InputError, Schema
from cbr.frontend import BUILT_IN_MEASURES, TooCostly, draft_of, show

MOST_CHANGED_BYTES = 200_000
"""A query takes time for each label of a taxonomy or a table, which no budget counts."""


def _plugin_measures(entries: Mapping[str, Any]) -> Iterator[str]:
    for entry in entries.values():
        if "measure" in entry and entry["measure"] not in BUILT_IN_MEASURES:
            yield entry["measure"]
        yield from _plugin_measures(entry.get("features", {}))


def _names_used(schema: Schema) -> set[tuple[str, str]]:
    """The kind and name of each feature that a schema reads, and each plugin function it runs."""
    entries = {name: feature.keys for name, feature in schema.features.items()}
    used = {("feature", name) for name in entries}
    used |= {("measure", name) for name in _plugin_measures(entries)}
    if adapter := schema.reuse_settings.adapt:
        used.add(("adapter", adapter))
    return used


def admitted(stored: Schema, given: Mapping[str, Any]) -> Schema:
    draft = draft_of(stored, given)
    if added := _names_used(draft) - _names_used(stored):
        kind, name = min(added)
        raise InputError(
            f"The draft names the {kind} {show(name)}, and the stored schema does not. "
            "Here a draft may only change what is there."
        )
    changed = [x.keys for name, x in draft.features.items() if x != stored.features[name]]
    if len(msgspec.json.encode(changed)) > MOST_CHANGED_BYTES:
        raise TooCostly(f"The draft's changes are past the limit of {MOST_CHANGED_BYTES:,} bytes.")
    return draft
