"""Where a text's words are, in any script.

Qdrant's multilingual tokenizer is not used: it drops numbers, such as error codes, and it guesses
each text's language, so that a short query may be split unlike the case that holds it.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator

import regex

# Chinese, Japanese, Thai and their like leave no spaces, and Korean joins particles to its words.
_UNSPACED = (
    r"\p{Han}",
    r"\p{Hiragana}",
    r"\p{Katakana}\u30fc\uff70",  # With the mark of a long vowel.
    r"\p{Hangul}",
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}",
)
_JOINED = r"\p{M}\u00ad\u200c\u200d\u2060\uff9e\uff9f"  # Marks, and what is unseen within a word.
UNSPACED = "[" + "".join(f"[{script}]" for script in _UNSPACED) + "]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"
_RUNS = "|".join(f"(?:[{script}][{_JOINED}]*)+" for script in _UNSPACED)
_TOKEN = regex.compile(rf"(?V1)(?P<run>{_RUNS})|{_LETTER}[{_LETTER}{_JOINED}]*")
_INSIDE = regex.compile(rf"(?V1)[{_LETTER}\p{{M}}]")
_PLAIN = re.compile(r"[A-Za-z0-9]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CHARACTER = regex.compile(r"\X")
_PARTICLE = regex.compile(r"\p{Hiragana}")
_UNSEEN = regex.compile(r"[\p{Cf}\p{Variation_Selector}]")
# Elsewhere a mark makes another letter, as in й, or is the vowel itself, as in Devanagari.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{M}+|(?<=\u0435)\u0308|\u0640"
)


def spans(text: str, *, query: bool = False) -> Iterator[tuple[int, int]]:
    """Each word. A script without spaces gives each two neighbouring characters instead.

    A case also gives its single characters, for the query that is only one.

    >>> text = "升级后nginx"
    >>> [text[start:end] for start, end in spans(text, query=True)]
    ['升级', '级后', 'nginx']
    """
    if text.isascii():
        yield from (word.span() for word in _PLAIN.finditer(text))
        return
    for token in _TOKEN.finditer(text):
        if not token["run"]:
            yield token.span()
            continue
        single = [each.span() for each in _CHARACTER.finditer(text, *token.span())]
        yield from ((first[0], second[1]) for first, second in itertools.pairwise(single))
        pairs_suffice = query and len(single) > 1
        if not pairs_suffice and not _PARTICLE.match(token[0]):
            yield from single


def words(text: str, *, query: bool = False) -> list[str]:
    if text.isascii():
        return _PLAIN.findall(text)
    found: list[str] = []
    for part in text.split():  # Most of a text with one odd character can still go the quick way.
        if part.isascii():
            found += _PLAIN.findall(part)
        else:
            found += [part[start:end] for start, end in spans(part, query=query)]
    return found


def regular(word: str) -> str:
    """In lower case and one Unicode form."""
    return unicodedata.normalize("NFKC", _UNSEEN.sub("", word)).lower()


def _unaccented(stretch: re.Match[str]) -> str:
    apart = unicodedata.normalize("NFD", regular(stretch[0]).casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", apart))


def unaccented(text: str) -> str:
    """In lower case, and without the accents that people leave out when they type.

    >>> unaccented("Réseau"), unaccented("ΔΊΣΚΟΣ") == unaccented("δισκος"), unaccented("डिस्क")
    ('reseau', True, 'डिस्क')
    """
    if text.isascii():
        return text.lower()
    return _NOT_ASCII.sub(_unaccented, unicodedata.normalize("NFC", text)).lower()


def phrase_matcher(phrase: str) -> Callable[[str], bool]:
    """Tells whether an `unaccented` text has the phrase's words in order, with no other between.

    >>> has_phrase = phrase_matcher("HDFS-12")
    >>> [has_phrase(text) for text in ("见hdfs 12。", "hdfs-123", "webhdfs-12", "12 hdfs")]
    [True, False, False, False]
    """
    tokens = list(_TOKEN.finditer(unaccented(phrase)))
    if not tokens:
        return lambda text: False
    pattern = re.compile(r"[\W_]*".join(token[0] for token in tokens))
    # In a script without spaces, a phrase may start or end anywhere.
    open_start = bool(tokens[0]["run"])
    open_end = bool(tokens[-1]["run"])

    def is_in(text: str) -> bool:
        position = 0
        while match := pattern.search(text, position):
            start, end = match.span()
            starts_word = open_start or start == 0 or not _INSIDE.match(text, start - 1)
            if starts_word and (open_end or not _INSIDE.match(text, end)):
                return True
            position = start + 1
        return False

    return is_in
