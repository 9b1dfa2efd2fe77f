"""A draft: another schema, which is tried for one call and not stored."""

import attrs

from cbr.errors import InputError, show
from cbr.schema.schema import Schema, SchemaSource

_MAY_DIFFER = ("features", "ranking", "reuse", "rules")


def draft_of(schema: Schema, draft: SchemaSource) -> Schema:
    """Check that a draft differs from a schema only in how it scores and advises.

    Args:
        schema: The schema in use.
        draft: A whole schema, with other `features`, `ranking`, `reuse` or `rules`.

    Returns:
        The draft, with the comments of the schema's file.

    Raises:
        InputError: The draft is wrong, or differs in any other key.
    """
    loaded = Schema.load(draft)._typed_like(schema)
    for name in attrs.fields_dict(Schema):
        fixed = name not in _MAY_DIFFER and not name.startswith("_")
        if fixed and getattr(loaded, name) != getattr(schema, name):
            new, old = (show(each.to_dict().get(name)) for each in (loaded, schema))
            raise InputError(
                f"schema.{name} is {new}, and {old} in the base. A draft may differ only in "
                "features, ranking, reuse and rules."
            )
    return attrs.evolve(schema, **{name: getattr(loaded, name) for name in _MAY_DIFFER})
