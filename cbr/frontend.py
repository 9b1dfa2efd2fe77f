"""For a front end, such as the command line: parse input and phrase errors as cbr does.

With what `cbr` exports, it is all that `cli` and `service` may use.
`RANKING_SHAPES` has each ranking key's shape, `LEG_FAILED` is in the warning of a text leg that
failed, `NESTING` is the most levels that a record may have, and a measure that is not among
`BUILT_IN_MEASURES` is the user's own.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from cbr.casebase import CaseBase
from cbr.core import validation, values
from cbr.core.budget import TooCostly, allowing
from cbr.core.compiled import NOT_COMPILED
from cbr.core.extras import need_extra
from cbr.core.limits import NESTING
from cbr.core.paths import replaced, value_at
from cbr.core.records import respelled
from cbr.core.validation import check, json_schema, table
from cbr.core.warnings import warnings_to
from cbr.errors import InputError, figure, listing, printable, show, unknown
from cbr.io import cells
from cbr.io.writing import format_of, write_records
from cbr.retrieval.text.legs import LEG_FAILED
from cbr.reuse.attributions import leading
from cbr.reuse.comparables import laid_out
from cbr.schema.drafts import draft_of
from cbr.schema.ranking import KEYS as RANKING_SHAPES
from cbr.similarity.registry import RECIPES
from cbr.storage.loading import is_saved
from cbr.storage.locations import is_address, stored_schema

__all__ = [
    "BUILT_IN_MEASURES",
    "LEG_FAILED",
    "NESTING",
    "NOT_COMPILED",
    "RANKING_SHAPES",
    "TooCostly",
    "allowing",
    "check",
    "draft_of",
    "figure",
    "format_of",
    "is_address",
    "is_saved",
    "json_schema",
    "key_text",
    "laid_out",
    "leading",
    "listing",
    "log_copier",
    "need_extra",
    "number_or_text",
    "printable",
    "respelled",
    "show",
    "split_list",
    "stamped",
    "stored_schema",
    "table",
    "unknown",
    "value_at",
    "warnings_to",
    "write_records",
]
BUILT_IN_MEASURES = frozenset(recipe.name for recipe in RECIPES)
_TIMES_SAMPLED = 100


def key_text(value: object, place: str) -> str:
    """Give an id or an identity value as the text that a base stores: 7, 7.0 and "7" are one.

    Args:
        value: The value.
        place: Where it stands, for the error.

    Returns:
        Its text.

    Raises:
        InputError: It is blank, too long, or not a single value.
    """
    return validation.read(values.key, value, place)


def log_copier(
    source: CaseBase, target: CaseBase, admit: Callable[[dict[str, Any]], dict[str, Any]]
) -> Callable[[], None]:
    """Read one base's logged decisions, to copy them to another without the rest of `migrate`.

    Args:
        source: The base to read, which may be closed afterwards.
        target: The base to copy to.
        admit: Takes each decision's identity values, and gives those to file it under, or raises.

    Returns:
        A function that writes them.

    Raises:
        InputError: A decision lacks one of the target's identity fields.
    """
    from cbr.retention import migration

    with source._store.lock():
        pages = list(migration.log_pages(source._store, target._store, admit))
    return lambda: migration.write_log(target._store, pages)


def _may_take_a_date(base: CaseBase, record: dict[str, Any]) -> bool:
    """Whether nothing shows that the record's partition counts its time in ticks."""
    schema = base.schema
    if feature := schema.features.get(schema.time or ""):
        return feature.type == "date"
    try:
        identity = {name: value_at(record, name) for name in schema.identity}
        cases = base.cases(identity, limit=_TIMES_SAMPLED)
    except InputError:  # Storing the record will say what is wrong with it.
        return False
    times = (value_at(case, schema.time) for case in cases)
    return all(values.is_date(time) for time in times if time is not None)


@contextlib.contextmanager
def stamped(base: CaseBase, records: list[Any]) -> Iterator[list[Any]]:
    """Give the clock's time to an experience that came without one, unless times are ticks.

    Retain it inside the block, where the stamp does not keep an `event_id` from being sent again.

    Args:
        base: The base that is to retain it.
        records: One record, or the steps of an episode. If any has a time, none is stamped.

    Returns:
        A context that gives the records to retain.
    """
    from cbr.retention import receipts
    from cbr.revision.outcomes import clock

    field = base.schema.time
    untimed = all(isinstance(x, dict) and value_at(x, field) is None for x in records)
    if not (field and records and untimed and _may_take_a_date(base, records[0])):
        yield records
        return
    stamp = {field: clock()}
    token = receipts.filled_in.set((field,))
    try:
        yield [replaced(record, stamp) for record in records]
    finally:
        receipts.filled_in.reset(token)


def number_or_text(text: str) -> int | float | str:
    """Read a word as a number with a decimal point, if it is one.

    Args:
        text: The word.

    Returns:
        The number; or the text as it is, for the call that takes it to refuse by name.
    """
    number: int | float | str = cells.numbers(text).get(cells.POINT, text)
    return text if "," in text else number


def split_list(text: str) -> list[str]:
    """Split a list as people type it.

    Args:
        text: Items with commas or semicolons between them.

    Returns:
        The items, without their spaces and quotes.

    Raises:
        InputError: There are more than 10,000.
    """
    return validation.read(values.items, text, "The list")
