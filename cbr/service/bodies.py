"""What a request's body may hold. The library checks most values itself, in its own words."""

from typing import Annotated, Any

from msgspec import Meta

from cbr.frontend import RANKING_SHAPES, json_schema

MOST_QUERIES = 1000
MOST_LISTED = 1000
MOST_RECORDS = 100_000


def unchecked(description: str, kind: str | list[str], **more: Any) -> Any:
    """A value that goes to the library unchecked. The arguments are for the OpenAPI file."""
    return Annotated[Any, Meta(description=description, extra_json_schema={"type": kind, **more})]


def mapping(description: str) -> Any:
    """Checked here, for the library would take a string in its place for a path."""
    return Annotated[dict[str, Any], Meta(description=description)]


def _listed(item: Any, most: int) -> Any:
    return Annotated[list[item], Meta(min_length=0, max_length=most, title="a list")]


_SOLUTION = ["string", "number", "boolean", "object", "array"]
RECORD = unchecked("A case.", "object")
RECORDS = _listed(RECORD, MOST_RECORDS)
QUERY = unchecked("Identity values and features.", "object")
QUERIES = _listed(QUERY, MOST_QUERIES)
KEY = unchecked("The identity values and the id. A whole case will do.", "object")
TIME = unchecked("A date or a tick.", ["string", "number"])
FIELD = Annotated[str, Meta(title="a field's name")]
FIELDS = _listed(FIELD, MOST_RECORDS)
FLAG = Annotated[bool, Meta(title="true or false")]
LIMIT = Annotated[int, Meta(ge=1, le=MOST_LISTED, title="a whole number of 1 or more")]
BRIEF = {"brief": Annotated[FLAG, Meta(description="Give only the ids, scores and advice.")]}
MODEL = {
    "k": unchecked("How many cases it returns, and lets vote.", "integer", minimum=1),
    "capacity": unchecked("How many new experiences it keeps, if it learns.", "integer", minimum=1),
} | dict.fromkeys(("learning", "leave_out", "metadata"), FLAG)
IDENTITY = {"identity": mapping("Identity values. A field that is left out takes any value.")}
THRESHOLD = {
    "threshold": unchecked("How alike near-duplicates are.", "number", minimum=0, maximum=1)
}
COSTS = {"costs": unchecked("By truth and advice, a cost.", "object")}
CONFIDENCE = {
    "min_confidence": unchecked("No advice that is less sure.", "number", minimum=0, maximum=1)
}
LIMITS = CONFIDENCE | {
    "max_novelty": unchecked("No advice on a more novel query.", "number", minimum=0, maximum=1)
}
AMONG = {"among": unchecked("The legal options, or steps.", "array")}
_DONE = {"done": unchecked("The steps of a plan that have been taken.", "array")}
SPLIT = COSTS | {
    "split": unchecked("By time where the schema has one.", "string", enum=["time", "random"]),
    "group": FIELD,
    "as_given": FLAG,
    "by": unchecked("What to predict.", "string", enum=["solution", "reward"]),
    "seed": unchecked("Makes it repeatable.", "integer", minimum=0),
}
RANKING: dict[str, Any] = {
    name: Annotated[Any, Meta(extra_json_schema=json_schema(shape))]
    for name, shape in RANKING_SHAPES.items()
}
DRAFT = {"schema": mapping("A draft, not stored, with other features, ranking, reuse or rules.")}
CONTEXT = (
    RANKING
    | DRAFT
    | {
        "text": unchecked("Free text to search for.", "string"),
        "vector": unchecked("Your own vector.", "array", items={"type": "number"}),
        "now": TIME,
        "as_of": TIME,
    }
)
WHERE = {"where": unchecked('By field, a value, a list or bounds such as {"lte": 9000}.', "object")}
ASKING = CONTEXT | WHERE
BROWSE = WHERE | {
    "search": unchecked("Words that must all stand among a case's values.", "string"),
    "offset": unchecked("How many cases to pass over.", "integer", minimum=0),
    "limit": LIMIT,
    "superseded": FLAG,
}
WHAT_IF = (
    AMONG
    | _DONE
    | COSTS
    | CONFIDENCE
    | {
        "solution": unchecked("The advice that is wanted.", _SOLUTION),
        "mutable": FIELDS,
    }
)
CHOICE = (
    AMONG
    | _DONE
    | COSTS
    | LIMITS
    | {
        "explore": unchecked("The chance of trying the uncertain.", "number", minimum=0, maximum=1),
        "sample": unchecked("Draw a solution in proportion to its support.", "boolean"),
        "seed": unchecked("Makes exploration and sampling repeatable.", ["integer", "string"]),
        "log": Annotated[
            FLAG, Meta(description="Store the decision. It takes the right to write.")
        ],
    }
)
_MERGING = {
    "threshold": unchecked(
        "Below 1, merge into a case this alike.", "number", minimum=0, maximum=1
    ),
    "capacity": unchecked("The most cases that the partition keeps.", "integer", minimum=1),
}
_RETAINING = _MERGING | {
    "event_id": unchecked("Repeating it stores nothing more.", ["string", "integer"]),
}
_DISCOUNT = unchecked("A reward's worth for each step ahead.", "number", minimum=0, maximum=1)
_SEQUEL = {
    "next": unchecked("In a game, the state that followed; null if it ended.", ["object", "null"]),
    "discount": _DISCOUNT,
}
RETAIN = _RETAINING | _SEQUEL | {"record": RECORD}
EPISODE = _RETAINING | {
    "steps": RECORDS,
    "discount": _DISCOUNT,
    "final": unchecked("If the episode was cut off, the state that it had reached.", "object"),
}
SAVED = {"file": Annotated[str, Meta(title="text", description="A saved base, in Base64.")]}
_REWARD = unchecked("From 0 to 1, or in the schema's reward_range.", ["number", "boolean"])
FEEDBACK = (
    _MERGING
    | _SEQUEL
    | {
        "key": unchecked("The key of the logged advice.", "object"),
        "reward": _REWARD,
        "solution": unchecked(
            "What was really done, if that was not the advice. Without a reward, the right answer.",
            _SOLUTION,
        ),
    }
)
DECISIONS = {
    "id": unchecked("Only this decision.", "string"),
    "since": TIME,
    "until": TIME,
    "limit": Annotated[LIMIT, Meta(description="The latest so many; 20 by default.")],
}
CORRECTION = {
    "key": KEY,
    "changes": unchecked("The new values, by field. A null removes the field.", "object"),
    "expected": unchecked("The values that you last read, by field.", "object"),
}
EVENT = {"key": KEY, "event_id": unchecked("As /v1/get lists it.", ["string", "integer"])}
OUTCOME = {
    "key": KEY,
    "reward": _REWARD,
    "at": TIME,
    "event_id": unchecked("Repeating it replaces the reward.", ["string", "integer"]),
}
AUDIT = {
    "max_age": unchecked("The days or ticks after which a case is stale.", "number", minimum=0),
    "now": TIME,
}
PURGE = AUDIT | {
    "max_age": unchecked("Keep what is within so many days or ticks.", "number", minimum=0),
    "where": unchecked("Conditions, by field.", "object"),
    "superseded": FLAG,
    "decisions": FLAG,
    "dry_run": FLAG,
}
SUPERSEDE = {
    "key": KEY,
    "by": unchecked("The key or the id of its successor.", ["object", "string", "integer"]),
    "reason": unchecked("Why, in words.", "string"),
}
EVALUATE = LIMITS | {
    "folds": unchecked("By default, leave one out.", "integer", minimum=2),
    "only": FIELDS,
    "tune": FLAG,
    "limit": unchecked("Test no further fold after this many cases.", "integer", minimum=1),
}
JUDGED = {
    "judgments": mapping("By query id and case id, a grade."),
    "queries": mapping("By id, a query. By default the judgments name stored cases."),
    "constants": mapping("Values for every query, such as its identity fields."),
}
INFER = {
    "records": RECORDS,
    "solution": FIELD | FIELDS,
    "identity": FIELDS,
    "id": FIELD,
    "ignore": FIELDS,
    "outcome": FIELD,
    "time": FIELD,
}
