"""Whether a schema was tuned on the cases that it is tested on.

A tuned schema keeps the lowest few hashes of its cases. Those of any other set of cases that fall
as low are a fair sample of that set, and show how much of it was seen (Broder, 1997).
"""

import hashlib
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core.paths import value_at
from cbr.learning.examples import Examples
from cbr.reuse import solutions
from cbr.schema.schema import Schema

LEARNED = (
    *("method", "decay", "noise", "blend", "temperature", "spread", "sharpness", "smoothing"),
    *("trend", "log_offset", "voters", "tuned_on"),
)
"""The keys of `[reuse]` that each tuning writes anew."""
_KEPT = 32
_MUCH = 0.25  # A smaller share flatters little.


def _text(value: object) -> str:
    """The same however a file's cell was typed: as 7, 7.0 or "7"."""
    return "null" if value is None else solutions.name(value)


def _hashes(examples: Examples, fields: Sequence[str]) -> NDArray[np.uint32]:
    """In order, those that only one case has. A problem that recurs may turn up in any set."""
    table, digests = examples.table, []
    for row in range(table.size):
        case = table.case(row)
        text = "\0".join([_text(value_at(case, name)) for name in fields])
        digests.append(hashlib.blake2b(text.encode(), digest_size=4).digest())
    distinct, counts = np.unique(np.frombuffer(b"".join(digests), ">u4"), return_counts=True)
    single: NDArray[np.uint32] = distinct[counts == 1]
    return single


def marked(tuned: Schema, start: Schema, examples: Examples) -> Schema:
    """`start` is what the tuning began from, so that its own tables can be told from a person's."""
    fields = [*start.features, *start.search.fields, *start.solution_fields]
    lowest = _hashes(examples, fields)[:_KEPT].astype(">u4")
    mark = {"cases": lowest.tobytes().hex(), "fields": fields}
    with_table = [name for name, each in tuned.features.items() if "table" in each.keys]
    if tables := [name for name in with_table if "table" not in start.features[name].keys]:
        mark["tables"] = tables
    return attrs.evolve(tuned, reuse={**tuned.reuse, "tuned_on": mark})


def untuned(schema: Schema) -> Schema:
    """Without what an earlier tuning learned, and a new one would keep."""
    mark = schema.reuse_settings.tuned_on
    if mark is None:
        return schema
    features = schema.to_dict().get("features", {})
    for name in features.keys() & set(mark.get("tables", ())):
        features[name].pop("table", None)
    reuse = {name: value for name, value in schema.reuse.items() if name not in LEARNED}
    return attrs.evolve(schema, features=features, reuse=reuse)


def has_seen(examples: Examples) -> bool:
    """Whether the examples' schema was tuned on many of them."""
    mark = examples.table.schema.reuse_settings.tuned_on
    if mark is None:
        return False
    kept, own = (
        np.frombuffer(bytes.fromhex(mark["cases"]), ">u4"),
        _hashes(examples, mark["fields"]),
    )
    sample = own if len(kept) < _KEPT else own[own <= kept.max()]
    # As far as the cases recur among themselves, they would among any others too.
    recurring = 1 - len(own) / examples.table.size
    return bool(len(sample) and np.isin(sample, kept).mean() >= _MUCH + (1 - _MUCH) * recurring)


def warning(*, retuned: bool) -> str:
    if retuned:
        return (
            "The schema was tuned on these very cases, so it was tuned again without each tested "
            "fold. To measure it as it stands, use cases that it has not seen, or give as_given "
            "(--as-given)."
        )
    return "The schema was tuned on these very cases, so the figures flatter it."
