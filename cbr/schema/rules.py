"""The designer's rules, under `[[rules]]`: reading them, and what they say of one situation."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from cbr.core import limits, paths, records, validation, values
from cbr.errors import InputError, ValidationError, show, unknown
from cbr.schema import conditions, solution_labels
from cbr.schema.conditions import Condition, Roles

RULES = validation.annotated(
    validation.many(Any, most=limits.RULES),  # Each by itself, so that an error can name it.
    title="a list of rules. In TOML, start each with [[rules]]",
)
_RULE = validation.table(
    validation.all_described(
        name=(validation.Name, "What reasons, warnings and errors call the rule."),
        when=(validation.named(Any), "Conditions on the query, written as for where."),
        force=(Any, "The option to advise."),
        forbid=(Any, "The options not to advise: a list, or one."),
    )
)
_WITHOUT_PARTS = ("numeric", "date", "categorical", "boolean", "text")


@attrs.frozen
class Rule:
    """One of a schema's rules, as `schema.rule_settings` holds it.

    Attributes:
        number: Its place among the rules, from 1.
        name: Its name, or None.
        forces: Whether it forces its one option, as opposed to forbidding its options.
        options: The options as they were written, by the labels that solutions are matched by.
        conditions: What `when` asks of a query. All must hold.
    """

    number: int
    name: str | None
    forces: bool
    options: dict[str, Any]
    conditions: tuple[Condition, ...] = attrs.field(repr=False)

    @property
    def title(self) -> str:
        """What messages call it, such as `rule 2 ("low hp")`."""
        return _title(self.number, self.name)


class Legal(NamedTuple):
    """What the rules allow in one situation, by label."""

    forced: str | None = None
    forbidden: frozenset[str] = frozenset()

    def allows(self, label: str | None) -> bool:
        return label not in self.forbidden if self.forced is None else label == self.forced


class Findings(NamedTuple):
    """What the rules' conditions make of one query, or of one stored state."""

    forces: list[Rule]
    forbids: list[Rule]
    """Both are of the rules that hold, in their order."""
    unchecked: list[tuple[Rule, list[str]]]
    """The rules that might hold, each with the fields that leave that open."""

    @classmethod
    def of(cls, rules: Sequence[Rule], situation: Mapping[str, Any]) -> "Findings":
        found = cls([], [], [])
        for rule in rules:
            open_fields = []
            for condition in rule.conditions:
                holds = condition.holds(paths.value_at(situation, condition.reader.field))
                if holds is None:
                    open_fields.append(condition.field)
                elif not holds:
                    break
            else:
                if open_fields:
                    found.unchecked.append((rule, list(dict.fromkeys(open_fields))))
                else:
                    (found.forces if rule.forces else found.forbids).append(rule)
        return found

    def legal(self) -> Legal:
        """Where nothing but the rules limits the options."""
        forbidden = frozenset(label for rule in self.forbids for label in rule.options)
        forced = (x for rule in self.forces for x in rule.options if x not in forbidden)
        return Legal(next(forced, None), forbidden)


def _title(number: int, name: object) -> str:
    return f"rule {number} ({show(name)})" if name and isinstance(name, str) else f"rule {number}"


@contextlib.contextmanager
def _naming(number: int, entry: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {_title(number, entry.get('name'))}: {error}") from None


def checked(entries: Sequence[Any]) -> list[dict[str, Any]]:
    """The rules as plain values, each with the keys that it must have."""
    found = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, Mapping):
            example = '{ when = { hp = { lt = 10 } }, force = "flee" }'
            raise validation.refuse(_title(number, None), entry, f"a table such as {example}")
        with _naming(number, entry):
            keys = validation.check(entry, _RULE, "")
            keys = {x: validation.read(records.plain, y, x) for x, y in keys.items()}
            keys = {name: value for name, value in keys.items() if value is not None}
            if "when" not in keys:
                raise InputError("when is missing. Give conditions, or when = {} for always.")
            if "force" in keys and "forbid" in keys:
                raise InputError("force and forbid are both given. Make two rules of it.")
            if "force" not in keys and "forbid" not in keys:
                raise InputError("it neither forces nor forbids. Give force or forbid.")
        found.append(keys)
    return found


def holder(schema: Roles, field: str) -> str:
    """The schema's field that a condition names, or that its path leads into."""
    known = [*schema.features, *schema.identity, *paths.names(schema.time), *schema.ignore]
    if field in known:
        return field
    for prefix in paths.prefixes(field):
        feature = schema.features.get(prefix)
        if prefix in schema.ignore or (feature and feature.type not in _WITHOUT_PARTS):
            return prefix
    if inner := [name for name in known if name.startswith(f"{field}.")]:
        raise InputError(
            f"Unknown field {show(field)} in when. Write a path whole and in quotes, such as "
            f"{show(inner[0])}."
        )
    if field in (schema.id, schema.outcome, *schema.solution_fields):
        raise InputError(
            f"when names {show(field)}, which is no part of a situation. Name a feature, an "
            "identity field, the time, or a field under ignore."
        )
    raise InputError(
        f"{unknown('field', field, known, 'when')} A field that only rules read goes under ignore."
    )


def _options(schema: Roles, key: str, given: Any) -> dict[str, Any]:
    label = solution_labels.option_reader(schema.reuse_settings, schema.solution)
    is_list = isinstance(given, list)
    if key == "force" and is_list and not isinstance(schema.solution, tuple):
        raise ValidationError("not one option")
    listed = values.items(given, limits.RULE_VALUES) if key == "forbid" and is_list else [given]
    if not listed:
        raise ValidationError("which forbids nothing. List some options")
    options: dict[str, Any] = {}
    for each in listed:
        if each is None or not label(each):
            raise ValidationError("with an option that is blank. Name a solution")
        options.setdefault(label(each), solution_labels.by_field(schema.solution, each))
    return options


def _rule(schema: Roles, number: int, entry: Mapping[str, Any]) -> Rule:
    if not schema.solution:
        raise InputError('the schema has no solution to rule on. Add solution = "your_field".')
    if schema.reuse_settings.type == "numeric":
        raise InputError(
            "rules choose among options, and the solution is a number to estimate. If its values "
            'are options, set type = "categorical" under [reuse]. To limit an estimate, set bounds.'
        )
    for field in entry["when"]:
        holder(schema, field)
    key = "force" if "force" in entry else "forbid"
    return Rule(
        number=number,
        name=entry.get("name"),
        forces=key == "force",
        options=validation.read(lambda given: _options(schema, key, given), entry[key], key),
        conditions=conditions.parse(schema, entry["when"], "when"),
    )


def parse(schema: Roles, entries: Sequence[Mapping[str, Any]]) -> tuple[Rule, ...]:
    """The entries have been `checked`."""
    rules, size = [], 0
    for number, entry in enumerate(entries, 1):
        with _naming(number, entry):
            rule = _rule(schema, number, entry)
            size += len(rule.options) + sum(len(each.operands) for each in rule.conditions)
            if size > limits.RULE_VALUES:
                raise InputError(
                    f"the rules so far list {size:,} values and options, past the limit of "
                    f"{limits.RULE_VALUES:,}."
                )
        rules.append(rule)
    return tuple(rules)


def json_schema() -> dict[str, Any]:
    """Of one rule."""
    one_action = [{"required": ["force"]}, {"required": ["forbid"]}]
    return validation.json_schema(_RULE) | {"required": ["when"], "oneOf": one_action}
