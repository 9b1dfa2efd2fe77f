"""Whether a schema was tuned on the cases that it is tested on.

A tuned schema keeps the lowest few hashes of its cases. Those of any other set of cases that fall
as low are a fair sample of that set, and show how much of it was seen (Broder, 1997).
"""

import hashlib

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core import records, values
from cbr.core.paths import value_at
from cbr.learning.examples import Examples
from cbr.schema.schema import Schema

LEARNED = (
    *("method", "decay", "noise", "blend", "temperature", "spread", "sharpness", "smoothing"),
    *("trend", "log_offset", "voters", "tuned_on"),
)
"""The keys of `[reuse]` that each tuning writes anew."""
_KEPT = 32
_MUCH = 0.25  # A smaller share may be problems that recur by themselves, and flatters little.


def _text(value: object) -> str:
    """The same however a file's cell was typed: as 7, 7.0 or "7"."""
    is_nested = value is None or isinstance(value, list | dict)
    return records.encode(value) if is_nested else values.spelling(value)


def _hashes(examples: Examples) -> NDArray[np.uint32]:
    """Distinct and in order. They go by the fields that stay with a case as a schema is edited."""
    table, schema = examples.table, examples.table.schema
    names = sorted(set(schema.fields) - {schema.id, schema.search.vector})
    digests = []
    for row in range(table.size):
        case = table.case(row)
        text = "\0".join([_text(value_at(case, name)) for name in names])
        digests.append(hashlib.blake2b(text.encode(), digest_size=4).digest())
    return np.unique(np.frombuffer(b"".join(digests), ">u4"))


def marked(tuned: Schema, start: Schema, examples: Examples) -> Schema:
    """`start` is what the tuning began from, so that its own tables can be told from a person's."""
    mark: dict[str, object] = {"cases": _hashes(examples)[:_KEPT].astype(">u4").tobytes().hex()}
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
    kept, own = np.frombuffer(bytes.fromhex(mark["cases"]), ">u4"), _hashes(examples)
    sample = own if len(kept) < _KEPT else own[own <= kept.max()]
    return bool(len(sample) and np.isin(sample, kept).mean() >= _MUCH)


def warning(*, retuned: bool) -> str:
    if retuned:
        return (
            "The schema was tuned on these very cases, so it was tuned again without each tested "
            "fold. To measure it as it stands, use cases that it has not seen, or give as_given "
            "(--as-given)."
        )
    return "The schema was tuned on these very cases, so the figures flatter it."
