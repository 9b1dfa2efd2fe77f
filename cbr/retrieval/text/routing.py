"""What a text names, and which legs it runs on. Encoders get the text as it was given."""

import re
import unicodedata
from collections.abc import Set as AbstractSet

import attrs
import regex

from cbr.core.backend import DENSE
from cbr.errors import InputError
from cbr.retrieval.text.route import Route
from cbr_models import words

_MOST_READ = 2_000  # Characters. A longer text is prose, whatever the rest holds.
_QUOTES = str.maketrans(dict.fromkeys("“”„«»「」『』", '"') | {"\u2019": "'"})
_WORD = rf"[\w--{words.UNSPACED}]+"
_TOKEN = regex.compile(rf'(?V1)"[^"]+"|[#@]?{_WORD}(?:[-_.:/\']+{_WORD})*|{words.UNSPACED}+')
_YEAR = re.compile(r"(19|20)\d\d")
_DATE = re.compile(r"(19|20)\d\d[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.](19|20)\d\d")
_CODE = re.compile(
    r"(?=.*\d)(?=.*[^\W\d]).{2,}|\w+(_|::)\w.*|\w{2,}(\.\w{2,})+|\d+(\.\d+){2,}|\d{3,}"
)
_CAMEL = re.compile(r"[A-Za-z][a-z]+([A-Z][a-z]+)+")
_ORDINAL = re.compile(r"\d+(st|nd|rd|th|s)")
_SYNTAX = re.compile(r"\b(AND|OR|NOT)\b|(^|\s)[-+][^\W\d]|\w\*|\b[a-z]+:[^\s/:]")
_NEGATIONS = {"not", "no", "never", "without", "except", "excluding"}
_RELATIVE = {"today", "yesterday", "ago", "recent", "recently", "latest"}
_CUES = {
    "troubleshooting": r"errors?|fail(s|ed|ing|ure)?|crash\w*|\w*exception|broken|bug|fix|hangs?"
    r"|time ?outs?|not working|cannot|can't|won't|doesn't",
    "comparative": r"vs|versus|compar\w+|differences?|(better|worse|faster|slower) than",
    "procedural": r"how (to|do|can|should)|steps?|guide|set ?up|install|configure|tutorial",
    "navigational": r"^(go to|open|show( me)?|find( the)?|where is)|link to|page for",
    "factual": r"^(what|who|when|where|which|why|is|are|does|did|how (many|much|long))",
}
_KINDS = {kind: re.compile(rf"\b(?:{cues})\b") for kind, cues in _CUES.items()}


@attrs.frozen
class Entities:
    years: list[str]
    phrases: list[str]
    tags: list[str]
    codes: list[str]
    words: list[str]
    """The tokens that are none of the above."""


@attrs.frozen
class Traits:
    dated: bool
    negated: bool
    syntax: bool


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:_MOST_READ]).translate(_QUOTES).split())


def tokenise(text: str) -> list[str]:
    """
    >>> tokenise('see "disk full" in HDFS-12, #ops')
    ['see', '"disk full"', 'in', 'HDFS-12', '#ops']
    """
    return _TOKEN.findall(text)


def extract(tokens: list[str]) -> Entities:
    found = Entities(years=[], phrases=[], tags=[], codes=[], words=[])
    for token in tokens:
        if token[0] == '"':
            found.phrases.append(token.strip('"'))
        elif token[0] in "#@":
            found.tags.append(token[1:])
        elif _YEAR.fullmatch(token) or _DATE.fullmatch(token):
            found.years.append(token)
        elif (_CODE.fullmatch(token) or _CAMEL.fullmatch(token)) and not _ORDINAL.fullmatch(token):
            found.codes.append(token)
        else:
            found.words.append(token.lower())
    return found


def analyse(text: str, entities: Entities) -> Traits:
    plain = set(entities.words)
    negated = bool(plain & _NEGATIONS) or any(word.endswith("n't") for word in plain)
    dated = bool(entities.years or plain & _RELATIVE)
    return Traits(dated=dated, negated=negated, syntax=bool(_SYNTAX.search(text)))


def classify(text: str, entities: Entities) -> tuple[str, float]:
    if (entities.codes or entities.phrases or entities.tags) and not entities.words:
        return "navigational", 0.9
    cues = {kind: len(pattern.findall(text.lower())) for kind, pattern in _KINDS.items()}
    kind = max(cues, key=cues.__getitem__)
    if not cues[kind]:
        return "open", 0.5
    return kind, round(0.5 + 0.5 * cues[kind] / (sum(cues.values()) + 0.5), 2)


def explain(entities: Entities, traits: Traits) -> str:
    named = entities.codes or entities.phrases or entities.tags or entities.years
    reason = "the text has names or times" if named else "the text is ordinary words"
    remarks = {
        "negation is read as words, so use where to exclude": traits.negated,
        "operators are read as words": traits.syntax,
        "for recency, rerank by temporal": traits.dated and not entities.years,
    }
    return "; ".join([reason, *(remark for remark, due in remarks.items() if due)])


def _legs_for(
    strategy: str, forced: bool, available: AbstractSet[str]
) -> tuple[str, tuple[str, ...]]:
    """The strategy that the available legs allow, and the legs that it runs."""
    dense = tuple(available & {DENSE})
    sparse = tuple(sorted(available - {DENSE}))
    needs = {"semantic": [dense], "lexical": [sparse]}.get(strategy, [dense, sparse])
    if all(needs):
        return strategy, sum(needs, ())
    if forced and strategy != "hybrid":
        lacking = "text and search.bm25 or search.splade" if dense else "search.dense or a vector"
        raise InputError(f'The strategy "{strategy}" needs {lacking}. Add that, or use "auto".')
    return "semantic" if dense else "lexical", dense + sparse


def choose(text: str, strategy: str, available: AbstractSet[str]) -> Route:
    """`auto` runs every leg: a narrower search would lose what only the other leg can find."""
    text = normalise(text)
    found = extract(tokenise(text))
    kind, confidence = classify(text, found)
    if strategy == "auto":
        wanted = "hybrid"
        reason = explain(found, analyse(text, found))
    else:
        wanted = strategy
        reason = "the strategy was asked for"
    chosen, legs = _legs_for(wanted, strategy != "auto", available)
    if chosen != wanted:
        reason = f"only {'vectors' if chosen == 'semantic' else 'keywords'} can answer here"
    entities = tuple(dict.fromkeys([*found.phrases, *found.codes, *found.tags]))
    times = tuple(dict.fromkeys([*found.years, *(x for x in found.words if x in _RELATIVE)]))
    others = len(words.words(" ".join(found.words), query=True))
    return Route(chosen, legs, kind, confidence, reason, entities, times, others)
