"""Whether two texts that are spelled nearly alike say different things.

Counting letters cannot tell: one digit or one "not" is a small edit and a large difference.
"""

import functools
import importlib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

_SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Japanese, Chinese and Korean.
_TOKEN = re.compile(
    rf"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*|[{_SYLLABLES}]|[<>=+%$€£¥≤≥≠]|!=|(?<=\b\w)-(?!\S)"
    rf"|[^\s\d!-&(-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f€£¥≤≥≠{_SYLLABLES}]+"
)
_NEGATIONS = frozenset(
    re.findall(
        r"\S+",
        """no not non none never nor neither nothing nobody cannot without except unless un
        dont doesnt didnt isnt arent wasnt werent cant wont hasnt havent shouldnt
        nicht nie niemals kein keine keinen keinem keiner ohne ne pas jamais sans aucun aucune
        nunca sin ni não nao sem mai senza niet geen zonder inte ikke ej bez değil
        не нет ни без ні नहीं मत لا ليس لم לא 不 没 沒 无 無 未 非 别 勿 な 안 않 못 없""",
    )
)
_ARTICLES = frozenset({"a", "an", "the"})
_SHORT = 300
_SENTENCE = 4  # In fewer words, such as "room 12", the number is the subject and not a detail.


def _tokens(text: str) -> list[str]:
    normalised = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    words = (token.strip("'") for token in _TOKEN.findall(normalised.replace("\u2212", "-")))
    return [word for word in words if word]


def _bare(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in _ARTICLES]


def _is_figure(token: str) -> bool:
    return token[-1].isdigit() or token[-1] in "<>=+-%$€£¥≤≥≠"


def _is_negation(token: str) -> bool:
    return token in _NEGATIONS or token.endswith("n't")


def _facts(tokens: list[str]) -> list[str]:
    return [x if _is_figure(x) else "not" for x in tokens if _is_figure(x) or _is_negation(x)]


@functools.cache
def _distances() -> Any:
    """Loaded on first use. An import in each function would take longer than the function."""
    return importlib.import_module("rapidfuzz.distance")


def _is_typo(one: str, other: str) -> bool:
    long_enough = min(len(one), len(other)) > 4 and one[0] == other[0]
    may_be = long_enough and one[:-1] != other[:-1]  # "Employer" is no typo of "employee".
    return one == other or (may_be and _distances().OSA.distance(one, other, score_cutoff=1) <= 1)


def _differences(one: list[str], other: list[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each stretch between the words that both have: the word before it, and its two forms."""
    start = end = 0
    for shared in _distances().LCSseq.editops(one, other).as_matching_blocks():
        yield one[start - 1] if start else " ", one[start : shared.a], other[end : shared.b]
        start, end = shared.a + shared.size, shared.b + shared.size


class _Reading(NamedTuple):
    tokens: list[str]
    facts: list[str]


def _read_anew(text: str) -> _Reading:
    tokens = _tokens(text)
    return _Reading(tokens, _facts(tokens))


_read_again = functools.lru_cache(1024)(_read_anew)


def _read(text: str) -> _Reading:
    """A title is compared with many others, and is short enough to be remembered."""
    return _read_again(text) if len(text) <= _SHORT else _read_anew(text)


def denial(first: str, second: str) -> bool:
    """Whether one has a negation more than the other."""
    return _read(first).facts.count("not") != _read(second).facts.count("not")


def conflict(first: str, second: str) -> bool:
    """Whether they differ in a figure or a negation, or one has a word in place of the other's.

    >>> conflict("The limit is 500.", "the limit is 900"), conflict("is allergic", "isn't allergic")
    (True, True)
    >>> conflict("Raise the limit", "Lower the limit"), conflict("Recieve it!", "receive it now")
    (True, False)
    """
    if first == second:
        return False
    (one, facts), (other, other_facts) = _read(first), _read(second)
    if facts != other_facts:
        return True
    for before, old, new in _differences(one, other):
        if not old and not new:
            continue
        if facts and any(map(_is_negation, old)) != any(map(_is_negation, new)):
            return True  # The same negation, said of something else.
        if ["a"] in (old, new) and {*map(len, old), *map(len, new)} == {1} and old and new:
            return True  # "Vitamin A" has no article.
        old, new = _bare(old), _bare(new)
        if old and new:
            if not (_is_typo("".join(old), "".join(new)) or all(map(_is_typo, old, new))):
                return True
        elif (old or new) and before[-1].isdigit():
            return True  # "5" and "5 million".
    return False


def subject(text: str) -> str:
    """What a text is about, whatever figures it gives and whether it affirms or denies.

    >>> subject("Refund limit is not 500 dollars"), subject("room 12")
    ('refund limit is # dollars', 'room 12')
    """
    tokens = [token for token in _bare(_tokens(text)) if not _is_negation(token)]
    if sum(not _is_figure(token) for token in tokens) >= _SENTENCE:
        tokens = ["#" if _is_figure(token) else token for token in tokens]
    return " ".join(tokens) or text
